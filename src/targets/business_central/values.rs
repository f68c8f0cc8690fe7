//! Values as Business Central spells them. It has no null: each type has a blank of its own.

use uuid::Uuid;

use crate::model::{Column, Kind, Record, Value, View};
use crate::targets::json::Object;
use crate::targets::odata::{self, Properties};

const BLANK_DATE: &str = "0001-01-01";
pub const BLANK_MEMBER: &str = " ";

/// An enum member's name as people know it: `Not_x0020_Started` is "Not Started".
pub fn unescaped(name: &str) -> String {
    let (mut text, mut rest) = (String::new(), name);
    while let Some(first) = rest.chars().next() {
        let digits = rest.strip_prefix("_x").and_then(|after| after.get(..5)?.strip_suffix('_'));
        let escape = digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        text.push(escape.unwrap_or(first));
        rest = &rest[escape.map_or(first.len_utf8(), |_| "_x0020_".len())..];
    }
    text
}

pub fn escaped(label: &str) -> String {
    let spell = |(at, letter): (usize, char)| match letter.is_alphabetic()
        || letter == '_'
        || (letter.is_numeric() && at > 0)
    {
        true => letter.to_string(),
        false => format!("_x{:04X}_", u32::from(letter)),
    };
    label.char_indices().map(spell).collect()
}

/// The text that stands for a link, a choice or a blank. None for a value that OData itself spells.
fn spelling(column: &Column, value: &Value) -> Option<String> {
    match (&column.kind, value) {
        (Kind::Link(_) | Kind::Id, _) => Some(value.id().unwrap_or_default().to_string()),
        (Kind::Choice(choices), _) => {
            let choice = choices.iter().find(|choice| *value == Value::Number(choice.value.into()));
            Some(escaped(choice.map_or(BLANK_MEMBER, |choice| &choice.label)))
        }
        (Kind::Text { .. }, Value::Null) => Some(String::new()),
        (Kind::Date, Value::Null) => Some(BLANK_DATE.into()),
        (Kind::DateTime { .. }, Value::Null) => Some(format!("{BLANK_DATE}T00:00:00Z")),
        _ => None,
    }
}

pub fn write(object: &mut Object, column: &Column, value: &Value) {
    match spelling(column, value) {
        Some(text) => object.member(column.name.as_str(), &text),
        None => object.value(column.name.as_str(), value),
    }
}

/// A value in a filter, not yet encoded for a URL.
pub fn literal(column: &Column, value: &Value) -> String {
    match (&column.kind, value, spelling(column, value)) {
        (_, Value::Text(text), _) => format!("'{}'", text.replace('\'', "''")),
        (Kind::Choice(_), _, Some(member)) => format!("'{member}'"),
        (_, Value::Flag(flag), _) => flag.to_string(),
        (.., spelling) => spelling.unwrap_or_else(|| value.to_string()),
    }
}

/// An error is the property that is missing, or whose value does not fit its type.
pub fn record<'a>(view: &'a View, properties: &Properties) -> Result<Record, &'a str> {
    let value = |column: &'a Column| {
        properties.get(&*column.name).and_then(|raw| read(&column.kind, raw.get())).ok_or(&*column.name)
    };
    let values = view.table.columns.iter().map(value).collect::<Result<Vec<_>, _>>()?;
    let etag = properties.get("@odata.etag").and_then(|raw| odata::text(raw.get()));
    Ok(Record { id: values[0].id().ok_or(&*view.table.id_column)?, etag: etag.map(Into::into), values })
}

fn read(kind: &Kind, raw: &str) -> Option<Value> {
    let text = || odata::text(raw);
    Some(match kind {
        _ if raw == "null" => Value::Null,
        Kind::Date | Kind::DateTime { .. } if text()?.starts_with(BLANK_DATE) => Value::Null,
        Kind::Id | Kind::Link(_) if text()?.parse() == Ok(Uuid::nil()) => Value::Null,
        Kind::Link(targets) => {
            let only = targets.keys().next().filter(|_| targets.len() == 1);
            Value::Link { table: only.map_or("", String::as_str).into(), id: text()?.parse().ok()? }
        }
        Kind::Choice(choices) => match unescaped(&text()?) {
            label if label.trim().is_empty() => Value::Null,
            label => Value::Number(choices.iter().find(|choice| unescaped(&choice.label) == label)?.value.into()),
        },
        _ => return odata::primitive(kind, raw),
    })
}
