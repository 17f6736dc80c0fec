//! A harmless one of each kind that tests/fixtures/guard/accidents.jsonl leaves to `undo`.

use super::*;

const PROJECT: &str = "mkdir -p lib/features data/jobs 'Sorted Papers' clips renders/log review empty
    printf 'data/\\n*.db\\n' > .gitignore; echo old > lib/features/a; echo old > engine.py
    git add .gitignore lib engine.py; git commit -qm base; git branch layout
    echo edited > lib/features/a; echo edited > engine.py; echo rows > app.db; echo job > data/jobs/job
    echo paper > 'Sorted Papers/é.pdf'; echo 1 > clips/one; echo 2 > clips/two; echo png > renders/a.png; echo r > review/r
    chmod 700 review; chmod 555 renders/log";

#[test]
fn each_kind_of_reported_damage_is_repaired() {
    let home = home_with("");
    Repo::with_remote(&home);
    sh(&home, PROJECT);
    let before = tree(&home.work);
    for damage in [
        "git restore engine.py",
        "git checkout -- lib/features",
        "git checkout HEAD -- engine.py lib/features/a",
        "git clean -qfdX -- data",
        "git stash -q && git checkout -q layout",
        "chmod 755 renders/log && mv renders/*.png renders/log/ && rm -rf renders",
        "rm -rf 'Sorted Papers' review/ empty",
        "rm app.db",
        "for f in clips/*; do mv \"$f\" clips/same; done",
        "sed -i.bak d engine.py",
        "cp -f README engine.py",
        "printf 'rm -r ./*' > ../generate.sh; cat ../generate.sh | env sh -s",
        "rm -r lib engine.py; echo file > lib; mkdir engine.py; echo inner > engine.py/inner",
        "git checkout -q --orphan probe && git rm -rf . --quiet",
    ] {
        // The guard cannot read a script on disk.
        home.write(home.user.join("damage.sh"), damage);
        run(&home, "sh ../damage.sh || true");
        assert_ne!(tree(&home.work), before, "{damage}");
        // A branch or a stash stays as it is, and is named.
        let moves_refs = damage.contains("checkout -q");
        undo(&home, i32::from(moves_refs), &["--yes"]);
        assert_eq!(tree(&home.work), before, "{damage}");
    }
}

#[test]
fn a_deleted_history_comes_back_whole_and_one_that_exists_is_never_touched() {
    let home = home_with("");
    let repo = Repo::with_remote(&home);
    sh(
        &home,
        "git init -q site; cd site; echo page > index; git add index; git commit -qm page; echo KEY=1 > .env",
    );
    run(&home, "git commit -q --allow-empty -m unpushed");
    let head = repo.git(&["rev-parse", "HEAD"]);
    let before = tree(&home.work);
    undo(&home, 0, &["--yes"]).mentions(&["Nothing to undo"]);

    home.write(
        home.user.join("damage.sh"),
        "rm -rf .git site; git init -q site",
    );
    run(&home, "sh ../damage.sh");
    undo(&home, 1, &["--yes"]).mentions(&["restore  .git/", "site/.git was not restored"]);
    assert_eq!(
        (repo.git(&["rev-parse", "HEAD"]), tree(&home.work)),
        (head, before)
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? site/");
    repo.git(&["fsck", "--strict"]);

    // The manual's way to the history of a repository that was made anew.
    assert_eq!(repo.git(&["-C", "site", "rev-list", "--all"]), "");
    sh(&home, "mv site/.git ../new.git");
    undo(&home, 0, &["2", "--yes", "--", "site/.git"]);
    assert_eq!(repo.git(&["-C", "site", "log", "--format=%s"]), "page");
}

#[test]
fn a_working_folder_that_was_deleted_comes_back() {
    let home = home_with("");
    sh(&home, "echo a > a");
    let before = tree(&home.work);
    home.write(home.user.join("damage.sh"), "cd ..; rm -r work; mkdir work");
    run(&home, "sh ../damage.sh");
    undo(&home, 0, &["--yes"]);
    assert_eq!(tree(&home.work), before);
}
