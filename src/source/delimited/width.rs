//! Holds each row against the header, since a separator too many or too few moves values into other columns.

use super::records::Records;
use crate::source::error::refuse;
use crate::source::lines::Lines;
use crate::source::shape::ReportColumns;
use crate::source::{Row, Rows, Shape, SourceError};

const SAMPLED_ROWS: usize = 50;

/// The width that most of the first rows have, if at least two do.
pub(super) fn usual_width(mut records: Records) -> Option<usize> {
    // A malformed line ends the sample. It is reported when the reader gets there.
    let widths: Vec<usize> =
        std::iter::from_fn(|| Some(records.next_row().ok()??.width())).take(SAMPLED_ROWS).collect();
    let count = |width: usize| widths.iter().filter(|other| **other == width).count();
    widths.iter().copied().find(|width| count(*width) >= 2 && count(*width) * 2 > widths.len())
}

pub(super) struct CheckedRows {
    records: Records,
    header_width: usize,
    /// Up to the last column that has a name.
    named_width: usize,
    /// Up to the last named column that is not an error file's own.
    needed_width: usize,
    usual_width: Option<usize>,
    report_columns: Option<ReportColumns>,
}

impl Rows for CheckedRows {
    fn lines(&mut self) -> Option<&mut Lines> {
        self.records.lines()
    }

    fn next_row(&mut self) -> Result<Option<Row>, SourceError> {
        let Some(mut row) = self.records.next_row()? else { return Ok(None) };
        if row.has_misaligned_mark() {
            return Ok(Some(row));
        }
        let fits = match self.report_columns {
            Some(report_columns) => {
                if !report_columns.are_in_place(&row) {
                    row.add_misalignment(
                        "Import Tracking Id or Import Row holds another column's value. Check that each value is in its column.".into(),
                    );
                }
                row.width() >= self.needed_width && is_blank_from(&row, self.named_width)
            }
            None => {
                let fits = self.fits(&row);
                self.check_for_swallowed_rows(&row, fits)?;
                fits
            }
        };
        if !fits {
            row.add_misalignment(self.misfit(&row));
        }
        Ok(Some(row))
    }
}

impl CheckedRows {
    pub fn new(records: Records, shape: &Shape, usual_width: Option<usize>) -> Self {
        let report_columns = shape.report_columns();
        let named = || (0..shape.columns.len()).rev().filter(|index| !shape.columns[*index].trim().is_empty());
        let is_data = |index: &usize| report_columns.is_none_or(|own| !own.contains(*index));
        Self {
            records,
            header_width: shape.columns.len(),
            named_width: named().next().map_or(0, |last| last + 1),
            needed_width: named().find(is_data).map_or(0, |last| last + 1),
            usual_width,
            report_columns,
        }
    }

    /// Blank cells past the header are harmless only as the file's habit. In one row, they betray a stray separator.
    fn fits(&self, row: &Row) -> bool {
        (self.needed_width..=self.header_width).contains(&row.width())
            || (row.width() > self.header_width
                && Some(row.width()) == self.usual_width
                && is_blank_from(row, self.header_width))
    }

    fn misfit(&self, row: &Row) -> String {
        let cells = if row.width() == 1 { "1 cell".into() } else { format!("{} cells", row.width()) };
        let hint = if row.width() > self.named_width { "; a value that holds the separator needs quotes" } else { "" };
        format!(
            "The row has {cells}, but the header has {}. Check that each value is in its column{hint}.",
            self.named_width
        )
    }

    /// Two stray quotes make well-formed CSV of the rows between them. The lines then look like rows themselves.
    fn check_for_swallowed_rows(&self, row: &Row, fits: bool) -> Result<(), SourceError> {
        let [first, later @ ..] = self.records.line_widths.as_slice() else { return Ok(()) };
        let is_row = |width: &usize| self.header_width > 1 && *width == self.header_width;
        let later_rows = later.iter().filter(|width| is_row(width)).count();
        if later_rows > 0 && (!fits || (is_row(first) && later_rows * 2 >= later.len())) {
            refuse!(
                "A quote on line {} takes in the following lines, which look like rows of their own. Close it or \
                 remove it; if they really are one value, put a space after each separator in it.",
                row.number()
            );
        }
        Ok(())
    }
}

fn is_blank_from(row: &Row, start: usize) -> bool {
    (start..row.width()).all(|index| row.cell(index).text.trim().is_empty())
}
