//! Settles how a file writes its dates and numbers, from all its rows, before any is imported.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::cells::{Cells, ColumnRule, Written};
use super::convert::evident_thousands;
use super::export::Export;
use super::input::Input;
use super::mapping::Mapping;
use crate::model::Kind;
use crate::source::{Format, Reader, Row, Shape, SourceError, fold};
use crate::spelling::{DateEvidence, DateOrder, DecimalMark, FormatEvidence, NumberEvidence, Verdict};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Convention {
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
}

/// How to read the rows of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// Where each of the template's columns is in a row.
    pub(super) positions: Vec<usize>,
    /// By input number.
    pub(super) conventions: Vec<Convention>,
    /// What the file's columns agreed on.
    #[serde(default)]
    of_file: Convention,
    /// What each column of dates or numbers showed, by the folded names of the file's columns that make it up.
    #[serde(default)]
    of_columns: BTreeMap<String, Convention>,
    /// The day of the import, after which nobody was born.
    #[serde(default)]
    pub(super) today: Option<Date>,
    #[serde(default)]
    pub export: Option<Export>,
}

impl Reading {
    fn of_column(&self, name: &str) -> Convention {
        let own = self.of_columns.get(name).copied().unwrap_or_default();
        Convention {
            date_order: own.date_order.or(self.of_file.date_order),
            decimal_mark: own.decimal_mark.or(self.of_file.decimal_mark),
        }
    }
}

pub struct Survey {
    /// What the template says, for each input.
    conventions: Vec<Convention>,
    shape: Shape,
    rules: Arc<[ColumnRule]>,
    today: Date,
    dates: Vec<(Input, DateEvidence)>,
    formatted_dates: Vec<(Input, FormatEvidence)>,
    numbers: Vec<(Input, NumberEvidence)>,
    /// How many cells held a blank value, for each of the template's columns.
    blank_values: Vec<u64>,
}

/// What a survey has seen so far, for another one of the same template and file to go on from.
#[derive(Serialize, Deserialize)]
pub struct Evidence(Vec<DateEvidence>, Vec<FormatEvidence>, Vec<NumberEvidence>, Vec<u64>);

impl Survey {
    pub fn evidence(&self) -> Evidence {
        fn of<T: Clone>(inputs: &[(Input, T)]) -> Vec<T> {
            inputs.iter().map(|(_, evidence)| evidence.clone()).collect()
        }
        Evidence(of(&self.dates), of(&self.formatted_dates), of(&self.numbers), self.blank_values.clone())
    }

    pub fn adopt(&mut self, Evidence(dates, formatted_dates, numbers, blank_values): Evidence) {
        fn set<T>(inputs: &mut [(Input, T)], evidence: Vec<T>) {
            inputs.iter_mut().zip(evidence).for_each(|((_, own), evidence)| *own = evidence);
        }
        set(&mut self.dates, dates);
        set(&mut self.formatted_dates, formatted_dates);
        set(&mut self.numbers, numbers);
        self.blank_values = blank_values;
    }

    pub fn new(mapping: &Mapping, shape: Shape, today: Date) -> Self {
        let inputs = || mapping.inputs().filter(|input| input.spec.dataset.is_none() && !input.is_constant());
        let all_dates = || inputs().filter(|input| input.kind.is_date());
        let dates = all_dates().filter(|input| input.spec.date_format.is_none());
        let formatted = |input: &Input| Some((input.clone(), FormatEvidence::of(input.spec.date_format.as_ref()?)?));
        let numbers = inputs().filter(|input| matches!(input.kind, Kind::Number(_)) && mapping.decimal_mark.is_none());
        Self {
            conventions: vec![Convention { date_order: None, decimal_mark: mapping.decimal_mark }; mapping.input_count],
            blank_values: vec![0; shape.positions.len()],
            rules: mapping.column_rules.clone(),
            today,
            shape,
            dates: dates.map(|input| (input.clone(), DateEvidence::default())).collect(),
            formatted_dates: all_dates().filter_map(formatted).collect(),
            numbers: numbers.map(|input| (input.clone(), NumberEvidence::default())).collect(),
        }
    }

    pub fn observe(&mut self, row: &Row) {
        if row.defect().is_some() || row.left_out().is_some() {
            return;
        }
        let cells = Cells { row, positions: &self.shape.positions, rules: &self.rules };
        for (column, count) in self.blank_values.iter_mut().enumerate() {
            let text = cells.text(column);
            *count += u64::from(!text.is_empty() && self.rules[column].is_blank_value(text));
        }
        for (input, evidence) in &mut self.dates {
            typed_text(input, cells).inspect(|written| evidence.observe(&written.text, row.number()));
        }
        for (input, evidence) in &mut self.formatted_dates {
            typed_text(input, cells).inspect(|written| evidence.observe(&written.text, row.number()));
        }
        for (input, evidence) in &mut self.numbers {
            let is_evident =
                |text| matches!(&input.kind, Kind::Number(range) if evident_thousands(text, range).is_some());
            let written = typed_text(input, cells);
            written
                .as_ref()
                .filter(|written| !is_evident(&written.text))
                .inspect(|written| evidence.observe(&written.text, row.number()));
        }
    }

    fn column_name(&self, column: usize) -> &str {
        self.shape.columns[self.shape.positions[column]].trim()
    }

    /// A sentence for the user, if some cells are read as blank though they hold text.
    pub fn note(&self) -> Option<String> {
        let counts = self.blank_values.iter().enumerate().filter(|(_, count)| **count > 0);
        let columns: Vec<_> =
            counts.map(|(column, count)| format!("{count} in {}", self.column_name(column))).collect();
        let total: u64 = self.blank_values.iter().sum();
        (total > 0).then(|| {
            format!(
                "Read as blank, like NULL or N/A: {total} {} ({}). To choose such words, set blank_values under [source].",
                if total == 1 { "cell" } else { "cells" },
                columns.join(", ")
            )
        })
    }

    fn name_of(&self, input: &Input) -> String {
        let mut columns = Vec::new();
        input.spec.formula.columns(&mut columns);
        columns.into_iter().map(|column| fold(self.column_name(column))).collect::<Vec<_>>().join("\n")
    }

    /// In a file that was saved in another locale, most dates would fail, and the rest would change their month.
    fn check_date_formats(&self) -> Result<(), String> {
        let columns = || self.formatted_dates.iter();
        match columns().find_map(|(input, evidence)| Some((input, evidence.opposition()?))) {
            Some((input, row)) if columns().any(|(_, evidence)| evidence.has_two_way_dates()) => Err(format!(
                "{}: the date on line {row}, like others, has day and month the other way round from the template's \
                 date_format, so dates such as 03/04 would be misread. Change date_format, or the file.",
                input.subject
            )),
            _ => Ok(()),
        }
    }

    /// An error names the column, a row, and the setting that would decide it.
    ///
    /// An error file has lost the rows that showed how its source was written, so `origins` has how that was read.
    pub fn settle(self, origins: &[Reading]) -> Result<Reading, String> {
        self.check_date_formats()?;
        let (mut conventions, mut of_columns) = (self.conventions.clone(), BTreeMap::<_, Convention>::new());
        let file_order = agreed(self.dates.iter().filter_map(|(_, evidence)| evidence.leaning()));
        for (input, evidence) in &self.dates {
            let name = self.name_of(input);
            let before = agreed(origins.iter().map(|origin| origin.of_column(&name).date_order)).flatten();
            let order = decide(evidence.verdict(), before, file_order).map_err(|doubt| {
                format!(
                    "{}: the date on {doubt}, as day first or as month first. Set date_format under [source] in the \
                     template, to \"%m/%d/%Y\" or \"%d/%m/%Y\".",
                    input.subject
                )
            })?;
            conventions[input.spec.number].date_order = order;
            of_columns.entry(name).or_default().date_order = before.or(order).or(evidence.leaning());
        }
        let is_stray = self.shape.is_error_file() && origins.is_empty();
        let has_point = self.shape.format == Format::Delimited { separator: ',' } && !is_stray;
        let file_mark = agreed(self.numbers.iter().filter_map(|(_, evidence)| evidence.leaning()));
        for (input, evidence) in &self.numbers {
            let name = self.name_of(input);
            let before = agreed(origins.iter().map(|origin| origin.of_column(&name).decimal_mark)).flatten();
            let mark = match has_point && before.is_none() {
                true => self.presume_point(evidence),
                false => decide(evidence.verdict(), before, file_mark),
            };
            let mark = mark.map_err(|doubt| {
                format!(
                    "{}: the number on {doubt}, as decimals or as thousands. Set decimal_mark under [source] in the \
                     template, to \".\" or \",\".",
                    input.subject
                )
            })?;
            conventions[input.spec.number].decimal_mark = mark;
            of_columns.entry(name).or_default().decimal_mark = before.or(mark).or(evidence.leaning());
        }
        Ok(Reading {
            export: Export::among(&self.shape.columns),
            positions: self.shape.positions,
            conventions,
            of_file: Convention { date_order: file_order, decimal_mark: file_mark },
            of_columns,
            today: Some(self.today),
        })
    }

    /// Where the comma is the decimal mark, programs separate cells with something else. So `1,234` in a
    /// comma-separated file needs no proof, and other rows can only get it refused, never make it 1.234.
    fn presume_point(&self, evidence: &NumberEvidence) -> Result<Option<DecimalMark>, String> {
        let has_comma = self.numbers.iter().any(|(_, other)| other.leaning() == Some(DecimalMark::Comma));
        match (decide(evidence.verdict(), None, (!has_comma).then_some(DecimalMark::Point))?, evidence.two_way_row()) {
            (Some(DecimalMark::Comma), Some(row)) => Err(reads_two_ways(row)),
            (mark, _) => Ok(mark),
        }
    }
}

fn typed_text<'a>(input: &'a Input, cells: Cells<'a>) -> Option<Written<'a>> {
    input.spec.formula.evaluate(cells).ok().filter(|written| !written.is_plain && !written.text.is_empty())
}

/// What they all agree on, if there are any.
fn agreed<T: Copy + PartialEq>(mut findings: impl Iterator<Item = T>) -> Option<T> {
    findings.next().filter(|first| findings.all(|other| other == *first))
}

fn reads_two_ways(row: u64) -> String {
    format!("line {row} reads two ways")
}

/// `before` is how the column was read in the import that an error file comes from.
fn decide<T>(verdict: Verdict<T>, before: Option<T>, of_file: Option<T>) -> Result<Option<T>, String> {
    match verdict {
        Verdict::NotNeeded => Ok(None),
        _ if before.is_some() => Ok(before),
        Verdict::Settled(convention) => Ok(Some(convention)),
        Verdict::Ambiguous { .. } if of_file.is_some() => Ok(of_file),
        Verdict::Ambiguous { row } => Err(reads_two_ways(row)),
        Verdict::Contradictory { row, other_row } => {
            Err(format!("line {row} is written differently from the one on line {other_row}, so others read two ways"))
        }
    }
}

/// Reads a whole file as an import would before its first write. Gives the sentence on its blank values, if it has any.
///
/// Without a mapping, it checks only that the file can be read.
pub fn review_file(reader: &mut Reader, mapping: Option<&Mapping>, today: Date) -> Result<Option<String>, SourceError> {
    let mut survey = mapping.map(|mapping| Survey::new(mapping, reader.shape().clone(), today));
    while let Some(row) = reader.next_row()? {
        survey.iter_mut().for_each(|survey| survey.observe(&row));
    }
    let note = survey.as_ref().and_then(Survey::note);
    // How an error file is read follows from its import.
    if let Some(survey) = survey.filter(|_| reader.origins().is_none()) {
        survey.settle(&[]).map_err(SourceError::Refused)?;
    }
    Ok(note)
}
