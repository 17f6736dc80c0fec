//! What restore points add to a call, beside `git status`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use loop_pack_tests::{Agent, Repo, TestHome, succeed};

use crate::measure::{in_turns, row, time};

const ROUNDS: usize = 21;

pub fn beside_git_status() {
    for files in [10_000, 100_000] {
        on_a_tree_of(files);
    }
}

fn on_a_tree_of(files: usize) {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    let path = |index: usize| {
        home.work.join(format!(
            "{}/{}/file-{index}.rs",
            index / 400,
            index / 20 % 20
        ))
    };
    let source = |index: usize| {
        (0..40)
            .map(|line| format!("let value_{line} = {};\n", index * line))
            .collect::<String>()
    };
    (0..files).for_each(|index| home.write(path(index), source(index)));
    repo.git(&["config", "gc.auto", "0"]);
    repo.git(&["config", "core.looseCompression", "0"]);
    repo.git(&["add", "."]);
    repo.commit(".gitignore", "target/\n*.log\n.env\n");
    // A point must ask git whether it tracks anything here.
    home.write(home.work.join("target/output"), "built");
    repo.git(&["gc", "--quiet"]);

    let mut agent = Agent::open(&home, "bench");
    // Beyond the verdict, which is paid either way.
    let mut added = |command: &str| {
        let call = agent.shell_call(command);
        let added =
            time(|| agent.session.admit(&call)).saturating_sub(time(|| agent.session.judge(&call)));
        assert_eq!(agent.session.take_directives(), []);
        added
    };
    // A call is let go before the database is closed, which must not slow what is timed next.
    let stored = || {
        let shelf = home.dir.join("loop-pack/undo");
        let lock = File::open(shelf.join("lock")).expect("points");
        lock.lock().expect("the lock");
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let files = entries(shelf).flat_map(|it| entries(it.path()).chain([it]));
        files
            .flat_map(|file| file.metadata())
            .map(|it| it.len())
            .sum::<u64>()
    };
    let status = || time(|| succeed(home.command("git").args(["status", "--porcelain"])));
    let first = added("make");
    let first_bytes = stored();
    let [looking, _] = in_turns(ROUNDS, || [added("git diff | head"), Duration::ZERO]);
    let mut edited = 0;
    let mut against_git = |edits: usize| {
        let [ours, git] = in_turns(ROUNDS, || {
            for _ in 0..edits {
                edited += 1;
                home.write(path(edited * 37), source(files + edited));
            }
            let ours = added("make");
            stored();
            [ours, status()]
        });
        format!(
            "{ours:.0?}, {:.2} times git's {git:.0?}",
            ours.div_duration_f64(git)
        )
    };
    let unchanged = against_git(0);
    let changed = against_git(10);
    let growth = (stored() - first_bytes) as usize / edited;
    let figure = |what| format!("Undo, {files} files: {what}");
    row(
        &figure("a call with no effects"),
        &format!("{looking:.0?}"),
        "",
    );
    row(&figure("nothing has changed"), &unchanged, "");
    row(&figure("ten files have changed"), &changed, "");
    row(
        &figure("the first point"),
        &format!("{first:.1?}, {} MB", first_bytes / 1_000_000),
        "",
    );
    row(
        &figure("disk for each changed file"),
        &format!("{growth} bytes"),
        &format!("the file: {} bytes", source(files).len()),
    );
}
