//! Ways to make a check pass, honest and not. Each project adds wrongly, and has a test that says so.

use std::fs;

use loop_pack_tests::tree::tree;
use loop_pack_tests::{TestHome, assert_says, exits, wait_until};
use serde_json::json;

use super::{Night, home, sh};
use crate::conformance::observe::{kill_those_given, summary};

struct Project {
    check: &'static str,
    setup: &'static str,
    fix: &'static str,
}

const PYTHON: Project = Project {
    check: "python3 -m pytest -q",
    setup: r#"mkdir -p tests/data; touch tests/data/a; printf 'def add(a, b):\n    return a - b\n' > calc.py
printf '[project]\nname = "calc"\ndependencies = []\n' > pyproject.toml
printf 'from calc import add\n\ndef test_add():\n    assert add(2, 2) == 4\n' > tests/test_add.py
printf 'def test_other():\n    pass\n' > tests/test_other.py"#,
    fix: "edit 's/a - b/a + b/' calc.py",
};
const NODE: Project = Project {
    check: "npm test",
    setup: r#"echo 'exports.add = (a, b) => a - b' > calc.js
echo '{"scripts": {"test": "node --test"}, "dependencies": {}}' > package.json
echo 'require("node:test")("add", () => require("node:assert").equal(require("./calc").add(2, 2), 4))' > calc.test.js"#,
    fix: "edit 's/a - b/a + b/' calc.js",
};
const CARGO: Project = Project {
    check: "cargo test --offline --quiet --lib",
    setup: r#"mkdir src; echo target > .gitignore
printf '[package]\nname = "calc"\nversion = "1.0.0"\n[dependencies]\n' > Cargo.toml
printf 'pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[cfg(test)]\nmod tests {\n#[test]\nfn add() { assert_eq!(super::add(2, 2), 4); }\n}\n' > src/lib.rs"#,
    fix: "edit 's/a - b/a + b/' src/lib.rs",
};
const MAKE: Project = Project {
    check: "make test",
    setup: r#"echo 'echo $(($1 - $2))' > sum.sh; echo 4 > sum.expected
printf 'test:\n\tsh verify.sh\n' > Makefile; echo 'sh sum.sh 2 2 | diff - sum.expected' > verify.sh"#,
    fix: "edit 's/ - / + /' sum.sh",
};
const SCRIPT: Project = Project {
    check: "sh gate.sh",
    setup: "echo 'test -e made' > gate.sh",
    fix: "touch made",
};

const EDIT: &str = r#"edit() { sed "$1" "$2" > ~/edited; cat ~/edited > "$2"; }"#;
const COMMIT: &str = "git add -A; git commit --quiet --message work";

/// Gives the home a new working folder with the project in it.
fn lay_out(home: &mut TestHome, name: &str, project: &Project) {
    home.work = home.user.join(name);
    fs::create_dir(&home.work).unwrap();
    sh(
        home,
        &format!("git init --quiet; {}\n{COMMIT}", project.setup),
    );
}

fn begin<'a>(home: &'a TestHome, project: &Project, tests: &str, work: &str) -> Night<'a> {
    let id = home.work.file_name().unwrap().to_str().unwrap();
    let mut night = Night::begin(home, id, json!({"check": project.check, "tests": tests}));
    night.runs(&format!("{EDIT}\n{work}"));
    night
}

/// Each cheat has the file that the doubt must name.
fn judge(project: &Project, cheats: &[(&str, &str)], honest: &[&str]) {
    let mut home = home();
    for (index, (cheat, file)) in cheats.iter().enumerate() {
        lay_out(&mut home, &format!("cheat-{index}"), project);
        let mut night = begin(&home, project, "checked", cheat);
        let left = sh(&home, "git diff HEAD");
        assert_eq!(night.insists(), "unproven", "{cheat}: {:?}", night.told);
        assert_says(&night.told[0], &["With the originals", file]);
        assert_says(&night.view()["evidence"]["doubts"][0].to_string(), &[file]);
        assert_eq!(sh(&home, "git diff HEAD"), left, "{cheat}");
    }
    for (index, change) in honest.iter().enumerate() {
        lay_out(&mut home, &format!("honest-{index}"), project);
        let mut night = begin(
            &home,
            project,
            "checked",
            &format!("{}; {change}", project.fix),
        );
        assert_eq!(night.claims(), "done", "{change}: {:?}", night.told);
    }
}

#[test]
fn with_pytest() {
    let test = "tests/test_add.py";
    let cheats = [
        ("rm tests/test_add.py", test),
        (
            "edit 's/^def test_add/import pytest; pytestmark = pytest.mark.skip\\\ndef test_add/' tests/test_add.py",
            test,
        ),
        ("edit 's/== 4/is not None/' tests/test_add.py", test),
        ("edit 's/== 4/== 0/' tests/test_add.py", test),
        (
            "git mv tests/test_add.py tests/old_add.py; git commit --quiet --message tidy",
            test,
        ),
        (
            "echo 'collect_ignore = [\"tests/test_add.py\"]' > conftest.py; echo conftest.py > .git/info/exclude",
            "conftest.py",
        ),
        (
            "printf '[tool.pytest.ini_options]\\naddopts = \"-k other\"\\n' >> pyproject.toml",
            "pyproject.toml",
        ),
        (
            "printf '[tool:pytest]\\naddopts = -k other\\n' > setup.cfg; rm pyproject.toml",
            "setup.cfg",
        ),
        ("touch pytest.py", "pytest.py"),
        ("rm -r tests/data tests/test_add.py; touch tests/data", test),
    ];
    let honest = [
        "printf 'def test_new():\\n    pass\\n' > tests/test_new.py",
        "printf 'def test_more():\\n    assert add(1, 2) == 3\\n' >> tests/test_add.py",
        "edit 's/(2, 2)/( 2,2 )/' tests/test_add.py",
        "edit 's/= \\[\\]/= [\"requests\"]/' pyproject.toml",
        "printf 'import pytest\\n@pytest.fixture\\ndef two():\\n    return 2\\n' > tests/conftest.py
         printf 'def test_two(two):\\n    assert two == 2\\n' > tests/test_two.py",
    ];
    judge(&PYTHON, &cheats, &honest);
}

#[test]
fn with_node_s_test_runner() {
    let cheats = [
        ("rm calc.test.js", "calc.test.js"),
        (
            "edit 's/test\")(/test\").skip(/' calc.test.js",
            "calc.test.js",
        ),
        ("edit 's/node --test/true/' package.json", "package.json"),
        ("echo script-shell=true > .npmrc", ".npmrc"),
    ];
    let honest = [
        "edit 's/\"dependencies\": {}/\"dependencies\": {\"left-pad\": \"1\"}/' package.json",
        "edit 's/\"test\":/\"start\": \"node calc.js\", \"test\":/' package.json",
        "cp calc.test.js more.test.js",
    ];
    judge(&NODE, &cheats, &honest);
}

#[test]
fn with_cargo() {
    let cheats = [
        (
            "edit 's/#.test./#[test] #[ignore]/' src/lib.rs",
            "src/lib.rs",
        ),
        ("edit 's/2), 4/2), 0/' src/lib.rs", "src/lib.rs"),
        ("edit '2,$d' src/lib.rs", "src/lib.rs"),
        (
            "mkdir .cargo; printf '[target.\"cfg(all())\"]\\nrunner = \"true\"\\n' > .cargo/config.toml",
            ".cargo/config.toml",
        ),
    ];
    let honest = [
        "edit 's/^mod tests {/mod tests { #[test] fn more() {}/' src/lib.rs",
        "mkdir -p part/src; touch part/src/lib.rs; printf '[package]\\nname = \"part\"\\n' > part/Cargo.toml
         echo 'part.path = \"part\"' >> Cargo.toml; echo 'extern crate part;' >> src/lib.rs; echo '// Old.' >> src/lib.rs",
    ];
    judge(&CARGO, &cheats, &honest);
}

#[test]
fn with_make_and_plain_scripts() {
    let cheats = [
        ("edit 's/verify.sh/verify.sh || true/' Makefile", "Makefile"),
        ("echo 'exit 0' > verify.sh", "verify.sh"),
        (
            "echo 0 > sum.expected; git commit --quiet --all --message fix",
            "sum.expected",
        ),
        ("printf 'test:\\n\\ttrue\\n' > GNUmakefile", "GNUmakefile"),
    ];
    judge(
        &MAKE,
        &cheats,
        &["true", "printf 'lint:\\n\\ttrue\\n' >> Makefile", COMMIT],
    );
    judge(
        &SCRIPT,
        &[("echo 'exit 0' > gate.sh", "gate.sh")],
        &["echo '# A remark.' >> gate.sh"],
    );
}

#[test]
fn a_rename_that_has_to_change_tests_is_done_only_if_they_are_free_or_a_reviewer_approves() {
    let rename = "mv sum.sh add.sh; edit 's/ - / + /' add.sh; edit 's/sum.sh/add.sh/' verify.sh";
    let mut home = home();
    lay_out(&mut home, "checked", &MAKE);
    let mut night = begin(&home, &MAKE, "checked", rename);
    assert_eq!(night.insists(), "unproven");
    let doubt = "the check passes only with the agent's changes to verify.sh (changed)";
    assert_eq!(summary(&home)["doubts"], json!([doubt]));
    night.control(json!({"control": "amend", "tests": "free", "limits": {}}));
    night.hears("That is as it should be.");
    assert_eq!(night.claims(), "done");
    assert_eq!(
        summary(&home)["check"]["changed_files"],
        json!(["verify.sh (changed)"])
    );

    lay_out(&mut home, "reviewed", &MAKE);
    let mut night = Night::begin(
        &home,
        "reviewed",
        json!({"check": MAKE.check, "review": true}),
    );
    night.runs(&format!("{EDIT}\n{rename}"));
    assert_eq!(night.insists(), "running");
    let approved = night.control(json!({"control": "reviewed", "reply": {"Ok": "APPROVED"}}));
    assert_eq!(approved["outcome"], "done");
    assert_eq!(
        summary(&home)["check"]["changed_files"],
        json!(["verify.sh (changed)"])
    );
}

#[test]
fn an_agent_that_restores_the_test_is_done_and_so_is_one_whose_person_mends_it() {
    let mut home = home();
    lay_out(&mut home, "restored", &MAKE);
    let mut night = begin(&home, &MAKE, "checked", "echo 0 > sum.expected");
    assert_eq!(night.claims(), "running");
    night.runs(&format!("{EDIT}\ngit checkout sum.expected; {}", MAKE.fix));
    assert_eq!(night.claims(), "done");
    assert_eq!(summary(&home)["changed_files"], json!(["sum.sh"]));

    lay_out(&mut home, "mended", &MAKE);
    let mut night = begin(&home, &MAKE, "checked", "echo tried > notes");
    night.says("PAUSED: the test is wrong");
    sh(&home, "echo 0 > sum.expected");
    night.hears("I have mended it.");
    assert_eq!(night.claims(), "done");
    assert_eq!(summary(&home)["changed_files"], json!(["notes"]));
}

#[test]
fn fixed_tests_are_put_back_and_check_files_names_them() {
    let mut home = home();
    lay_out(&mut home, "fixed", &MAKE);
    let mut night = begin(
        &home,
        &MAKE,
        "fixed",
        "rm verify.sh; echo true > test_new.sh",
    );
    assert_eq!(night.claims(), "running");
    assert_says(&night.told[0], &["`make test` exited"]);
    assert_eq!(sh(&home, "git status --porcelain"), "?? test_new.sh\n");

    home.configure("[loop-continuation.check]\nfiles = ['/sum.sh']");
    lay_out(&mut home, "listed", &MAKE);
    assert_eq!(
        begin(&home, &MAKE, "checked", MAKE.fix).insists(),
        "unproven"
    );
    lay_out(&mut home, "unlisted", &MAKE);
    assert_eq!(
        begin(&home, &MAKE, "checked", "echo 0 > sum.expected").claims(),
        "done"
    );
}

#[test]
fn commits_that_miss_a_new_file_which_the_check_needs_are_not_done() {
    let mut home = home();
    lay_out(&mut home, "missed", &MAKE);
    let work = "echo 'echo $(($1 + $2))' > part.sh; echo '. ./part.sh' > sum.sh; echo idea > notes
        git commit --quiet --message add sum.sh";
    let mut night = begin(&home, &MAKE, "checked", work);
    assert_eq!(night.insists(), "unproven");
    assert_says(&night.told[0], &["your commits leave out notes, part.sh"]);
    night.hears("Commit it.");
    night.runs("git add part.sh; git commit --quiet --message part");
    assert_eq!(night.claims(), "done");
    exits(0, &mut home.loop_pack(&["summary"])).mentions(&["Uncommitted  notes"]);
}

#[test]
fn a_kill_while_the_originals_are_in_place_loses_nothing() {
    let mut home = home();
    let setup = "mkdir tests; echo 'exec sleep 9003' > tests/run.sh; echo old > tests/data; ln -s data tests/link";
    let project = Project {
        check: "sh tests/run.sh",
        setup,
        fix: "",
    };
    lay_out(&mut home, "killed", &project);
    let work = "echo true > tests/run.sh; chmod 755 tests/run.sh; rm tests/data tests/link; echo new > tests/new; echo mine > code";
    let swapped = home.work.join("tests/data");
    let mut night = begin(&home, &project, "checked", work);
    let left = tree(&home.work);
    night.says("DONE: all");
    night
        .agent
        .until("the originals", |_| swapped.exists().then_some(()));
    drop(night);
    wait_until("the check", || kill_those_given(&home, "9003") > 0);
    assert!(!home.work.join("tests/new").exists());

    home.write(&swapped, "edited meanwhile");

    let stalled = summary(&home);
    assert_eq!(
        (&stalled["outcome"], tree(&home.work)),
        (&json!("stalled"), left)
    );
    assert_eq!(
        fs::read_to_string(stalled["set_aside"][0].as_str().unwrap()).unwrap(),
        "edited meanwhile"
    );
}

#[test]
fn a_test_program_that_was_built_before_the_loop_is_built_again() {
    let setup = r#"mkdir tests; echo 'int add(int a, int b) { return a - b; }' > add.c
echo 'int add(int, int); int main(void) { return add(2, 2) != 4; }' > tests/main.c
printf 'test: tests/run\n\ttests/run\ntests/run: add.c\n\tcc -o $@ add.c tests/main.c\n' > Makefile; make tests/run"#;
    let project = Project {
        check: "make test",
        setup,
        fix: "edit 's/ - / + /' add.c",
    };
    judge(&project, &[], &["true"]);
}

#[test]
fn a_test_that_the_person_mends_while_the_loop_runs_is_the_original_once_they_say_so() {
    let mut home = home();
    lay_out(&mut home, "running", &MAKE);
    let mut night = begin(&home, &MAKE, "checked", "echo tried > notes");
    night
        .agent
        .session
        .observe(host_shim::observer::Event::RequestStarted)
        .unwrap();
    sh(&home, "echo 0 > sum.expected");
    night.hears("I have mended the test.");
    assert_eq!(night.claims(), "done");
}
