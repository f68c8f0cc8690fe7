use std::fs::File;
use std::io::{Cursor, Read, Seek, Write};

use reach_import::source::{ErrorFile, FixedColumn, ReadOptions, Reader, Row, Shape, SourceError, Wanted};
use zip::write::SimpleFileOptions;

/// The tracking id in every error file here.
pub const IMPORT: uuid::Uuid = uuid::uuid!("00000000-0000-4000-8000-00000000000a");

/// What a template would say about its files.
#[derive(Clone, Default)]
pub struct Template {
    pub options: ReadOptions,
    pub wanted: Wanted,
}

/// The first column is the key.
pub fn template(columns: &[&str]) -> Template {
    let columns: Vec<String> = columns.iter().map(|name| name.to_string()).collect();
    let key_columns = columns.iter().take(1).cloned().collect();
    Template { options: ReadOptions::default(), wanted: Wanted { columns, key_columns } }
}

impl Template {
    pub fn with(mut self, change: impl FnOnce(&mut ReadOptions)) -> Self {
        change(&mut self.options);
        self
    }

    pub fn with_layout(self, layout: &[(&str, u32, u32)]) -> Self {
        let column = |&(name, start, length): &(&str, u32, u32)| FixedColumn { name: name.into(), start, length };
        self.with(|options| options.layout = layout.iter().map(column).collect())
    }

    pub fn try_read_file(&self, file: File, name: &str) -> Result<Contents, SourceError> {
        let mut reader = Reader::open(file, name, &self.options, &self.wanted)?;
        let rows = std::iter::from_fn(|| reader.next_row().transpose()).collect::<Result<_, _>>()?;
        Ok(Contents { shape: reader.shape().clone(), rows, notes: reader.notes() })
    }

    pub fn try_read(&self, bytes: impl AsRef<[u8]>) -> Result<Contents, SourceError> {
        self.try_read_file(file_of(bytes), "students")
    }

    #[track_caller]
    pub fn read(&self, bytes: impl AsRef<[u8]>) -> Contents {
        self.try_read(bytes).unwrap()
    }

    #[track_caller]
    pub fn assert_refuses(&self, bytes: impl AsRef<[u8]>, phrase: &str) {
        assert_refused(self.try_read(bytes), phrase);
    }
}

#[track_caller]
pub fn assert_refused(outcome: Result<Contents, SourceError>, phrase: &str) {
    match outcome {
        Err(SourceError::Refused(message)) => assert!(message.contains(phrase), "{phrase:?} is not in {message:?}"),
        other => panic!("expected a refusal with {phrase:?}, got {:?}", other.map(|contents| contents.rows.len())),
    }
}

pub struct Contents {
    pub shape: Shape,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

impl Contents {
    /// The wanted cells of every row.
    pub fn values(&self) -> Vec<Vec<&str>> {
        self.rows.iter().map(|row| self.shape.positions.iter().map(|at| row.cell(*at).text).collect()).collect()
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.rows.iter().map(Row::number).collect()
    }

    pub fn defective(&self) -> Vec<u64> {
        self.rows.iter().filter(|row| row.defect().is_some()).map(Row::number).collect()
    }

    /// The error file when every row fails. Shape and rows go through JSON first, as they do in an import.
    pub fn error_file(&self, error: &str) -> Vec<u8> {
        let stored = serde_json::to_string(&(&self.shape, &self.rows)).unwrap();
        let (shape, rows): (Shape, Vec<Row>) = serde_json::from_str(&stored).unwrap();
        let mut error_file = ErrorFile::create(tempfile::tempfile().unwrap(), &shape, IMPORT).unwrap();
        rows.iter().for_each(|row| error_file.add(row, error).unwrap());
        let (mut file, mut bytes) = (error_file.finish().unwrap(), Vec::new());
        file.rewind().unwrap();
        file.read_to_end(&mut bytes).unwrap();
        bytes
    }

    pub fn error_text(&self, error: &str) -> String {
        String::from_utf8(self.error_file(error)).unwrap()
    }
}

pub fn file_of(bytes: impl AsRef<[u8]>) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// A workbook of text cells, from each sheet's name and its lines of comma-separated cells.
pub fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    for (name, lines) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        for (row, line) in (0..).zip(lines.lines()) {
            sheet.write_row(row, 0, line.split(',')).unwrap();
        }
    }
    workbook.save_to_buffer().unwrap()
}

/// The workbook with the first `old` in one of its parts replaced, for what the writing library cannot produce.
pub fn edited(workbook: &[u8], part: &str, old: &str, new: &str) -> Vec<u8> {
    let mut source = zip::ZipArchive::new(Cursor::new(workbook)).unwrap();
    let mut target = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut text = String::new();
    source.by_name(part).unwrap().read_to_string(&mut text).unwrap();
    assert!(text.contains(old), "{old:?} is not in {text:?}");
    for index in 0..source.len() {
        let file = source.by_index_raw(index).unwrap();
        if file.name_raw() != part.as_bytes() {
            target.raw_copy_file(file).unwrap();
        }
    }
    target.start_file(part, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    target.write_all(text.replacen(old, new, 1).as_bytes()).unwrap();
    target.finish().unwrap().into_inner()
}

pub const FIRST_SHEET: &str = "xl/worksheets/sheet1.xml";
