//! A text file as decoded lines of bounded length.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::SourceError;
use super::error::refuse;
use super::limits::{MIB, ROW_BYTES};

const BUFFER_BYTES: usize = 64 * 1024;
/// The detector is slow, so it gets this much of the text that is not ASCII, wherever in the file that lies.
const DETECTOR_BYTES: usize = 512 * 1024;
/// The detector's hint that Western text is likeliest. Without it, `Anaïs` passes for Baltic and `£5` for Polish.
const WESTERN_DOMAIN: &[u8] = b"edu";
/// The detector often doubts these in French names, and text of the other code pages seldom differs by them alone.
const FRENCH_LETTERS: &str = "èîï";

pub(super) struct TextFile {
    file: File,
    encoding: &'static Encoding,
    is_detected: bool,
}

impl TextFile {
    /// `start` is the file's first few bytes, and `label` the template's `encoding`.
    pub fn new(file: File, start: &[u8], label: Option<&str>) -> Result<Self, SourceError> {
        let named = label.map(encoding_named).transpose()?;
        let known = Encoding::for_bom(start).map(|(encoding, _)| encoding).or(named);
        let encoding = known.map_or_else(|| detect(&file), Ok)?;
        Ok(Self { file, encoding, is_detected: known.is_none() })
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
        Ok(Lines { text, encoding: self.encoding, line: String::new(), ending: "", number: 0 })
    }

    /// Detection of anything but UTF-8 is a judgement, so the user hears of it.
    pub fn note(&self) -> Option<String> {
        (self.is_detected && self.encoding != UTF_8).then(|| {
            let name = self.encoding.name();
            format!("The file was read as {name}. If accented letters come out wrong, set encoding under [source].")
        })
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding, SourceError> {
    let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        refuse!(
            "The encoding \"{label}\" under [source] is not known. Use a name like utf-8, utf-16le or windows-1252."
        )
    };
    Ok(encoding)
}

fn detect(mut file: &File) -> Result<&'static Encoding, SourceError> {
    file.rewind()?;
    let mut bytes = BufReader::with_capacity(BUFFER_BYTES, file);
    let (mut sample, mut is_whole) = (Vec::new(), false);
    while sample.len() < DETECTOR_BYTES && !is_whole {
        let start = sample.len();
        is_whole = bytes.by_ref().take(ROW_BYTES as u64).read_until(b'\n', &mut sample)? == 0;
        if sample[start..].is_ascii() {
            sample.truncate(start);
        }
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, is_whole);
    let [western, other] = [Some(WESTERN_DOMAIN), None].map(|domain| detector.guess(domain, Utf8Detection::Allow));
    if let Some((one, another)) = doubtful_letter(&western.decode(&sample).0, &other.decode(&sample).0) {
        let [western, other] = [western, other].map(|encoding| encoding.name().to_lowercase());
        refuse!(
            "The file does not say what its encoding is, and reads more than one way: with \"{one}\" as {western}, or \
             with \"{another}\" as {other}. Save it as CSV UTF-8, or set encoding under [source] to the one it has."
        );
    }
    Ok(western)
}

/// The first character in which two readings of the same bytes differ.
fn doubtful_letter(western: &str, other: &str) -> Option<(char, char)> {
    let is_price =
        |at: usize| western[at..].strip_prefix('£').is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
    let mut pairs = western.char_indices().zip(other.chars());
    let ((_, one), another) =
        pairs.find(|((at, one), another)| one != another && !FRENCH_LETTERS.contains(*one) && !is_price(*at))?;
    Some((one, another))
}

pub(super) struct Lines {
    text: BufReader<DecodeReaderBytes<File, Vec<u8>>>,
    encoding: &'static Encoding,
    line: String,
    ending: &'static str,
    number: u64,
}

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

    /// Moves to the next line. False at the end of the file.
    pub fn advance(&mut self) -> Result<bool, SourceError> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.number += 1;
        self.ending = self.read_to_ending(&mut bytes)?;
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
                "Line {number} is not valid {} text. Save the file as CSV UTF-8, or set encoding under [source].",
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
