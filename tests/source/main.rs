//! Reading files, writing error files, and the spellings of dates and numbers.

mod delimited;
mod error_file;
mod fixed_width;
mod limits;
mod properties;
mod reading;
mod spelling;
mod totals;
mod workbook;
