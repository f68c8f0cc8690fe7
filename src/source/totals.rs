//! Tells a totals line from a record, such as that of a student named Total.

use super::Row;
use super::shape::fold;

/// Labels that could also be somebody's name.
const BARE_LABELS: &[&str] = &[
    "total", "sum", "summe", "gesamt", "totaal", "totale", "totalt", "somme", "suma", "count", "average", "合計",
    "合计",
];
const PLAIN_LABELS: &[&str] = &[
    "totals",
    "grand total",
    "grand totals",
    "subtotal",
    "subtotals",
    "sub total",
    "sub-total",
    "overall total",
    "record count",
    "row count",
    "gesamtsumme",
    "gesamtergebnis",
    "zwischensumme",
    "total général",
    "total general",
    "total geral",
    "totales",
    "eindtotaal",
];
/// Words that follow "total" in a label, and never in a name.
const COUNTED: &[&str] = &["records", "rows", "lines", "count", "amount", "students", "applicants", "contacts"];
const LONGEST_LABEL: usize = 60;

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Bare,
    Unmistakable,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finding {
    Record,
    Totals,
    /// A totals line if it stands at the foot.
    TotalsAtFoot,
    /// At the foot, it could be either.
    DoubtfulAtFoot,
}

#[derive(Clone, Copy, Default)]
struct Column {
    sum: f64,
    values: u64,
    has_value_without_digits: bool,
}

/// What the records so far say about the row that comes next.
pub(super) struct Totals {
    columns: Vec<Column>,
    keys: Vec<usize>,
    records: u64,
}

impl Totals {
    pub fn new(width: usize, keys: Vec<usize>) -> Self {
        Self { columns: vec![Column::default(); width], keys, records: 0 }
    }

    pub fn add_record(&mut self, row: &Row) {
        self.records += 1;
        for (column, cell) in self.columns.iter_mut().zip(row.cells()).filter(|(_, cell)| !cell.text.is_empty()) {
            column.values += 1;
            match amount(cell.text) {
                Some(amount) => column.sum += amount,
                None if column.has_value_without_digits => {}
                None => column.has_value_without_digits = !cell.text.bytes().any(|byte| byte.is_ascii_digit()),
            }
        }
    }

    pub fn judge(&self, row: &Row) -> Finding {
        let Some((position, first)) = row.filled().next() else { return Finding::Record };
        let other_key = || self.keys.iter().copied().find(|key| *key != position && is_filled(row, *key));
        match label(first) {
            None if position > 0 && self.is_bare_sums(row) => Finding::TotalsAtFoot,
            None => Finding::Record,
            Some(Label::Unmistakable) => self.judge_non_name(row, Finding::TotalsAtFoot),
            Some(Label::Bare) => match other_key() {
                Some(key) => self.judge_by_key(row, key),
                None => self.judge_without_key(row, position),
            },
        }
    }

    fn is_bare_sums(&self, row: &Row) -> bool {
        self.records >= 2
            && !self.keys.iter().any(|key| is_filled(row, *key))
            && row.filled().all(|(index, _)| self.is_sum(row, index))
    }

    /// For a label that is nobody's name. `if_full` is the finding where the row has all that a record has.
    fn judge_non_name(&self, row: &Row, if_full: Finding) -> Finding {
        match (has_only_amounts(row), row.filled().count()) {
            (true, 2..) => Finding::Totals,
            (false, _) if self.is_as_full_as_a_record(row) => if_full,
            _ => Finding::TotalsAtFoot,
        }
    }

    /// A row with a key of its own is a record, unless a spreadsheet has added up or counted the keys above.
    fn judge_by_key(&self, row: &Row, key: usize) -> Finding {
        match (has_only_amounts(row), self.is_sum(row, key)) {
            // With fewer records it may be chance: 1 and 2 also add up to the next ID.
            (true, true) if self.records >= 3 => Finding::TotalsAtFoot,
            (true, true) => Finding::DoubtfulAtFoot,
            (true, false) if self.is_count(row, key) => Finding::DoubtfulAtFoot,
            _ => Finding::Record,
        }
    }

    /// The label is the key, or the key is blank, or there is none.
    fn judge_without_key(&self, row: &Row, position: usize) -> Finding {
        if self.columns.get(position).is_some_and(|column| column.values > 0 && !column.has_value_without_digits) {
            return self.judge_non_name(row, Finding::DoubtfulAtFoot);
        }
        if !has_only_amounts(row) {
            return Finding::Record;
        }
        let lacks_key = !self.keys.is_empty() && !self.keys.contains(&position);
        let adds_up = self.records >= 2 && row.filled().any(|(at, _)| self.is_sum(row, at) || self.is_count(row, at));
        if lacks_key || adds_up { Finding::TotalsAtFoot } else { Finding::DoubtfulAtFoot }
    }

    fn is_count(&self, row: &Row, index: usize) -> bool {
        amount(row.cell(index).text) == Some(self.records as f64)
    }

    fn is_sum(&self, row: &Row, index: usize) -> bool {
        let (Some(column), Some(amount)) = (self.columns.get(index), amount(row.cell(index).text)) else {
            return false;
        };
        column.sum != 0.0 && (column.sum - amount).abs() < 0.006 + column.sum.abs() * 1e-12
    }

    fn is_as_full_as_a_record(&self, row: &Row) -> bool {
        (self.columns.iter().zip(0..)).all(|(column, index)| column.values < self.records || is_filled(row, index))
    }
}

fn is_filled(row: &Row, index: usize) -> bool {
    !row.cell(index).text.trim().is_empty()
}

/// Apart from its label.
fn has_only_amounts(row: &Row) -> bool {
    row.filled().skip(1).all(|(_, text)| amount(text).is_some())
}

pub(super) fn has_label(row: &Row) -> bool {
    row.filled().next().is_some_and(|(_, first)| label(first).is_some())
}

fn label(text: &str) -> Option<Label> {
    if text.len() > LONGEST_LABEL || !could_start_label(text) {
        return None;
    }
    let text = fold(text);
    let (words, rest) = text.split_at(text.find(|c: char| matches!(c, ':' | '(' | '0'..='9')).unwrap_or(text.len()));
    // TOTAL7 is a code.
    if rest.starts_with(|c: char| c.is_ascii_digit()) && !words.ends_with(' ') {
        return None;
    }
    let words = words.trim_end();
    let counts_something = words.strip_prefix("total ").is_some_and(|noun| COUNTED.contains(&noun));
    if PLAIN_LABELS.contains(&words) || counts_something {
        Some(Label::Unmistakable)
    } else if BARE_LABELS.contains(&words) {
        Some(if rest.starts_with(':') { Label::Unmistakable } else { Label::Bare })
    } else {
        None
    }
}

/// Spares nearly every row the cost of folding its first cell.
fn could_start_label(text: &str) -> bool {
    let start = text.as_bytes().get(..3).unwrap_or_default();
    !start.iter().any(u8::is_ascii_digit)
        && BARE_LABELS.iter().chain(PLAIN_LABELS).any(|label| label.as_bytes()[..3].eq_ignore_ascii_case(start))
}

/// A cell's rough value, only ever compared with a sum. A last mark before exactly three digits groups thousands.
fn amount(text: &str) -> Option<f64> {
    let (mut units, mut has_digits, mut is_negative) = (0.0, false, false);
    let (mut marks, mut digits_since_mark) = (0, 0);
    for c in text.chars() {
        match c {
            '0'..='9' => {
                units = units * 10.0 + f64::from(c as u8 - b'0');
                (has_digits, digits_since_mark) = (true, digits_since_mark + 1);
            }
            // 14.04.2026 is a date.
            '.' | ',' if marks > 0 && digits_since_mark != 3 => return None,
            '.' | ',' => (marks, digits_since_mark) = (marks + 1, 0),
            '-' | '\u{2212}' | '(' if !has_digits => is_negative = true,
            ')' | '$' | '€' | '£' | '¥' | '%' | '\'' | ' ' | '\u{a0}' | '\u{202f}' => {}
            _ => return None,
        }
    }
    let decimals = if marks > 0 && digits_since_mark != 3 { digits_since_mark } else { 0 };
    has_digits.then(|| if is_negative { -units } else { units } / 10_f64.powi(decimals))
}
