//! The files that commands are given.

use std::fs::File;
use std::path::Path;

use super::Failure;

pub fn read_template(path: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(path)
        .map_err(|error| format!("The template {} cannot be read: {error}.", path.display()).into())
}

/// The file is read more than once, so a pipe is copied first.
pub fn open_source(path: &Path) -> Result<File, Failure> {
    let open = || {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
        let mut copy = tempfile::tempfile()?;
        std::io::copy(&mut std::io::Read::take(&mut file, crate::source::limits::TEXT_FILE_BYTES + 1), &mut copy)?;
        std::io::Seek::rewind(&mut copy).map(|()| copy)
    };
    open().map_err(|error: std::io::Error| format!("The file {} cannot be read: {error}.", path.display()).into())
}
