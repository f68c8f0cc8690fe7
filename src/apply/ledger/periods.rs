//! The periods in which an import was at work. What changed between them was not its doing.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Entry;

/// What the service notes about a record's changes, as far as it does.
#[derive(Clone, Debug, Default)]
pub struct Stamp {
    /// Makes a removal conditional.
    pub tag: Option<String>,
    /// Rises with every change, over the whole table.
    pub version: Option<u64>,
    pub created_at: Option<Timestamp>,
    pub modified_at: Option<Timestamp>,
    pub created_by: Option<Uuid>,
    pub modified_by: Option<Uuid>,
}

/// A moment, with the highest version that some tables had then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watermark {
    pub at: Timestamp,
    pub versions: BTreeMap<Arc<str>, u64>,
}

/// The first has no start, and one that was cut short has no end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Period {
    pauses: u32,
    users: Vec<Uuid>,
    start: Option<Watermark>,
    end: Option<Watermark>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Periods(Vec<Period>);

impl Periods {
    pub fn apply(&mut self, entry: &Entry) {
        let end = match entry {
            Entry::Began { pauses, users, start } => {
                let (users, start) = (users.clone(), Some(start.clone()));
                return self.0.push(Period { pauses: *pauses, users, start, end: None });
            }
            Entry::Sent { .. } => None,
            Entry::Ended(end) => Some(end.clone()),
            _ => return,
        };
        match self.0.last_mut() {
            Some(last) => last.end = end,
            None => self.0.push(Period { end, ..Period::default() }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_begun(&self, pauses: u32) -> bool {
        self.0.last().is_some_and(|last| last.start.is_some() && last.pauses == pauses)
    }

    pub fn has_ended(&self, table: &str) -> bool {
        self.0.last().and_then(|last| last.end.as_ref()).is_some_and(|end| end.versions.contains_key(table))
    }

    /// The users that the import is known to have been.
    pub fn users(&self) -> impl Iterator<Item = &Uuid> {
        self.0.iter().flat_map(|period| &period.users)
    }

    /// Whether the version is sure to be from a pause between these periods and then `later`, or from after them.
    pub fn is_version_outside(&self, later: &Self, table: &str, version: u64) -> bool {
        self.is_outside(later, version, |mark| mark.versions.get(table).copied())
    }

    /// The same by the clock, where the time before a late start counts too.
    pub fn is_moment_outside(&self, later: &Self, moment: Timestamp) -> bool {
        let first_start = self.0.iter().chain(&later.0).next().and_then(|first| first.start.as_ref());
        first_start.is_some_and(|start| moment <= start.at) || self.is_outside(later, moment, |mark| Some(mark.at))
    }

    fn is_outside<T: Ord + Copy>(&self, later: &Self, change: T, read: impl Fn(&Watermark) -> Option<T>) -> bool {
        let periods = || self.0.iter().chain(&later.0);
        let read = |mark: &Option<Watermark>| mark.as_ref().and_then(&read);
        periods().zip(periods().skip(1).map(Some).chain([None])).any(|(period, next)| {
            read(&period.end).is_some_and(|end| change > end)
                && next.is_none_or(|next| read(&next.start).is_some_and(|start| change <= start))
        })
    }
}
