//! Finds the records that a row means, from what the target has said so far.

use std::sync::Arc;

use uuid::Uuid;

use super::known::{Asked, Found, Known, Search};
use crate::apply::records::By;
use crate::model::key::Claim;
use crate::model::{Record, Value, View};
use crate::template::{Assignment, Draft, Lookup, Mapping, Source};

pub enum Located {
    /// An answer, or a record that the key links to, is still to come.
    Unsettled,
    Missing,
    One {
        record: Arc<Record>,
        by_key: bool,
    },
    Several(String),
}

pub enum Looked {
    Awaited,
    /// Null where the lookup's fallback is to leave the link alone.
    Found(Value),
    Missing,
    Several(usize),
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

/// Such as `name is "Acme" and city is "Oslo"`.
pub fn describe(view: &View, index: usize, values: &[Value]) -> String {
    let parts = view.indexes[index]
        .iter()
        .zip(values)
        .map(|(column, value)| format!("{} is {value}", view.column(*column).name));
    parts.collect::<Vec<_>>().join(" and ")
}

pub struct Inquiry<'a> {
    pub mapping: &'a Mapping,
    pub known: &'a mut Known,
    pub row: u32,
    pub asked: &'a mut Asked,
    /// Each draft's record, where it is known.
    pub ids: Vec<Option<Uuid>>,
    /// What the answers so far depend on.
    pub reads: Vec<Claim>,
    /// Every record that a draft's searches came across.
    pub candidates: Vec<Arc<Record>>,
}

impl Inquiry<'_> {
    fn search(&mut self, view: usize, by: By, values: &[Value], is_lookup: bool) -> Option<Found> {
        let search = Search { view, by, values, is_lookup };
        self.known.ask(&self.mapping.views[view], &search, self.row, self.asked, &mut self.reads)
    }

    pub fn look_up(&mut self, lookup: &Lookup) -> Looked {
        for values in [&lookup.values].into_iter().chain(&lookup.otherwise) {
            if values.is_empty() {
                return Looked::Found(Value::Null);
            }
            match self.search(lookup.view, By::Index(lookup.index), values, true).as_deref() {
                None => return Looked::Awaited,
                Some([]) => {}
                Some([record]) => return Looked::Found(self.link(lookup.view, record.id)),
                Some(several) => return Looked::Several(several.len()),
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
    pub fn locate(&mut self, draft: &Draft, values: &Values, in_flux: &dyn Fn(&[Claim]) -> bool) -> Located {
        let record = &self.mapping.records[draft.record];
        let view = &self.mapping.views[record.view];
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
            let Some(found) = self.search(record.view, By::Index(index), &wanted, false) else {
                return Located::Unsettled;
            };
            self.candidates.extend(found.iter().cloned());
            let by_key = Some(index) == record.key;
            let matches: Vec<_> = found.iter().filter(|candidate| by_key || !holds_another_key(candidate)).collect();
            let outcome = match matches[..] {
                [] => continue,
                [record] => Located::One { record: record.clone(), by_key },
                _ => Located::Several(format!(
                    "{}: {} {} records match, where {}; merge them, or tell them apart.",
                    record.name,
                    matches.len(),
                    view.name,
                    describe(view, index, &wanted)
                )),
            };
            if !matches!(located.get_or_insert(outcome), Located::Unsettled) && !in_flux(&self.reads[first_read..]) {
                break;
            }
        }
        located.unwrap_or(Located::Missing)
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
        let unsaved = (0..view.table.columns.len()).map(|column| values.of(column).cloned().unwrap_or(Value::Null));
        match self.search(record.view, By::DuplicateRules, &unsaved.collect::<Vec<_>>(), false).as_deref() {
            None => Located::Unsettled,
            Some([]) => Located::Missing,
            Some([found]) => Located::One { record: found.clone(), by_key: false },
            Some(_) => Located::Several(format!(
                "{}: the duplicate detection rules match several {} records; merge them, or give the template a key.",
                record.name, view.name
            )),
        }
    }
}
