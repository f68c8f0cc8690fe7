//! Cuts a multi-select cell into its choices, whose labels may hold the separators.

use crate::model::{Cause, Value};

/// A cell is cut at the first of these that it holds.
const SEPARATORS: [char; 4] = [';', '|', '\n', ','];

/// The most pieces that any of these labels could be cut into.
pub fn most_pieces<'a>(labels: impl Iterator<Item = &'a str>) -> usize {
    labels.map(|label| label.split(SEPARATORS).count()).max().unwrap_or(1)
}

pub struct Splitter<'a> {
    /// Reads one choice.
    pub item: &'a dyn Fn(&str) -> Result<Value, Cause>,
    pub most_pieces: usize,
}

impl Splitter<'_> {
    /// For a text that its own separators have already set apart, or that the template gives.
    pub fn whole_or_pieces(&self, text: &str) -> Result<Value, Cause> {
        if !text.contains(SEPARATORS) {
            return (self.item)(text);
        }
        let whole = Some(text).filter(|_| self.most_pieces > 1).and_then(|text| (self.item)(text).ok());
        whole.map_or_else(|| self.split(text), Ok)
    }

    /// The one way in which the pieces, alone or with their neighbours, make choices.
    pub fn split(&self, text: &str) -> Result<Value, Cause> {
        let Some(separator) = SEPARATORS.into_iter().find(|separator| text.contains(*separator)) else {
            return (self.item)(text);
        };
        let ends: Vec<_> = text.match_indices(separator).map(|(at, _)| at).chain([text.len()]).collect();
        // The different readings of the text up to each end, of which two are enough.
        let mut readings = vec![vec![Value::Null]];
        // The last piece that could be reached is the one at fault.
        let mut last_error = None;
        for (last, end) in ends.iter().enumerate() {
            let mut here = Vec::new();
            for first in (last + 1).saturating_sub(self.most_pieces)..=last {
                let piece = text[first.checked_sub(1).map_or(0, |before| ends[before] + 1)..*end].trim();
                let read = match first == last {
                    _ if readings[first].is_empty() => continue,
                    true => self.whole_or_pieces(piece).map_err(|error| last_error = Some(error)),
                    false => (self.item)(piece).map_err(drop),
                };
                for joined in read.iter().flat_map(|read| readings[first].iter().map(|before| join(before, read))) {
                    if here.len() < 2 && !here.contains(&joined) {
                        here.push(joined);
                    }
                }
            }
            readings.push(here);
        }
        match &readings[ends.len()][..] {
            [only] => Ok(only.clone()),
            [] => Err(last_error.unwrap_or_else(|| Cause::bad_value("holds no choice").of_value(text))),
            _ => Err(Cause::bad_value("reads two ways, since a choice's label holds the separator")
                .of_value(text)
                .remedy("put a semicolon after each choice")),
        }
    }
}

fn join(one: &Value, other: &Value) -> Value {
    let items = [one, other].into_iter().flat_map(|value| match value {
        Value::Choices(items) => &items[..],
        _ => &[],
    });
    Value::choices(items.copied())
}
