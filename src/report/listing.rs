//! A list of runs, and the search for it as people type it.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::jobs::{Details, Kind, RowCounts, RunState};
use crate::run::{Filter, Found, Status};

const USUAL_LIMIT: usize = 20;
const MOST: usize = 1000;

/// Texts, since a flow sends a blank for a value that it does not have.
#[derive(Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Search {
    /// Only imports with the template of this name
    #[arg(long, value_name = "NAME")]
    pub template: Option<String>,
    /// Queued, Running, Succeeded, PartiallySucceeded, Failed or Canceled
    #[arg(long)]
    pub status: Option<String>,
    /// Only files whose name holds this text
    #[arg(long, value_name = "TEXT")]
    pub file: Option<String>,
    /// Submitted since a UTC date (2027-01-15), a moment (2027-01-15T08:00-06:00) or so long ago (12h, 7d)
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Submitted before this
    #[arg(long, value_name = "WHEN")]
    pub before: Option<String>,
    /// The most to list; 20 unless given
    #[arg(long, value_name = "N")]
    pub limit: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    /// The newest first.
    pub imports: Vec<Listed>,
    pub has_more: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub tracking_id: Uuid,
    pub kind: Kind,
    pub status: Status,
    pub template: String,
    pub file_name: String,
    pub submitted_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub rows: RowCounts,
}

fn read<T>(
    name: &str,
    text: &Option<String>,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
    text.map(|text| parse(text).ok_or_else(|| format!("{name} is \"{text}\", but must be {expected}."))).transpose()
}

impl Search {
    /// With the most to list. An error is a sentence.
    pub fn filter(&self, now: Timestamp) -> Result<(Filter, usize), String> {
        use Status::*;
        let statuses = [Queued, Running, Succeeded, PartiallySucceeded, Failed, Canceled];
        let status = |text: &str| statuses.into_iter().find(|status| format!("{status:?}").eq_ignore_ascii_case(text));
        let moment = |text: &str| {
            let day = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
            let ago = || {
                let then = TimeZone::UTC.to_datetime(now).checked_sub(text.parse::<Span>().ok()?.abs()).ok()?;
                TimeZone::UTC.to_timestamp(then).ok()
            };
            text.parse().ok().or_else(day).or_else(ago)
        };
        let when = "a date such as 2027-01-15, or a time ago such as 12h or 7d";
        let filter = Filter {
            template: read("template", &self.template, "", |text| Some(text.into()))?,
            status: read("status", &self.status, &format!("one of {statuses:?}"), status)?,
            file: read("file", &self.file, "", |text| Some(text.into()))?,
            since: read("since", &self.since, when, moment)?,
            before: read("before", &self.before, when, moment)?,
        };
        let number = |text: &str| text.parse().ok().filter(|limit| (1..=MOST).contains(limit));
        let limit = read("limit", &self.limit, &format!("a whole number from 1 to {MOST}"), number)?;
        Ok((filter, limit.unwrap_or(USUAL_LIMIT)))
    }
}

impl From<Found<Details>> for Listing {
    fn from(Found { states, has_more, unreadable }: Found<Details>) -> Self {
        let warnings = unreadable.iter().map(|cause| format!("An import is left out: {cause}.")).collect();
        Self { imports: states.iter().map(Listed::of).collect(), has_more, warnings }
    }
}

impl Listed {
    pub(super) fn of(state: &RunState) -> Self {
        Self {
            tracking_id: state.tracking_id,
            kind: state.job.kind,
            status: state.status(),
            template: state.template_name.clone(),
            file_name: state.file_name.clone(),
            submitted_at: state.submitted_at,
            ended_at: state.ended_at(),
            rows: state.summary(String::new).rows,
        }
    }
}
