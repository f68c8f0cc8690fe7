//! Decides each row's outcome from what an execution reports.
//!
//! After anything but a clean success, a record counts as imported only if the records that are
//! named as failed and the service's own counts add up to all that were sent.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use serde::Deserialize;

use super::api::quotable;
use super::contents::{Inventory, Reference};
use super::place::Status;
use super::reports::{ExecutionError, Finder, Position};
use crate::apply::ledger::{Entry, RecordCounts};
use crate::model::{Cause, CauseKind, Failure};
use crate::template::Mapping;

const MOST_MESSAGES: usize = 3;

/// The service's counts for one entity of an execution.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Detail {
    entity_name: String,
    staging_records_created_count: u64,
    target_records_created_count: u64,
    target_records_updated_count: u64,
}

/// One entry of the manifest.
#[derive(Default)]
pub struct Group {
    pub name: String,
    pub sheets: Vec<usize>,
    pub is_composite: bool,
    /// Those of its two error files that exist.
    pub files: Vec<Bytes>,
}

pub struct Findings {
    pub status: Status,
    pub details: Vec<Detail>,
    pub errors: Vec<ExecutionError>,
    pub groups: Vec<Group>,
}

/// What became of a group's records.
struct Verdict {
    refused: BTreeSet<Position>,
    messages: HashMap<Position, Vec<String>>,
    others: Fate,
    counts: RecordCounts,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Imported,
    Refused,
    Unknown,
}

fn verdict(group: &Group, findings: &Findings, inventory: &Inventory) -> Verdict {
    let details = || findings.details.iter().filter(|detail| group.is_composite || detail.entity_name == group.name);
    let count = |of: fn(&Detail) -> u64| details().map(of).sum::<u64>();
    let (created, updated) =
        (count(|detail| detail.target_records_created_count), count(|detail| detail.target_records_updated_count));
    let sent: u64 = group.sheets.iter().map(|sheet| inventory.sheets[*sheet].keys.len() as u64).sum();
    let counts = RecordCounts { created, updated, unchanged: 0 };
    let mut verdict = Verdict { refused: BTreeSet::new(), messages: HashMap::new(), others: Fate::Imported, counts };
    // A file that the service could not read is skipped without an error. How a composite is counted is not known.
    let staged = count(|detail| detail.staging_records_created_count);
    if findings.status == Status::Succeeded
        && group.files.is_empty()
        && (staged == sent || (group.is_composite && staged > 0))
    {
        verdict.counts.unchanged = if group.is_composite { 0 } else { sent.saturating_sub(created + updated) };
        return verdict;
    }
    let finder = Finder::new(inventory, &group.sheets);
    verdict.refused = group.files.iter().flat_map(|file| finder.in_file(file)).collect();
    for error in &findings.errors {
        let Some(position) = finder.in_line(&error.record) else { continue };
        let field = if error.field.is_empty() { String::new() } else { format!("{}: ", quotable(&error.field)) };
        let messages = verdict.messages.entry(position).or_default();
        messages.extend((messages.len() < MOST_MESSAGES).then(|| field + &quotable(&error.message)));
    }
    let adds_up = |refused: &BTreeSet<Position>| refused.len() as u64 + created + updated == sent;
    // The list of errors does not say which entity each is about.
    if !adds_up(&verdict.refused) && findings.groups.len() == 1 {
        verdict.refused.extend(verdict.messages.keys());
    }
    if !adds_up(&verdict.refused) {
        verdict.others = if created + updated == 0 && details().count() > 0 { Fate::Refused } else { Fate::Unknown };
    }
    verdict
}

impl Verdict {
    fn fate(&self, position: Position) -> Fate {
        if self.refused.contains(&position) { Fate::Refused } else { self.others }
    }
}

/// None if the execution as a whole went wrong, and no row is to blame.
pub fn outcomes<'a>(
    findings: &'a Findings,
    inventory: &'a Inventory,
    mapping: &'a Mapping,
    job: &'a str,
) -> Option<impl Iterator<Item = Entry> + 'a> {
    let mut verdicts: Vec<_> = findings.groups.iter().map(|group| verdict(group, findings, inventory)).collect();
    let blames_rows = findings.groups.iter().any(|group| !group.files.is_empty())
        || verdicts.iter().any(|verdict| !verdict.refused.is_empty());
    if findings.status == Status::Canceled || (findings.status == Status::Failed && !blames_rows) {
        return None;
    }
    let group_of = |sheet| findings.groups.iter().position(|group| group.sheets.contains(&sheet)).unwrap_or_default();
    // Row by row, a record that an earlier row has sent changes nothing.
    let mut next_new = vec![0; inventory.sheets.len()];
    for &Reference(_, sheet, at) in inventory.rows.iter().flat_map(|(_, references)| references) {
        let verdict = &mut verdicts[group_of(sheet)];
        verdict.counts.unchanged += u64::from(at < next_new[sheet] && verdict.fate((sheet, at)) == Fate::Imported);
        next_new[sheet] = next_new[sheet].max(at + 1);
    }
    let counted = findings.groups.iter().zip(&verdicts);
    let counted: Vec<_> = counted
        .map(|(group, verdict)| Entry::Counted { table: group.name.as_str().into(), counts: verdict.counts })
        .collect();
    let rows = inventory.rows.iter().map(move |(row, references)| {
        let (mut causes, mut written) = (Vec::new(), Vec::new());
        for &Reference(record, sheet, at) in references {
            let (name, verdict) = (mapping.records[record].name.as_str(), &verdicts[group_of(sheet)]);
            let refused = |problem| Cause::new(CauseKind::Refused, problem).about_record(name);
            match (verdict.fate((sheet, at)), verdict.messages.get(&(sheet, at))) {
                (Fate::Imported, _) => written.push(name.into()),
                (Fate::Refused, Some(messages)) => causes.push(refused("was refused: {}").with(messages.join(". "))),
                (Fate::Refused, None) => causes
                    .push(refused("was not imported by the job {}").with(job).remedy("see that job for the cause")),
                (Fate::Unknown, _) => {
                    let problem = "may or may not have been imported: the job {} did not account for every record";
                    causes.push(refused(problem).with(job).remedy("importing the row again is safe"));
                }
            }
        }
        if causes.is_empty() {
            return Entry::Succeeded { row: *row, records: Vec::new() };
        }
        Entry::failed(*row, Failure { written, ..causes.into() })
    });
    Some(rows.chain(counted))
}
