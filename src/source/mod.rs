//! Bytes to rows, and failed rows back to a file.

mod delimited;
mod error;
mod error_file;
mod fixed_width;
mod guard;
mod header;
mod invisible;
mod left_out;
pub mod limits;
mod lines;
mod listing;
mod options;
mod reader;
mod row;
mod shape;
mod totals;
mod workbook;

pub use error::SourceError;
pub use error_file::{ErrorFile, RowFile, error_file_name};
pub use header::words;
pub use left_out::LeftOut;
pub use lines::encoding_named;
pub use listing::Listing;
pub use options::{FixedColumn, ReadOptions, Wanted};
pub use reader::{Bookmark, Reader, is_workbook};
pub use row::{Cell, CellKind, Row};
pub use shape::{Format, IMPORT_ERROR, IMPORT_ID, IMPORT_ROW, Shape, fold};

/// The rows of one format in file order, without the empty ones.
trait Rows {
    fn next_row(&mut self) -> Result<Option<Row>, SourceError>;

    /// None for a workbook, which cannot be entered in the middle.
    fn lines(&mut self) -> Option<&mut lines::Lines> {
        None
    }
}

/// A file whose header has been found, with the rows below it.
struct Table {
    shape: Shape,
    rows: Box<dyn Rows + Send>,
    notes: Vec<String>,
    is_error_file: bool,
}
