//! Splits lines into cells.
//!
//! The `csv` crate is of no use here: it reads an unclosed or stray quote without complaint, and takes a quote after
//! `, ` for text.

use memchr::memchr;

use crate::source::error::refuse;
use crate::source::limits::{CELL_CHARACTERS, COLUMNS, MIB, ROW_BYTES};
use crate::source::lines::Lines;
use crate::source::{CellKind, Row, Rows, SourceError};

pub(super) struct Records {
    lines: Lines,
    separator: u8,
    quoted: String,
    last_width: usize,
    /// Where the last record ran over several lines, how many cells each would have as a row of its own.
    pub line_widths: Vec<usize>,
}

impl Rows for Records {
    fn lines(&mut self) -> Option<&mut Lines> {
        Some(&mut self.lines)
    }

    fn next_row(&mut self) -> Result<Option<Row>, SourceError> {
        while self.lines.advance()? {
            let row = self.read_record()?;
            if !row.is_blank() {
                self.last_width = row.width();
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

impl Records {
    pub fn new(lines: Lines, separator: u8) -> Self {
        Self { lines, separator, quoted: String::new(), last_width: 0, line_widths: Vec::new() }
    }

    fn read_record(&mut self) -> Result<Row, SourceError> {
        let mut row = Row::with_capacity(self.lines.number(), self.lines.line().len(), self.last_width);
        self.line_widths.clear();
        let mut start = 0;
        loop {
            let first = self.past_spaces(start);
            let end = if self.lines.line().as_bytes().get(first) == Some(&b'"') {
                self.read_quoted_cell(&mut row, start, first)?
            } else {
                let end = self.next_separator(first);
                push(&mut row, &self.lines.line()[start..end])?;
                end
            };
            if end == self.lines.line().len() {
                break;
            }
            start = end + 1;
        }
        if !self.line_widths.is_empty() {
            self.note_line_width();
        }
        Ok(row)
    }

    /// Returns where the cell ends, in what is by then the current line.
    fn read_quoted_cell(&mut self, row: &mut Row, start: usize, quote: usize) -> Result<usize, SourceError> {
        let opened_on = self.lines.number();
        let after_quote = self.read_to_closing_quote(row, quote + 1)?;
        let end = self.next_separator(after_quote);
        if self.past_spaces(after_quote) == end {
            push(row, &self.quoted)?;
            return Ok(end);
        }
        if self.lines.number() > opened_on {
            refuse!(
                "A quote that opens in column {} of line {opened_on} is not closed before the next quote, on line {}, \
                 so it would swallow the lines between. Close it or remove it.",
                row.width() + 1,
                self.lines.number()
            );
        }
        // `"Bud" Marlowe` is plain text. Anything less clear could be cut into cells in several ways.
        let text = &self.lines.line()[start..end];
        if self.quoted.as_bytes().contains(&self.separator) || text.trim_end().ends_with('"') {
            row.add_defect(format!(
                "Column {} has a stray quote. Check that each value is whole and in its column.",
                row.width() + 1
            ));
        }
        push(row, text)?;
        Ok(end)
    }

    fn read_to_closing_quote(&mut self, row: &Row, mut from: usize) -> Result<usize, SourceError> {
        let (opened_on, column) = (self.lines.number(), row.width() + 1);
        self.quoted.clear();
        loop {
            let rest = &self.lines.line()[from..];
            if let Some(quote) = memchr(b'"', rest.as_bytes()) {
                self.quoted.push_str(&rest[..quote]);
                if !rest[quote + 1..].starts_with('"') {
                    return Ok(from + quote + 1);
                }
                self.quoted.push('"');
                from += quote + 2;
                continue;
            }
            self.quoted.push_str(rest);
            self.quoted.push_str(self.lines.ending());
            self.note_line_width();
            if self.quoted.len() > ROW_BYTES || !self.lines.advance()? {
                refuse!(
                    "A quote that opens in column {column} of line {opened_on} is not closed. Close it or remove it."
                );
            }
            from = 0;
        }
    }

    /// A separator that a space follows is taken for punctuation.
    fn note_line_width(&mut self) {
        let line = self.lines.line().as_bytes();
        if !line.is_empty() {
            let separators = memchr::memchr_iter(self.separator, line).filter(|at| line.get(at + 1) != Some(&b' '));
            self.line_widths.push(separators.count() + 1);
        }
    }

    fn past_spaces(&self, from: usize) -> usize {
        let rest = &self.lines.line().as_bytes()[from..];
        from + rest.iter().take_while(|byte| **byte == b' ' && self.separator != b' ').count()
    }

    fn next_separator(&self, from: usize) -> usize {
        let rest = &self.lines.line().as_bytes()[from..];
        from + memchr(self.separator, rest).unwrap_or(rest.len())
    }
}

fn push(row: &mut Row, text: &str) -> Result<(), SourceError> {
    let (line, column) = (row.number(), row.width() + 1);
    if text.len() > CELL_CHARACTERS && text.chars().count() > CELL_CHARACTERS {
        refuse!(
            "Column {column} of line {line} is longer than the limit of {CELL_CHARACTERS} characters. \
             Shorten it, or look for a quote that is not closed."
        );
    }
    if row.text_len() + text.len() > ROW_BYTES {
        refuse!("The row on line {line} is longer than the limit of {} MiB. Shorten it.", ROW_BYTES as u64 / MIB);
    }
    if column > COLUMNS {
        refuse!("Line {line} has more than the limit of {COLUMNS} columns. Remove the unused ones.");
    }
    row.push(text, CellKind::Text);
    Ok(())
}
