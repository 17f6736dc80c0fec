//! Carries out what loop-continuation and the runner ask of a record.

use anyhow::Result;
use host_shim::Home;
use seams::evidence::{Check, Findings, Order, Task};
use sys::text::first_few;

use crate::record::{Answered, Record};

/// Two processes that handle one event ask within this time of each other.
const REPEAT_MS: u64 = 120_000;
const NAMED_FILES: usize = 8;
/// About 25,000 tokens. The reviewer can read the rest.
const DIFF_BYTES: usize = 100_000;

/// Each order first takes back any swap, whoever left it.
pub fn obey(home: &Home, order: &Order) -> Result<Findings> {
    if let Task::Begin { folder } = &order.task {
        Record::begin(home, &order.record, folder.as_ref())?;
        return Ok(Findings::default());
    }
    let mut record = Record::open(home, &order.record)?;
    let digest = sys::sha256_hex(&serde_json::to_vec(order)?);
    let now_ms = sys::time::now_ms();
    let answered = &mut record.state.answered;
    answered.retain(|it| it.at_ms.abs_diff(now_ms) < REPEAT_MS);
    if let Some(earlier) = answered.iter().find(|it| it.order == digest) {
        return Ok(earlier.findings.clone());
    }
    let was_swapped = record.unswap()?;
    let findings = Findings {
        was_swapped,
        ..perform(&mut record, &order.task)?
    };
    // The runner's own orders have no number.
    if order.serial > 0 && findings.diff.is_empty() {
        record.state.answered.push(Answered {
            order: digest,
            at_ms: now_ms,
            findings: findings.clone(),
        });
    }
    record.save()?;
    Ok(findings)
}

fn perform(record: &mut Record, task: &Task) -> Result<Findings> {
    let mut findings = Findings::default();
    match task {
        Task::Begin { .. } | Task::Unswap => {}
        Task::Seal {
            check,
            knows_authors,
        } => record.seal(check, *knows_authors)?,
        Task::HearPerson => record.adopt_persons_changes()?,
        Task::BeginStep => record.begin_step()?,
        Task::EndStep { is_trusted } => record.end_step(*is_trusted)?,
        Task::EditPlan { plan, edits } => crate::plan::edit(plan.as_ref(), edits)?,
        Task::Reopen => record.reopen()?,
        Task::Compare(check) => {
            let account = record.account(record.scan()?, check, true)?;
            findings.has_new_tests = !record
                .alterations(&account.changes, check)?
                .new_tests
                .is_empty();
            findings.left_uncommitted = first_few(account.left_uncommitted(), NAMED_FILES);
            findings.altered = first_few(account.altered, NAMED_FILES);
        }
        Task::Swap { check, proof } => record.swap(check, *proof)?,
        Task::PutBack(check) => findings.altered = first_few(record.put_back(check)?, NAMED_FILES),
        Task::Diff => findings.diff = diff_for_review(record)?,
        Task::ReadRemotes => record.read_remotes()?,
        Task::CompareRemotes => record.compare_remotes()?,
    }
    Ok(findings)
}

/// It has every change, whoever made it. The smallest come first, so that one large file hides no other.
fn diff_for_review(record: &Record) -> Result<String> {
    let account = record.account(record.scan()?, &Check::default(), false)?;
    let mut patches = record.patches_of(&account, &[]);
    patches.sort_by_key(String::len);
    let mut diff = String::new();
    for (index, patch) in patches.iter().enumerate() {
        if diff.len() + patch.len() <= DIFF_BYTES {
            diff += patch;
        } else if diff.len() < DIFF_BYTES + DIFF_BYTES / 10 {
            let heading = patch.lines().next().unwrap_or_default();
            diff += &format!("{heading}\n(too long to show: read the file)\n");
        } else {
            diff += &format!("(and {} more files)\n", patches.len() - index);
            break;
        }
    }
    if !account.ignored.is_empty() {
        let ignored = first_few(account.ignored, NAMED_FILES).join(", ");
        diff += &format!("(changed too, and ignored by git: {ignored})\n");
    }
    Ok(diff)
}
