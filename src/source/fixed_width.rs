//! Lines cut into cells by a layout.

use super::error::refuse;
use super::left_out::SkipLines;
use super::limits::{COLUMNS, ROW_BYTES};
use super::lines::{Lines, TextFile};
use super::row::{MISALIGNED, is_blank};
use super::{CellKind, FixedColumn, Format, ReadOptions, Row, Rows, Shape, SourceError, Table, Wanted, header};

/// In an error file, these come after a line, each before its value.
pub(super) const ROW_MARK: &str = "\tImport Row: ";
pub(super) const ID_MARK: &str = "\tImport Tracking Id: ";
pub(super) const ERROR_MARK: &str = "\tImport Error: ";

const SAMPLED_LINES: usize = 50;

pub(super) fn open(text: &TextFile, options: &ReadOptions, wanted: &Wanted) -> Result<Table, SourceError> {
    let layout = &options.layout;
    check_layout(layout)?;
    let columns: Vec<String> = layout.iter().map(|column| column.name.clone()).collect();
    let positions = header::positions(&columns, &wanted.columns, "The layout under [source]", "Correct the template.")?;

    let mut lines = text.lines()?;
    let mut is_empty = true;
    while is_empty && lines.advance()? {
        is_empty = is_blank(lines.line());
    }
    if is_empty {
        refuse!("The file is empty. Check the export that made it.");
    }
    let is_error_file = lines.line().contains(ROW_MARK);
    let header_lines = options.header_row.filter(|_| !is_error_file).map_or(0, u64::from);

    let notes = (lines.number() <= header_lines)
        .then(|| format!("The data starts below line {header_lines}, as header_row under [source] says."));

    let rows = |padded_length| -> Result<FixedRows, SourceError> {
        Ok(FixedRows { lines: text.lines()?, layout: layout.clone(), header_lines, padded_length, starts: Vec::new() })
    };
    let padded_length =
        if is_error_file { None } else { padded_length(rows(None)?, &SkipLines::new(&options.skip_lines)) };
    let shape = Shape { columns, positions, format: Format::FixedWidth { layout: layout.clone() } };
    Ok(Table { shape, rows: Box::new(rows(padded_length)?), notes: notes.into_iter().collect(), is_error_file })
}

fn check_layout(layout: &[FixedColumn]) -> Result<(), SourceError> {
    if layout.len() > COLUMNS {
        refuse!("The layout under [source] has more than the limit of {COLUMNS} columns. Remove the unused ones.");
    }
    match layout.iter().find(|column| column.start == 0 || column.length == 0 || end(column) > ROW_BYTES) {
        Some(column) => refuse!(
            "The column \"{}\" in the layout under [source] needs a start and a length of at least 1, \
             and must end within {ROW_BYTES} characters.",
            column.name
        ),
        None => Ok(()),
    }
}

/// The number of characters up to the end of this column.
pub(super) fn end(column: &FixedColumn) -> usize {
    (column.start as usize + column.length as usize).saturating_sub(1)
}

/// The length of a line, where the file evidently pads every line to one length.
fn padded_length(mut rows: FixedRows, skip_lines: &SkipLines) -> Option<usize> {
    let measure = |line: &str| (line.chars().count(), line.ends_with(' '));
    let records = std::iter::from_fn(|| rows.next_row().ok()?).filter(|row| !skip_lines.names(row));
    let sample: Vec<(usize, bool)> = records.filter_map(|row| row.line().map(measure)).take(SAMPLED_LINES).collect();
    let is_usual = |length: usize| sample.iter().filter(|other| other.0 == length).count() * 3 >= sample.len() * 2;
    sample.iter().find(|(length, is_padded)| *is_padded && is_usual(*length)).map(|(length, _)| *length)
}

struct FixedRows {
    lines: Lines,
    layout: Vec<FixedColumn>,
    header_lines: u64,
    padded_length: Option<usize>,
    /// Where each character of the current line starts, unless it is all ASCII.
    starts: Vec<usize>,
}

impl Rows for FixedRows {
    fn lines(&mut self) -> Option<&mut Lines> {
        Some(&mut self.lines)
    }

    fn next_row(&mut self) -> Result<Option<Row>, SourceError> {
        while self.lines.advance()? {
            if self.lines.number() > self.header_lines {
                let row = self.cut_line();
                if !row.line().is_none_or(is_blank) {
                    return Ok(Some(row));
                }
            }
        }
        Ok(None)
    }
}

impl FixedRows {
    fn cut_line(&mut self) -> Row {
        let line = self.lines.line();
        let (line, report) = line.split_once(ROW_MARK).unwrap_or((line, ""));
        let origin = report.split_once(ID_MARK).and_then(|(number, rest)| {
            Some((rest.split('\t').next()?.trim().parse().ok()?, number.trim().parse().unwrap_or(0)))
        });
        let is_ascii = line.is_ascii();
        self.starts.clear();
        if !is_ascii {
            self.starts.extend(line.char_indices().map(|(start, _)| start));
        }
        let length = if is_ascii { line.len() } else { self.starts.len() };
        let byte = |character: usize| match character {
            _ if character >= length => line.len(),
            _ if is_ascii => character,
            _ => self.starts[character],
        };

        let mut row = Row::with_capacity(self.lines.number(), line.len(), self.layout.len());
        for column in &self.layout {
            row.push(line[byte(column.start as usize - 1)..byte(end(column))].trim_matches(' '), CellKind::Text);
        }
        if let Some(usual) = self.padded_length.filter(|usual| *usual != length && !line.contains(MISALIGNED)) {
            row.add_misalignment(format!(
                "The line has {length} characters, but the others have {usual}. Check that each value is in its place."
            ));
        }
        row.set_line(line, origin);
        row
    }
}
