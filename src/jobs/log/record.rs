//! What the integration log's record says about a run. No I/O happens here.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use uuid::Uuid;

use crate::apply::{Batch, Change, Write};
use crate::jobs::RunState;
use crate::model::{Column, Kind, Needs, Schema, Table, Value, View};
use crate::run::Status;
use crate::settings::{LogField, LogTable, SettingError};

/// A stored format: the same run must always get the same record.
fn record_id(tracking_id: Uuid) -> Uuid {
    Uuid::new_v5(&tracking_id, b"integration log")
}

pub fn needs(place: &LogTable) -> Needs {
    let columns = place.columns.iter().map(|(_, name)| name.clone()).collect();
    Needs { tables: [(place.table.clone(), Some(columns))].into(), ..Needs::default() }
}

enum Fact {
    Text(String),
    Count(u32),
    Moment(Timestamp),
}

fn fact(field: LogField, state: &RunState) -> Option<Fact> {
    let status = if state.ended_at().is_some() { state.status() } else { Status::Running };
    let count = |rows| state.ended_at().map(|_| Fact::Count(rows));
    match field {
        LogField::Name => Some(Fact::Text(format!("{}: {}", state.template_name, state.file_name))),
        LogField::TrackingId => Some(Fact::Text(state.tracking_id.to_string())),
        LogField::Template => Some(Fact::Text(state.template_name.clone())),
        LogField::File => Some(Fact::Text(state.file_name.clone())),
        LogField::Status => Some(Fact::Text(format!("{status:?}"))),
        LogField::Message => state.ended_at().map(|_| Fact::Text(state.summary(String::new).message)),
        LogField::Started => Some(Fact::Moment(state.submitted_at)),
        LogField::Ended => state.ended_at().map(Fact::Moment),
        LogField::TotalRows => count(state.total_rows.unwrap_or(0)),
        LogField::SucceededRows => count(state.tally.succeeded),
        LogField::FailedRows => count(state.tally.failed),
        LogField::SkippedRows => count(state.tally.skipped),
    }
}

fn shortened(text: &str, max_length: usize) -> Value {
    if text.encode_utf16().count() <= max_length {
        return Value::Text(text.into());
    }
    let mut units = 0;
    let start = text.chars().take_while(|letter| {
        units += letter.len_utf16();
        units < max_length
    });
    Value::Text(start.chain(['…']).collect::<String>().into())
}

/// An error says what the column would have to be.
fn value(fact: Fact, column: &Column) -> Result<Value, String> {
    let whole_seconds = |moment: Timestamp| Timestamp::from_second(moment.as_second()).unwrap_or(moment);
    match (fact, &column.kind) {
        (Fact::Text(text), Kind::Text { max_length }) => Ok(shortened(&text, *max_length)),
        (Fact::Text(text), Kind::Choice(choices)) => {
            let choice = choices.iter().find(|choice| choice.label.replace(' ', "").eq_ignore_ascii_case(&text));
            choice.map(|choice| Value::Number(choice.value.into())).ok_or(format!("a choice with the label {text}"))
        }
        (Fact::Text(_), _) => Err("a text or choice column".into()),
        (Fact::Count(count), Kind::Number(_)) => Ok(Value::Number(count.into())),
        (Fact::Count(count), Kind::Text { max_length }) => Ok(shortened(&count.to_string(), *max_length)),
        (Fact::Count(_), _) => Err("a number or text column".into()),
        (Fact::Moment(moment), Kind::DateTime { .. }) => Ok(Value::Moment(whole_seconds(moment))),
        (Fact::Moment(_), _) => Err("a date and time column".into()),
    }
}

/// The record as it should be now, to be created.
pub fn batch(schema: &Schema, place: &LogTable, state: &RunState) -> Result<Batch, SettingError> {
    let table = schema.tables.get(&place.table).ok_or_else(|| {
        SettingError::new(LogTable::TABLE, format!("is \"{}\", which is no table's logical name", place.table))
    })?;
    let (mut columns, mut changes) = (Vec::from_iter(table.column(&table.id_column).cloned()), Vec::new());
    for (field, name) in &place.columns {
        let wrong = |what| SettingError::new(&field.setting(), format!("is \"{name}\", but must name {what}"));
        let column = table.column(name).filter(|column| column.creatable && column.updatable);
        let column = column.ok_or_else(|| wrong(format!("a column of {} that can be written", table.name)))?;
        if let Some(fact) = fact(*field, state) {
            changes.push(Change { column: columns.len(), after: value(fact, column).map_err(wrong)? });
            columns.push(column.clone());
        }
    }
    let view = View {
        name: table.name.as_str().into(),
        table: Table { columns, ..table.clone() },
        indexes: vec![vec![0]],
        zone: TimeZone::UTC,
    };
    let writes = vec![Write { id: record_id(state.tracking_id), held: None, changes: changes.into() }];
    Ok(Batch { view: Arc::new(view), creates: true, writes, group_size: 1 })
}
