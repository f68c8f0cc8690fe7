//! A template that has been checked against the target's schema.

use std::sync::Arc;

use super::cells::ColumnRule;
use super::expression::Expression;
use super::formula::Formula;
use super::input::Input;
use super::problem::Problem;
use super::syntax::{Mode, WritePolicy};
use crate::model::{Roles, Subject, View};
use crate::spelling::DecimalMark;

#[derive(Debug)]
pub struct Mapping {
    /// One for each table that is written or looked up in.
    pub views: Vec<Arc<View>>,
    /// For each view.
    pub roles: Vec<Roles>,
    /// Each after the records that its key links to.
    pub records: Vec<RecordMap>,
    pub warnings: Vec<Problem>,
    /// The target's own warnings.
    pub remarks: Vec<String>,
    pub(super) column_rules: Arc<[ColumnRule]>,
    pub(super) skip_row_if: Option<Arc<Expression>>,
    pub(super) decimal_mark: Option<DecimalMark>,
    pub(super) input_count: usize,
}

#[derive(Debug)]
pub struct RecordMap {
    pub name: String,
    pub view: usize,
    /// The view's index for the key.
    pub key: Option<usize>,
    /// The view's index for each match rule.
    pub rules: Vec<usize>,
    pub mode: Mode,
    pub by_duplicate_rules: bool,
    /// A state comes before its status.
    pub fields: Vec<Field>,
    /// The view's state column, where a field sets it or a status implies it.
    pub state_column: Option<usize>,
    pub serves_lookup: bool,
    pub(super) skip_if_blank: Vec<Formula>,
    pub(super) skip_if: Option<Arc<Expression>>,
}

#[derive(Debug)]
pub struct Field {
    pub column: usize,
    pub write: WritePolicy,
    pub append: bool,
    pub subject: Subject,
    pub(super) clears: bool,
    pub(super) origin: Origin,
}

#[derive(Debug)]
pub(super) enum Origin {
    Input(Box<Input>),
    /// The inputs are in the order of the index's columns.
    Lookup {
        view: usize,
        index: usize,
        inputs: Vec<Input>,
        or_default: bool,
    },
    Record(usize),
}

impl Field {
    /// The record block that it links to.
    pub fn linked_record(&self) -> Option<usize> {
        if let Origin::Record(record) = self.origin { Some(record) } else { None }
    }

    /// The view and index that it looks in, and whether it has a default to fall back on.
    pub fn lookup(&self) -> Option<(usize, usize, bool)> {
        if let Origin::Lookup { view, index, or_default, .. } = self.origin {
            Some((view, index, or_default))
        } else {
            None
        }
    }
}

impl Mapping {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.records.iter().flat_map(|record| &record.fields).flat_map(|field| match &field.origin {
            Origin::Input(input) => std::slice::from_ref(&**input),
            Origin::Lookup { inputs, .. } => inputs.as_slice(),
            Origin::Record(_) => &[],
        })
    }

    /// The view of the record that a field links to.
    pub fn linked_view(&self, field: &Field) -> Option<usize> {
        match field.origin {
            Origin::Input(_) => None,
            Origin::Lookup { view, .. } => Some(view),
            Origin::Record(record) => Some(self.records[record].view),
        }
    }

    /// Whether some row of the file could make a record that a search of this index finds.
    pub fn may_provide(&self, view: usize, index: usize) -> bool {
        let table = &self.views[view];
        self.records.iter().filter(|record| record.view == view).any(|record| {
            let provides = |column: &usize| {
                table.is_computed(*column) || record.fields.iter().any(|field| field.column == *column)
            };
            table.indexes[index].iter().all(provides)
        })
    }
}

impl RecordMap {
    /// Whether one of its fields links to the record at this place in the template.
    pub fn links_to(&self, record: usize) -> bool {
        self.fields.iter().any(|field| field.linked_record() == Some(record))
    }
}
