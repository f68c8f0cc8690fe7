//! One row of a file, and its JSON form.

use std::fmt;

use serde::de::{DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use uuid::Uuid;

use super::LeftOut;
use super::guard::unguard;
use super::invisible::without_marks;

/// Stands in an error file's row that had too few or too many cells, and fails it until a person has deleted it.
pub(super) const MISALIGNED: &str = "#MISALIGNED!";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellKind {
    Text,
    /// A spreadsheet's number: plain digits with a decimal point, and the leading zeros that its format shows.
    Number,
    /// A spreadsheet's date, as ISO text.
    Date,
    /// `#N/A` and the like.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<'a> {
    /// Untrimmed, except for the padding of a fixed-width file.
    pub text: &'a str,
    pub kind: CellKind,
}

/// As JSON, `{"row": 2, "cells": ["a", "b"]}`, with the other members only where they say something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(rename = "row")]
    number: u64,
    cells: Texts,
    /// A letter for each cell, up to the last that is not text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    kinds: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    defect: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    misaligned: bool,
    /// The whole line of a fixed-width file, of which the layout may cover only a part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    line: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    skipped: Option<LeftOut>,
    /// The import and the line that a line of a fixed-width error file comes from.
    #[serde(skip)]
    origin: Option<(Uuid, u32)>,
}

impl Row {
    pub fn new<'a>(number: u64, cells: impl IntoIterator<Item = &'a str>) -> Row {
        let mut row = Row::with_capacity(number, 0, 0);
        cells.into_iter().for_each(|text| row.cells.push(text));
        row
    }

    /// The line or sheet row that a person sees.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Blank past the end.
    pub fn cell(&self, index: usize) -> Cell<'_> {
        let kind = match self.kinds.as_bytes().get(index) {
            Some(b'n') => CellKind::Number,
            Some(b'd') => CellKind::Date,
            Some(b'e') => CellKind::Error,
            _ => CellKind::Text,
        };
        Cell { text: self.cells.get(index), kind }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.width()).map(|index| self.cell(index))
    }

    /// The number of cells, blank ones included.
    pub fn width(&self) -> usize {
        self.cells.ends.len()
    }

    /// The bytes of text that the row holds.
    pub fn text_len(&self) -> usize {
        self.cells.text.len() + self.line.as_ref().map_or(0, String::len)
    }

    /// Why this one row cannot be trusted, as a sentence.
    pub fn defect(&self) -> Option<&str> {
        self.defect.as_deref()
    }

    /// Why this line is no record, if it is none.
    pub fn left_out(&self) -> Option<LeftOut> {
        self.skipped
    }

    pub(super) fn with_capacity(number: u64, bytes: usize, width: usize) -> Row {
        let cells = Texts { text: String::with_capacity(bytes), ends: Vec::with_capacity(width) };
        Row {
            number,
            cells,
            kinds: String::new(),
            defect: None,
            misaligned: false,
            line: None,
            skipped: None,
            origin: None,
        }
    }

    pub(super) fn push(&mut self, text: &str, kind: CellKind) {
        let letter = match kind {
            CellKind::Text => None,
            CellKind::Number => Some('n'),
            CellKind::Date => Some('d'),
            CellKind::Error => Some('e'),
        };
        if let Some(letter) = letter {
            self.kinds.extend(std::iter::repeat_n('t', self.width() - self.kinds.len()));
            self.kinds.push(letter);
        }
        // macOS stores an accent apart from its letter, and such a key would not match the same name typed elsewhere.
        if !text.is_ascii() && text.chars().any(is_combining_mark) {
            self.cells.push(&text.nfc().collect::<String>());
        } else {
            self.cells.push(text);
        }
    }

    /// Takes off what is no part of the values: invisible marks, and guards against spreadsheets.
    pub(super) fn unwrap_cells(&mut self) {
        let text = &self.cells.text;
        if memchr::memchr2(b'\'', b'=', text.as_bytes()).is_some() || !text.is_ascii() {
            let mut cells = Texts { text: String::with_capacity(text.len()), ends: Vec::with_capacity(self.width()) };
            self.cells().for_each(|cell| cells.push(unguard(&without_marks(cell.text))));
            self.cells = cells;
        }
    }

    pub(super) fn leave_out(&mut self, why: LeftOut) {
        (self.skipped, self.defect, self.misaligned) = (Some(why), None, false);
    }

    pub(super) fn replace_defect(&mut self, defect: &str) {
        self.defect = Some(defect.into());
    }

    pub(super) fn origin(&self) -> Option<(Uuid, u32)> {
        self.origin
    }

    /// A defect that an error file would hide, by giving the row the right shape.
    pub(super) fn add_misalignment(&mut self, defect: String) {
        self.misaligned = true;
        self.add_defect(defect);
    }

    pub(super) fn lacks_misaligned_mark(&self) -> bool {
        self.misaligned && !self.has_misaligned_mark()
    }

    pub(super) fn has_misaligned_mark(&self) -> bool {
        self.line.as_ref().unwrap_or(&self.cells.text).contains(MISALIGNED)
    }

    /// The first defect found is the one reported.
    pub(super) fn add_defect(&mut self, defect: impl Into<String>) {
        self.defect.get_or_insert_with(|| defect.into());
    }

    pub(super) fn line(&self) -> Option<&str> {
        self.line.as_deref()
    }

    pub(super) fn set_line(&mut self, line: &str, origin: Option<(Uuid, u32)>) {
        (self.line, self.origin) = (Some(line.into()), origin);
    }

    pub(super) fn is_blank(&self) -> bool {
        is_blank(&self.cells.text)
    }

    /// The trimmed cells that hold something, with their positions.
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells().map(|cell| cell.text.trim()).enumerate().filter(|(_, text)| !text.is_empty())
    }
}

/// Old DOS programs end a file with Ctrl-Z, and a file that was joined on starts with its byte order mark.
pub(super) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1a}' | '\u{200b}' | '\u{feff}'))
}

/// Many texts in one buffer.
#[derive(Clone, Debug, PartialEq)]
struct Texts {
    text: String,
    ends: Vec<usize>,
}

impl Texts {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    fn get(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }
}

impl Serialize for Texts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.ends.len()).map(|index| self.get(index)))
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut texts = Texts { text: String::with_capacity(256), ends: Vec::with_capacity(24) };
        deserializer.deserialize_seq(AppendAll(&mut texts))?;
        Ok(texts)
    }
}

struct AppendAll<'a>(&'a mut Texts);

impl<'de> Visitor<'de> for AppendAll<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of cells")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut cells: A) -> Result<(), A::Error> {
        while cells.next_element_seed(AppendOne(self.0))?.is_some() {}
        Ok(())
    }
}

/// Reads a cell straight into the buffer, with no `String` of its own.
struct AppendOne<'a>(&'a mut Texts);

impl<'de> DeserializeSeed<'de> for AppendOne<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for AppendOne<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a cell's text")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.push(text);
        Ok(())
    }
}
