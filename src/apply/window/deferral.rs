//! Rows that wait for the end of the file, because they refer to a record that it may still create.

use crate::apply::ledger::{DeferredKeys, Sweep};
use crate::model::key::{self, ConflictKey, fingerprint};
use crate::template::{Draft, Lookup, Mapping, Source};

/// Whether a lookup that finds nothing now is worth trying again in another sweep.
pub fn is_worth_waiting(mapping: &Mapping, sweep: &Sweep, lookup: &Lookup) -> bool {
    let view = &mapping.views[lookup.view];
    let is_foreseeable = || !view.indexes[lookup.index].iter().any(|column| view.is_computed(*column));
    let is_provided = match &sweep.may_provide {
        Some(claims) if is_foreseeable() => claims.contains(&view.conflict_key_of_search(lookup.index, &lookup.values)),
        _ => true,
    };
    !sweep.is_last && is_provided && mapping.may_provide(lookup.view, lookup.index)
}

/// Whether a deferred row has one of these keys. Writing the very same values there may go first,
/// or a parent that many rows share would hold them all back.
pub fn is_behind_deferred(sweep: &Sweep, marks: &DeferredKeys) -> bool {
    marks.keys.iter().any(|(key, digest)| sweep.keys.get(key).is_some_and(|agreed| *agreed != Some(*digest)))
}

/// Goes by the row's text alone, since its links cannot be resolved yet.
pub fn marks(mapping: &Mapping, drafts: &[Draft]) -> DeferredKeys {
    let mut marks = DeferredKeys::default();
    let mut identities: Vec<Vec<u8>> = Vec::new();
    for (at, draft) in drafts.iter().enumerate() {
        let record = &mapping.records[draft.record];
        let view = &mapping.views[record.view];
        let of_record = drafts.iter().enumerate().filter(|(other, draft)| *other == at || draft.completes == Some(at));
        let linked = draft.follows().map(|other| &identities[other]).collect::<Vec<_>>();
        let digest = fingerprint(&(of_record.map(|(_, draft)| &draft.assignments).collect::<Vec<_>>(), linked)) as u64;
        let indexes = record.key.iter().chain(&record.rules).filter(|index| draft.fills(&view.indexes[**index]));
        let keys: Vec<_> = indexes.map(|index| spell(mapping, draft, *index, &identities)).collect();
        marks.keys.extend(keys.iter().map(|key| (ConflictKey::of(key), digest)));
        identities.push(keys.into_iter().next().unwrap_or_default());
        let value = |column| match draft.source(column) {
            Some(Source::Value(value)) => Some(value),
            _ => None,
        };
        view.conflict_keys_of_record(value, &mut marks.provides);
    }
    marks
}

fn spell(mapping: &Mapping, draft: &Draft, index: usize, identities: &[Vec<u8>]) -> Vec<u8> {
    let view = &mapping.views[mapping.records[draft.record].view];
    let mut bytes = Vec::new();
    key::append_part(&mut bytes, &view.name);
    bytes.extend((index as u32).to_be_bytes());
    for source in view.indexes[index].iter().filter_map(|column| draft.source(*column)) {
        match source {
            Source::Value(value) => key::append_coarse(&mut bytes, value),
            Source::Lookup(lookup) => lookup.values.iter().for_each(|value| key::append_coarse(&mut bytes, value)),
            Source::Draft(other) => bytes.extend(&identities[*other]),
        }
    }
    bytes
}
