//! A text file as decoded lines of bounded length.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::SourceError;
use super::error::refuse;
use super::limits::{MIB, ROW_BYTES};

const BUFFER_BYTES: usize = 64 * 1024;

pub(super) struct TextFile {
    file: File,
    encoding: &'static Encoding,
}

impl TextFile {
    /// `start` is the file's first few bytes, and `label` the template's `encoding`.
    pub fn new(file: File, start: &[u8], label: Option<&str>) -> Result<Self, SourceError> {
        let named = label.map_or(Ok(UTF_8), encoding_named)?;
        Ok(Self { file, encoding: Encoding::for_bom(start).map_or(named, |(encoding, _)| encoding) })
    }

    /// The lines from the top. Any earlier [`Lines`] of this file must not be used again.
    pub fn lines(&self) -> Result<Lines, SourceError> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        let text = BufReader::with_capacity(BUFFER_BYTES, decoder);
        Ok(Lines { text, encoding: self.encoding, line: String::new(), ending: "", number: 0, bytes_read: 0 })
    }
}

pub fn encoding_named(label: &str) -> Result<&'static Encoding, SourceError> {
    let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        refuse!("The encoding \"{label}\" is not known. Use a name like utf-8, utf-16le or windows-1252.")
    };
    Ok(encoding)
}

pub(super) struct Lines {
    text: BufReader<DecodeReaderBytes<File, Vec<u8>>>,
    encoding: &'static Encoding,
    line: String,
    ending: &'static str,
    number: u64,
    bytes_read: u64,
}

/// The end of a line: its number, and the decoded bytes up to there.
pub(super) type Offset = (u64, u64);

impl Lines {
    /// The current line, without its ending.
    pub fn line(&self) -> &str {
        &self.line
    }

    pub fn ending(&self) -> &'static str {
        self.ending
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn offset(&self) -> Offset {
        (self.number, self.bytes_read)
    }

    /// Moves on to a later place, without looking at the lines between.
    pub fn skip_to(&mut self, (number, bytes): Offset) -> std::io::Result<()> {
        std::io::copy(&mut (&mut self.text).take(bytes.saturating_sub(self.bytes_read)), &mut std::io::sink())?;
        (self.number, self.bytes_read) = (number, bytes);
        Ok(())
    }

    /// Moves to the next line. False at the end of the file.
    pub fn advance(&mut self) -> Result<bool, SourceError> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.number += 1;
        self.ending = self.read_to_ending(&mut bytes)?;
        self.bytes_read += (bytes.len() + self.ending.len()) as u64;
        let (number, encoding) = (self.number, self.encoding);
        if memchr::memchr(0, &bytes).is_some() {
            refuse!(
                "Line {number} holds binary data (a NUL byte), not text. Save the file as CSV UTF-8 or as .xlsx; \
                 if it is UTF-16 without a byte order mark, set encoding under [source]."
            );
        }
        // UTF-8 passes through the decoder untouched. In other encodings, it marks bad bytes with U+FFFD.
        let decoded = String::from_utf8(bytes).ok().filter(|line| encoding == UTF_8 || !line.contains('\u{fffd}'));
        let Some(line) = decoded else {
            refuse!(
                "Line {number} is not valid {} text. Save the file as CSV UTF-8, or set encoding under [source] in the \
                 template to the one it has: \"windows-1252\" for Excel's plain CSV in the Americas and Western Europe.",
                encoding.name()
            )
        };
        self.line = line;
        Ok(!(self.line.is_empty() && self.ending.is_empty()))
    }

    fn read_to_ending(&mut self, line: &mut Vec<u8>) -> Result<&'static str, SourceError> {
        loop {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() {
                return Ok("");
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            let ending = buffer.get(end).copied();
            line.extend_from_slice(&buffer[..end]);
            self.text.consume(end + usize::from(ending.is_some()));
            if line.len() > ROW_BYTES {
                refuse!(
                    "Line {} is longer than the limit of {} MiB. Check that this is the right file, \
                     and that it has one row on each line.",
                    self.number,
                    ROW_BYTES as u64 / MIB
                );
            }
            match ending {
                Some(b'\n') => return Ok("\n"),
                Some(_) if self.text.fill_buf()?.starts_with(b"\n") => {
                    self.text.consume(1);
                    return Ok("\r\n");
                }
                Some(_) => return Ok("\r"),
                None => {}
            }
        }
    }
}
