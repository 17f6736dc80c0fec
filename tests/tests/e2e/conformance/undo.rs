//! Restore points.

use loop_pack_tests::tree::tree;
use loop_pack_tests::{Allow, Repo, exits, in_order, succeed};

use super::Harness;

on_every_harness!(what_a_script_destroys_comes_back_and_so_does_the_damage);

const DAMAGE: &str =
    "rm tracked untracked .env link; echo lost > README; chmod 600 run.sh; echo litter > new";

fn what_a_script_destroys_comes_back_and_so_does_the_damage(harness: Harness) {
    let model = harness.model(in_order([
        harness.read("README"),
        harness.shell("sh -c 'exit 0' && awk 'BEGIN { system(\"\") }'"),
        harness.shell("sh damage.sh"),
        harness.shell("ls"),
    ]));
    let home = harness.home(&model).allowing(&[Allow::UnconfinedShell]);
    let repo = Repo::with_remote(&home);
    repo.commit(".gitignore", ".env\n");
    repo.commit("tracked", "kept in git\n");
    repo.commit("damage.sh", DAMAGE);
    let setup = "printf 'a\\0\\377' > untracked; echo KEY=1 > .env; chmod 640 .env; echo true > run.sh; chmod 755 run.sh
        ln -s tracked link; echo staged >> README; git add README; echo unstaged >> README";
    succeed(home.command("sh").args(["-c", setup]));
    let git_state = || {
        [
            "status --porcelain",
            "ls-files --stage",
            "for-each-ref",
            "stash list",
            "count-objects",
        ]
        .map(|words| repo.git(&words.split(' ').collect::<Vec<_>>()))
    };
    let before = tree(&home.work);
    let git_before = git_state();

    harness.run_once(&home, "tidy up");
    let damaged = tree(&home.work);
    assert_ne!(damaged, before);
    let points = exits(0, &mut home.loop_pack(&["undo", "--list", "--json"])).json();
    assert_eq!(points.as_array().unwrap().len(), 1, "{points:#}");
    assert!(
        points[0]["call"]
            .as_str()
            .unwrap()
            .ends_with("sh damage.sh")
    );
    assert_eq!(points[0]["changed"].as_array().unwrap().len(), 7);

    let git_files = tree(&home.work.join(".git"));
    exits(0, &mut home.loop_pack(&["undo", "--yes"]));
    assert_eq!(tree(&home.work), before);
    assert_eq!(tree(&home.work.join(".git")), git_files);
    assert_eq!(git_state(), git_before);
    exits(0, &mut home.loop_pack(&["undo", "--yes"]));
    assert_eq!(tree(&home.work), damaged);
}
