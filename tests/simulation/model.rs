//! What the row-by-row models have in common. They share no code with the importer.

use std::collections::BTreeMap;

use crate::support::world::World;

/// The sandbox's plug-in refuses a write that holds this.
pub const REFUSED: &str = "REFUSED";

/// A record's columns that are not empty. A link holds the key of the record it points to.
pub type Fields = BTreeMap<&'static str, String>;

/// Each table's records, sorted.
pub type Tables = BTreeMap<&'static str, Vec<Fields>>;

#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    pub succeeded: u32,
    pub skipped: u32,
    /// The lines of the file.
    pub failed: Vec<u64>,
    /// Created, updated and unchanged.
    pub records: BTreeMap<String, (u64, u64, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Created,
    Updated,
    Unchanged,
}

impl Counts {
    pub fn record(&mut self, table: &str, effect: Effect) {
        let counts = self.records.entry(table.into()).or_default();
        *match effect {
            Effect::Created => &mut counts.0,
            Effect::Updated => &mut counts.1,
            Effect::Unchanged => &mut counts.2,
        } += 1;
    }

    pub fn row(&mut self, index: usize, succeeded: bool) {
        if succeeded {
            self.succeeded += 1;
        } else {
            self.failed.push(index as u64 + 2);
            self.failed.sort_unstable();
        }
    }
}

/// One kind of file, with its template and its model.
pub trait Model {
    fn template(&self) -> String;
    /// Makes a random file, applies it to the model, and says what its import must report.
    fn next_file(&mut self, random: &mut fastrand::Rng) -> (String, Counts);
    fn expected(&self) -> Tables;
    fn actual(&self, world: &World) -> Tables;
}

pub fn same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

pub fn matching(table: &[Fields], column: &str, value: &str) -> Vec<usize> {
    (0..table.len()).filter(|at| table[*at].get(column).is_some_and(|held| same(held, value))).collect()
}

/// Writes the values that differ, where an empty one clears. None when the plug-in refuses.
pub fn upsert(
    table: &mut Vec<Fields>,
    found: Option<usize>,
    values: &[(&'static str, String)],
) -> Option<(usize, Effect)> {
    let held = |column| found.and_then(|at| table[at].get(column)).map_or("", String::as_str);
    let changes: Vec<_> = values.iter().filter(|(column, value)| held(column) != value).collect();
    if changes.iter().any(|(_, value)| value.contains(REFUSED)) {
        return None;
    }
    let effect = match found {
        None => Effect::Created,
        Some(_) if changes.is_empty() => Effect::Unchanged,
        Some(_) => Effect::Updated,
    };
    let at = found.unwrap_or_else(|| {
        table.push(Fields::new());
        table.len() - 1
    });
    for (column, value) in changes {
        table[at].insert(column, value.clone());
    }
    table[at].retain(|_, value| !value.is_empty());
    Some((at, effect))
}

/// Leaves out blank cells, which change nothing.
pub fn filled(values: &[(&'static str, &String)]) -> Vec<(&'static str, String)> {
    values.iter().filter(|(_, value)| !value.is_empty()).map(|(column, value)| (*column, (*value).clone())).collect()
}

/// The sandbox's records by id, with these columns as text.
pub fn read(world: &World, table: &str, columns: &[&'static str]) -> BTreeMap<String, Fields> {
    let text = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let records = world.sandbox.rows(table).into_iter().map(|row| {
        let fields =
            columns.iter().filter(|column| !row[**column].is_null()).map(|column| (*column, text(&row[*column])));
        (text(&row[&format!("{table}id")]), fields.collect())
    });
    records.collect()
}

/// Replaces the ids in a column with what `name` says about each.
pub fn relink(records: &mut BTreeMap<String, Fields>, column: &str, name: impl Fn(&String) -> String) {
    records.values_mut().filter_map(|fields| fields.get_mut(column)).for_each(|link| *link = name(link));
}

pub fn sorted(records: impl IntoIterator<Item = Fields>) -> Vec<Fields> {
    let mut records: Vec<_> = records.into_iter().collect();
    records.sort();
    records
}

/// Picks cells so that keys and values repeat often.
pub struct Dice<'a>(pub &'a mut fastrand::Rng);

impl Dice<'_> {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.0.u8(..100) < percent
    }

    /// Blank `blank` times in a hundred; otherwise the prefix and a number below `variety`.
    pub fn cell(&mut self, prefix: &str, variety: usize, blank: u8) -> String {
        if self.chance(blank) { String::new() } else { format!("{prefix}{}", self.0.usize(..variety)) }
    }

    pub fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.0.usize(..choices.len())].into()
    }

    pub fn sometimes(&mut self, percent: u8, odd: &str, usual: String) -> String {
        if self.chance(percent) { odd.into() } else { usual }
    }
}
