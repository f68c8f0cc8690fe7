//! Checks a template against the target's schema.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::cells::ColumnRule;
use super::input::Input;
use super::mapping::{Field, Mapping, Origin, RecordMap};
use super::problem::{Problem, Problems, TemplateError};
use super::spec::{self, FieldSpec, InputSpec, RecordSpec, Template};
use super::syntax::{Mode, TargetKind, WritePolicy};
use super::{multi_select, target_check};
use crate::model::{Column, Kind, Roles, Schema, Storing, Subject, Table, View, did_you_mean};

impl Template {
    pub fn bind(&self, schema: &Schema) -> Result<Mapping, TemplateError> {
        self.review(schema).0
    }

    /// As [`Self::bind`], for rows that are older than some edits: its views also tell when a record last changed.
    pub fn bind_with_stamps(&self, schema: &Schema) -> Result<Mapping, TemplateError> {
        self.examine(schema, true).0
    }

    /// As [`Self::bind`], with the warnings also where there are mistakes.
    pub fn review(&self, schema: &Schema) -> (Result<Mapping, TemplateError>, Vec<Problem>) {
        self.examine(schema, false)
    }

    fn examine(&self, schema: &Schema, with_stamps: bool) -> (Result<Mapping, TemplateError>, Vec<Problem>) {
        let user_zone = schema.chosen_user_zone().and_then(|name| TimeZone::get(name).ok());
        let mut binder = Binder {
            template: self,
            schema,
            zone: self.zone.clone().or(user_zone),
            views: Vec::new(),
            problems: Problems::default(),
            warnings: Problems::default(),
        };
        let records = self.records.iter().filter_map(|record| binder.record(record)).collect();
        (0..binder.views.len()).for_each(|view| binder.use_telling_columns(view, with_stamps));
        let warnings = binder.warnings.sorted();
        let mut mapping = Mapping {
            roles: binder.views.iter().map(|view| Roles::of(&view.table)).collect(),
            views: binder.views.into_iter().map(Arc::new).collect(),
            records,
            warnings: warnings.clone(),
            remarks: schema.remarks.clone(),
            column_rules: Arc::default(),
            skip_row_if: self.skip_row_if.clone(),
            decimal_mark: self.decimal_mark,
            input_count: self.input_count,
        };
        mapping.column_rules = self.column_rules(&mapping);
        (binder.problems.or(mapping), warnings)
    }

    fn column_rules(&self, mapping: &Mapping) -> Arc<[ColumnRule]> {
        let mut readers = vec![Vec::new(); self.columns.len()];
        for input in mapping.inputs() {
            let mut columns = Vec::new();
            input.spec.formula.columns(&mut columns);
            columns.into_iter().for_each(|column| readers[column].push(input));
        }
        readers.iter().map(|readers| ColumnRule::new(readers, self.blank_values.as_deref())).collect()
    }
}

struct Binder<'a> {
    template: &'a Template,
    schema: &'a Schema,
    zone: Option<TimeZone>,
    views: Vec<View>,
    problems: Problems,
    warnings: Problems,
}

fn column_of<'a>(table: &'a Table, name: &str) -> Result<&'a Column, String> {
    table.column(name).ok_or_else(|| {
        let labelled = table.columns.iter().find(|column| column.label.eq_ignore_ascii_case(name));
        let names = table.columns.iter().map(|column| column.name.as_str());
        let hint = did_you_mean(labelled.map_or(name, |column| &column.name), names);
        format!("The table {} has no column \"{name}\".{hint}", table.name)
    })
}

fn searchable(column: &Column) -> Result<(), String> {
    match &column.kind {
        _ if !column.readable => Err(format!("{} is secured, so no record can be found by it.", column.name)),
        Kind::Choices(_) | Kind::Other(_) => {
            Err(format!("No record can be found by {}, because of its type.", column.name))
        }
        _ => Ok(()),
    }
}

/// A column that the target fills on every new record would never take a value that waits for it to be empty.
fn can_be_empty(column: &Column) -> Result<(), String> {
    let remedy = match column.kind {
        Kind::Flag { .. } => {
            "To set it and never clear it, write { expr = \"true if {Column}\" }; to set it only on new \
             records, write = \"on-create\""
        }
        Kind::State(_) | Kind::Status(_) => "Write write = \"on-create\", or leave write out",
        _ if column.storing == Storing::NeverEmpty || column.name == "ownerid" => {
            "Write write = \"on-create\", or leave write out"
        }
        _ => return Ok(()),
    };
    Err(format!(
        "{} has a default and is never empty, so \"if-empty\" would lose the file's value. {remedy}.",
        column.name
    ))
}

fn position_or_push<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> usize {
    items.iter().position(is_it).unwrap_or_else(|| {
        items.push(make());
        items.len() - 1
    })
}

impl<'a> Binder<'a> {
    fn table(&mut self, name: &str) -> Result<(&'a Table, usize), String> {
        let table = self.schema.tables.get(name).ok_or_else(|| {
            let hint = did_you_mean(name, self.schema.table_names.iter().map(String::as_str));
            format!("There is no table with the logical name \"{name}\".{hint}")
        })?;
        target_check::table(table)?;
        let id = column_of(table, &table.id_column)?;
        let view = position_or_push(
            &mut self.views,
            |view| *view.name == *name,
            || View {
                name: name.into(),
                table: Table { columns: vec![id.clone()], ..table.clone() },
                indexes: vec![vec![0]],
                zone: self.zone.clone().unwrap_or(TimeZone::UTC),
            },
        );
        Ok((table, view))
    }

    fn use_column(&mut self, view: usize, column: &Column) -> usize {
        position_or_push(&mut self.views[view].table.columns, |other| other.name == column.name, || column.clone())
    }

    /// The columns that tell a record's name and standing, whether or not the template maps them.
    fn use_telling_columns(&mut self, view: usize, with_stamps: bool) {
        if matches!(self.template.target.kind, TargetKind::FinanceOperations) {
            return;
        }
        let table = &self.schema.tables[&*self.views[view].name];
        let roles = Roles::of(table);
        let is_searched = |name: usize| {
            let view = &self.views[view];
            view.indexes.iter().flatten().any(|column| view.column(*column).name == table.columns[name].name)
        };
        let name_parts =
            [roles.given_name, roles.surname].map(|part| part.filter(|_| roles.name.is_some_and(is_searched)));
        let stamps = [roles.modified_on, roles.modified_by, roles.created_on, roles.version];
        for column in [roles.name, roles.person_type.map(|(column, _)| column), roles.state, roles.survivor]
            .into_iter()
            .chain(name_parts)
            .chain(stamps.into_iter().filter(|_| with_stamps))
            .flatten()
        {
            self.use_column(view, &table.columns[column]);
        }
    }

    fn use_index(&mut self, table: &Table, view: usize, names: &[impl AsRef<str>]) -> Result<usize, String> {
        let mut columns = Vec::new();
        for name in names {
            let column = column_of(table, name.as_ref())?;
            searchable(column)?;
            columns.push(self.use_column(view, column));
        }
        target_check::search(table, names)?;
        columns.sort_unstable();
        columns.dedup();
        Ok(position_or_push(&mut self.views[view].indexes, |other| *other == columns, || columns.clone()))
    }

    fn record(&mut self, spec: &RecordSpec) -> Option<RecordMap> {
        let found = self.table(&spec.table.name);
        let (table, view) = self.problems.check(spec.table.line, found)?;
        self.warn_of_required(spec, table);
        let fields = spec.fields.iter().filter_map(|field| {
            let bound = self.field(spec, table, view, field);
            self.problems.check(field.column.line, bound)
        });
        let mut fields: Vec<_> = fields.collect();
        if fields.len() < spec.fields.len() {
            return None;
        }
        let kind = |field: &Field| &self.views[view].column(field.column).kind;
        fields.sort_by_key(|field| matches!(kind(field), Kind::Status(_)));
        let sets_state = fields.iter().any(|field| matches!(kind(field), Kind::State(_) | Kind::Status(_)));
        let state = table.columns.iter().find(|column| sets_state && matches!(column.kind, Kind::State(_)));
        let state_column = state.map(|column| self.use_column(view, column));
        // A new state resets the status, which is read so that an undo can put it back.
        if let Some(status) = table.columns.iter().find(|column| sets_state && matches!(column.kind, Kind::Status(_))) {
            self.use_column(view, status);
        }

        let mut index = |names: &Vec<String>| {
            let index = self.use_index(table, view, names);
            self.problems.check(spec.name.line, index)
        };
        let key = if spec.key.is_empty() { None } else { index(&spec.key) };
        let rules = spec.rules.iter().filter_map(index).collect();
        self.problems.check(spec.name.line, target_check::record(spec, table))?;
        if spec.needs_duplicate_rules() && !table.has_duplicate_rules {
            self.problems.add(
                spec.name.line,
                format!(
                    "\"{}\" has no key or match rule, and {} has no published duplicate detection rule, so every import \
                     would create it again. Give it a key, or set mode = \"create-only\".",
                    spec.name.name, table.name
                ),
            );
        }
        if matches!(self.template.target.kind, TargetKind::FinanceOperations) {
            self.problems.check(spec.name.line, super::packages::check_key(spec, table));
        }
        Some(RecordMap {
            name: spec.name.name.clone(),
            view,
            key,
            rules,
            mode: spec.mode,
            by_duplicate_rules: spec.needs_duplicate_rules(),
            fields,
            state_column,
            serves_lookup: spec.serves_lookup,
            skip_if_blank: spec.skip_if_blank.clone(),
            skip_if: spec.skip_if.clone(),
        })
    }

    fn warn_of_required(&mut self, spec: &RecordSpec, table: &Table) {
        let unmapped = |column: &&Column| !spec.fields.iter().any(|field| field.column.name == column.name);
        for column in
            table.columns.iter().filter(|column| column.required && spec.mode != Mode::UpdateOnly).filter(unmapped)
        {
            let message =
                format!("{}.{} is required but not mapped, so new records will lack it.", table.name, column.name);
            self.warnings.add(spec.table.line, message);
        }
    }

    fn field(&mut self, record: &RecordSpec, table: &Table, view: usize, spec: &FieldSpec) -> Result<Field, String> {
        let column = column_of(table, &spec.column.name)?;
        let name = &column.name;
        let identifies = record.identifies_by(name);
        match &column.kind {
            Kind::Other(kind) => return Err(format!("{name} is of the type {kind}, which cannot be imported.")),
            _ if !column.creatable && !column.updatable => return Err(format!("{name} is read-only.")),
            _ if *name == table.id_column && record.key != [name.clone()] => {
                return Err(format!("{name} is the record's id, so it can only be the whole key."));
            }
            kind if spec.clears
                && (column.storing == Storing::NeverEmpty
                    || matches!(kind, Kind::State(_) | Kind::Status(_) | Kind::Flag { .. })) =>
            {
                return Err(format!("{name} cannot be empty. Give it a default instead of blank = \"clear\"."));
            }
            Kind::Choices(_) => {}
            _ if spec.append => {
                return Err(format!("{name} is not a multi-select column, so nothing can be appended to it."));
            }
            _ => {}
        }
        if !column.readable && (spec.append || spec.write == WritePolicy::IfEmpty) {
            return Err(format!("{name} is secured, so its present value cannot be read and kept."));
        }
        if record.key.contains(name) && (spec.clears || spec.write != WritePolicy::Overwrite) {
            return Err(format!("{name} is part of the key, so it takes neither blank nor write."));
        }
        if spec.write == WritePolicy::IfEmpty {
            can_be_empty(column)?;
        }
        // Dataverse stores this one as createdon, so it never reads back as it was given.
        let write = if name == "overriddencreatedon" { WritePolicy::OnCreate } else { spec.write };
        if !column.updatable && !identifies && write == WritePolicy::Overwrite {
            self.warnings.add(spec.column.line, format!("{name} can be set only on new records, so a row that would change it fails. With write = \"on-create\", the record keeps its value."));
        }
        let subject = Subject {
            record: record.name.name.clone(),
            column: spec.column.name.clone(),
            headings: self.template.columns_of([spec]),
        };
        let origin = match (&spec.origin, &column.kind) {
            (spec::Origin::Input(_), Kind::Link(targets)) => {
                let target = targets.keys().next().map_or("account", String::as_str);
                return Err(format!(
                    "{name} is a lookup. Write {{ value = \"...\", lookup = \"{target}\", match = \"<column>\" }}, or \
                     {{ record = \"<name>\" }}."
                ));
            }
            (spec::Origin::Input(input), _) => {
                let mut kind = column.kind.clone();
                if let Kind::Number(range) = &mut kind {
                    let mapped = range
                        .unit
                        .take()
                        .filter(|unit| record.fields.iter().any(|field| field.column.name == unit.column));
                    range.places = mapped.map_or(range.places, |unit| unit.most_places);
                }
                let input = self.input(input, column, kind, &subject, spec.column.line)?;
                Origin::Input(Input { is_code: input.is_code || identifies, ..input }.into())
            }
            (spec::Origin::Lookup { table, by, or_default }, _) => {
                points_to(column, table)?;
                self.lookup(table, by, *or_default, &subject, spec.column.line)?
            }
            (spec::Origin::Record(other), _) => {
                let records = &self.template.records;
                let other = records.iter().position(|record| record.name.name == *other).unwrap_or_default();
                points_to(column, &records[other].table.name)?;
                Origin::Record(other)
            }
        };
        Ok(Field {
            column: self.use_column(view, column),
            write,
            append: spec.append,
            subject,
            clears: spec.clears,
            origin,
        })
    }

    fn lookup(
        &mut self,
        table: &str,
        by: &[(String, InputSpec)],
        or_default: bool,
        subject: &Subject,
        line: usize,
    ) -> Result<Origin, String> {
        let (table, view) = self.table(table)?;
        let index = self.use_index(table, view, &by.iter().map(|(name, _)| name).collect::<Vec<_>>())?;
        let mut inputs = Vec::new();
        for (name, input) in by {
            let column = column_of(table, name)?;
            let kind = if matches!(column.kind, Kind::Link(_)) { Kind::Id } else { column.kind.clone() };
            let input = Input { is_code: true, ..self.input(input, column, kind, subject, line)? };
            inputs.push((self.use_column(view, column), input));
        }
        inputs.sort_by_key(|(column, _)| *column);
        Ok(Origin::Lookup { view, index, inputs: inputs.into_iter().map(|(_, input)| input).collect(), or_default })
    }

    fn input(
        &mut self,
        spec: &InputSpec,
        column: &Column,
        kind: Kind,
        subject: &Subject,
        line: usize,
    ) -> Result<Input, String> {
        let name = &column.name;
        if kind == (Kind::DateTime { local: true }) && self.zone.is_none() {
            return Err(format!(
                "{name} is shown in each user's time zone, so its dates could show a day early or late. Set time_zone \
                 under [source] to the zone of the file's dates, such as \"America/Chicago\"."
            ));
        }
        if spec.pad > 0 && spec.dataset.is_none() && !matches!(kind, Kind::Text { .. }) {
            return Err(format!("{name} is not a text column, so pad does not apply to it."));
        }
        let entries = spec.dataset.iter().flat_map(|dataset| &dataset.entries).map(|(from, ..)| from.as_str());
        let input = Input {
            most_pieces: multi_select::most_pieces(kind.labels().chain(entries)),
            spec: spec.clone(),
            kind,
            storing: column.storing,
            zone: self.zone.clone().unwrap_or(TimeZone::UTC),
            is_code: column.is_code() || spec.pad > 0,
            is_birth_date: column.is_birth_date(),
            subject: subject.clone(),
        };
        input.check(line, name, &mut self.problems);
        Ok(input)
    }
}

fn points_to(column: &Column, table: &str) -> Result<(), String> {
    let Kind::Link(targets) = &column.kind else {
        return Err(format!("{} is not a lookup column.", column.name));
    };
    if targets.contains_key(table) {
        return Ok(());
    }
    let names = || targets.keys().map(String::as_str);
    let known = names().collect::<Vec<_>>().join(" or ");
    Err(format!("{} points to {known}, not to \"{table}\".{}", column.name, did_you_mean(table, names())))
}
