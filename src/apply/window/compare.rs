//! What a draft changes in its record.

use uuid::Uuid;

use super::resolver::Values;
use crate::model::key::{ConflictKey, derived_id};
use crate::model::{Record, Value, View};
use crate::spelling::has_lost_zeros;
use crate::template::{Draft, Mapping, Mode, WritePolicy};

/// Columns with their new values. None is a link to a record that has no id yet.
pub type Changes = Vec<(usize, Option<Value>)>;

/// The changes to the columns that `is_wanted`, were the record new.
pub fn for_create(values: &Values, is_wanted: impl Fn(usize) -> bool) -> Changes {
    let given = values.iter().filter(|(assignment, value)| {
        assignment.on_create && is_wanted(assignment.column) && !value.is_some_and(Value::is_null)
    });
    let mut changes =
        Changes::with_capacity(values.iter().filter(|(assignment, _)| is_wanted(assignment.column)).count());
    changes.extend(given.map(|(assignment, value)| (assignment.column, value.map(Value::stored))));
    changes
}

/// `is_new` says that this row brought the record into being, so that on-create values still apply.
pub fn for_update(
    mapping: &Mapping,
    draft: &Draft,
    values: &Values,
    held: &Record,
    by_key: bool,
    is_new: bool,
) -> Changes {
    let record = &mapping.records[draft.record];
    let view = &mapping.views[record.view];
    if record.mode == Mode::CreateOnly && !is_new {
        return Changes::new();
    }
    // A key that found the record keeps its stored spelling, and half a key is no key.
    let key =
        record.key.map(|key| &view.indexes[key][..]).filter(|key| by_key || !draft.fills(key)).unwrap_or_default();
    let changes = values.iter().filter_map(|(assignment, value)| {
        let (field, column) = (&record.fields[assignment.field], view.column(assignment.column));
        let before = &held.values[assignment.column];
        let applies = match field.write {
            WritePolicy::Overwrite => true,
            WritePolicy::IfEmpty => is_new || before.is_null() || *before == column.storing.empty(),
            WritePolicy::OnCreate => is_new,
        };
        if !applies || !column.updatable || key.contains(&assignment.column) {
            return None;
        }
        let after = match (value, before) {
            (None, _) => return Some((assignment.column, None)),
            (Some(Value::Choices(more)), Value::Choices(held)) if field.append => {
                &Value::choices(held.iter().chain(more.iter()).copied())
            }
            // A spreadsheet drops leading zeros, and never adds them.
            (Some(Value::Text(text)), Value::Text(held)) if has_lost_zeros(text, held) => return None,
            (Some(value), _) => value,
        };
        (!column.readable || !after.is_held(before)).then(|| (assignment.column, Some(after.stored())))
    });
    changes.collect()
}

/// Adds the searches whose answers these changes alter: all that find the record, before or after.
pub fn add_conflict_keys(view: &View, held: Option<&Record>, changes: &Changes, claims: &mut Vec<ConflictKey>) {
    let before = |column: usize| held.map(|record| &record.values[column]);
    view.conflict_keys_of_record(before, claims);
    let changed = |column: usize| changes.iter().find(|(other, _)| *other == column).map(|(_, value)| value.as_ref());
    let after = |column| changed(column).unwrap_or_else(|| before(column));
    let is_changed = |column| changed(column).is_some();
    if view.indexes.iter().flatten().copied().any(is_changed) {
        view.conflict_keys_of_record(after, claims);
    }
    view.conflict_keys_of_computed_values(after, held.map(|_| &is_changed as _), claims);
}

/// The columns that a new record is known by: the key, or else the first rule that the row fills.
fn identity<'a>(mapping: &'a Mapping, draft: &Draft) -> &'a [usize] {
    let record = &mapping.records[draft.record];
    let mut indexes =
        record.key.iter().chain(&record.rules).map(|index| &mapping.views[record.view].indexes[*index][..]);
    indexes.find(|columns| draft.fills(columns)).unwrap_or_default()
}

/// Whether the target would take a second create of this draft, having neither our id nor a unique key to refuse it by.
pub fn may_duplicate(mapping: &Mapping, draft: &Draft) -> bool {
    let view = &mapping.views[mapping.records[draft.record].view];
    let identifies = |name: &String| identity(mapping, draft).iter().any(|column| view.column(*column).name == *name);
    view.table.chooses_ids() && !view.table.unique_keys.iter().any(|key| key.iter().all(identifies))
}

/// Whether a record holds all that a create of this draft gives, letter case apart.
pub fn is_as_created(values: &Values, held: &Record) -> bool {
    let is_held = |(column, value): &(usize, Option<Value>)| {
        value.as_ref().is_some_and(|value| value.is_same_key(&held.values[*column]))
    };
    for_create(values, |_| true).iter().all(is_held)
}

/// Whether a record that has the id derived for a draft is the draft's, and not one whose key was edited.
pub fn is_own(mapping: &Mapping, draft: &Draft, values: &Values, held: &Record) -> bool {
    let same = |column: &usize| values.of(*column).is_some_and(|value| value.is_same_key(&held.values[*column]));
    identity(mapping, draft).iter().all(same)
}

/// The id for a draft's new record. One without a key gets it from `place`: its import, row and draft.
pub fn new_id(mapping: &Mapping, draft: &Draft, values: &Values, collisions: u32, place: (Uuid, u32, usize)) -> Uuid {
    let view = &mapping.views[mapping.records[draft.record].view];
    let key = identity(mapping, draft)
        .iter()
        .filter_map(|column| Some((view.column(*column).name.as_str(), values.of(*column)?)));
    match &key.collect::<Vec<_>>()[..] {
        [] => keyless_id(place),
        [(name, Value::Id(id))] if *name == view.table.id_column => *id,
        key => derived_id(&view.name, key, collisions),
    }
}

/// From its import, row and draft. A stored format.
pub fn keyless_id((import, row, draft): (Uuid, u32, usize)) -> Uuid {
    Uuid::new_v5(&import, format!("{row}/{draft}").as_bytes())
}
