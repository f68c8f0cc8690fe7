//! Dates, with or without a time and an offset.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::date_format::{Habits, read_exactly};
use super::date_parts::{DateParts, Year};
use super::evidence::Clue;
use super::time::{read_time, split_off_time};
use super::{is_digits, plain};
use crate::model::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A date with as much of a time and an offset as was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrittenDate {
    pub date: Date,
    pub time: Option<Time>,
    pub offset: Option<Offset>,
    /// False where the year was written with two digits.
    pub has_century: bool,
}

fn no_such_day() -> Cause {
    Cause::bad_value("is not a day in the calendar")
}

/// Reads a date by the strftime `format`, or else in any usual spelling.
///
/// The format's order of day and month, or failing that `order`, decides dates like `03/04/2026`.
pub fn read_date(text: &str, format: Option<&str>, order: Option<DateOrder>) -> Result<WrittenDate, Cause> {
    let text = plain(text);
    if let Some(written) = format.and_then(|format| read_exactly(&text, format)) {
        return Ok(written);
    }
    let habits = format.map(Habits::of).unwrap_or_default();
    let (date, time) = split_off_time(&text);
    let parts = DateParts::of(date).ok_or_else(|| with_formats(&text, why_no_date(&text)))?;
    let (DateParts::Clear { year, .. } | DateParts::Unordered { year, .. }) = parts;
    let has_century = matches!(year, Year::Full(_));
    let year = full_year(year, &habits).map_err(|cause| with_formats(&text, cause))?;
    let date = match parts {
        DateParts::Clear { month, day, .. } => {
            Date::new(year, month, day).map_err(|_| with_formats(&text, no_such_day()))?
        }
        DateParts::Unordered { first, second, .. } => in_order(readings(first, second, year), habits.order.or(order))?,
    };
    if time.is_empty() {
        return Ok(WrittenDate { date, time: None, offset: None, has_century });
    }
    let (time, offset) = read_time(time).ok_or_else(|| {
        Cause::bad_value("has a time that cannot be read").remedy("write it like 14:30, 2:30 PM or 14:30:00-05:00")
    })?;
    Ok(WrittenDate { date, time: Some(time), offset, has_century })
}

pub(super) fn clue(text: &str) -> Option<Clue<DateOrder>> {
    let text = plain(text);
    if text.get(..4).is_none_or(is_digits) {
        return None;
    }
    let DateParts::Unordered { first, second, year: Year::Full(year) } = DateParts::of(split_off_time(&text).0)? else {
        return None;
    };
    match readings(first, second, year) {
        (Some(one), Some(other)) => (one != other).then_some(Clue::ReadsTwoWays),
        (Some(_), None) => Some(Clue::Proves(DateOrder::DayFirst)),
        (None, Some(_)) => Some(Clue::Proves(DateOrder::MonthFirst)),
        (None, None) => None,
    }
}

/// With the day first, and with the month first.
fn readings(first: i8, second: i8, year: i16) -> (Option<Date>, Option<Date>) {
    (Date::new(year, second, first).ok(), Date::new(year, first, second).ok())
}

fn in_order(readings: (Option<Date>, Option<Date>), order: Option<DateOrder>) -> Result<Date, Cause> {
    match (readings, order) {
        ((None, None), _) => Err(no_such_day()),
        ((Some(one), Some(other)), None) if one != other => {
            Err(Cause::bad_value("reads two ways, day first or month first")
                .remedy("set date_format under [source], or write it like 2026-04-02"))
        }
        ((Some(date), _), None | Some(DateOrder::DayFirst)) | ((_, Some(date)), None | Some(DateOrder::MonthFirst)) => {
            Ok(date)
        }
        ((None, _), Some(DateOrder::DayFirst)) => {
            Err(Cause::bad_value("is not a date with the day first").remedy("write it like 2026-04-02"))
        }
        ((_, None), Some(DateOrder::MonthFirst)) => {
            Err(Cause::bad_value("is not a date with the month first").remedy("write it like 2026-04-02"))
        }
    }
}

fn full_year(year: Year, habits: &Habits) -> Result<i16, Cause> {
    match year {
        Year::Full(year) => Ok(year),
        // The same centuries as strftime's %y.
        Year::TwoDigits(year) if habits.ends_in_two_digit_year => Ok(year + if year >= 69 { 1900 } else { 2000 }),
        Year::TwoDigits(_) => Err(Cause::bad_value("has a two-digit year, which leaves the century open")
            .remedy("write all four digits, or set a date_format with %y under [source]")),
    }
}

/// Where a `date_format` would read the text, names it in place of the cause's remedy.
fn with_formats(text: &str, cause: Cause) -> Cause {
    let separator = text.matches(['/', '-', '.']).next().unwrap_or_default();
    let orders =
        ["mdY", "dmY", "mdy", "dmy", "ymd"].into_iter().filter(|order| is_digits(text) || order.ends_with('y'));
    let formats = orders.map(|order| order.chars().map(|part| format!("%{part}")).collect::<Vec<_>>().join(separator));
    let fitting: Vec<_> = formats.filter(|format| read_exactly(text, format).is_some()).collect();
    if fitting.is_empty() {
        return cause;
    }
    let cause = if is_digits(text) { Cause::bad_value("is a date only by a format") } else { cause };
    cause.remedy(format!(
        "write it like 2026-04-02, or set date_format on the field or under [source] to the one that is meant: \"{}\"",
        fitting.join("\" or \"")
    ))
}

fn why_no_date(text: &str) -> Cause {
    let days = text.split(['.', ',']).next().unwrap_or(text);
    if days.len() == 5 && is_digits(days) && !text.contains(' ') {
        Cause::bad_value("looks like a spreadsheet's day number, not a date")
            .remedy("format the column as dates and save the file again")
    } else {
        Cause::bad_value("is not a date").remedy("write it like 2026-04-02")
    }
}
