use std::sync::Arc;

use jiff::tz::TimeZone;
use uuid::Uuid;

use super::key::{self, ConflictKey};
use super::{Column, Kind, Roles, Table, Value};

/// The part of a table that one import uses.
#[derive(Debug)]
pub struct View {
    pub name: Arc<str>,
    /// Holds only the columns in use, the id first. Columns are numbered by their place here.
    pub table: Table,
    /// The sets of columns that records are looked for by, the id first.
    pub indexes: Vec<Vec<usize>>,
    /// The zone of the file's dates.
    pub zone: TimeZone,
}

/// A record as the target holds it, with one value for each column of its [`View`].
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: Uuid,
    /// Its version, for a target that updates only a record that is still as it was read.
    pub etag: Option<Arc<str>>,
    pub values: Vec<Value>,
}

impl View {
    pub const BY_ID: usize = 0;

    pub fn column(&self, column: usize) -> &Column {
        &self.table.columns[column]
    }

    /// The zone in which a column's moments fall on a day.
    pub fn zone_of(&self, column: usize) -> TimeZone {
        match self.column(column).kind {
            Kind::DateTime { local: true } => self.zone.clone(),
            _ => TimeZone::UTC,
        }
    }

    /// Whether the target may fill this column of a new record by itself, as it does a full name or a status.
    pub fn is_computed(&self, column: usize) -> bool {
        let column = self.column(column);
        !column.creatable || matches!(column.kind, Kind::Flag { .. } | Kind::State(_) | Kind::Status(_))
    }

    /// What a search for these values of an index depends on.
    pub fn conflict_key_of_search(&self, index: usize, values: &[Value]) -> ConflictKey {
        self.claim(index, values.iter(), values.iter().any(|value| matches!(value, Value::Day { .. })))
    }

    /// The claims of every search that could find a record with these values. `None` is a value not known yet.
    pub fn conflict_keys_of_record<'a>(
        &self,
        value: impl Fn(usize) -> Option<&'a Value>,
        claims: &mut Vec<ConflictKey>,
    ) {
        (0..self.indexes.len()).for_each(|index| self.claims_in_index(index, &value, claims));
    }

    pub fn claims_in_index<'a>(
        &self,
        index: usize,
        value: impl Fn(usize) -> Option<&'a Value>,
        claims: &mut Vec<ConflictKey>,
    ) {
        let columns = &self.indexes[index];
        if columns.iter().all(|column| value(*column).is_some_and(|value| !value.is_null())) {
            let values = || columns.iter().filter_map(|column| value(*column));
            claims.push(self.claim(index, values(), false));
            if values().any(|value| matches!(value, Value::Moment(_) | Value::Day { .. })) {
                claims.push(self.claim(index, values(), true));
            }
        }
    }

    /// Stands for every search of an index that asks for this one value, whatever else it asks for.
    pub fn conflict_key_of_part(&self, index: usize, column: usize, value: &Value) -> ConflictKey {
        let mut bytes = self.prefix(index);
        bytes.extend((column as u32).to_be_bytes());
        self.append(&mut bytes, column, value, true);
        ConflictKey::of(&bytes)
    }

    /// The indexes, apart from the id, that have a column which the target computes.
    pub fn computed_indexes(&self) -> impl Iterator<Item = usize> {
        (1..self.indexes.len()).filter(|index| self.indexes[*index].iter().any(|column| self.is_computed(*column)))
    }

    /// What a search also depends on where it asks for a computed value, which no write can name.
    pub fn conflict_keys_of_computed_search(&self, index: usize, values: &[Value]) -> Vec<ConflictKey> {
        if !self.computed_indexes().any(|computed| computed == index) {
            return Vec::new();
        }
        let value = |column| self.indexes[index].iter().position(|other| *other == column).map(|at| &values[at]);
        let words = self.full_name_in(index).map_or_else(|| vec![String::new()], |name| words_of(value(name)));
        words.iter().filter_map(|word| self.loose_claim(index, value, word)).collect()
    }

    /// The claims of the searches that could find a record by what the target computes after a write.
    ///
    /// `is_changed` is None for a new record.
    pub fn conflict_keys_of_computed_values<'a>(
        &self,
        value: impl Fn(usize) -> Option<&'a Value>,
        is_changed: Option<&dyn Fn(usize) -> bool>,
        claims: &mut Vec<ConflictKey>,
    ) {
        for index in self.computed_indexes() {
            let (roles, full_name) = (Roles::of(&self.table), self.full_name_in(index));
            let changes = |is_cause: &dyn Fn(usize) -> bool| {
                is_changed
                    .is_none_or(|is_changed| (0..self.table.columns.len()).any(|at| is_changed(at) && is_cause(at)))
            };
            let may_change = |column: &usize| match self.column(*column) {
                _ if Some(*column) == full_name => changes(&|other| self.column(other).name.ends_with("name")),
                Column { kind: Kind::Status(_), .. } => changes(&|other| Some(other) == roles.state),
                Column { creatable: false, updatable: false, .. } => true,
                _ => is_changed.is_none(),
            };
            if self.indexes[index].iter().any(may_change) {
                // In whatever order a full name has its parts, it has this word.
                let parts = [roles.surname, roles.given_name].into_iter().flatten().filter(|_| full_name.is_some());
                let word = parts.flat_map(|part| words_of(value(part))).next().unwrap_or_default();
                claims.extend(self.loose_claim(index, &value, &word));
            }
        }
    }

    /// The index's column that the target puts together from a person's names.
    fn full_name_in(&self, index: usize) -> Option<usize> {
        let roles = Roles::of(&self.table);
        roles
            .name
            .filter(|name| roles.surname.is_some() && self.is_computed(*name) && self.indexes[index].contains(name))
    }

    /// Leaves out the computed columns. None where another has no value.
    fn loose_claim<'a>(
        &self,
        index: usize,
        value: impl Fn(usize) -> Option<&'a Value>,
        word: &str,
    ) -> Option<ConflictKey> {
        let mut bytes = self.prefix(index);
        bytes.extend(u32::MAX.to_be_bytes());
        key::append_part(&mut bytes, word);
        for column in self.indexes[index].iter().filter(|column| !self.is_computed(**column)) {
            self.append(&mut bytes, *column, value(*column).filter(|value| !value.is_null())?, true);
        }
        Some(ConflictKey::of(&bytes))
    }

    fn claim<'a>(&self, index: usize, mut values: impl Iterator<Item = &'a Value>, by_day: bool) -> ConflictKey {
        if index == Self::BY_ID {
            return ConflictKey::record(values.next().and_then(Value::id).unwrap_or_default());
        }
        let mut bytes = self.prefix(index);
        for (column, value) in self.indexes[index].iter().zip(values) {
            self.append(&mut bytes, *column, value, by_day);
        }
        ConflictKey::of(&bytes)
    }

    fn prefix(&self, index: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(160);
        key::append_part(&mut bytes, &self.name);
        bytes.extend((index as u32).to_be_bytes());
        bytes
    }

    fn append(&self, bytes: &mut Vec<u8>, column: usize, value: &Value, by_day: bool) {
        match value {
            Value::Moment(moment) if by_day => {
                key::append_coarse(bytes, &Value::Date(self.zone_of(column).to_datetime(*moment).date()));
            }
            Value::Day { .. } if !by_day => key::append_coarse(bytes, &value.stored()),
            _ => key::append_coarse(bytes, value),
        }
    }
}

fn words_of(value: Option<&Value>) -> Vec<String> {
    let text = value.and_then(Value::text).map(key::coarse).unwrap_or_default();
    text.split([' ', ',']).filter(|word| !word.is_empty()).map(String::from).collect()
}
