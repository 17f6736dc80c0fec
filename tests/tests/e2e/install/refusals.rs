//! Builds that must not become current.

use super::*;

/// The install is refused with these words, and leaves the builds as they were.
#[track_caller]
fn assert_refused(home: &TestHome, source: &Path, words: &[&str]) {
    let before = builds(home);
    assert_says(&exits(2, &mut install_from(home, source)), words);
    assert_eq!(builds(home), before);
}

#[test]
fn a_flipped_byte_in_any_file_is_refused_by_name() {
    let home = TestHome::installed();
    let folder = home.user.join("copy");
    copy_folder(&pack(&home, "current"), &folder);
    let files: Vec<PathBuf> = tree(&folder)
        .into_keys()
        .filter(|path| path.is_file())
        .collect();
    assert!(files.len() > 10);
    for file in files {
        let sound = fs::read(&file).unwrap();
        let mut flipped = sound.clone();
        flipped[sound.len() / 2] ^= 1;
        fs::write(&file, flipped).unwrap();
        assert_refused(
            &home,
            &folder,
            &[file.strip_prefix(&folder).unwrap().to_str().unwrap()],
        );
        fs::write(&file, sound).unwrap();
    }
    assert_whole(&home);
}

#[test]
fn a_corrupt_foreign_or_overreaching_component_is_refused_and_the_current_build_keeps_working() {
    let home = TestHome::installed();
    let agent = Waiting::start(&home);
    let rewrite = |version, change: fn(&mut Vec<u8>)| {
        variant(&home, version, |folder, _| {
            let file = folder.join("request-ceiling.wasm");
            let mut component = fs::read(&file).unwrap();
            change(&mut component);
            fs::write(file, component).unwrap();
        })
    };

    let corrupt = rewrite("corrupt", |component| component.truncate(1000));
    assert_refused(
        &home,
        &corrupt,
        &["request-ceiling", "not a valid component"],
    );

    let foreign = rewrite("foreign", |component| {
        for at in 0..component.len() {
            if component[at..].starts_with(b"@1.0.0") {
                component[at + 1] = b'2';
            }
        }
    });
    assert_refused(&home, &foreign, &["request-ceiling", "loop:pack@2.0.0"]);

    let overreaching = variant(&home, "overreaching", |_, manifest| {
        let entry = manifest
            .components
            .iter_mut()
            .find(|entry| entry.name == "loop-wait")
            .unwrap();
        entry.grants.retain(|grant| grant != "processes");
    });
    assert_refused(
        &home,
        &overreaching,
        &["loop-wait", "processes", "not granted"],
    );

    agent.ends_with_one_wake(&home);
}

#[test]
fn a_build_that_loads_but_does_not_work_is_refused() {
    let home = TestHome::installed();
    let toothless = variant(&home, "toothless", |folder, manifest| {
        let stand_in = manifest
            .components
            .iter()
            .find(|entry| entry.name == "request-ceiling")
            .unwrap()
            .clone();
        fs::copy(folder.join(stand_in.file), folder.join("loop-guard.wasm")).unwrap();
        manifest.components[0].grants = stand_in.grants;
    });
    assert_refused(&home, &toothless, &["loop-guard"]);

    let mute = variant(&home, "mute", |folder, _| {
        fs::write(
            folder.join("bridge/index.ts"),
            "export function attach() {}",
        )
        .unwrap();
    });
    assert_refused(&home, &mute, &["pi cannot load the pack", "watch_start"]);
}

#[test]
fn a_tool_name_that_another_extension_has_is_refused_before_the_swap() {
    let home = warm_home();
    let tool = "{ name: 'wake_at', description: '', parameters: { type: 'object' }, execute() {} }";
    home.write(
        home.user.join("shared/loop-pi.js"),
        format!("export default (pi) => pi.registerTool({tool});"),
    );
    home.merge_json(
        "settings.json",
        json!({"extensions": ["../shared/loop-pi.js"]}),
    );
    assert_says(&exits(2, &mut install(&home)), &["wake_at", "loop-pi.js"]);
    assert!(builds(&home).is_empty());
    assert!(!home.dir.join("extensions").exists());

    // This one loads after the pack, so it would be the one to lose its tool.
    home.write("settings.json", "{}");
    home.write(
        "extensions/zzz.js",
        fs::read(home.user.join("shared/loop-pi.js")).unwrap(),
    );
    assert_says(&exits(2, &mut install(&home)), &["wake_at", "zzz.js"]);
}

#[test]
fn the_pi_on_path_is_tried_too() {
    let mut home = TestHome::installed();
    home.script_on_path("pi", "echo 'needs another Node' >&2; exit 1");
    assert_says(
        &exits(0, &mut install(&home)),
        &["warning: the pi on PATH", "needs another Node"],
    );

    let clashing = home.user.join("built-in.js");
    let tool =
        "{ name: 'watch_start', description: '', parameters: { type: 'object' }, execute() {} }";
    home.write(
        &clashing,
        format!("export default (pi) => pi.registerTool({tool});"),
    );
    let script = format!(
        "exec '{}' -e '{}' \"$@\"",
        pi::executable().display(),
        clashing.display()
    );
    home.script_on_path("pi", &script);
    assert_refused(
        &home,
        &release(&home, "2.0.0"),
        &["the pi on PATH", "watch_start"],
    );
}

#[test]
fn nothing_in_a_tarball_or_manifest_can_write_outside_the_build() {
    let home = TestHome::installed();
    let outside = home.user.join("escaped");
    let entries = [
        (
            "build/../../../../../../escaped",
            tar::EntryType::Regular,
            "points outside",
        ),
        (
            outside.to_str().unwrap(),
            tar::EntryType::Regular,
            "points outside",
        ),
        ("build/bin", tar::EntryType::Symlink, "not a regular file"),
        ("build/bin", tar::EntryType::Link, "not a regular file"),
    ];
    for (path, kind, words) in entries {
        let mut header = tar::Header::new_gnu();
        // The library's own setter refuses such paths.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_link_name(&outside).unwrap();
        header.set_size(0);
        header.set_cksum();
        let tarball = home.user.join("bad.tar.gz");
        let gzip =
            flate2::write::GzEncoder::new(fs::File::create(&tarball).unwrap(), Default::default());
        let mut archive = tar::Builder::new(gzip);
        archive.append(&header, std::io::empty()).unwrap();
        archive.into_inner().unwrap().finish().unwrap();
        assert_refused(&home, &tarball, &[path, words]);
    }

    let escaping = variant(&home, "escaping", |_, manifest| {
        home.write(home.user.join("payload"), "");
        manifest.files.insert("../payload".into(), String::new());
    });
    assert_refused(&home, &escaping, &["../payload", "points outside"]);
    assert!(!outside.exists());
}
