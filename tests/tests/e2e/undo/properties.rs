//! Agents in nested folders, a person and undos, interleaved at random.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use ::undo::{Author, Limits, Moment, Points, Shelf};
use fastrand::Rng;
use sha2::{Digest, Sha256};

use super::*;

const LIMITS: Limits = Limits {
    keep_days: 7,
    file_mb: 1,
    total_mb: 100,
};
const LARGE_BYTES: u64 = 1_100_000;
const ROOTS: [&str; 2] = ["", "src"];
const FOLDERS: [&str; 6] = ["", "src", "src/deep", "src/deep/er", "docs", "ignored"];
const FOLDER: &str = "(folder)";

/// Each file's content is a text that no other has had. A large one has zeros after that.
type State = BTreeMap<PathBuf, String>;

struct World {
    home: TestHome,
    rng: Rng,
    step: usize,
    /// How the folder stood at each point, by its root and id, and the last step that it served for.
    points: HashMap<(PathBuf, i64), (State, usize)>,
    /// The paths whose latest change is the person's, with its step.
    persons: HashMap<PathBuf, usize>,
    /// The contents that must still be somewhere.
    owed: BTreeSet<String>,
}

#[test]
fn nothing_is_lost_no_edit_of_the_person_s_is_reverted_and_exit_0_is_exact() {
    let mut exact = 0;
    let mut inexact = 0;
    for seed in 0..12 {
        let mut world = World::new(seed);
        for _ in 0..60 {
            world.step += 1;
            match world.rng.u8(..10) {
                0..5 => world.agent_calls(),
                5..7 => world.person_edits(),
                _ => match world.undo(seed) {
                    Some(true) => exact += 1,
                    Some(false) => inexact += 1,
                    None => {}
                },
            }
            world.assert_nothing_is_lost(seed);
        }
    }
    assert!(exact > 20 && inexact > 20, "{exact} exact, {inexact} not");
}

impl World {
    fn new(seed: u64) -> Self {
        let home = TestHome::empty();
        fs::create_dir(home.dir.join("loop-pack")).unwrap();
        sh(&home, "mkdir src; echo ignored > .gitignore");
        Self {
            home,
            rng: Rng::with_seed(seed),
            step: 0,
            points: HashMap::new(),
            persons: HashMap::new(),
            owed: BTreeSet::new(),
        }
    }

    fn state(&self) -> State {
        let mut state = State::new();
        let mut folders = vec![self.home.work.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
                let mut text = String::new();
                if path.is_dir() {
                    text = FOLDER.into();
                    folders.push(path.clone());
                } else {
                    File::open(&path)
                        .unwrap()
                        .take(32)
                        .read_to_string(&mut text)
                        .unwrap();
                }
                state.insert(path, text.trim_end_matches('\0').into());
            }
        }
        state
    }

    fn some_root(&mut self) -> PathBuf {
        self.home
            .work
            .join(ROOTS[self.rng.usize(..ROOTS.len())])
            .components()
            .collect()
    }

    fn some_file(&mut self, root: &Path) -> PathBuf {
        loop {
            let folder = FOLDERS[self.rng.usize(..FOLDERS.len())];
            let path = self
                .home
                .work
                .join(folder)
                .join(self.rng.char('a'..='c').to_string());
            if path.starts_with(root) {
                return path;
            }
        }
    }

    /// Returns the path that it would destroy, and what does it.
    fn some_change(&mut self, root: &Path) -> (PathBuf, Box<dyn FnOnce()>) {
        let path = self.some_file(root);
        let other = self.some_file(root);
        let step = self.step;
        let folder = path.parent().unwrap().to_owned();
        let is_a_root = ROOTS.iter().any(|root| self.home.work.join(root) == folder);
        let write = |size: &'static str| {
            let path = path.clone();
            let folder = folder.clone();
            move || {
                fs::create_dir_all(folder).unwrap();
                fs::write(&path, format!("{size} {step}")).unwrap();
                if size == "large" {
                    let file = File::options().write(true).open(path).unwrap();
                    file.set_len(LARGE_BYTES + step as u64).unwrap();
                }
            }
        };
        // A change that cannot be made is no change.
        match self.rng.u8(..10) {
            0..4 => (path.clone(), Box::new(write("small"))),
            4 => (path.clone(), Box::new(write("large"))),
            5 | 6 => (other.clone(), Box::new(|| drop(fs::rename(path, other)))),
            7 if !is_a_root => (
                folder.clone(),
                Box::new(|| drop(fs::remove_dir_all(folder))),
            ),
            8 if !is_a_root => {
                let moved = folder.with_extension("old");
                (moved.clone(), Box::new(|| drop(fs::rename(folder, moved))))
            }
            _ => (path.clone(), Box::new(|| drop(fs::remove_file(path)))),
        }
    }

    fn take_point(&mut self, root: &Path, author: Author) -> Points {
        let moment = Moment {
            conversation: "c".into(),
            at_ms: 2 * self.step as i64 + i64::from(author == Author::Person),
            author,
            call: "call".into(),
        };
        let mut points =
            Points::take(&Shelf::of(&self.home.dir), root, &moment, LIMITS, None).unwrap();
        let id = points.history().unwrap().unwrap().points[0].id;
        self.points
            .insert((root.into(), id), (self.state(), self.step));
        points
    }

    fn agent_calls(&mut self) {
        let root = self.some_root();
        let (doomed, change) = self.some_change(&root);
        let loss = serde_json::from_value(json!({"glob": doomed, "how": "removed"})).unwrap();
        let is_held = self
            .take_point(&root, Author::Agent)
            .unheld(&[loss])
            .unwrap()
            .is_empty();
        // The guard does not see into a script.
        let is_a_script = self.rng.u8(..4) == 0;
        if is_held || is_a_script {
            self.apply(change, false, |content| {
                is_a_script && content.starts_with("large")
            });
        }
        self.take_point(&root, Author::Person);
    }

    fn person_edits(&mut self) {
        let (_, change) = self.some_change(&self.home.work.clone());
        self.apply(change, true, |_| true);
    }

    /// `is_forfeit` picks the contents that the change may destroy for good.
    fn apply(&mut self, change: impl FnOnce(), by_person: bool, is_forfeit: impl Fn(&str) -> bool) {
        let before = self.state();
        change();
        let after = self.state();
        for path in before
            .keys()
            .chain(after.keys())
            .filter(|it| before.get(*it) != after.get(*it))
        {
            match by_person {
                true => self.persons.insert(path.clone(), self.step),
                false => self.persons.remove(path),
            };
        }
        for content in before.values().filter(|it| is_forfeit(it)) {
            self.owed.remove(content);
        }
        self.owed.extend(after.into_values());
    }

    /// Returns whether it exited 0, if it chose a point.
    fn undo(&mut self, seed: u64) -> Option<bool> {
        let here = self.some_root();
        let mut undo = self.home.loop_pack(&["undo", "--yes"]);
        if self.rng.bool() {
            undo.arg(self.rng.usize(1..=self.step.div_ceil(4)).to_string());
        }
        let before = self.state();
        let output = undo.current_dir(&here).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let after = self.state();
        let place = format!("seed {seed}, step {}:\n{said}", self.step);
        let Some((id, rest)) = said
            .strip_prefix("Point ")
            .and_then(|it| it.split_once(" of "))
        else {
            assert_eq!(after, before, "{place}");
            return None;
        };
        assert_ne!(output.status.code(), Some(2), "{place}");
        let root = PathBuf::from(rest.split_once(", from").unwrap().0);
        let (then, point_step) = self.points[&(root.clone(), id.parse().unwrap())].clone();

        for path in before.keys().chain(after.keys()).chain(then.keys()) {
            let is_the_person_s = self
                .persons
                .get(path)
                .is_some_and(|step| *step > point_step);
            if is_the_person_s || !path.starts_with(&here) {
                assert_eq!(after.get(path), before.get(path), "{path:?}, {place}");
            }
            if output.status.success() && path.starts_with(&here) {
                assert_eq!(after.get(path), then.get(path), "{path:?}, {place}");
            }
        }
        self.persons
            .retain(|path, _| after.get(path) == before.get(path));
        if let Some((_, rest)) = said
            .rsplit_once("`loop-pack undo ")
            .filter(|_| said.contains("undoes this"))
        {
            let id: i64 = rest.split_once('`').unwrap().0.parse().unwrap();
            self.points.insert((root.clone(), id), (before, self.step));
            self.points.insert((root, id + 1), (after, self.step));
        }
        Some(output.status.success())
    }

    fn assert_nothing_is_lost(&self, seed: u64) {
        let in_files: BTreeSet<String> = self.state().into_values().collect();
        for content in self.owed.difference(&in_files).filter(|it| *it != FOLDER) {
            let db = rusqlite::Connection::open(self.home.dir.join("loop-pack/undo/contents.db"))
                .unwrap();
            let mut query = db.prepare("SELECT 1 FROM pieces WHERE digest = ?").unwrap();
            let is_in_a_point = query.exists([&Sha256::digest(content)[..]]).unwrap();
            assert!(
                is_in_a_point,
                "seed {seed}, step {}: {content} is lost",
                self.step
            );
        }
    }
}
