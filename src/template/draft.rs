//! One row as the records that it asks for.

use super::cells::Cells;
use super::export::Exported;
use super::input::{Context, Input};
use super::mapping::{Field, Mapping, Origin, RecordMap};
use super::survey::Reading;
use crate::model::key::derived_id;
use crate::model::{Cause, CauseKind, Choice, Failure, Kind, SkipReason, Subject, Value, View};
use crate::source::Row;

#[derive(Debug)]
pub enum Mapped {
    Skipped(SkipReason),
    Failed(Failure),
    /// Each after the drafts that it links to.
    Drafts(Vec<Draft>),
}

/// One record of one row, before the target has been asked about it.
#[derive(Clone, Debug, Hash)]
pub struct Draft {
    pub record: usize,
    /// Blank cells are left out, unless they clear.
    pub assignments: Vec<Assignment>,
    /// Set where this completes an earlier draft of the same record, with what a create cannot carry.
    pub completes: Option<usize>,
    /// Set where the file was exported from this very record.
    pub exported: Option<Box<Exported>>,
}

#[derive(Clone, Debug, Hash)]
pub struct Assignment {
    pub field: usize,
    pub column: usize,
    pub source: Source,
    /// False for what the target accepts only once the record exists.
    pub on_create: bool,
}

#[derive(Clone, Debug, Hash)]
pub enum Source {
    Value(Value),
    Lookup(Box<Lookup>),
    /// A link to the record of another draft of this row.
    Draft(usize),
}

#[derive(Clone, Debug, Hash)]
pub struct Lookup {
    pub view: usize,
    pub index: usize,
    pub values: Vec<Value>,
    /// What to look for when no record has `values`. If that is nothing, the link is left alone.
    pub otherwise: Option<Vec<Value>>,
}

impl Draft {
    pub fn source(&self, column: usize) -> Option<&Source> {
        self.assignments.iter().find(|assignment| assignment.column == column).map(|assignment| &assignment.source)
    }

    /// Whether the row has a value for each of these columns.
    pub fn fills(&self, columns: &[usize]) -> bool {
        columns.iter().all(|column| !matches!(self.source(*column), None | Some(Source::Value(Value::Null))))
    }

    /// The drafts that must be written before this one.
    pub fn follows(&self) -> impl Iterator<Item = usize> {
        let linked = self.assignments.iter().filter_map(|assignment| match assignment.source {
            Source::Draft(other) => Some(other),
            _ => None,
        });
        linked.chain(self.completes)
    }
}

impl Mapping {
    pub fn map(&self, row: &Row, reading: &Reading) -> Mapped {
        if row.left_out().is_some() {
            return Mapped::Skipped(SkipReason::NoRecord);
        } else if let Some(defect) = row.defect() {
            return Mapped::Failed(Cause::message(CauseKind::BadLine, defect).into());
        }
        let mut mapper = self.mapper(row, reading);
        match mapper.places() {
            Ok(places) if places.iter().all(Option::is_none) => return Mapped::Skipped(SkipReason::Rule),
            Ok(places) => mapper.draft_all(&places),
            Err(cause) => {
                return Mapped::Failed(
                    cause.about(&Subject::heading("A condition of the template could not be decided")).into(),
                );
            }
        }
        if !mapper.errors.is_empty() {
            return Mapped::Failed(mapper.errors.into());
        }
        mapper.link_lookups_of_own_keys();
        mapper.add_completions();
        Mapped::Drafts(mapper.drafts)
    }

    /// The records that a failing row means, without the values that do not fit. Never to be written.
    pub fn salvage(&self, row: &Row, reading: &Reading) -> Vec<Draft> {
        let mut mapper = self.mapper(row, reading);
        mapper.draft_all(&mapper.places().unwrap_or_default());
        mapper.link_lookups_of_own_keys();
        mapper.add_completions();
        mapper.drafts
    }

    fn mapper<'a>(&'a self, row: &'a Row, reading: &'a Reading) -> Mapper<'a> {
        let cells = Cells { row, positions: &reading.positions, rules: &self.column_rules };
        Mapper { mapping: self, cells, reading, drafts: Vec::new(), errors: Vec::new() }
    }
}

struct Mapper<'a> {
    mapping: &'a Mapping,
    cells: Cells<'a>,
    reading: &'a Reading,
    drafts: Vec<Draft>,
    errors: Vec<Cause>,
}

impl Mapper<'_> {
    /// Each record's place among the row's drafts, unless it is skipped.
    fn places(&self) -> Result<Vec<Option<usize>>, Cause> {
        let records = &self.mapping.records;
        let mut places = vec![None; records.len()];
        if self.mapping.skip_row_if.as_ref().map_or(Ok(false), |condition| condition.is_true(self.cells))? {
            return Ok(places);
        }
        for (at, record) in records.iter().enumerate() {
            let is_blank =
                |cell: &super::formula::Formula| cell.evaluate(self.cells).is_ok_and(|written| written.text.is_empty());
            let all_blank = !record.skip_if_blank.is_empty() && record.skip_if_blank.iter().all(is_blank);
            let key = record.key.map_or(&[][..], |key| &self.mapping.views[record.view].indexes[key]);
            let parent_skipped = record.fields.iter().any(|field| {
                matches!(field.origin, Origin::Record(parent) if places[parent].is_none() && key.contains(&field.column) && !records[parent].serves_lookup)
            });
            if !all_blank
                && !parent_skipped
                && !record.skip_if.as_ref().map_or(Ok(false), |condition| condition.is_true(self.cells))?
            {
                places[at] = Some(0);
            }
        }
        // A record that only serves a lookup goes with the record that has the lookup.
        let is_linked = |at: usize, places: &[Option<usize>]| {
            records.iter().zip(places).any(|(record, place)| place.is_some() && record.links_to(at))
        };
        let unused: Vec<_> =
            (0..records.len()).filter(|at| records[*at].serves_lookup && !is_linked(*at, &places)).collect();
        unused.into_iter().for_each(|at| places[at] = None);
        places.iter_mut().flatten().enumerate().for_each(|(count, place)| *place = count);
        Ok(places)
    }

    fn draft_all(&mut self, places: &[Option<usize>]) {
        (0..places.len()).filter(|record| places[*record].is_some()).for_each(|record| self.draft(record, places));
    }

    fn draft(&mut self, at: usize, places: &[Option<usize>]) {
        let record = &self.mapping.records[at];
        let view = &self.mapping.views[record.view];
        let mut assignments = Vec::with_capacity(record.fields.len());
        let (errors_before, mut state) = (self.errors.len(), None);
        for (number, field) in record.fields.iter().enumerate() {
            let source = match self.source(field, state, places) {
                Ok(Source::Value(Value::Null)) if !field.clears => continue,
                Ok(Source::Value(Value::Null)) => Source::Value(view.column(field.column).storing.empty()),
                Ok(source) => source,
                Err(error) => {
                    self.errors.push(error);
                    continue;
                }
            };
            let column = view.column(field.column);
            let mut on_create = column.creatable;
            match (&column.kind, &source) {
                (Kind::State(_), Source::Value(Value::Number(number))) => {
                    state = i32::try_from(*number).ok();
                    on_create = false;
                }
                (Kind::Status(choices), Source::Value(Value::Number(status))) => {
                    let implied =
                        choices.iter().find(|choice| *status == choice.value.into()).and_then(|choice| choice.state);
                    if let (None, Some(implied), Some(column)) = (state, implied, record.state_column) {
                        let source = Source::Value(Value::Number(implied.into()));
                        assignments.push(Assignment { field: number, column, source, on_create: false });
                    }
                    on_create &= implied.is_none_or(|state| state == Choice::FIRST_STATE);
                }
                _ => {}
            }
            assignments.push(Assignment { field: number, column: field.column, source, on_create });
        }
        let mut draft = Draft { record: at, assignments, completes: None, exported: None };
        self.heed_export(&mut draft);
        if self.errors.len() == errors_before && draft.exported.is_none() {
            self.errors.extend(self.blank_key(record, &draft));
        }
        self.drafts.push(draft);
    }

    /// A row of an export means the record that it came from. One that was added has no id yet.
    fn heed_export(&mut self, draft: &mut Draft) {
        let (mapping, Some(export)) = (self.mapping, &self.reading.export) else { return };
        let is_exported = |record: &RecordMap| !record.serves_lookup && export.is_of(&mapping.views[record.view].table);
        let mut blocks = (0..mapping.records.len()).filter(|at| is_exported(&mapping.records[*at]));
        // Of several blocks of the table, the row's own is keyed by the id, or else is linked to by no other.
        let is_by_id = |at: &usize| mapping.records[*at].key == Some(View::BY_ID);
        let links_to = |at: usize, other: usize| at != other && mapping.records[at].links_to(other);
        let all = blocks.clone();
        let own =
            blocks.clone().find(is_by_id).or_else(|| blocks.find(|at| !all.clone().any(|other| links_to(other, *at))));
        if own != Some(draft.record) {
            return;
        }
        let record = &mapping.records[draft.record];
        let view = &mapping.views[record.view];
        match export.record_of(self.cells.row, &view.zone) {
            Ok(Some(exported)) => draft.exported = Some(exported.into()),
            Ok(None) if record.key == Some(View::BY_ID) && self.blank_key(record, draft).is_some() => {
                // The id follows from the values, so that a second import of the file finds the record.
                let values = draft.assignments.iter().filter_map(|assignment| match &assignment.source {
                    Source::Value(value) => Some((view.column(assignment.column).name.as_str(), value)),
                    _ => None,
                });
                let source = Source::Value(Value::Id(derived_id(&view.name, &values.collect::<Vec<_>>(), 0)));
                let field = record.fields.iter().position(|field| field.column == 0).unwrap_or_default();
                draft.assignments.push(Assignment { field, column: 0, source, on_create: true });
            }
            Ok(None) => {}
            Err(error) => self.errors.push(error),
        }
    }

    fn blank_key(&self, record: &RecordMap, draft: &Draft) -> Option<Cause> {
        let indexes =
            || record.key.iter().chain(&record.rules).map(|index| &self.mapping.views[record.view].indexes[*index]);
        if indexes().next().is_none() || indexes().any(|columns| draft.fills(columns)) {
            return None;
        }
        let blank = record
            .fields
            .iter()
            .filter(|field| indexes().any(|columns| columns.contains(&field.column)) && !draft.fills(&[field.column]));
        let cause = Cause::bad_value("blank, so the record has no key to be found by").remedy("fill it in");
        Some(blank.fold(cause, |cause, field| cause.about(&field.subject)))
    }

    fn source(&self, field: &Field, state: Option<i32>, places: &[Option<usize>]) -> Result<Source, Cause> {
        let read = |input: &Input| {
            let convention = self.reading.conventions[input.spec.number];
            input.read(self.cells, Context { convention, state, today: self.reading.today })
        };
        match &field.origin {
            Origin::Input(input) => read(input).map(Source::Value),
            Origin::Record(other) => Ok(places[*other].map_or(Source::Value(Value::Null), Source::Draft)),
            Origin::Lookup { view, index, inputs, or_default } => {
                let values = inputs.iter().map(read).collect::<Result<Vec<_>, _>>()?;
                if !values.iter().any(Value::is_null) {
                    let default = inputs[0].default_value().filter(|_| *or_default);
                    let otherwise = default.map(|default| if default.is_null() { Vec::new() } else { vec![default] });
                    Ok(Source::Lookup(Lookup { view: *view, index: *index, values, otherwise }.into()))
                } else if inputs.iter().zip(&values).all(|(input, value)| value.is_null() || input.is_constant()) {
                    Ok(Source::Value(Value::Null))
                } else {
                    Err(Cause::bad_value("the lookup has only some of its values")
                        .about(&field.subject)
                        .remedy("fill in all, or none"))
                }
            }
        }
    }

    /// A lookup of the very key that the row writes means that record, which may not exist yet.
    fn link_lookups_of_own_keys(&mut self) {
        for at in 0..self.drafts.len() {
            for place in 0..self.drafts[at].assignments.len() {
                let assignment = &self.drafts[at].assignments[place];
                let Source::Lookup(lookup) = &assignment.source else { continue };
                let columns = &self.mapping.views[lookup.view].indexes[lookup.index];
                let own = self.drafts.iter().position(|draft| {
                    let record = &self.mapping.records[draft.record];
                    let same = |(column, wanted): (&usize, &Value)| matches!(draft.source(*column), Some(Source::Value(value)) if wanted.is_same_key(value));
                    (record.view, record.key) == (lookup.view, Some(lookup.index)) && columns.iter().zip(&lookup.values).all(same)
                });
                let identifies = || {
                    let record = &self.mapping.records[self.drafts[at].record];
                    let indexes = &self.mapping.views[record.view].indexes;
                    record.key.iter().chain(&record.rules).any(|index| indexes[*index].contains(&assignment.column))
                };
                if let Some(own) = own.filter(|own| *own < at || !identifies()) {
                    self.drafts[at].assignments[place].source = Source::Draft(own);
                }
            }
        }
    }

    /// Links to later drafts, and values that a create cannot carry, take a second write.
    fn add_completions(&mut self) {
        for at in 0..self.drafts.len() {
            let draft = &mut self.drafts[at];
            let is_first_state = |assignment: &Assignment| {
                Some(assignment.column) == self.mapping.records[draft.record].state_column
                    && matches!(&assignment.source, Source::Value(Value::Number(state)) if *state == Choice::FIRST_STATE.into())
            };
            let is_late = |assignment: &Assignment| matches!(assignment.source, Source::Draft(other) if other >= at);
            let second = draft
                .assignments
                .iter()
                .filter(|assignment| is_late(assignment) || (!assignment.on_create && !is_first_state(assignment)));
            let assignments: Vec<_> = second.cloned().collect();
            if !assignments.is_empty() {
                draft.assignments.retain(|assignment| !is_late(assignment));
                let record = draft.record;
                self.drafts.push(Draft { record, assignments, completes: Some(at), exported: None });
            }
        }
    }
}
