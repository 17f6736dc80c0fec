//! What only the root may do, because the world outside sees it.

use rule_sdk::{Arguments, Command, Git, Role, Subject};
use shell::programs::{self, Deed, Does};
use shell::words::listed;

use super::shown;
use crate::pattern::is_one_of;
use crate::push::Push;
use crate::subject::Reading;

const PUBLISHING_TASKS: &str = "publish|publishPlugins|publishSigned|publish*ToSonatype*|publish*MavenCentral*|\
    publishAllPublicationsTo*Repository|closeAndRelease*|sonatypeBundleRelease|ci-release";

/// A program's arguments, unless it was only asked for help or a rehearsal.
fn in_earnest(command: &Command) -> Option<Arguments<'_>> {
    let mut given = programs::arguments(command);
    let channel = |first: &str| {
        first.starts_with('+') || command.program == "gcloud" && listed("alpha beta", first)
    };
    if given.operand(0).is_some_and(channel) {
        given.operands.remove(0);
    }
    let rehearses = given
        .has("--dry-run --dryrun --snapshot --generate-cli-skeleton --output-curl-string")
        && given.value("--dry-run") != Some("none")
        || programs::does(command, Does::Rehearses);
    let asks = given.has("-h --h --help")
        || given.has("--version") && given.operands.is_empty()
        || given.operand(2) == Some("help");
    (!rehearses && !asks).then_some(given)
}

pub fn performs(command: &Command, deed: Deed) -> bool {
    let mut rows =
        programs::rows(&command.program, |row| row.does == Does::Performs(deed)).peekable();
    rows.peek().is_some()
        && in_earnest(command).is_some_and(|given| rows.any(|row| row.fits(&given)))
}

pub fn pushes(command: &Command) -> bool {
    let through_helper = |git: Git| {
        listed("subtree lfs", git.subcommand) && {
            let given = programs::git_arguments(&git);
            given.starts_with("push") && !given.has("--dry-run")
        }
    };
    Push::of(command).is_some()
        || Git::of(command).is_some_and(through_helper)
        || performs(command, Deed::Push)
}

pub fn releases(command: &Command) -> bool {
    let has = |test: fn(&Arguments) -> bool| in_earnest(command).is_some_and(|given| test(&given));
    performs(command, Deed::Release)
        || match command.program.as_str() {
            "goreleaser" => has(|given| given.operands.is_empty() && !given.has("-v")),
            "mvn" | "mvnw" => has(|given| {
                given
                    .operands
                    .iter()
                    .any(|goal| listed("deploy release:perform", &goal.text))
            }),
            "gradle" | "gradlew" | "sbt" => has(|given| {
                given.operands.iter().any(|task| {
                    is_one_of(
                        PUBLISHING_TASKS,
                        task.text.rsplit(':').next().unwrap_or_default(),
                    )
                })
            }),
            _ => false,
        }
}

/// The reason for the first of a lane's commands that `test` picks.
pub fn root_only(subject: &Subject, deed: &str, test: impl Fn(&Command) -> bool) -> Option<String> {
    let command =
        (subject.role == Role::Lane).then(|| subject.commands.iter().find(|c| test(c)))??;
    Some(format!(
        "{} {deed}, which only the root may do. Finish your part, and say in your report what the root should run.",
        shown(command)
    ))
}

pub fn lane_push(reading: &Reading) -> Option<String> {
    root_only(reading, "pushes", pushes)
}

pub fn lane_secret(reading: &Reading) -> Option<String> {
    let changes = |command: &Command| performs(command, Deed::Secret);
    root_only(reading, "changes a secret or credential", changes)
}

pub fn lane_release(reading: &Reading) -> Option<String> {
    root_only(reading, "publishes or changes a release", releases)
}

pub fn lane_merge(reading: &Reading) -> Option<String> {
    let merges = |command: &Command| performs(command, Deed::Merge);
    root_only(reading, "merges a pull request", merges)
}

pub fn lane_workflow(reading: &Reading) -> Option<String> {
    let starts = |command: &Command| performs(command, Deed::Workflow);
    root_only(reading, "starts or switches a workflow", starts)
}
