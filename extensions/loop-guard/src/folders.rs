//! Settles whether a `cd` that nothing waits on would work, by looking for its folder.

use kit::surroundings::Kind;
use rule_sdk::{Certainty, Word};
use shell::programs::{self, Change};
use shell::words::{listed, literal};
use shell::{changes, paths};

use crate::step::Step;
use crate::subject::Reading;

/// Later ones are taken to fail.
const MOST_SETTLED: usize = 16;

/// Clears the doubt of each command before which every `cd` is sure to work.
pub fn settle(reading: &mut Reading) {
    if reading
        .situations
        .iter()
        .all(|it| it.place.if_cd_failed.is_none())
    {
        return;
    }
    let moves = reading.steps().filter(|step| step.changes_folder());
    let first_in_doubt = moves
        .enumerate()
        .find(|(count, step)| *count == MOST_SETTLED || !works(*step));
    let end = first_in_doubt.map_or(reading.situations.len(), |(_, step)| step.index + 1);
    for situation in &mut reading.situations[..end] {
        situation.place.if_cd_failed = None;
    }
}

fn works(step: Step) -> bool {
    let situation = step.situation();
    let prepares = |index: usize| listed("mkdir cd rm", &step.reading.commands[index].program);
    let is_reached =
        !situation.is_optional && step.runs_once() && situation.after.clone().all(prepares);
    let given = programs::arguments(&step);
    let Some(operand) = given
        .operands
        .first()
        .filter(|_| is_reached && !step.remote)
    else {
        return false;
    };
    let folder = paths::within(&situation.place.folder, operand);
    folder.certainty == Certainty::Literal && operand.text != "-" && would_exist(step, &folder)
}

fn would_exist(step: Step, folder: &Word) -> bool {
    let world = step.reading.world;
    let real = literal(world.real_path(&folder.text));
    if step.reading.is_scratch(folder) != step.reading.is_scratch(&real) {
        return false;
    }
    let found = world.entry_at(&real.text).map(|entry| entry.kind);
    let mut exists = found == Some(Kind::Folder);
    for earlier in step.earlier() {
        let makes = earlier.program == "mkdir"
            && (earlier.always_runs() || step.follows(earlier))
            && found.is_none_or(|kind| kind == Kind::Folder);
        for (path, change) in changes::of(&earlier) {
            match (change, paths::relation(&path, &folder.text)) {
                (Change::Write, paths::Relation::Same | paths::Relation::Inside) if makes => {
                    exists |= step.reading.is_scratch(folder) && can_be_made(earlier, &path)
                }
                (Change::Write, _) => {}
                (_, paths::Relation::Same | paths::Relation::Contains) => exists = false,
                _ => {}
            }
        }
    }
    exists
}

fn can_be_made(mkdir: Step, path: &Word) -> bool {
    let parent = path.text.rsplit_once('/').map_or("/", |(parent, _)| parent);
    programs::arguments(&mkdir).has("-p --parents")
        || mkdir.reading.world.entry_at(parent).is_some()
}
