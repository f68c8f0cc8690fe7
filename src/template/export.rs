//! A workbook exported from Dynamics, whose hidden columns say which record each row was, and when it last changed.

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{Cause, Subject, Table};
use crate::source::{Row, fold};
use crate::spelling::{DateOrder, read_date};

const ENGLISH_PREFIX: &str = "(do not modify)";

/// Where a file has the hidden columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Export {
    /// The table's display name, folded.
    table: String,
    pub id: usize,
    modified_on: usize,
}

/// The record that a row was exported from.
#[derive(Clone, Debug, Hash)]
pub struct Exported {
    pub id: Uuid,
    /// Each moment that the cell may mean.
    modified_on: Vec<Timestamp>,
    /// A file that was saved as CSV has lost the seconds.
    slack_seconds: i64,
}

impl Export {
    /// In other languages the names differ, but the three columns come first and start alike.
    pub fn among(columns: &[String]) -> Option<Self> {
        let names: Vec<_> = columns.iter().map(|name| fold(name)).collect();
        let english = names.iter().position(|name| name.strip_prefix(ENGLISH_PREFIX) == Some(" modified on"));
        let (prefix, modified_on) = match english {
            Some(at) => (ENGLISH_PREFIX, at),
            None => (names.first().filter(|name| name.starts_with('('))?.split_inclusive(')').next()?, 2),
        };
        let hidden: Vec<_> = (0..names.len()).filter(|at| names[*at].starts_with(prefix)).collect();
        let id = *hidden.iter().find(|at| **at != modified_on && !names[**at].ends_with("checksum"))?;
        let table = names[id][prefix.len()..].trim().into();
        (english.is_some() || hidden == [0, 1, 2]).then_some(Self { table, id, modified_on })
    }

    /// A table's id column has the table's display name.
    pub fn is_of(&self, table: &Table) -> bool {
        fold(&table.name) == self.table
            || table.column(&table.id_column).is_some_and(|id| fold(&id.label) == self.table)
    }

    /// None for a row that was added.
    pub fn record_of(&self, row: &Row, zone: &TimeZone) -> Result<Option<Exported>, Cause> {
        const REMEDY: &str = "export the record again, or clear the row's three hidden cells to import it as a new row";
        let (id, modified_on) = (row.cell(self.id).text.trim(), row.cell(self.modified_on).text.trim());
        if id.is_empty() {
            return Ok(None);
        }
        let wrong = |heading, text, problem| {
            Cause::bad_value(problem).about(&Subject::heading(heading)).of_value(text).remedy(REMEDY)
        };
        let id = id.parse().map_err(|_| wrong("The hidden id", id, "is not a record id"))?;
        let orders = [DateOrder::MonthFirst, DateOrder::DayFirst];
        let readings = orders.into_iter().filter_map(|order| read_date(modified_on, None, Some(order)).ok());
        // Microsoft does not say in which zone the column is. A workbook's fraction of a day is not exact.
        let moments = readings.flat_map(|written| {
            let clock = written.date.to_datetime(written.time.unwrap_or(Time::midnight()));
            let zones = written.offset.map_or([TimeZone::UTC, zone.clone()], |it| [it, it].map(TimeZone::fixed));
            zones.map(|zone| zone.to_timestamp(clock).and_then(|moment| moment.round(jiff::Unit::Second)).ok())
        });
        let slack_seconds = if modified_on.matches(':').count() == 1 { 59 } else { 0 };
        let exported = Exported { id, modified_on: moments.flatten().collect(), slack_seconds };
        if exported.modified_on.is_empty() {
            return Err(wrong("The hidden Modified On", modified_on, "is not a date and time"));
        }
        Ok(Some(exported))
    }
}

impl Exported {
    /// Whether a record that was last modified at this moment has changed since.
    pub fn is_outdated(&self, modified_on: Timestamp) -> bool {
        let later_by = || self.modified_on.iter().map(|moment| modified_on.as_second() - moment.as_second());
        later_by().any(|seconds| seconds > 0) && !later_by().any(|seconds| (0..=self.slack_seconds).contains(&seconds))
    }
}
