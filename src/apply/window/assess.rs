//! Checks a whole row before any of it is written, and works out which rows it must not overtake.
//!
//! A row that has to wait claims all that it might touch, going by what the target holds now. That
//! is enough: whatever else it might come to touch is claimed by the rows that it waits for.

use super::compare::{self, Changes};
use super::conflicts::ReadWriteSet;
use super::identity::{self, Identity};
use super::resolver::{Located, Looked, Resolver, Values, describe};
use super::row::DraftState;
use crate::apply::ledger::Link;
use crate::model::key::ConflictKey;
use crate::model::{Cause, CauseKind, Record, Subject, Value};
use crate::template::{Draft, Mapping, Mode, Source, WritePolicy};

#[derive(Default)]
pub struct Assessment {
    pub access: ReadWriteSet,
    pub errors: Vec<Cause>,
    /// Lookups that found nothing, by draft and assignment.
    pub missing: Vec<(usize, usize)>,
    /// Lookups that found their record.
    pub links: Vec<Link>,
    pub has_ambiguous_lookup: bool,
}

/// Asks for all that the row needs next, and tells nothing else.
pub fn prefetch(resolver: &mut Resolver, drafts: &[Draft], steps: &[DraftState], foresees: bool) {
    walk(resolver, drafts, steps, foresees, None, &|_| false);
}

/// None while the row waits for answers. `in_flux` tells whether an earlier row may yet change one,
/// and `in_doubt` whether a draft's write may have landed unseen.
pub fn assess(
    resolver: &mut Resolver,
    drafts: &[Draft],
    steps: &[DraftState],
    in_flux: &dyn Fn(&ConflictKey) -> bool,
    in_doubt: &dyn Fn(usize) -> bool,
) -> Option<Assessment> {
    let mut assessment = walk(resolver, drafts, steps, false, Some(in_flux), in_doubt);
    assessment.access.reads = std::mem::take(&mut resolver.reads);
    (!resolver.asked.is_waiting()).then_some(assessment)
}

/// What the walk has found out about an earlier draft of the row.
#[derive(Clone, Copy, Default)]
struct Finding {
    /// An earlier row may yet change which record it means.
    is_unsure: bool,
    is_new: bool,
}

fn walk(
    resolver: &mut Resolver,
    drafts: &[Draft],
    steps: &[DraftState],
    foresees: bool,
    in_flux: Option<&dyn Fn(&ConflictKey) -> bool>,
    in_doubt: &dyn Fn(usize) -> bool,
) -> Assessment {
    let mapping = resolver.mapping;
    let any_in_flux = |claims: &[ConflictKey]| in_flux.is_some_and(|in_flux| claims.iter().any(in_flux));
    let mut assessment = Assessment::default();
    let mut findings = vec![Finding::default(); drafts.len()];
    for (at, draft) in drafts.iter().enumerate().filter(|(at, _)| matches!(steps[*at], DraftState::Open)) {
        let first_read = resolver.reads.len();
        let values = resolve(resolver, drafts, at, &mut assessment);
        let record = &mapping.records[draft.record];
        resolver.candidates.clear();
        let located = match draft.completes.map(|first| (first, &steps[first])) {
            Some((_, DraftState::Done { id, .. })) => resolver.locate_by_id(record.view, *id),
            None if record.by_duplicate_rules && foresees && values.iter().all(|(_, value)| value.is_some()) => {
                resolver.locate_by_duplicate_rules(draft, &values)
            }
            // The rules' answer counts only once the row runs, since they cannot see what is unsent.
            _ if record.by_duplicate_rules => Located::Unsettled,
            Some((first, _)) => {
                let values = resolve(resolver, drafts, first, &mut Assessment::default());
                resolver.locate(&drafts[first], &values, &any_in_flux)
            }
            None => resolver.locate(draft, &values, &any_in_flux),
        };
        if let Located::One { record, .. } = &located {
            resolver.ids[at] = Some(record.id);
        }
        if in_flux.is_none() || resolver.asked.is_waiting() {
            continue;
        }
        let is_unsure =
            any_in_flux(&resolver.reads[first_read..]) || draft.follows().any(|other| findings[other].is_unsure);
        let is_new = matches!(located, Located::Missing) || belongs_to_new_record(mapping, draft, &findings);
        findings[at] = Finding { is_unsure, is_new };
        let (view, writes) = (&mapping.views[record.view], &mut assessment.access.writes);
        match &located {
            Located::One { record: held, by_key } if !is_unsure => {
                let is_resumed = draft.follows().any(|other| matches!(steps[other], DraftState::Done { .. }));
                let changes = compare::for_update(mapping, draft, &values, held, *by_key, is_resumed);
                if !changes.is_empty() || in_doubt(at) {
                    compare::add_conflict_keys(view, Some(held), &changes, writes);
                }
            }
            Located::Missing if !is_unsure => {
                // A computed value may follow from any column.
                let has_computed = view.computed_indexes().next().is_some();
                let is_indexed = |column| has_computed || view.indexes.iter().any(|columns| columns.contains(&column));
                compare::add_conflict_keys(view, None, &compare::for_create(&values, is_indexed), writes)
            }
            _ => {
                let changes = any_change(&values);
                compare::add_conflict_keys(view, None, &changes, writes);
                resolver
                    .candidates
                    .iter()
                    .for_each(|held| compare::add_conflict_keys(view, Some(held), &changes, writes));
                if is_unsure {
                    claim_parts(mapping, draft, &changes, writes);
                }
            }
        }
        let shared = one_record_refusal(resolver, drafts, at, matches!(located, Located::Missing));
        let refusal = shared.or_else(|| refusal(mapping, drafts, at, &values, &located));
        let is_unchecked = is_new && !matches!(located, Located::Missing);
        assessment
            .errors
            .extend(refusal.or_else(|| is_unchecked.then(|| blank_required(mapping, drafts, at, &values))?));
    }
    assessment
}

/// Whether each way to find a draft's record links to one that the row has yet to create.
fn belongs_to_new_record(mapping: &Mapping, draft: &Draft, findings: &[Finding]) -> bool {
    let record = &mapping.records[draft.record];
    let view = &mapping.views[record.view];
    let links_to_new =
        |column: &usize| matches!(draft.source(*column), Some(Source::Draft(other)) if findings[*other].is_new);
    let indexes = record.key.iter().chain(&record.rules).map(|index| &view.indexes[*index]);
    !view.table.made_with_parent
        && !record.by_duplicate_rules
        && draft.exported.is_none()
        && indexes.filter(|columns| draft.fills(columns)).all(|columns| columns.iter().any(links_to_new))
}

/// Why a draft cannot be written, if an earlier one that means another person has its record or is about to make it.
pub fn one_record_refusal(resolver: &Resolver, drafts: &[Draft], at: usize, is_missing: bool) -> Option<Cause> {
    let (mapping, draft) = (resolver.mapping, &drafts[at]);
    let shares_record = |other: usize| match resolver.ids[at] {
        Some(id) => resolver.ids[other] == Some(id),
        None => is_missing && identity::would_find(mapping, draft, &drafts[other]),
    };
    let other =
        (0..at).find(|other| identity::are_two_people(mapping, &drafts[*other], draft) && shares_record(*other))?;
    Some(identity::one_record_cause(mapping, &drafts[other], draft))
}

/// The server would take a record without a value that its forms demand, such as one made from a report's footer.
fn blank_required(mapping: &Mapping, drafts: &[Draft], at: usize, values: &Values) -> Option<Cause> {
    let draft = &drafts[at];
    let record = &mapping.records[draft.record];
    let view = &mapping.views[record.view];
    let parts = || drafts.iter().filter(|other| other.completes == Some(at)).chain([draft]);
    let is_blank =
        |column| parts().all(|part| part.source(column).is_none()) || values.of(column).is_some_and(Value::is_null);
    let mut blank =
        record.fields.iter().filter(|field| view.column(field.column).required && is_blank(field.column)).peekable();
    blank.peek().filter(|_| draft.completes.is_none())?;
    let cause = Cause::bad_value("blank, but a new {} record requires it")
        .with(&view.name)
        .remedy("fill it in, or if the line is no record, name it in skip_lines under [source]");
    Some(blank.fold(cause, |cause, field| cause.about(&field.subject)))
}

/// A row must not pass for imported while its record keeps another value that cannot be changed.
fn fixed_value(mapping: &Mapping, draft: &Draft, values: &Values, held: &Record) -> Option<Cause> {
    let record = &mapping.records[draft.record];
    let view = &mapping.views[record.view];
    let identifies =
        |column| record.key.iter().chain(&record.rules).any(|index| view.indexes[*index].contains(&column));
    let mut fixed = record.fields.iter().filter(|field| {
        let column = view.column(field.column);
        !column.updatable && column.readable && field.write == WritePolicy::Overwrite && !identifies(field.column)
    });
    fixed.find_map(|field| {
        let (value, before) = (values.of(field.column)?, &held.values[field.column]);
        (!value.is_same_key(before)).then(|| {
            Cause::bad_value("the record has {}, which cannot be changed to {}")
                .with(before)
                .with(value)
                .about(&field.subject)
                .remedy("mend the cell, or set write = \"on-create\" on the field")
        })
    })
}

/// Why a draft cannot be written to what was located, if that is so.
pub fn refusal(mapping: &Mapping, drafts: &[Draft], at: usize, values: &Values, located: &Located) -> Option<Cause> {
    let draft = &drafts[at];
    let record = &mapping.records[draft.record];
    match located {
        _ if draft.completes.is_some() => None,
        Located::Refused(cause) => Some(cause.clone()),
        Located::Missing if record.mode == Mode::UpdateOnly => Some(
            Cause::new(CauseKind::Missing, "no {} record matches, and the template only updates")
                .with(&mapping.views[record.view].name)
                .about_record(&record.name)
                .remedy("create it first"),
        ),
        Located::Missing => blank_required(mapping, drafts, at, values),
        Located::One { record: held, .. } if record.mode != Mode::CreateOnly => {
            let own_parent = Identity::new(mapping, draft, values).refusal_by_own_parent(held);
            own_parent.or_else(|| fixed_value(mapping, draft, values, held))
        }
        _ => None,
    }
}

/// For the lookup at this place of a draft.
pub fn missing_cause(mapping: &Mapping, draft: &Draft, place: usize) -> Option<Cause> {
    let Source::Lookup(lookup) = &draft.assignments[place].source else { return None };
    let view = &mapping.views[lookup.view];
    let cause = Cause::new(CauseKind::Missing, "there is no {} record {}").with(&view.name).with(describe(
        view,
        lookup.index,
        &lookup.values,
    ));
    Some(cause.about(subject(mapping, draft, place)).remedy("create it, or mend the cell"))
}

fn subject<'a>(mapping: &'a Mapping, draft: &Draft, place: usize) -> &'a Subject {
    &mapping.records[draft.record].fields[draft.assignments[place].field].subject
}

fn resolve<'d>(resolver: &mut Resolver, drafts: &'d [Draft], at: usize, assessment: &mut Assessment) -> Values<'d> {
    let first_link = assessment.links.len();
    for (place, assignment) in drafts[at].assignments.iter().enumerate() {
        let Source::Lookup(lookup) = &assignment.source else { continue };
        match resolver.look_up(lookup) {
            Looked::Awaited => {}
            Looked::Found(link) => assessment.links.push((at, place, link)),
            Looked::Missing => assessment.missing.push((at, place)),
            Looked::Refused(cause) => {
                assessment.has_ambiguous_lookup = true;
                assessment.errors.push(cause.about(subject(resolver.mapping, &drafts[at], place)));
            }
        }
    }
    let links = &assessment.links[first_link..];
    resolver
        .values(drafts, at, |place| links.iter().find(|(_, other, _)| *other == place).map(|(.., link)| link.clone()))
}

fn any_change(values: &Values) -> Changes {
    values.iter().map(|(assignment, value)| (assignment.column, value.map(Value::stored))).collect()
}

/// Part of an index may combine with what earlier rows write there, into values that nobody has claimed.
fn claim_parts(mapping: &Mapping, draft: &Draft, changes: &Changes, writes: &mut Vec<ConflictKey>) {
    let view = &mapping.views[mapping.records[draft.record].view];
    for (index, columns) in view.indexes.iter().enumerate().filter(|(_, columns)| !draft.fills(columns)) {
        let parts = changes.iter().filter(|(column, _)| columns.contains(column));
        writes.extend(
            parts.filter_map(|(column, value)| Some(view.conflict_key_of_part(index, *column, value.as_ref()?))),
        );
    }
}
