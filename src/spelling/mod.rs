//! How people write dates, numbers and yes/no.
//!
//! The problem of each error is a clause that follows the quoted value: `"31/31/2026" is not a day in the calendar`.

mod damage;
mod date;
mod date_format;
mod date_parts;
mod evidence;
mod number;
mod time;

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

pub use damage::{has_lost_digits, has_lost_zeros, is_spreadsheet_error, without_point_zero};
pub use date::{DateOrder, WrittenDate, read_date};
pub use date_format::check_date_format;
pub use date_parts::{is_zero_date, resembles_date};
pub use evidence::{DateEvidence, FormatEvidence, NumberEvidence, Verdict};
pub use number::{DecimalMark, read_number, resembles_number};

const YES: &[&str] = &[
    "yes",
    "y",
    "true",
    "t",
    "1",
    "1.0",
    "on",
    "x",
    "checked",
    "✓",
    "✔",
    "ja",
    "wahr",
    "oui",
    "vrai",
    "si",
    "sí",
    "sì",
    "sim",
    "verdadero",
    "verdadeiro",
    "vero",
    "waar",
];
const NO: &[&str] = &[
    "no",
    "n",
    "false",
    "f",
    "0",
    "0.0",
    "off",
    "unchecked",
    "nein",
    "falsch",
    "non",
    "faux",
    "não",
    "falso",
    "nee",
    "onwaar",
];

pub fn read_yes_no(text: &str) -> Option<bool> {
    let word = plain(text).to_lowercase();
    let is_in = |words: &[&str]| words.contains(&word.as_str());
    (is_in(YES) || is_in(NO)).then(|| is_in(YES))
}

/// Whether a text says no, or is a zero.
pub fn is_no(text: &str) -> bool {
    const LONGEST_NO: usize = 16;
    let is_zero = || read_number(text, None).is_ok_and(|number| number.is_zero());
    text.len() <= LONGEST_NO && read_yes_no(text).map_or_else(is_zero, |is_yes| !is_yes)
}

/// Trims, and turns full-width digits, no-break spaces and typographic dashes into their ASCII forms.
fn plain(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if text.is_ascii() {
        return text.into();
    }
    // Not NFKC, which would turn 10² into 102.
    let ascii_form = |c: char| match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        '\u{2019}' => '\'',
        _ if c.is_whitespace() => ' ',
        _ => c,
    };
    let is_direction_mark = |c: &char| matches!(c, '\u{200e}' | '\u{200f}');
    text.nfc().filter(|c| !is_direction_mark(c)).map(ascii_form).collect::<String>().into()
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
