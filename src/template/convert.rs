//! Text into the value that a column holds. Each error's problem is a clause that follows the quoted text.

use jiff::civil::{Date, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use rust_decimal::{Decimal, RoundingStrategy};
use uuid::Uuid;

use crate::model::{Cause, Choice, Kind, NumberRange, Value, nearest};
use crate::spelling::{DateOrder, DecimalMark, WrittenDate, read_date, read_number, read_yes_no};

/// All that decides how a text is read.
pub struct Manner<'a> {
    pub date_format: Option<&'a str>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub zone: &'a TimeZone,
    pub round: bool,
    /// A bare number in the template means a choice's value, never its label.
    pub is_bare_number: bool,
    /// The record's state, which tells apart statuses with one label.
    pub state: Option<i32>,
    /// Set for a column of birth dates.
    pub latest_birth_date: Option<Date>,
}

const EARLIEST: Date = Date::constant(1753, 1, 1);
const LATEST: Date = Date::constant(9999, 12, 29);

/// `text` is not blank. For a multi-select column it is one item.
pub fn convert(text: &str, kind: &Kind, manner: &Manner) -> Result<Value, Cause> {
    match kind {
        Kind::Text { max_length } => {
            // A text has no more UTF-16 units than bytes.
            let length = if text.len() <= *max_length { 0 } else { text.encode_utf16().count() };
            if length > *max_length {
                return Err(Cause::bad_value("has {} characters, and the column holds at most {}")
                    .with(length)
                    .with(max_length)
                    .remedy("shorten it"));
            }
            Ok(Value::Text(text.into()))
        }
        Kind::Number(range) => number(text, range, manner),
        Kind::Flag { yes, no } => {
            let labelled = [(yes, true), (no, false)].into_iter().find(|(label, _)| same_label(label, text));
            let flag = labelled.map(|(_, flag)| flag).or_else(|| read_yes_no(text));
            flag.map(Value::Flag)
                .ok_or_else(|| Cause::bad_value("is neither yes (\"{}\") nor no (\"{}\")").with(yes).with(no))
        }
        Kind::Date => Ok(Value::Date(date(text, manner)?.date)),
        Kind::DateTime { local } => moment(date(text, manner)?, *local, manner.zone),
        Kind::Choice(choices) | Kind::State(choices) | Kind::Status(choices) => {
            Ok(Value::Number(choice(text, choices, manner)?.into()))
        }
        Kind::Choices(choices) => Ok(Value::choices([choice(text, choices, manner)?])),
        Kind::Id => Uuid::try_parse(text).map(Value::Id).map_err(|_| Cause::bad_value("is not a record id (a GUID)")),
        Kind::Link(_) | Kind::Other(_) => Err(Cause::bad_value("cannot be written to this type of column")),
    }
}

/// `1,450` for a column of whole numbers that starts at 400, which leaves only one way to read it.
pub fn evident_thousands(text: &str, range: &NumberRange) -> Option<Decimal> {
    if range.places > 0 || !text.contains(['.', ',']) {
        return None;
    }
    let read = |mark| read_number(text, Some(mark)).ok();
    let (one, other) = (read(DecimalMark::Point)?, read(DecimalMark::Comma)?);
    (one != other && one.is_sign_positive() && one.min(other) < range.min).then(|| one.max(other))
}

fn number(text: &str, range: &NumberRange, manner: &Manner) -> Result<Value, Cause> {
    let evident = manner.decimal_mark.is_none().then(|| evident_thousands(text, range)).flatten();
    let number = evident.map_or_else(|| read_number(text, manner.decimal_mark), Ok)?;
    let rounded = number.round_dp_with_strategy(range.places, RoundingStrategy::MidpointAwayFromZero).normalize();
    if rounded != number && !range.approximate && !manner.round {
        let cause = match range.places {
            0 => Cause::bad_value("is not a whole number"),
            places => Cause::bad_value("has more than the column's {} decimal places").with(places),
        };
        return Err(cause.remedy("round it, or set round = true on the field"));
    }
    if !(range.min..=range.max).contains(&rounded) {
        let cause = Cause::bad_value("is outside the column's range of {} to {}");
        return Err(cause.with(range.min.normalize()).with(range.max.normalize()));
    }
    Ok(Value::Number(rounded))
}

fn date(text: &str, manner: &Manner) -> Result<WrittenDate, Cause> {
    let mut written = read_date(text, manner.date_format, manner.date_order)?;
    if manner.latest_birth_date.is_some_and(|latest| written.date > latest) {
        let century_earlier = written.date.checked_sub(jiff::Span::new().years(100)).ok();
        written.date = century_earlier
            .filter(|_| !written.has_century)
            .ok_or_else(|| Cause::bad_value("is in the future, so it is no birth date").remedy("mend its year"))?;
    }
    if !(EARLIEST..=LATEST).contains(&written.date) {
        return Err(Cause::bad_value("is outside the dates that can be stored, {} to {}").with(EARLIEST).with(LATEST));
    }
    Ok(written)
}

fn moment(written: WrittenDate, local: bool, zone: &TimeZone) -> Result<Value, Cause> {
    let zone = if local { zone } else { &TimeZone::UTC };
    let out_of_range = |_| Cause::bad_value("is outside the dates that can be stored");
    // Exports write a bare date as midnight.
    let Some(time) = written.time.filter(|time| *time != Time::midnight() || (local && written.offset.is_some()))
    else {
        let start_of = |date: Date| zone.to_timestamp(date.into()).map(|start| start.as_second()).map_err(out_of_range);
        let start = start_of(written.date)?;
        let end = start_of(written.date.tomorrow().map_err(out_of_range)?)?;
        return Ok(Value::Day { date: written.date, start, seconds: (end - start) as u32 });
    };
    // The target keeps whole seconds.
    let wall_clock = written.date.at(time.hour(), time.minute(), time.second(), 0);
    let offset = match (written.offset.filter(|_| local), zone.to_ambiguous_timestamp(wall_clock).offset()) {
        (Some(offset), _) | (None, AmbiguousOffset::Unambiguous { offset }) => offset,
        (None, _) => {
            let zone = zone.iana_name().unwrap_or("the time zone");
            let cause = Cause::bad_value("falls in the hour that {} skips or repeats when clocks change");
            return Err(cause.with(zone).remedy("add its UTC offset"));
        }
    };
    offset.to_timestamp(wall_clock).map(Value::Moment).map_err(out_of_range)
}

pub fn same_label(label: &str, text: &str) -> bool {
    let label = label.trim();
    if label.is_ascii() && text.is_ascii() {
        return label.eq_ignore_ascii_case(text);
    }
    let plain = |text: &str| text.to_lowercase().replace('’', "'");
    plain(label) == plain(text)
}

fn choice(text: &str, choices: &[Choice], manner: &Manner) -> Result<i32, Cause> {
    let value = text.parse::<i32>().ok();
    let matches =
        |choice: &&Choice| Some(choice.value) == value || (!manner.is_bare_number && same_label(&choice.label, text));
    let in_state = |choice: &&Choice| manner.state.is_none() || choice.state.is_none() || choice.state == manner.state;
    let mut found = choices.iter().filter(matches).filter(in_state);
    match (found.next(), found.next()) {
        (Some(choice), None) => Ok(choice.value),
        (Some(one), Some(other)) => {
            let name = |choice: &Choice| format!("\"{}\" ({})", choice.label, choice.value);
            let cause = Cause::bad_value("could mean {} or {}").with(name(one)).with(name(other));
            Err(cause.remedy("translate it to a bare number with a dataset"))
        }
        _ if choices.iter().any(|choice| matches(&choice)) => {
            Err(Cause::bad_value("is a status of another state than the row's"))
        }
        _ => {
            let labels = nearest(text, choices.iter().map(|choice| choice.label.as_str()), 5);
            let cause = Cause::bad_value("is not one of the column's choices; the nearest are \"{}\"");
            Err(cause.with(labels.join("\", \"")).remedy("mend the cell, or translate the value with a dataset"))
        }
    }
}
