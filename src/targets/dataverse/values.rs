//! Values as the Web API spells them.

use std::borrow::Cow;

use uuid::Uuid;

use crate::apply::Change;
use crate::model::{Column, Kind, Record, Value, View};
use crate::targets::json::{Name, Object};
use crate::targets::odata::{self, Properties};

pub const LINK_TABLE_ANNOTATION: &str = "Microsoft.Dynamics.CRM.lookuplogicalname";

/// A column's name in queries and replies.
pub fn property(column: &Column) -> Cow<'_, str> {
    match column.kind {
        Kind::Link(_) => format!("_{}_value", column.name).into(),
        _ => column.name.as_str().into(),
    }
}

/// Writes the records of one view.
pub struct RecordWriter<'a> {
    view: &'a View,
    names: Vec<Name>,
    type_member: (Name, String),
}

impl<'a> RecordWriter<'a> {
    pub fn new(view: &'a View) -> Self {
        let names = view.table.columns.iter().map(|column| Name::new(&column.name)).collect();
        Self { view, names, type_member: (Name::new("@odata.type"), format!("Microsoft.Dynamics.CRM.{}", view.name)) }
    }

    /// For a request whose address names the record. `held` tells which table a link that is cleared pointed to.
    pub fn body(&self, changes: &[Change], held: Option<&Record>) -> Vec<u8> {
        let mut body = Vec::new();
        self.finish(Object::begin(&mut body), changes, held);
        body
    }

    /// Appends a record that says what it is.
    pub fn typed(&self, bytes: &mut Vec<u8>, id: Option<Uuid>, changes: &[Change], held: Option<&Record>) {
        let mut object = Object::begin(bytes);
        object.member(&self.type_member.0, &self.type_member.1);
        id.inspect(|id| object.member(&self.names[0], id));
        self.finish(object, changes, held);
    }

    fn finish(&self, mut object: Object, changes: &[Change], held: Option<&Record>) {
        for Change { column: at, after } in changes.iter().filter(|change| change.column > 0) {
            let Kind::Link(targets) = &self.view.column(*at).kind else {
                object.value(&self.names[*at], after);
                continue;
            };
            let link = if after.is_null() { held.map(|held| &held.values[*at]) } else { Some(after) };
            let target = match link {
                Some(Value::Link { table, .. }) => targets.get(&**table),
                _ => None,
            };
            let Some(target) = target.or(targets.values().next()) else { continue };
            let address = after.id().map(|id| format!("/{}({id})", target.collection));
            object.member(format!("{}@odata.bind", target.property).as_str(), &address);
        }
        object.end();
    }
}

/// Reads the records of one view.
pub struct RecordReader<'a> {
    view: &'a View,
    /// Each column's property, and for a link the annotation that names its table.
    names: Vec<(Cow<'a, str>, String)>,
}

impl<'a> RecordReader<'a> {
    pub fn new(view: &'a View) -> Self {
        let names = view
            .table
            .columns
            .iter()
            .map(|column| (property(column), format!("{}@{LINK_TABLE_ANNOTATION}", property(column))));
        Self { view, names: names.collect() }
    }

    /// An error is the column whose value does not fit its type.
    pub fn read(&self, properties: &Properties) -> Result<Record, &'a str> {
        let values =
            self.view.table.columns.iter().zip(&self.names).map(|(column, (name, annotation))| {
                match properties.get(&**name).map(|raw| raw.get()) {
                    None | Some("null") => Ok(Value::Null),
                    Some(raw) => {
                        decode(&column.kind, raw, || serde_json::from_str(properties.get(&**annotation)?.get()).ok())
                            .ok_or(&*column.name)
                    }
                }
            });
        let values = values.collect::<Result<Vec<_>, _>>()?;
        Ok(Record { id: values[0].id().ok_or(&*self.view.table.id_column)?, etag: None, values })
    }
}

fn decode<'a>(kind: &'a Kind, raw: &str, link_table: impl FnOnce() -> Option<&'a str>) -> Option<Value> {
    let text = || odata::text(raw);
    Some(match kind {
        Kind::Choice(_) | Kind::State(_) | Kind::Status(_) => Value::Number(odata::decimal(raw)?),
        Kind::Choices(_) => {
            let text = text()?;
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            Value::choices(items.map(|item| item.parse().ok()).collect::<Option<Vec<_>>>()?)
        }
        Kind::Link(targets) => {
            let only = targets.keys().next().filter(|_| targets.len() == 1).map(String::as_str);
            Value::Link { table: only.or_else(link_table).unwrap_or_default().into(), id: text()?.parse().ok()? }
        }
        _ => return odata::primitive(kind, raw),
    })
}
