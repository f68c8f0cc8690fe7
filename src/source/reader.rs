//! Opens a file of any format, and hands out its data rows.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::error::refuse;
use super::left_out::{LeftOut, SkipLines};
use super::limits;
use super::lines::{Offset, TextFile};
use super::shape::{ReportColumns, fold};
use super::totals::{Finding, Totals};
use super::{ReadOptions, Row, Rows, Shape, SourceError, Table, Wanted, delimited, fixed_width, header, workbook};

const MOST_NOTES: usize = 20;
/// The most error files that may be pasted into one.
const MOST_ORIGINS: usize = 50;
/// Enough to tell a file's format by.
const FIRST_BYTES: u64 = 512;
/// How the files start that report servers offer as "Excel".
const WEB_PAGE_STARTS: [&str; 9] =
    ["<!doctype", "<html", "<head", "<meta", "<style", "<body", "<div", "<table", "mime-version:"];

/// Streams the rows below a file's header, apart from empty ones and the header again.
pub struct Reader {
    shape: Shape,
    rows: Box<dyn Rows + Send>,
    skip_lines: SkipLines,
    report_columns: Option<ReportColumns>,
    read: Bookmark,
}

/// How far a file has been read, and what its rows so far have shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    last_row: u64,
    offset: Option<Offset>,
    totals: Totals,
    /// Set for an error file.
    origins: Option<BTreeSet<Uuid>>,
    notes: Vec<String>,
    unlisted_notes: u64,
}

impl Reader {
    /// The content decides the format. `file_name` only tells when the content is not what it should be.
    pub fn open(file: File, file_name: &str, options: &ReadOptions, wanted: &Wanted) -> Result<Reader, SourceError> {
        let Table { shape, rows, notes, is_error_file } = open_table(file, file_name, options, wanted)?;
        let position = |key: &String| wanted.columns.iter().position(|name| fold(name) == fold(key));
        let read = Bookmark {
            last_row: 0,
            offset: None,
            totals: Totals::new(wanted.key_columns.iter().filter_map(position).map(|at| shape.positions[at])),
            origins: is_error_file.then(BTreeSet::new),
            notes,
            unlisted_notes: 0,
        };
        Ok(Reader {
            report_columns: shape.report_columns(),
            shape,
            rows,
            skip_lines: SkipLines::new(&options.skip_lines),
            read,
        })
    }

    pub fn bookmark(&mut self) -> Bookmark {
        Bookmark { offset: self.rows.lines().map(|lines| lines.offset()), ..self.read.clone() }
    }

    /// For a reader that has just been opened. Text is skipped unread, but a workbook's rows are read again.
    pub fn skip_to(&mut self, bookmark: Bookmark) -> Result<(), SourceError> {
        match (self.rows.lines(), bookmark.offset) {
            (Some(lines), Some(offset)) => lines.skip_to(offset)?,
            _ => {
                while self.read.last_row < bookmark.last_row
                    && let Some(row) = self.rows.next_row()?
                {
                    self.read.last_row = row.number();
                }
            }
        }
        self.read = bookmark;
        Ok(())
    }

    /// For a row of an error file, the import that it comes from and its line there, or 0.
    pub fn origin_of(&self, row: &Row) -> Option<(Uuid, u32)> {
        let cell = |column: usize| row.cell(column).text.trim();
        let in_columns = |own: ReportColumns| Some((cell(own.id?).parse().ok()?, cell(own.row).parse().unwrap_or(0)));
        self.report_columns.and_then(in_columns).or(row.origin())
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// For an error file, the imports that the rows so far say they come from.
    pub fn origins(&self) -> Option<&BTreeSet<Uuid>> {
        self.read.origins.as_ref()
    }

    pub fn next_row(&mut self) -> Result<Option<Row>, SourceError> {
        while let Some(mut row) = self.rows.next_row()? {
            self.read.last_row = row.number();
            row.unwrap_cells();
            if self.repeats_header(&row) {
                self.note(&row, "repeats the column names, and was not imported");
                continue;
            }
            self.note_origin(&row)?;
            self.judge(&mut row);
            if let Some(left_out) = row.left_out() {
                self.note(&row, &format!("{}, and was skipped", left_out.reason()));
            }
            return Ok(Some(row));
        }
        Ok(None)
    }

    /// As [`Self::next_row`], without the lines that an import skips as being no records.
    pub fn next_record(&mut self) -> Result<Option<Row>, SourceError> {
        loop {
            match self.next_row()? {
                Some(row) if row.left_out().is_some() => {}
                other => return Ok(other),
            }
        }
    }

    /// Sentences for the user on the non-empty lines so far that are no records.
    pub fn notes(&self) -> Vec<String> {
        let unlisted = (self.read.unlisted_notes > 0)
            .then(|| format!("Further lines that are no records: {}.", self.read.unlisted_notes));
        self.read.notes.iter().cloned().chain(unlisted).collect()
    }

    fn note(&mut self, row: &Row, clause: &str) {
        if self.read.notes.len() < MOST_NOTES {
            self.read.notes.push(format!("{} {} {clause}.", header::unit(&self.shape.format), row.number()));
        } else {
            self.read.unlisted_notes += 1;
        }
    }

    fn note_origin(&mut self, row: &Row) -> Result<(), SourceError> {
        let origin = self.origin_of(row);
        let Some(origins) = &mut self.read.origins else { return Ok(()) };
        origins.extend(origin.map(|(import, _)| import));
        if origins.len() > MOST_ORIGINS {
            refuse!(
                "The file holds the failed rows of more than {MOST_ORIGINS} imports. Import each error file alone."
            );
        }
        Ok(())
    }

    fn judge(&mut self, row: &mut Row) {
        if self.skip_lines.names(row) {
            return row.leave_out(LeftOut::Named);
        }
        if row.has_misaligned_mark() {
            return row
                .add_defect("The row is marked as misaligned. Put each value in its place, and delete the mark.");
        }
        // What a person has left in an error file is a record.
        match if self.read.origins.is_some() { Finding::Record } else { self.read.totals.judge(row) } {
            Finding::Record => {}
            Finding::Totals => row.leave_out(LeftOut::Totals),
            Finding::Either => row.replace_defect(
                "This row looks like a totals line. If it is one, delete it, or name it in skip_lines under [source]; \
                 if it is a record, import the error file.",
            ),
        }
    }

    /// As in files that were joined end to end. A single column could hold its own name as a value.
    fn repeats_header(&self, row: &Row) -> bool {
        let same = |(index, name): (usize, &String)| row.cell(index).text.trim().eq_ignore_ascii_case(name.trim());
        self.shape.columns.len() > 1 && self.shape.columns.iter().enumerate().all(same)
    }
}

fn first_bytes(mut file: &File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(FIRST_BYTES).read_to_end(&mut start)?;
    file.rewind().map(|()| start)
}

pub fn is_workbook(file: &File) -> io::Result<bool> {
    Ok(workbook::is_office_file(&first_bytes(file)?))
}

/// Names the formats that would otherwise pass for text with the wrong separator.
fn refuse_documents(start: &[u8]) -> Result<(), SourceError> {
    let visible = start.iter().filter(|byte| byte.is_ascii_graphic());
    let start: String = visible.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    if WEB_PAGE_STARTS.iter().any(|tag| start.starts_with(tag)) {
        refuse!(
            "The file is a web page (HTML), whatever its name says. If it shows your rows, open it in Excel, and save \
             it as an Excel workbook (.xlsx) or as CSV UTF-8."
        );
    } else if start.starts_with("<?xml") {
        refuse!(
            "The file is XML, whatever its name says. Open it in Excel, and save it as an Excel workbook (.xlsx) or as \
             CSV UTF-8."
        );
    } else if start.starts_with("%pdf-") {
        refuse!("The file is a PDF document, whatever its name says. Export the data as CSV UTF-8 or as .xlsx.");
    }
    Ok(())
}

fn open_table(file: File, file_name: &str, options: &ReadOptions, wanted: &Wanted) -> Result<Table, SourceError> {
    let start = first_bytes(&file)?;
    if workbook::is_office_file(&start) {
        return workbook::open(file, &start, options, wanted);
    }
    refuse_documents(&start)?;
    if !start.is_empty() && file_name.to_ascii_lowercase().ends_with(".xlsx") {
        refuse!(
            "The file is named .xlsx but is not an Excel workbook. Export it again, or give it its true extension."
        );
    }
    limits::check_file_size(file.metadata()?.len())?;
    let text = TextFile::new(file, &start, options.encoding.as_deref())?;
    let open = if options.layout.is_empty() { delimited::open } else { fixed_width::open };
    open(&text, options, wanted)
}
