//! What a cell means, which follows from the cell, its column and the template.

use std::borrow::Cow;

use jiff::civil::Date;

use super::input::Input;
use super::syntax::Scalar;
use crate::model::{Cause, Kind};
use crate::source::{CellKind, Row};
use crate::spelling::{has_lost_digits, is_spreadsheet_error, is_zero_date, read_date, without_point_zero};

/// `Null` and `None` are surnames, and `NA` is Namibia, so case counts and the list is short.
const USUAL_BLANK_VALUES: [&str; 6] = ["null", "NULL", "\\N", "N/A", "n/a", "NaN"];

/// A value as the file or the template spells it, trimmed.
#[derive(Clone)]
pub struct Written<'a> {
    pub text: Cow<'a, str>,
    /// Whether a number in it has a decimal point, whatever the file's text uses.
    pub is_plain: bool,
}

impl<'a> From<&'a Scalar> for Written<'a> {
    fn from(scalar: &'a Scalar) -> Self {
        Self { text: scalar.text.trim().into(), is_plain: true }
    }
}

/// How the cells of one of the file's columns are read, given the fields that it feeds.
#[derive(Debug)]
pub struct ColumnRule {
    blank_values: Vec<String>,
    has_zero_dates: bool,
    /// The blank values that are dates, which count in any spelling.
    blank_dates: Vec<Date>,
    date_format: Option<String>,
    feeds_date: bool,
    feeds_text: bool,
    feeds_code: bool,
}

impl ColumnRule {
    /// `blank_values` is the template's own list, if it has one.
    pub fn new(readers: &[&Input], blank_values: Option<&[String]>) -> Self {
        let listed = blank_values.map_or_else(|| USUAL_BLANK_VALUES.map(String::from).into(), Vec::from);
        let untranslated = || readers.iter().filter(|input| input.spec.dataset.is_none());
        let date = untranslated().find(|input| input.kind.is_date());
        let date_format = date.and_then(|input| input.spec.date_format.clone());
        let as_date = |value: &String| Some(read_date(value, date_format.as_deref(), None).ok()?.date);
        let texts = || untranslated().filter(|input| matches!(input.kind, Kind::Text { .. }));
        Self {
            blank_dates: listed.iter().filter(|_| date.is_some()).filter_map(as_date).collect(),
            blank_values: listed.into_iter().filter(|value| !readers.iter().any(|input| input.knows(value))).collect(),
            has_zero_dates: blank_values.is_none(),
            date_format,
            feeds_date: date.is_some(),
            feeds_text: texts().next().is_some(),
            feeds_code: texts().any(|input| input.is_code),
        }
    }

    /// Whether a trimmed cell that is not empty stands for no value.
    pub fn is_blank_value(&self, text: &str) -> bool {
        let is_zeros = || self.feeds_date && text.len() >= 6 && text.bytes().all(|byte| byte == b'0');
        let is_listed_date = || {
            read_date(text, self.date_format.as_deref(), None).is_ok_and(|read| self.blank_dates.contains(&read.date))
        };
        self.blank_values.iter().any(|value| value == text)
            || (self.has_zero_dates && (is_zero_date(text) || is_zeros()))
            || (!self.blank_dates.is_empty() && is_listed_date())
    }
}

/// One row, with where the template's columns are in it and how they are read.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub row: &'a Row,
    pub positions: &'a [usize],
    pub rules: &'a [ColumnRule],
}

impl<'a> Cells<'a> {
    /// The cell as it stands, trimmed.
    pub fn text(self, column: usize) -> &'a str {
        let text = self.row.cell(self.positions[column]).text;
        // Few cells need it, and `trim` decodes a character at each end.
        match text.as_bytes() {
            [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
            _ => text.trim(),
        }
    }

    pub fn read(self, column: usize) -> Result<Written<'a>, Cause> {
        let (text, rule) = (self.text(column), &self.rules[column]);
        if text.is_empty() || rule.is_blank_value(text) {
            return Ok(Written { text: "".into(), is_plain: false });
        }
        let kind = self.row.cell(self.positions[column]).kind;
        if kind == CellKind::Error || is_spreadsheet_error(text) {
            return Err(Cause::bad_value("the cell holds the spreadsheet error {}")
                .with(text)
                .remedy("mend its formula"));
        }
        let is_plain = kind == CellKind::Number;
        if rule.feeds_text && has_lost_digits(text, is_plain) {
            let cause =
                Cause::bad_value("is a long number that a spreadsheet has damaged, by dropping its last digits");
            let remedy = "get the value from its source again, and keep the column formatted as text";
            return Err(cause.of_value(text).remedy(remedy));
        }
        Ok(Written { text: if rule.feeds_code { without_point_zero(text) } else { text }.into(), is_plain })
    }
}
