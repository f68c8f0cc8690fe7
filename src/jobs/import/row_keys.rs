//! Names an import's rows as people know them: by their line, and by the cells that make up their keys.

use std::collections::{BTreeMap, BTreeSet};

use super::correction;
use super::splits::{Contents, Splits};
use crate::jobs::{RunState, Runs, paths};
use crate::source::{IMPORT_ROW, Row, Wanted};
use crate::store::{StoreError, document};
use crate::template::Template;

/// How many of a row's key cells a sentence quotes.
const QUOTED_CELLS: usize = 3;

/// Enough of a row to find it by.
pub struct RowName {
    /// The line or sheet row.
    pub line: u64,
    /// Its first key cells, each after its column's name.
    pub key: Vec<String>,
}

pub struct RowKeys {
    contents: Contents,
    positions: Vec<usize>,
}

impl RowKeys {
    pub async fn of(runs: &Runs, import: &RunState) -> Result<Self, StoreError> {
        let contents = correction::contents(runs, import).await?;
        let template = Template::parse(&runs.template_text(import).await?).ok();
        let wanted = template.map(|template| Wanted { columns: template.identifying_columns(), ..Wanted::default() });
        let shape = wanted.and_then(|wanted| contents.shape.with_wanted(&wanted).ok());
        let damaged = || document::damaged(&paths::template(import.tracking_id, &import.fingerprint));
        Ok(Self { positions: shape.ok_or_else(damaged)?.positions, contents })
    }

    pub fn rows<'a>(&'a self, runs: &'a Runs, import: &RunState) -> Splits<'a> {
        Splits::new(&*runs.store, import.tracking_id, &self.contents)
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        [IMPORT_ROW].into_iter().chain(self.positions.iter().map(|at| self.contents.shape.columns[*at].as_str()))
    }

    pub fn keys<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a str> {
        self.positions.iter().map(|at| row.cell(*at).text.trim())
    }

    /// What stands under the headings.
    pub fn cells(&self, row: &Row) -> Vec<String> {
        [row.number().to_string()].into_iter().chain(self.keys(row).map(String::from)).collect()
    }

    pub fn quote(&self, row: &Row) -> String {
        self.keys(row).filter(|cell| !cell.is_empty()).take(QUOTED_CELLS).collect::<Vec<_>>().join(", ")
    }
}

impl Runs {
    /// Empty for a run that has no file.
    pub async fn name_rows(&self, state: &RunState, rows: BTreeSet<u32>) -> Result<BTreeMap<u32, RowName>, StoreError> {
        let mut names = BTreeMap::new();
        if rows.is_empty() || state.job.undoes.is_some() {
            return Ok(names);
        }
        let keys = RowKeys::of(self, state).await?;
        let mut splits = keys.rows(self, state);
        for index in rows {
            let row = splits.row(index).await?;
            let filled = keys.headings().skip(1).zip(keys.keys(row)).filter(|(_, text)| !text.is_empty());
            let key = filled.take(QUOTED_CELLS).map(|(name, text)| format!("{} {text}", name.trim())).collect();
            names.insert(index, RowName { line: row.number(), key });
        }
        Ok(names)
    }
}
