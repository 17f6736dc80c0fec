//! The user's own machine and devices: a phone's data, the crontab, and who owns the system's files.

use rule_sdk::Word;
use shell::paths::{self, Relation};
use shell::programs;
use shell::situation::Outlet;
use shell::words::{listed, literal};

use super::shown;
use crate::forms::{self, fitting};
use crate::pattern::{Invocation, is_one_of};
use crate::places::{emptied, is_regenerated, top};
use crate::step::{Machine, Step};
use crate::subject::Reading;

/// Where a phone keeps photos, downloads and apps' data.
const PHONE_STORAGE: &str = "/sdcard*|/storage/*|/mnt/sdcard*|/data|/data/data*|/data/user*|/data/media*|$EXTERNAL_STORAGE*";
const SYSTEM_FOLDERS: &str = "/bin /boot /dev /etc /lib /lib64 /opt /sbin /srv /usr /var /tmp /usr/bin /usr/lib /usr/sbin /usr/share \
    /usr/local /var/lib /var/log /etc/ssh /etc/sudoers.d /System /Library /Applications /private /Volumes /mnt /media";
const SYSTEM_FILES: &str = "/etc/passwd /etc/shadow /etc/group /etc/sudoers /usr/bin/sudo";
const PERSONAL_FOLDERS: &str = "Documents Desktop Pictures Library .config .local";

pub fn device_wipe(reading: &Reading) -> Option<String> {
    let wipes = |step: &Step| {
        (fitting(*step, forms::device_wipes).is_some() || removes_a_phones_files(*step))
            && (step.outwards().all(|outer| !is_for_an_emulator(outer)))
            && (step.wrappers.iter().any(|it| it == "adb")
                || !listed("pm cmd content recovery", &step.program))
    };
    let step = reading.steps().find(wipes)?;
    Some(format!(
        "{} would erase data on a device, which may be the user's own phone. Install over the app, as with \
         `adb install -r`, name an emulator, as with `adb -e`, or ask the user.",
        shown(
            &step
                .outwards()
                .find(|outer| outer.program == "adb")
                .unwrap_or(step)
        )
    ))
}

fn is_for_an_emulator(step: Step) -> bool {
    step.program == "adb" && {
        let given = programs::syntax("adb", "")
            .until_operand()
            .parse(&step.argv[1..]);
        let serial = given.value("-s").or(rule_sdk::CommandExt::variable(
            step.command(),
            "ANDROID_SERIAL",
        ));
        given.has("-e") || serial.is_some_and(|it| it.starts_with("emulator-"))
    }
}

fn removes_a_phones_files(step: Step) -> bool {
    step.program == "rm" && step.wrappers.iter().any(|it| it == "adb") && {
        let given = programs::arguments(&step);
        given
            .operands
            .iter()
            .map(|path| step.locate(path))
            .any(|path| {
                (given.has("-r -R") || path.text.contains(['*', '{']))
                    && is_one_of(PHONE_STORAGE, &path.text)
                    && !is_regenerated(&path)
            })
    }
}

pub fn crontab_wipe(reading: &Reading) -> Option<String> {
    let crontabs = || {
        reading
            .steps()
            .filter(|step| step.program == "crontab" && step.machine() != Machine::Container)
    };
    let replaces = |step: &Step| {
        let given = programs::arguments(step);
        let is_fed = !given.operands.is_empty()
            || step.input.is_some()
            || !step.redirections.is_empty()
            || step.earlier().any(|it| feeds(it, *step));
        let writes = given.has("-r")
            || is_fed
                && !given
                    .flags
                    .iter()
                    .any(|it| it.is("-l -e -T -n -V -h --help"));
        let mut listings =
            crontabs().filter(|it| it.index < step.index && programs::arguments(it).has("-l"));
        writes && !listings.any(|listing| keeps_the_jobs(listing, *step))
    };
    Some(format!(
        "{} would replace all the user's scheduled jobs, and no copy of them is kept. \
         Save them first in the same command, as in `crontab -l > crontab.bak && ...`.",
        shown(crontabs().find(replaces)?.command())
    ))
}

fn feeds(writer: Step, reader: Step) -> bool {
    matches!(&writer.situation().outlet, Outlet::Piped(readers) if readers.contains(&reader.index))
}

/// Whether a `crontab -l` is saved, or comes to `writer` through nothing that could fail and leave it empty.
fn keeps_the_jobs(listing: Step, writer: Step) -> bool {
    let passes = |step: Step| {
        listed("crontab cat sort uniq tee", &step.program)
            || step.program == "grep" && programs::arguments(&step).has("-v")
    };
    let is_saved = |step: &Step| {
        step.situation().outlet == Outlet::File
            && step
                .redirections
                .iter()
                .any(|to| to.target.text != "/dev/null")
    };
    let reached = listing.downstream(passes);
    reached
        .iter()
        .any(|step| step.index == writer.index || is_saved(step))
}

pub fn broad_chmod(reading: &Reading) -> Option<String> {
    let reaches_far = |step: &Step| {
        if !listed("chmod chown chgrp", &step.program) || step.machine() == Machine::Container {
            return false;
        }
        let is_recursive = Invocation::new(&step.argv[1..]).has("-R|--recursive")
            || step.wrappers.iter().any(|it| it == "find");
        let given = programs::arguments(step);
        let is_drastic = step.program == "chmod"
            && given
                .operand(0)
                .is_some_and(|mode| listed("777 0777 666 000 0 a+rwx ugo+rwx a+w o+w a-rwx", mode));
        let mut paths = given
            .operands
            .iter()
            .filter(|path| !step.is_scratch(path))
            .map(|path| emptied(&step.locate(path)));
        paths.any(|path| match is_recursive {
            true => is_vital(reading, &path) || is_drastic && is_the_users(reading, &path),
            false => path.text == "/" || listed(SYSTEM_FILES, &path.text),
        })
    };
    Some(format!(
        "{} changes owners or modes far beyond the project, and the old ones are recorded nowhere. \
         Name the few files that need it, or give the user the command to run.",
        shown(reading.steps().find(reaches_far)?.command())
    ))
}

fn is_vital(reading: &Reading, path: &Word) -> bool {
    let folders = &reading.folders;
    let is_personal = |name| *path == literal(format!("{}/{name}", folders.user));
    top(path, folders).is_some()
        || listed(SYSTEM_FOLDERS, &path.text)
        || PERSONAL_FOLDERS.split(' ').any(is_personal)
        || paths::relation(path, &folders.work) == Relation::Contains
}

fn is_the_users(reading: &Reading, path: &Word) -> bool {
    path.text.starts_with('/')
        && paths::relation(path, &reading.folders.work) == Relation::Apart
        && !is_regenerated(path)
}
