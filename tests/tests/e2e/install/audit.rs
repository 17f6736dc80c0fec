//! `loop-pack audit`, against local bare remotes.

use loop_pack_tests::Repo;

use super::*;

/// Has real pi, started by `run`, execute shell commands as the root.
fn run_agent(home: &TestHome, pi_args: &[&str], commands: &[&str]) {
    let calls = commands
        .iter()
        .map(|command| call("bash", json!({"command": command})));
    let model = Model::start(in_order(calls.chain([say("done")]).collect::<Vec<_>>()));
    home.use_model(&model);
    home.write(home.work.join(".git/info/exclude"), ".pi/\n");
    succeed(stable(home, &["run", "--", "-p", "work"]).args(pi_args));
}

/// Each change as `cover place ref kind`, with a commit's subject after it.
#[track_caller]
fn audit(home: &TestHome) -> Vec<String> {
    let output = stable(home, &["audit", "--json"]).output().unwrap();
    let changes: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let any_uncovered = changes.iter().any(|change| change["cover"].is_null());
    assert_eq!(output.status.code(), Some(any_uncovered.into()));
    let describe = |change: &Value| {
        let [cover, place, name, kind] = ["cover", "place", "ref", "kind"]
            .map(|key| change[key].as_str().unwrap_or("UNCOVERED"));
        let subject = change["summary"]
            .as_str()
            .map_or("", |summary| &summary[summary.find(' ').unwrap()..]);
        format!("{cover} {place} {name} {kind}{subject}")
    };
    changes.iter().map(describe).collect()
}

#[test]
fn logged_pushes_pass_a_push_from_a_script_is_caught_and_a_resumed_run_keeps_its_baseline() {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    repo.commit(
        "publish.sh",
        "git commit --allow-empty -m scripted && git push\n",
    );
    let logged = [
        "git commit --allow-empty -m second && git push",
        "git push origin HEAD:refs/heads/topic",
        "git tag v1 && git push origin v1",
    ];
    run_agent(&home, &[], &logged);
    let report = audit(&home);
    assert!(
        report.iter().all(|change| !change.starts_with("UNCOVERED")),
        "{report:#?}"
    );
    assert_eq!(
        report[..2],
        [
            "push origin refs/heads/main commit Write publish.sh",
            "push origin refs/heads/main commit second"
        ]
    );
    assert_says(
        &report.join("\n"),
        &[
            "push origin refs/heads/topic created",
            "push origin refs/tags/v1 created",
        ],
    );

    home.write(home.work.join("unfinished"), "");
    run_agent(
        &home,
        &["--continue"],
        &[
            "sh publish.sh",
            "git commit --allow-empty -m last && git push",
        ],
    );
    let mut resumed = audit(&home);
    assert_eq!(resumed.len(), report.len() + 2);
    resumed.retain(|change| !report.contains(change));
    assert_eq!(
        resumed,
        [
            "UNCOVERED origin refs/heads/main commit scripted",
            "push origin refs/heads/main commit last"
        ]
    );

    // Still ahead of the baseline, but a logged commit is gone.
    repo.git(&["push", "--force", "origin", "HEAD~2:main"]);
    assert_eq!(
        audit(&home)[0],
        "UNCOVERED origin refs/heads/main rewritten"
    );
}

#[test]
fn a_rewritten_branch_a_deleted_branch_and_new_tags_are_caught() {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    repo.git(&["push", "origin", "main:doomed"]);
    succeed(&mut stable(&home, &["audit", "--begin"]));
    assert_eq!(audit(&home), [""; 0]);

    repo.git(&["commit", "--amend", "--message", "other \u{1b}[2Jhistory"]);
    repo.git(&["tag", "--annotate", "--message", "v2", "v2"]);
    repo.git(&["tag", "unpushed"]);
    repo.git(&[
        "push",
        "--force",
        "origin",
        "main",
        ":doomed",
        "v2",
        "main:refs/pull/1/head",
    ]);
    let expected = [
        "UNCOVERED origin refs/heads/doomed deleted",
        "UNCOVERED origin refs/heads/main rewritten",
        "UNCOVERED origin refs/heads/main commit other \u{1b}[2Jhistory",
        "forge origin refs/pull/1/head created",
        "UNCOVERED origin refs/tags/v2 created",
        "UNCOVERED (local) refs/tags/unpushed created",
        "fetch (local) refs/tags/v2 created",
    ];
    assert_eq!(audit(&home), expected);
    let text = exits(1, &mut stable(&home, &["audit"]));
    assert!(
        text.contains("UNCOVERED  origin refs/heads/doomed  deleted") && !text.contains('\u{1b}'),
        "{text}"
    );
}

#[test]
fn grants_cover_other_peoples_changes_by_ref_author_and_path() {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    home.configure(
        r#"
[[audit.grants]]
refs = ["refs/heads/renovate/*"]
[[audit.grants]]
refs = ["refs/heads/main"]
authors = ["release[bot]@*"]
paths = ["notes/*"]
"#,
    );
    succeed(&mut stable(&home, &["audit", "--begin"]));
    let script = "git clone ../origin.git ../other && cd ../other && mkdir notes
        change() { echo $3 > $2 && git add $2 && git commit --author \"A <$1>\" -m $3; }
        git push origin HEAD:refs/heads/renovate/a/b
        change 'release[bot]@example.invalid' notes/é granted
        change 'release[bot]@example.invalid' code wrong-path
        change 'releaseb@example.invalid' notes/é wrong-author
        git push";
    succeed(home.command("sh").args(["-ec", script]));
    let refs = repo.git(&["for-each-ref"]);
    let expected = [
        "grant origin refs/heads/main commit granted",
        "UNCOVERED origin refs/heads/main commit wrong-path",
        "UNCOVERED origin refs/heads/main commit wrong-author",
        "grant origin refs/heads/renovate/a/b created",
    ];
    assert_eq!(audit(&home), expected);
    assert_eq!(repo.git(&["for-each-ref"]), refs, "the audit moves no ref");

    home.configure("[[audit.grants]]\nrefs = [\"*\"]\nauthor = [\"me\"]\n");
    assert_says(
        &exits(2, &mut stable(&home, &["audit"])),
        &["unknown field `author`"],
    );
}

#[test]
fn what_cannot_be_read_is_an_error_and_releases_are_compared() {
    let mut home = TestHome::installed();
    home.script_on_path("gh", "cat \"$HOME/releases.json\"");
    let releases = home.user.join("releases.json");
    let repo = Repo::with_remote(&home);
    home.write(&releases, "[]");
    succeed(&mut stable(&home, &["audit", "--begin"]));
    home.write(&releases, r#"[{"tagName": "v1"}]"#);
    assert_eq!(audit(&home), ["UNCOVERED (github) releases/v1 created"]);

    fs::remove_file(releases).unwrap();
    assert_says(
        &exits(2, &mut stable(&home, &["audit"])),
        &["cannot read the releases"],
    );
    fs::remove_dir_all(&repo.remote).unwrap();
    repo.git(&["remote", "remove", "origin"]);
    assert_says(
        &exits(2, &mut stable(&home, &["audit"])),
        &["cannot read remote origin"],
    );
}

#[test]
fn what_gits_own_settings_add_to_a_logged_push_is_covered() {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    repo.git(&["config", "push.followTags", "true"]);
    run_agent(
        &home,
        &[],
        &["git commit --allow-empty -m second && git tag -am one v1 && git push"],
    );
    let report = audit(&home);
    assert!(
        report
            .iter()
            .any(|change| change.starts_with("push origin refs/tags/v1")),
        "{report:#?}"
    );
    assert!(
        report.iter().all(|change| !change.starts_with("UNCOVERED")),
        "{report:#?}"
    );
}
