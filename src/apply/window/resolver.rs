//! Finds the records that a row means, from what the target has said so far.

use std::sync::Arc;

use uuid::Uuid;

use super::compare;
use super::identity::Identity;
use super::matches::Matches;
use super::read_cache::{Asked, Found, ReadCache, Search};
use crate::apply::records::By;
use crate::model::key::{ConflictKey, are_different_salesforce_ids};
use crate::model::{Cause, CauseKind, Record, Value, View};
use crate::template::{Assignment, Draft, Exported, Lookup, Mapping, Source};

/// A longer chain of merges is taken for a circle.
const MOST_MERGES: usize = 20;

pub enum Located {
    /// An answer, or a record that the key links to, is still to come.
    Unsettled,
    Missing,
    One {
        record: Arc<Record>,
        by_key: bool,
    },
    Refused(Cause),
}

impl Located {
    fn unless(refusal: Option<Cause>, record: &Arc<Record>, by_key: bool) -> Self {
        refusal.map_or_else(|| Self::One { record: record.clone(), by_key }, Self::Refused)
    }
}

pub enum Looked {
    Awaited,
    /// Null where the lookup's fallback is to leave the link alone.
    Found(Value),
    Missing,
    Refused(Cause),
}

/// A draft's values, with its links as far as they are known.
pub struct Values<'a> {
    draft: &'a Draft,
    /// By their assignment's place.
    links: Vec<(usize, Value)>,
}

impl Values<'_> {
    /// None is a link to a record that has no id yet.
    pub fn iter(&self) -> impl Iterator<Item = (&Assignment, Option<&Value>)> {
        self.draft.assignments.iter().enumerate().map(|(place, assignment)| match &assignment.source {
            Source::Value(value) => (assignment, Some(value)),
            _ => (assignment, self.links.iter().find(|(other, _)| *other == place).map(|(_, link)| link)),
        })
    }

    pub fn of(&self, column: usize) -> Option<&Value> {
        self.iter().find(|(assignment, _)| assignment.column == column)?.1
    }
}

/// Such as `where name is "Acme" and city is "Oslo"`.
pub fn describe(view: &View, index: usize, values: &[Value]) -> String {
    let parts = view.indexes[index]
        .iter()
        .zip(values)
        .map(|(column, value)| format!("{} is {value}", view.column(*column).name));
    format!("where {}", parts.collect::<Vec<_>>().join(" and "))
}

pub struct Resolver<'a> {
    pub mapping: &'a Mapping,
    pub cache: &'a mut ReadCache,
    pub row: u32,
    pub asked: &'a mut Asked,
    /// Each draft's record, where it is known.
    pub ids: Vec<Option<Uuid>>,
    /// What the answers so far depend on.
    pub reads: Vec<ConflictKey>,
    /// Every record that a draft's searches came across.
    pub candidates: Vec<Arc<Record>>,
}

impl Resolver<'_> {
    fn search(&mut self, view: usize, by: By, values: &[Value], is_lookup: bool) -> Option<Found> {
        let search = Search { view, by, values, is_lookup };
        self.cache.ask(&self.mapping.views[view], &search, self.row, self.asked, &mut self.reads)
    }

    /// What a search found, and the same with each merged record's survivor in its place.
    fn search_survivors(&mut self, view: usize, by: By, values: &[Value], is_lookup: bool) -> Option<(Found, Found)> {
        let (matches, found) = (Matches::of(self.mapping, view), self.search(view, by, values, is_lookup)?);
        if found.iter().all(|record| matches.survivor(record).is_none()) {
            return Some((found.clone(), found));
        }
        // All are asked for before any is waited for.
        let followed: Vec<_> = found.iter().map(|record| self.follow_merges(view, record, is_lookup)).collect();
        let mut survivors: Vec<Arc<Record>> = Vec::new();
        for record in followed.into_iter().collect::<Option<Vec<_>>>()? {
            if survivors.iter().all(|other| other.id != record.id) {
                survivors.push(record);
            }
        }
        Some((found, survivors.into()))
    }

    /// Ends at a merged record if its survivor cannot be read.
    fn follow_merges(&mut self, view: usize, record: &Arc<Record>, is_lookup: bool) -> Option<Arc<Record>> {
        let mut record = record.clone();
        for _ in 0..MOST_MERGES {
            let Some(id) = Matches::of(self.mapping, view).survivor(&record) else { break };
            let found = self.search(view, By::Index(View::BY_ID), &[Value::Id(id)], is_lookup)?;
            let Some(survivor) = found.first() else { break };
            record = survivor.clone();
        }
        Some(record)
    }

    pub fn look_up(&mut self, lookup: &Lookup) -> Looked {
        let matches = Matches::of(self.mapping, lookup.view);
        for values in [&lookup.values].into_iter().chain(&lookup.otherwise) {
            if values.is_empty() {
                return Looked::Found(Value::Null);
            }
            let Some((_, survivors)) = self.search_survivors(lookup.view, By::Index(lookup.index), values, true) else {
                return Looked::Awaited;
            };
            let is_other_id = |record: &Record| {
                let texts = matches.view.indexes[lookup.index].iter().zip(values);
                let mut texts = texts.filter_map(|(column, value)| value.text().zip(record.values[*column].text()));
                texts.any(|(wanted, held)| are_different_salesforce_ids(wanted, held))
            };
            let records: Vec<_> = survivors.iter().filter(|record| !is_other_id(record)).collect();
            if let Some(record) = matches.choose(&records) {
                return Looked::Found(self.link(lookup.view, record.id));
            } else if !records.is_empty() {
                let remedy = "merge them, or look up by a column that is unique";
                return Looked::Refused(matches.ambiguity(
                    &records,
                    &describe(matches.view, lookup.index, values),
                    remedy,
                ));
            }
        }
        Looked::Missing
    }

    fn link(&self, view: usize, id: Uuid) -> Value {
        Value::Link { table: self.mapping.views[view].name.clone(), id }
    }

    /// `looked_up` gives the value of each lookup, by its assignment's place.
    pub fn values<'d>(
        &self,
        drafts: &'d [Draft],
        at: usize,
        mut looked_up: impl FnMut(usize) -> Option<Value>,
    ) -> Values<'d> {
        let links = drafts[at].assignments.iter().enumerate().filter_map(|(place, assignment)| {
            let link = match assignment.source {
                Source::Value(_) => None,
                Source::Lookup(_) => looked_up(place),
                Source::Draft(other) => {
                    self.ids[other].map(|id| self.link(self.mapping.records[drafts[other].record].view, id))
                }
            };
            Some((place, link?))
        });
        Values { draft: &drafts[at], links: links.collect() }
    }

    /// Tries the key, then each rule. Where `in_flux` says that an answer may yet change, it goes on
    /// to gather the candidates of the later rules.
    pub fn locate(&mut self, draft: &Draft, values: &Values, in_flux: &dyn Fn(&[ConflictKey]) -> bool) -> Located {
        let record = &self.mapping.records[draft.record];
        let view = &self.mapping.views[record.view];
        if let Some(exported) = &draft.exported {
            return self.locate_exported(draft, values, exported);
        }
        let (matches, identity) = (Matches::of(self.mapping, record.view), Identity::new(self.mapping, draft, values));
        let key = record.key.map(|key| &view.indexes[key]).filter(|columns| draft.fills(columns));
        let holds_another_key = |candidate: &Record| {
            key.into_iter().flatten().any(|column| {
                let held = &candidate.values[*column];
                !held.is_null() && !values.of(*column).is_some_and(|value| value.is_same_key(held))
            })
        };
        let (mut located, first_read) = (None, self.reads.len());
        for &index in record.key.iter().chain(&record.rules).filter(|index| draft.fills(&view.indexes[**index])) {
            let wanted = view.indexes[index].iter().map(|column| values.of(*column).cloned());
            let Some(wanted) = wanted.collect::<Option<Vec<_>>>() else {
                located.get_or_insert(Located::Unsettled);
                continue;
            };
            let Some((found, survivors)) = self.search_survivors(record.view, By::Index(index), &wanted, false) else {
                return Located::Unsettled;
            };
            if survivors.is_empty() {
                continue;
            }
            self.candidates.extend(survivors.iter().cloned());
            let (by_key, wanted) = (Some(index) == record.key, || describe(view, index, &wanted));
            let free: Vec<_> = survivors.iter().filter(|candidate| by_key || !holds_another_key(candidate)).collect();
            let outcome = match matches.choose(&free) {
                Some(held) if by_key => Located::unless(identity.refusal_by_key(held, &found), held, true),
                Some(held) => Located::unless(identity.refusal_by_rule(held, &found, wanted), held, false),
                None if free.is_empty() => match identity.refusal_by_namesake(&survivors) {
                    Some(cause) => Located::Refused(cause),
                    None => continue,
                },
                None => Located::Refused(
                    matches.ambiguity(&free, &wanted(), "merge them, or tell them apart").about_record(&record.name),
                ),
            };
            if !matches!(located.get_or_insert(outcome), Located::Unsettled) && !in_flux(&self.reads[first_read..]) {
                break;
            }
        }
        located.unwrap_or(Located::Missing)
    }

    /// The record that a row was exported from. The row's values are old, so they must not undo a later change.
    fn locate_exported(&mut self, draft: &Draft, values: &Values, exported: &Exported) -> Located {
        let record = &self.mapping.records[draft.record];
        let (matches, id) = (Matches::of(self.mapping, record.view), [Value::Id(exported.id)]);
        let Some((found, survivors)) = self.search_survivors(record.view, By::Index(View::BY_ID), &id, false) else {
            return Located::Unsettled;
        };
        let Some(held) = survivors.first() else {
            let problem = "the record that the row was exported from, id {}, is deleted or in another environment";
            let cause = Cause::new(CauseKind::Missing, problem).with(exported.id).about_record(&record.name);
            return Located::Refused(cause.remedy("to create it, clear the row's three hidden cells"));
        };
        self.candidates.push(held.clone());
        let by_key = record.key == Some(View::BY_ID);
        let is_outdated = match matches.roles.modified_on.map(|column| &held.values[column]) {
            Some(Value::Moment(modified_on)) => exported.is_outdated(*modified_on),
            _ => false,
        };
        if is_outdated && !compare::for_update(self.mapping, draft, values, held, by_key, false).is_empty() {
            let cause = Cause::new(CauseKind::Changed, "{} has changed since the file was exported")
                .with(matches.name(held))
                .about_record(&record.name);
            return Located::Refused(cause.remedy("export it again, and make your edits there"));
        }
        Located::unless(Identity::new(self.mapping, draft, values).refusal_by_key(held, &found), held, by_key)
    }

    pub fn locate_by_id(&mut self, view: usize, id: Uuid) -> Located {
        match self.search(view, By::Index(View::BY_ID), &[Value::Id(id)], false).as_deref() {
            None => Located::Unsettled,
            Some([]) => Located::Missing,
            Some([record, ..]) => Located::One { record: record.clone(), by_key: true },
        }
    }

    pub fn locate_by_duplicate_rules(&mut self, draft: &Draft, values: &Values) -> Located {
        let record = &self.mapping.records[draft.record];
        let view = &self.mapping.views[record.view];
        if let Some(exported) = &draft.exported {
            return self.locate_exported(draft, values, exported);
        }
        let unsaved = (0..view.table.columns.len()).map(|column| values.of(column).cloned().unwrap_or(Value::Null));
        let unsaved: Vec<_> = unsaved.collect();
        let Some((found, survivors)) = self.search_survivors(record.view, By::DuplicateRules, &unsaved, false) else {
            return Located::Unsettled;
        };
        let (matches, all) = (Matches::of(self.mapping, record.view), survivors.iter().collect::<Vec<_>>());
        let wanted = || "under the duplicate detection rules".to_owned();
        match matches.choose(&all) {
            Some(held) => {
                let identity = Identity::new(self.mapping, draft, values);
                Located::unless(identity.refusal_by_rule(held, &found, wanted), held, false)
            }
            None if all.is_empty() => Located::Missing,
            None => Located::Refused(
                matches.ambiguity(&all, &wanted(), "merge them, or give the template a key").about_record(&record.name),
            ),
        }
    }
}
