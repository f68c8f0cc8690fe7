//! Reads a template's text, and checks all that can be checked without the target.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::expression::Expression;
use super::formula::{Formula, Names};
use super::problem::{self, Problems, TemplateError, line_of};
use super::spec::{Dataset, FieldSpec, InputSpec, Named, Origin, RecordSpec, Template};
use super::syntax::{
    At, Blank, DecimalMarkName, Document, FieldBlock, IfMissing, Mode, RecordBlock, Scalar, TextOr, WritePolicy,
};
use super::{slots, target_check};
use crate::model::did_you_mean;
use crate::source::{FixedColumn, ReadOptions, encoding_named};
use crate::spelling::{DecimalMark, check_date_format};

const LONGEST_NAME: usize = 100;

impl Template {
    pub fn parse(text: &str) -> Result<Self, TemplateError> {
        let text = text.trim_start_matches('\u{feff}');
        let document: Document = toml::from_str(text).map_err(|error| problem::from_toml(text, &error))?;
        let mut parser = Parser {
            text,
            document: &document,
            names: Names::new(&document.virtuals),
            datasets: document
                .datasets
                .iter()
                .map(|(name, entries)| (name.as_str(), dataset(text, name, entries)))
                .collect(),
            records: Vec::new(),
            input_count: 0,
            problems: Problems::default(),
        };
        let name = document.name.value.trim();
        if name.is_empty() || name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
            parser.problem(&document.name, format!("The name must be one line of 1 to {LONGEST_NAME} characters."));
        }
        let target_lines = target_check::lines(text);
        target_check::options(&target_lines, &document.target, &mut parser.problems);
        let source = &document.source;
        if let Some(format) = &source.date_format {
            parser.checked(format, |_| date_format(&format.value));
        }
        if let Some(encoding) = &source.encoding {
            parser.checked(encoding, |_| encoding_named(&encoding.value).map_err(|error| error.to_string()));
        }
        for pattern in source.skip_lines.iter().filter(|it| it.value.trim_matches(['*', '?', ' ']).is_empty()) {
            parser.problem(pattern, "A pattern in skip_lines needs some text of its own, as in \"Total*\".".into());
        }
        let zone = source.time_zone.as_ref().and_then(|zone| parser.checked(zone, |_| time_zone(&zone.value)));
        let schedule = document.schedule.as_ref().map(|block| block.check(text, zone.as_ref(), &mut parser.problems));
        document.guards.check(text, &mut parser.problems);
        // Unused virtual fields are checked too, but must not make their columns wanted.
        let mut unused_names = Names::new(&document.virtuals);
        for (name, expression) in &document.virtuals {
            parser.checked(expression, |_| unused_names.named(name));
        }
        document.records.iter().flat_map(slots::expand).for_each(|block| parser.record(&block));
        let skip_row_if = parser.condition(&document.skip_row_if);
        if document.records.is_empty() || parser.names.columns.is_empty() {
            parser.problems.add(1, "The template reads no column of the file. Write a cell as \"{Column name}\".");
        }
        super::packages::check(&target_lines, &document.target, &parser.records, &mut parser.problems);
        let records = in_dependency_order(parser.records, &mut parser.problems);
        let layout = source.layout.iter().map(|column| FixedColumn {
            name: column.name.clone(),
            start: column.start,
            length: column.length,
        });
        parser.problems.or(Self {
            name: name.into(),
            delta: document.delta,
            digest: xxhash_rust::xxh3::xxh3_64(text.as_bytes()),
            tuning: document.settings,
            target: document.target.clone(),
            read_options: ReadOptions {
                sheet: source.sheet.clone(),
                separator: source.separator,
                encoding: source.encoding.as_ref().map(|encoding| encoding.value.clone()),
                header_row: source.header_row,
                layout: layout.collect(),
                skip_lines: source.skip_lines.iter().map(|pattern| pattern.value.clone()).collect(),
            },
            schedule,
            guards: document.guards.clone(),
            has_date_format: source.date_format.is_some(),
            columns: parser.names.columns,
            blank_values: (source.blank_values.as_ref())
                .map(|values| values.iter().map(|value| value.text.trim().into()).collect()),
            zone,
            decimal_mark: source.decimal_mark.map(|mark| match mark {
                DecimalMarkName::Point => DecimalMark::Point,
                DecimalMarkName::Comma => DecimalMark::Comma,
            }),
            skip_row_if,
            records,
            input_count: parser.input_count,
        })
    }
}

fn date_format(format: &str) -> Result<(), String> {
    check_date_format(format).map_err(|cause| format!("The date_format \"{format}\" {cause}."))
}

pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| {
        let known: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let hint = did_you_mean(name, known.iter().map(String::as_str));
        format!("\"{name}\" is not a time zone such as \"America/Chicago\".{hint}")
    })
}

fn dataset(text: &str, name: &str, entries: &BTreeMap<String, At<Scalar>>) -> Arc<Dataset> {
    let entries: Vec<_> =
        entries.iter().map(|(from, to)| (from.trim().to_owned(), to.value.clone(), line_of(text, to.offset))).collect();
    let mut by_value = HashMap::<_, Vec<_>>::new();
    for (at, (from, ..)) in entries.iter().enumerate() {
        by_value.entry(from.to_lowercase()).or_default().push(at);
    }
    Arc::new(Dataset { name: name.into(), entries, by_value })
}

struct Parser<'a> {
    text: &'a str,
    document: &'a Document,
    names: Names<'a>,
    datasets: BTreeMap<&'a str, Arc<Dataset>>,
    records: Vec<RecordSpec>,
    input_count: usize,
    problems: Problems,
}

impl Parser<'_> {
    fn named(&self, name: &At<String>) -> Named {
        Named { name: name.value.clone(), line: line_of(self.text, name.offset) }
    }

    fn problem<T>(&mut self, at: &At<T>, message: String) {
        self.problems.add(line_of(self.text, at.offset), message);
    }

    fn checked<T, U>(&mut self, at: &At<T>, make: impl FnOnce(&mut Self) -> Result<U, String>) -> Option<U> {
        let made = make(self);
        self.problems.check(line_of(self.text, at.offset), made)
    }

    fn condition(&mut self, expression: &Option<At<String>>) -> Option<Arc<Expression>> {
        let expression = expression.as_ref()?;
        self.checked(expression, |parser| parser.names.expression(&expression.value))
    }

    fn record(&mut self, block: &RecordBlock) {
        let name = self.named(&block.name);
        if self.records.iter().any(|other| other.name.name == name.name) {
            self.problem(&block.name, format!("Two records are named \"{}\".", name.name));
        }
        if block.fields.is_empty() || block.rules.iter().any(Vec::is_empty) {
            self.problem(&block.name, format!("\"{}\" has no fields, or an empty match rule.", name.name));
        }
        for column in block.key.iter().chain(block.rules.iter().flatten()) {
            if !block.fields.contains_key(&column.value) {
                let hint = did_you_mean(&column.value, block.fields.keys().map(String::as_str));
                self.problem(
                    column,
                    format!("\"{}\" identifies the record, but is not among its fields.{hint}", column.value),
                );
            }
        }
        let mut fields: Vec<_> = block.fields.iter().collect();
        fields.sort_by_key(|(_, field)| field.offset);
        let fields = fields.into_iter().filter_map(|(column, field)| {
            let column = Named { name: column.clone(), line: line_of(self.text, field.offset) };
            let block = match &field.value {
                TextOr::Text(text) => &FieldBlock { value: Some(text.clone()), ..FieldBlock::default() },
                TextOr::Table(block) => block,
            };
            self.checked(field, |parser| parser.field(&name.name, column, block))
        });
        let fields = fields.collect();
        let skip_if_blank = block.skip_if_blank.iter().filter_map(|column| {
            self.checked(column, |parser| {
                parser.names.named(column.value.trim().trim_start_matches('{').trim_end_matches('}'))
            })
        });
        let texts = |columns: &Vec<At<String>>| columns.iter().map(|column| column.value.clone()).collect();
        let record = RecordSpec {
            skip_if_blank: skip_if_blank.collect(),
            skip_if: self.condition(&block.skip_if),
            table: self.named(&block.table),
            key: texts(&block.key),
            rules: block.rules.iter().map(texts).collect(),
            mode: block.mode,
            serves_lookup: false,
            name,
            fields,
        };
        self.records.push(record);
    }

    fn field(&mut self, record: &str, column: Named, block: &FieldBlock) -> Result<FieldSpec, String> {
        let columns_matched = matches!(block.matching, Some(TextOr::Table(_)));
        let origins = [block.value.is_some(), block.expr.is_some(), block.record.is_some(), columns_matched];
        if origins.iter().filter(|given| **given).count() != 1 {
            return Err(format!("\"{}\" needs exactly one of value, expr, record, or a match table.", column.name));
        }
        if block.value.is_none() && block.expr.is_none() && (block.default.is_some() || block.dataset.is_some()) {
            return Err("A default or a dataset goes only with value or expr.".into());
        }
        let origin = match (&block.record, &block.lookup, &block.matching) {
            (Some(name), None, None) if block.if_missing == IfMissing::Fail => Origin::Record(name.clone()),
            (None, None, None) if block.if_missing == IfMissing::Fail => Origin::Input(self.input(block, None)?),
            (None, Some(table), Some(matching)) => {
                let by = match matching {
                    TextOr::Text(column) => vec![(column.text.clone(), self.input(block, None)?)],
                    TextOr::Table(columns) => {
                        let inputs =
                            columns.iter().map(|(column, value)| Ok((column.clone(), self.input(block, Some(value))?)));
                        inputs.collect::<Result<_, String>>()?
                    }
                };
                match block.if_missing {
                    _ if by.is_empty() => return Err("The match table names no column.".into()),
                    IfMissing::Default if block.default.is_none() => {
                        return Err("if_missing = \"default\" needs a default.".into());
                    }
                    IfMissing::Create => {
                        self.record_for_lookup(format!("{record}.{}", column.name), table, column.line, by)
                    }
                    policy => Origin::Lookup { table: table.clone(), by, or_default: policy == IfMissing::Default },
                }
            }
            _ => {
                return Err("A lookup needs both its table and the column to match, and no record, as in \
                            { value = \"{School}\", lookup = \"account\", match = \"name\" }."
                    .into());
            }
        };
        Ok(FieldSpec { column, origin, clears: block.blank == Blank::Clear, write: block.write, append: block.append })
    }

    /// A lookup that creates what it misses is a create-only record, keyed by what it matches.
    fn record_for_lookup(&mut self, name: String, table: &str, line: usize, by: Vec<(String, InputSpec)>) -> Origin {
        let named = |name: &str| Named { name: name.into(), line };
        let from_cells =
            by.iter().filter(|(_, input)| input.default.is_none() && !matches!(input.formula, Formula::Constant(_)));
        self.records.push(RecordSpec {
            name: named(&name),
            table: named(table),
            key: by.iter().map(|(column, _)| column.clone()).collect(),
            rules: Vec::new(),
            mode: Mode::CreateOnly,
            serves_lookup: true,
            skip_if_blank: from_cells.map(|(_, input)| input.formula.clone()).collect(),
            skip_if: None,
            fields: by
                .into_iter()
                .map(|(column, input)| FieldSpec {
                    column: named(&column),
                    origin: Origin::Input(input),
                    clears: false,
                    write: WritePolicy::Overwrite,
                    append: false,
                })
                .collect(),
        });
        Origin::Record(name)
    }

    fn input(&mut self, block: &FieldBlock, value: Option<&Scalar>) -> Result<InputSpec, String> {
        let formula = match value.or(block.value.as_ref()) {
            Some(text) => self.names.text(text)?,
            None => Formula::Expression(self.names.expression(block.expr.as_deref().unwrap_or_default())?),
        };
        let dataset = block.dataset.as_ref().map(|name| {
            let hint = || did_you_mean(name, self.datasets.keys().copied());
            self.datasets.get(name.as_str()).cloned().ok_or_else(|| format!("There is no [datasets.{name}].{}", hint()))
        });
        block.date_format.as_deref().map(date_format).transpose()?;
        let file_format = self.document.source.date_format.as_ref().map(|format| &format.value);
        self.input_count += 1;
        Ok(InputSpec {
            number: self.input_count - 1,
            formula,
            default: block.default.clone(),
            dataset: dataset.transpose()?,
            round: block.round,
            pad: block.pad.into(),
            date_format: block.date_format.as_ref().or(file_format).cloned(),
        })
    }
}

fn links(record: &RecordSpec) -> impl Iterator<Item = (&Named, &String)> {
    record.fields.iter().filter_map(|field| match &field.origin {
        Origin::Record(name) => Some((&field.column, name)),
        _ => None,
    })
}

/// Puts each record after those it links to. Where links form a circle, one that is no key is set afterwards.
fn in_dependency_order(mut waiting: Vec<RecordSpec>, problems: &mut Problems) -> Vec<RecordSpec> {
    let names = || waiting.iter().map(|record| record.name.name.as_str());
    for (column, name) in waiting.iter().flat_map(links).filter(|(_, name)| !names().any(|known| known == *name)) {
        problems.add(column.line, format!("No record is named \"{name}\".{}", did_you_mean(name, names())));
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let waits = |name: &String| waiting.iter().any(|record| record.name.name == *name);
        let free =
            waiting.iter().position(|record| !links(record).any(|(_, name)| waits(name) && *name != record.name.name));
        let key_waits =
            |record: &RecordSpec| links(record).any(|(column, name)| waits(name) && record.identifies_by(&column.name));
        let next = free
            .filter(|at| !key_waits(&waiting[*at]))
            .or_else(|| waiting.iter().position(|record| !key_waits(record)));
        if next.is_none() {
            let name = &waiting[0].name;
            problems.add(name.line, format!("The key of \"{}\" depends, through record links, on itself.", name.name));
        }
        ordered.push(waiting.remove(next.unwrap_or(0)));
    }
    ordered
}
