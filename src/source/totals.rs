//! Tells a totals line from a record, as far as that needs no guess.

use super::Row;
use super::shape::fold;

const LABELS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "grand totals",
    "subtotal",
    "subtotals",
    "sub total",
    "sub-total",
    "total amount",
    "total count",
    "total records",
    "total rows",
    "total students",
    "record count",
    "row count",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "zwischensumme",
    "total général",
    "total general",
    "totaal",
    "totale",
];
const LONGEST_LABEL: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finding {
    Record,
    /// It has no key, so it could not have been imported.
    Totals,
    /// Its label could be its key, or the records have no key.
    Either,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Totals {
    /// The position of each column that identifies a record, and whether its cells so far have all held a digit.
    keys: Vec<(usize, Option<bool>)>,
}

impl Totals {
    pub fn new(keys: impl Iterator<Item = usize>) -> Self {
        Self { keys: keys.map(|position| (position, None)).collect() }
    }

    pub fn judge(&mut self, row: &Row) -> Finding {
        let key_at =
            |position| self.keys.iter().find(|(other, _)| *other == position).map(|(_, has_digits)| *has_digits);
        let mut filled = row.filled();
        if let Some((label_at, _)) = filled.next().filter(|(_, text)| is_label(text))
            && filled.all(|(at, text)| is_figure(text) && key_at(at).is_none())
        {
            // Among IDs a label is no key, but among names it may be one.
            let is_keyless = !self.keys.is_empty() && matches!(key_at(label_at), None | Some(Some(true)));
            return if is_keyless { Finding::Totals } else { Finding::Either };
        }
        for (position, has_digits) in self.keys.iter_mut().filter(|(_, has_digits)| *has_digits != Some(false)) {
            let text = row.cell(*position).text.trim();
            if !text.is_empty() {
                *has_digits = Some(text.bytes().any(|byte| byte.is_ascii_digit()));
            }
        }
        Finding::Record
    }
}

/// Such as `Total`, or `Total records: 3`.
fn is_label(text: &str) -> bool {
    // This spares nearly every row the cost of folding its first cell.
    let starts_like =
        |label: &&str| text.as_bytes().get(..3).is_some_and(|start| start.eq_ignore_ascii_case(&label.as_bytes()[..3]));
    if text.len() > LONGEST_LABEL || !LABELS.iter().any(starts_like) {
        return false;
    }
    let text = fold(text);
    let ends_label = |word: &&str| !word.starts_with(|c: char| c.is_ascii_digit() || c == '(');
    let words = text.split(':').next().unwrap_or_default().split_whitespace().take_while(ends_label);
    LABELS.contains(&words.collect::<Vec<_>>().join(" ").as_str())
}

/// Such as `$1,214.50`, or `3 students`.
fn is_figure(text: &str) -> bool {
    text.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(|c: char| c.is_ascii_digit())
}
