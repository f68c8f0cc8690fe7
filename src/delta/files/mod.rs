//! One file against another: the new and changed rows as a file, and the rows that vanished.

mod input;
mod marks;
mod spelling;

use std::fs::File;
use std::io::Seek;

pub use input::{Input, Options};
use marks::{Marked, RowHasher};
use roaring::RoaringBitmap;
use serde::Serialize;
use spelling::Spelling;

use super::comparison::{self, Groups, Repeats};
use crate::source::{Format, RowFile, SourceError};

/// How many vanished rows a report names.
const LISTED_ROWS: usize = 1_000;
const COMMA_SEPARATED: Format = Format::Delimited { separator: ',' };

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub message: String,
    pub rows: Counts,
    /// The first of them.
    pub vanished: Vec<Vanished>,
    pub warnings: Vec<String>,
}

/// `total` is the new file's rows: `written` and `unchanged`. `written` is the sum of the four after it.
#[derive(Debug, Serialize)]
pub struct Counts {
    pub total: u64,
    pub written: u64,
    pub new: u64,
    pub changed: u64,
    /// With a blank key or a defect.
    pub uncompared: u64,
    /// Unchanged, but needed to show how dates or numbers are written.
    pub supporting: u64,
    pub unchanged: u64,
    pub vanished: u64,
}

#[derive(Debug, Serialize)]
pub struct Vanished {
    /// The old file's line or sheet row.
    pub row: u64,
    pub key: Vec<String>,
}

/// Writes the delta to `output`, and the vanished rows to `vanished`. After an error, neither is of any use.
pub fn compare(
    old: &Input,
    new: &Input,
    options: &Options,
    output: &File,
    vanished: Option<&File>,
) -> Result<Report, SourceError> {
    let shape = new.open(options)?.shape().clone();
    let marker = RowHasher::new(&shape.columns, &options.keys);
    let mut before = marker.read(old, options)?;
    let known: Vec<_> = comparison::sequences(&mut before.marks).map(|rows| rows.entry(Repeats::Count)).collect();
    // A workbook's texts need the room.
    before.marks = Vec::new();
    let mut now = marker.read(new, options)?;
    let findings = comparison::compare(&mut now.marks, &known, Repeats::Count);
    let mut is_present = vec![false; known.len()];
    for sequence in comparison::sequences(&mut now.marks) {
        if let Ok(at) = known.binary_search_by_key(&sequence.key(), |entry| entry.key) {
            is_present[at] = true;
        }
    }
    now.marks = Vec::new();
    let gone: Vec<_> =
        known.into_iter().zip(is_present).filter(|(_, is_present)| !is_present).map(|(entry, _)| entry).collect();

    let mut warnings = marker.warnings(&before, &now);
    let mut groups = Groups::new(now.rows);
    groups.tie(&findings.ties);
    let mut wanted = groups.around(&(&findings.new | &findings.changed | &now.uncompared));
    if let Some(column) = now.spelling.differs_from(&before.spelling) {
        warnings.push(format!(
            "The files write the dates or numbers of \"{}\" differently, so every row counts as changed.",
            shape.columns[column]
        ));
        wanted.insert_range(..now.rows);
    }
    let written = Writer { new, options, marked: &now, output }.write_importable(&wanted, &mut groups)?;
    let (vanished_rows, listed) = list_vanished(old, options, &marker, &gone, vanished)?;

    let new_rows = findings.new.difference_len(&now.uncompared);
    let rows = Counts {
        total: now.rows.into(),
        written,
        new: new_rows,
        changed: wanted.len() - new_rows - now.uncompared.len(),
        uncompared: now.uncompared.len(),
        supporting: written - wanted.len(),
        unchanged: u64::from(now.rows) - written,
        vanished: vanished_rows,
    };
    Ok(Report { message: rows.message(), rows, vanished: listed, warnings })
}

impl Counts {
    fn message(&self) -> String {
        let Self { total, written, new, changed, vanished, .. } = self;
        let others = [
            (self.uncompared, "with a blank key or a defect"),
            (self.supporting, "to show how dates or numbers are written"),
        ];
        let others: String =
            others.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(", {count} {why}")).collect();
        let rows = if *total == 1 { "row" } else { "rows" };
        format!("{written} of {total} {rows} written: {new} new, {changed} changed{others}. {vanished} vanished.")
    }
}

struct Writer<'a> {
    new: &'a Input,
    options: &'a Options,
    marked: &'a Marked,
    output: &'a File,
}

impl Writer<'_> {
    /// Some rows can be read differently without the rest, so the file is read back as an import would read it.
    fn write_importable(&self, wanted: &RoaringBitmap, groups: &mut Groups) -> Result<u64, SourceError> {
        let (mut rows, is_comma_separated) = (wanted.clone(), self.marked.shape.format == COMMA_SEPARATED);
        loop {
            let proofs = self.marked.spelling.proofs_for(&self.write(&rows)?, self.options, is_comma_separated);
            if proofs.is_subset(&rows) {
                return Ok(rows.len());
            }
            rows |= groups.around(&proofs);
        }
    }

    /// Returns the spelling that an import finds in the result.
    fn write(&self, rows: &RoaringBitmap) -> Result<Spelling, SourceError> {
        let mut reader = self.new.open(self.options)?;
        let mut output = self.output.try_clone()?;
        output.set_len(0)?;
        output.rewind()?;
        let mut file = RowFile::create(output, reader.shape(), self.options.read.header_row)?;
        for index in 0..rows.max().map_or(0, |last| last + 1) {
            let row = self.new.next_row(&mut reader)?.ok_or_else(|| self.new.changed())?;
            if rows.contains(index) {
                file.add(&row)?;
            }
        }
        drop(reader);
        let result = Input { file: file.finish()?, name: self.new.name.clone() };
        let mut reader = result.open(self.options)?;
        let mut spelling = Spelling::new(self.marked.shape.columns.len());
        while let Some(row) = reader.next_row()? {
            spelling.observe(&row, 0, (0..self.marked.shape.columns.len()).map(Some));
        }
        Ok(spelling)
    }
}

fn list_vanished(
    old: &Input,
    options: &Options,
    marker: &RowHasher,
    gone: &[comparison::Entry],
    file: Option<&File>,
) -> Result<(u64, Vec<Vanished>), SourceError> {
    let (mut count, mut listed) = (0, Vec::new());
    if gone.is_empty() && file.is_none() {
        return Ok((count, listed));
    }
    let mut reader = old.open(options)?;
    let places = marker.places(reader.shape());
    let create = |file: &File| RowFile::create(file.try_clone()?, reader.shape(), options.read.header_row);
    let mut file = file.map(create).transpose()?;
    while let Some(row) = old.next_row(&mut reader)? {
        if places.key(&row).is_some_and(|key| comparison::find(gone, key).is_some()) {
            count += 1;
            if listed.len() < LISTED_ROWS {
                listed.push(Vanished { row: row.number(), key: places.key_cells(&row).map(Into::into).collect() });
            }
            file.iter_mut().try_for_each(|file| file.add(&row))?;
        }
    }
    file.map(RowFile::finish).transpose()?;
    Ok((count, listed))
}
