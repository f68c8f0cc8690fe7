//! Checks a whole row before any of it is written, and works out which rows it must not overtake.
//!
//! A row that has to wait claims all that it might touch, going by what the target holds now. That
//! is enough: whatever else it might come to touch is claimed by the rows that it waits for.

use super::claims::Footprint;
use super::compare::{self, Changes};
use super::inquiry::{Inquiry, Located, Looked, Values, describe};
use super::row::Step;
use crate::apply::ledger::Link;
use crate::model::Value;
use crate::model::key::Claim;
use crate::template::{Draft, Lookup, Mapping, Mode, Source};

#[derive(Default)]
pub struct Assessment {
    pub footprint: Footprint,
    /// Sentences, each enough to fail the row.
    pub errors: Vec<String>,
    /// Lookups that found nothing, by draft and assignment.
    pub missing: Vec<(usize, usize)>,
    /// Lookups that found their record.
    pub links: Vec<Link>,
    pub has_ambiguous_lookup: bool,
}

/// Asks for all that the row needs next, and tells nothing else.
pub fn prefetch(inquiry: &mut Inquiry, drafts: &[Draft], steps: &[Step], foresees: bool) {
    walk(inquiry, drafts, steps, foresees, None, &|_| false);
}

/// None while the row waits for answers. `in_flux` tells whether an earlier row may yet change one,
/// and `in_doubt` whether a draft's write may have landed unseen.
pub fn assess(
    inquiry: &mut Inquiry,
    drafts: &[Draft],
    steps: &[Step],
    in_flux: &dyn Fn(&Claim) -> bool,
    in_doubt: &dyn Fn(usize) -> bool,
) -> Option<Assessment> {
    let mut assessment = walk(inquiry, drafts, steps, false, Some(in_flux), in_doubt);
    assessment.footprint.reads = std::mem::take(&mut inquiry.reads);
    (!inquiry.asked.is_waiting()).then_some(assessment)
}

fn walk(
    inquiry: &mut Inquiry,
    drafts: &[Draft],
    steps: &[Step],
    foresees: bool,
    in_flux: Option<&dyn Fn(&Claim) -> bool>,
    in_doubt: &dyn Fn(usize) -> bool,
) -> Assessment {
    let mapping = inquiry.mapping;
    let any_in_flux = |claims: &[Claim]| in_flux.is_some_and(|in_flux| claims.iter().any(in_flux));
    let mut assessment = Assessment::default();
    let mut unsure = vec![false; drafts.len()];
    for (at, draft) in drafts.iter().enumerate().filter(|(at, _)| matches!(steps[*at], Step::Open)) {
        let first_read = inquiry.reads.len();
        let values = resolve(inquiry, drafts, at, &mut assessment);
        let record = &mapping.records[draft.record];
        inquiry.candidates.clear();
        let located = match draft.completes.map(|first| (first, &steps[first])) {
            Some((_, Step::Done { id, .. })) => inquiry.locate_by_id(record.view, *id),
            None if record.by_duplicate_rules && foresees && values.iter().all(|(_, value)| value.is_some()) => {
                inquiry.locate_by_duplicate_rules(draft, &values)
            }
            // The rules' answer counts only once the row runs, since they cannot see what is unsent.
            _ if record.by_duplicate_rules => Located::Unsettled,
            Some((first, _)) => {
                let values = resolve(inquiry, drafts, first, &mut Assessment::default());
                inquiry.locate(&drafts[first], &values, &any_in_flux)
            }
            None => inquiry.locate(draft, &values, &any_in_flux),
        };
        if let Located::One { record, .. } = &located {
            inquiry.ids[at] = Some(record.id);
        }
        if in_flux.is_none() || inquiry.asked.is_waiting() {
            continue;
        }
        unsure[at] = any_in_flux(&inquiry.reads[first_read..]) || draft.follows().any(|other| unsure[other]);
        let (view, writes) = (&mapping.views[record.view], &mut assessment.footprint.writes);
        match &located {
            Located::One { record: held, by_key } if !unsure[at] => {
                let is_resumed = draft.follows().any(|other| matches!(steps[other], Step::Done { .. }));
                let changes = compare::for_update(mapping, draft, &values, held, *by_key, is_resumed);
                if !changes.is_empty() || in_doubt(at) {
                    compare::add_claims(view, Some(held), &changes, writes);
                }
            }
            Located::Missing if !unsure[at] => {
                let is_indexed = |column| view.indexes.iter().any(|columns| columns.contains(&column));
                compare::add_claims(view, None, &compare::for_create(&values, is_indexed), writes)
            }
            _ => {
                let changes = any_change(&values);
                compare::add_claims(view, None, &changes, writes);
                inquiry.candidates.iter().for_each(|held| compare::add_claims(view, Some(held), &changes, writes));
                if unsure[at] {
                    claim_parts(mapping, draft, &changes, writes);
                }
            }
        }
        assessment.errors.extend(refusal(mapping, draft, &located));
    }
    assessment
}

/// Why a draft cannot be written to what was located, if that is so.
pub fn refusal(mapping: &Mapping, draft: &Draft, located: &Located) -> Option<String> {
    let record = &mapping.records[draft.record];
    match located {
        _ if draft.completes.is_some() => None,
        Located::Several(message) => Some(message.clone()),
        Located::Missing if record.mode == Mode::UpdateOnly => Some(format!(
            "{}: no {} record matches, and the template only updates; create it first.",
            record.name, mapping.views[record.view].name
        )),
        _ => None,
    }
}

pub fn missing_message(mapping: &Mapping, draft: &Draft, place: usize) -> String {
    let Source::Lookup(lookup) = &draft.assignments[place].source else { return String::new() };
    let (label, table, wanted) = words(mapping, draft, place, lookup);
    format!("{label}: there is no {table} record where {wanted}; create it, or mend the cell.")
}

fn words<'a>(mapping: &'a Mapping, draft: &Draft, place: usize, lookup: &Lookup) -> (&'a str, &'a str, String) {
    let view = &mapping.views[lookup.view];
    let field = &mapping.records[draft.record].fields[draft.assignments[place].field];
    (&field.label, &view.name, describe(view, lookup.index, &lookup.values))
}

fn resolve<'d>(inquiry: &mut Inquiry, drafts: &'d [Draft], at: usize, assessment: &mut Assessment) -> Values<'d> {
    let first_link = assessment.links.len();
    for (place, assignment) in drafts[at].assignments.iter().enumerate() {
        let Source::Lookup(lookup) = &assignment.source else { continue };
        match inquiry.look_up(lookup) {
            Looked::Awaited => {}
            Looked::Found(link) => assessment.links.push((at, place, link)),
            Looked::Missing => assessment.missing.push((at, place)),
            Looked::Several(count) => {
                assessment.has_ambiguous_lookup = true;
                let (label, table, wanted) = words(inquiry.mapping, &drafts[at], place, lookup);
                assessment.errors.push(format!(
                    "{label}: {count} {table} records match, where {wanted}; merge them, or look up by a column that is unique."
                ));
            }
        }
    }
    let links = &assessment.links[first_link..];
    inquiry
        .values(drafts, at, |place| links.iter().find(|(_, other, _)| *other == place).map(|(.., link)| link.clone()))
}

fn any_change(values: &Values) -> Changes {
    values.iter().map(|(assignment, value)| (assignment.column, value.map(Value::stored))).collect()
}

/// Part of an index may combine with what earlier rows write there, into values that nobody has claimed.
fn claim_parts(mapping: &Mapping, draft: &Draft, changes: &Changes, writes: &mut Vec<Claim>) {
    let view = &mapping.views[mapping.records[draft.record].view];
    for (index, columns) in view.indexes.iter().enumerate().filter(|(_, columns)| !draft.fills(columns)) {
        let parts = changes.iter().filter(|(column, _)| columns.contains(column));
        writes.extend(parts.filter_map(|(column, value)| Some(view.claim_of_part(index, *column, value.as_ref()?))));
    }
}
