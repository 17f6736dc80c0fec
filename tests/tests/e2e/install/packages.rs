//! Installing away from the checkout. `./x test-git` runs these with a binary from
//! `cargo install --git`, after deleting the checkout that it was built from.

use super::*;

/// A home in whose folder is a lone copy of the binary, and whose PATH has Node but no Rust.
fn bare_machine() -> (TestHome, PathBuf) {
    let mut home = warm_home();
    let built = env::var_os("LOOP_PACK_PACKAGED_BINARY")
        .map_or_else(loop_pack_tests::binary, PathBuf::from);
    let binary = home.user.join("loop-pack");
    succeed(Command::new("cp").arg(built).arg(&binary));

    let tools = home.user.join("tools");
    fs::create_dir(&tools).unwrap();
    for name in ["node", "sh", "sleep", "tar", "gzip"] {
        let found = succeed(
            home.command("sh")
                .args(["-c", &format!("command -v {name}")]),
        );
        std::os::unix::fs::symlink(found.trim(), tools.join(name)).unwrap();
    }
    home.env.insert("PATH".into(), tools.into());
    (home, binary)
}

fn install_with(home: &TestHome, binary: &Path) -> Command {
    let mut command = home.command(binary);
    command.args(install(home).get_args());
    command
}

#[test]
fn the_binary_alone_installs_the_pack_and_pi_waits_for_free() {
    let (home, binary) = bare_machine();
    succeed(&mut install_with(&home, &binary));
    fs::remove_file(binary).unwrap();
    Waiting::start(&home).ends_with_one_wake(&home);
}

#[test]
fn the_tarball_installs_with_no_rust_and_pi_waits_for_free() {
    let (home, binary) = bare_machine();
    let tarball = PathBuf::from(succeed(home.command(&binary).args(["dist", "dist"])).trim());
    fs::remove_file(binary).unwrap();
    succeed(home.command("tar").arg("-xzf").arg(&tarball));
    let unpacked = home
        .work
        .join(tarball.with_extension("").file_stem().unwrap());
    let id = succeed(&mut install_with(&home, &unpacked.join("bin/loop-pack")));
    fs::remove_dir_all(unpacked).unwrap();
    Waiting::start(&home).ends_with_one_wake(&home);

    let mut from_tarball = install_with(&home, &pack(&home, "bin/loop-pack"));
    assert_eq!(succeed(from_tarball.arg("--from").arg(&tarball)), id);
    let mut truncated = fs::read(&tarball).unwrap();
    truncated.pop();
    fs::write(&tarball, truncated).unwrap();
    assert_says(&exits(2, &mut from_tarball), &["does not match", ".sha256"]);
}

#[test]
fn completions_are_scripts_that_the_shell_accepts() {
    let home = TestHome::empty();
    let script = succeed(&mut home.loop_pack(&["completions", "bash"]));
    let complete = "COMP_WORDS=(loop-pack rollb) COMP_CWORD=1; _loop__pack loop-pack rollb loop-pack; echo $COMPREPLY";
    home.write(home.work.join("complete.sh"), script + complete);
    assert_eq!(
        succeed(home.command("bash").arg("complete.sh")).trim(),
        "rollback"
    );
}
