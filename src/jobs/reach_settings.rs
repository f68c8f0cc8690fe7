//! The settings that Reach keeps in its Integration Mapping records.

use std::num::NonZeroU32;
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::apply::{By, Query, Records};
use crate::model::{Column, Fault, Kind, Limits, Needs, Record, Schema, Table, Value, View, nearest};
use crate::settings::{MOST_BATCH_ROWS, MappingTable, SettingError, Tuning, parse_flag};

const STATE_COLUMN: &str = "statecode";
const ACTIVE: i32 = 0;

/// The places of the view's columns, after the id. Not every table has a state.
const NAME: usize = 1;
const VALUE: usize = 2;
const STATE: usize = 3;

pub async fn read(
    records: &dyn Records,
    place: &MappingTable,
    template: &str,
    limits: Limits,
) -> Result<Tuning, Fault> {
    let columns = [place.name_column.clone(), place.value_column.clone(), STATE_COLUMN.into()];
    let needs = Needs { tables: [(place.table.clone(), Some(columns.into()))].into(), ..Needs::default() };
    let view =
        view(&records.schema(&needs, limits).await?, place).map_err(|error| Fault::Permanent(error.to_string()))?;
    let names = [
        "EnableParallelProcessing".to_owned(),
        format!("{template} Import Batch Size"),
        format!("{template} Import Row Batch Size"),
    ];
    let searches = names.iter().map(|name| vec![Value::Text(name.as_str().into())]).collect();
    let found = records.find(&Query { view: Arc::new(view), by: By::Index(1), searches }, limits).await.value?;

    let row_count = format!("a whole number from 1 to {MOST_BATCH_ROWS}");
    let rows = |text: &str| text.parse::<NonZeroU32>().ok().filter(|rows| rows.get() <= MOST_BATCH_ROWS);
    Ok(Tuning {
        enable_parallel_processing: agreed(&names[0], &found[0], "True or False", parse_flag)?,
        batch_size: agreed(&names[1], &found[1], &row_count, rows)?,
        row_batch_size: agreed(&names[2], &found[2], &row_count, rows)?,
    })
}

fn view(schema: &Schema, place: &MappingTable) -> Result<View, SettingError> {
    let table = schema.tables.get(&place.table).ok_or_else(|| {
        let others = nearest(&place.table, schema.table_names.iter().map(String::as_str), 3).join(", ");
        SettingError::new(
            MappingTable::TABLE,
            format!("is \"{}\", which is no table's logical name; the nearest are {others}", place.table),
        )
    })?;
    let column = |setting, name: &str, what, fits: fn(&Kind) -> bool| -> Result<Column, SettingError> {
        let usable = table.column(name).filter(|column| column.readable && fits(&column.kind));
        let problem = || format!("is \"{name}\", but must be the logical name of {what} of {}", table.name);
        usable.cloned().ok_or_else(|| SettingError::new(setting, problem()))
    };
    let mut columns = vec![
        column(MappingTable::TABLE, &table.id_column, "the id column", |_| true)?,
        column(MappingTable::NAME_COLUMN, &place.name_column, "an unsecured text column", |kind| {
            matches!(kind, Kind::Text { .. })
        })?,
        column(MappingTable::VALUE_COLUMN, &place.value_column, "an unsecured text or number column", |kind| {
            matches!(kind, Kind::Text { .. } | Kind::Number(_))
        })?,
    ];
    columns.extend(table.column(STATE_COLUMN).cloned());
    Ok(View {
        name: table.name.as_str().into(),
        table: Table { columns, ..table.clone() },
        indexes: vec![vec![0], vec![NAME]],
        zone: TimeZone::UTC,
    })
}

/// The value that the active records of one name agree on. As in app settings, a blank one counts as unset.
fn agreed<T: PartialEq>(
    name: &str,
    records: &[Record],
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Fault> {
    let is_active =
        |record: &&Record| record.values.get(STATE).is_none_or(|state| *state == Value::Number(ACTIVE.into()));
    let mut first: Option<(T, &Record)> = None;
    for record in records.iter().filter(is_active) {
        let held = &record.values[VALUE];
        let text = match held {
            Value::Null => continue,
            Value::Text(text) if text.trim().is_empty() => continue,
            Value::Text(text) => text.trim().to_owned(),
            number => number.to_string(),
        };
        let value = parse(&text).ok_or_else(|| {
            Fault::Permanent(format!(
                "The Integration Mapping record \"{name}\" ({}) holds {held}, but must hold {expected}. \
                 Mend or deactivate it, and import again.",
                record.id
            ))
        })?;
        match &first {
            Some((earlier, other)) if *earlier != value => {
                return Err(Fault::Permanent(format!(
                    "Two active Integration Mapping records named \"{name}\" disagree: {} holds {}, and {} holds \
                     {held}. Deactivate one, and import again.",
                    other.id, other.values[VALUE], record.id
                )));
            }
            Some(_) => {}
            None => first = Some((value, record)),
        }
    }
    Ok(first.map(|(value, _)| value))
}
