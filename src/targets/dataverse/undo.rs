//! What an undo asks of Dataverse: who changed a record, what refers to it, and its removal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::IF_MATCH;
use http::{HeaderValue, Method};
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use serde_json::Value as Json;
use uuid::Uuid;

use super::api::unreadable_reply;
use super::metadata::text;
use super::query::Filter;
use super::values::{RecordReader, RecordWriter, property};
use super::{Dataverse, describe, write};
use crate::apply::ledger::Stamp;
use crate::apply::undo::{Inspected, Part, Referrer, Relation, Removal, Undoable};
use crate::apply::{Change, Outcome, Timed};
use crate::http::{Load, Request};
use crate::model::{Column, Fault, Kind, Limits, LinkTarget, Needs, Record, Table, Value, View};
use crate::targets::odata::{Page, Paging, Properties};

/// The platform's own bookkeeping about a record, which holds nobody's work. Several of them cannot be queried.
const BOOKKEEPING: [&str; 14] = [
    "actioncard",
    "asyncoperation",
    "bulkdeletefailure",
    "duplicaterecord",
    "mailboxtrackingfolder",
    "postregarding",
    "postrole",
    "principalobjectattributeaccess",
    "processsession",
    "sharepointdocument",
    "slakpiinstance",
    "syncerror",
    "userentityinstancedata",
    "workflowlog",
];
const ADDRESS: &str = "customeraddress";
const ADDRESS_NUMBER: &str = "addressnumber";
const STAMPS: [&str; 6] =
    ["versionnumber", "createdon", "overriddencreatedon", "modifiedon", "createdby", "modifiedby"];
/// Far more referrers than can go in one round, so a record with more is kept whatever the rest are.
const MOST_PAGES_FOR_ONE: usize = 2;

fn column(name: &str, kind: Kind) -> Column {
    let label = String::new();
    Column {
        name: name.into(),
        label,
        kind,
        required: false,
        creatable: false,
        updatable: false,
        readable: true,
        storing: Default::default(),
    }
}

/// Whether people fill this column of an address. Its whole numbers are the platform's.
fn is_address_content(column: &Column) -> bool {
    let is_typed = match &column.kind {
        Kind::Number(range) => range.places > 0,
        Kind::Id | Kind::Link(_) | Kind::Flag { .. } | Kind::Other(_) => false,
        _ => true,
    };
    is_typed && column.updatable && column.readable
}

/// `view` has the id, the parent and the number first.
fn address_part(view: &View, parent_table: &str, record: Record) -> Part {
    let built_in = if parent_table == "contact" { 1..=3 } else { 1..=2 };
    let number = built_in.into_iter().find(|number| record.values[2] == Value::Number(Decimal::from(*number)));
    // Dataverse gives a new address the first value of some choices.
    let is_filled = |(column, value): &(&Column, Value)| {
        let is_default = matches!(column.kind, Kind::Choice(_)) && *value == Value::Number(Decimal::ONE);
        !value.is_null() && !is_default
    };
    let filled = view.table.columns.iter().zip(record.values).skip(3).filter(is_filled);
    Part {
        mirror: number.map(|number| format!("address{number}_")),
        filled: filled.map(|(column, value)| (column.name.clone(), value)).collect(),
    }
}

fn stamp(properties: &Properties) -> Stamp {
    fn read<T: serde::de::DeserializeOwned>(properties: &Properties, name: &str) -> Option<T> {
        serde_json::from_str::<Option<T>>(properties.get(name)?.get()).ok()?
    }
    Stamp {
        tag: read(properties, "@odata.etag"),
        version: read(properties, "versionnumber"),
        // A record that was given an earlier date keeps its true one here.
        created_at: read(properties, "overriddencreatedon").or(read(properties, "createdon")),
        modified_at: read(properties, "modifiedon"),
        created_by: read(properties, "_createdby_value"),
        modified_by: read(properties, "_modifiedby_value"),
    }
}

impl Dataverse {
    /// A list that is missing must never pass for an empty one.
    async fn list(&self, address: &str, limits: Limits) -> Result<Vec<Json>, Fault> {
        match self.api.json(address, limits).await?.and_then(|mut page| page.get_mut("value").map(Json::take)) {
            Some(Json::Array(items)) => Ok(items),
            _ => Err(unreadable_reply()),
        }
    }

    /// The records whose column of the view's index holds one of `ids`, with the properties `also` in their stamps.
    async fn holding(
        &self,
        view: &View,
        ids: &[Uuid],
        also: &str,
        limits: Limits,
    ) -> Result<Vec<(Record, Stamp)>, Fault> {
        let searches: Vec<_> = ids.iter().map(|id| vec![Value::Id(*id)]).collect();
        let (reader, mut found) = (RecordReader::new(view), Vec::new());
        for filter in Filter::covering(view, 0, &searches, self.most_filter_characters.load(Ordering::Relaxed)) {
            let address = filter.address().replacen("$select=", &format!("$select={also}"), 1);
            let (mut next, mut pages) = (Some(format!("{}{address}", self.api.root)), 0);
            let mut paging = Paging::default();
            while let Some(url) = next.filter(|_| ids.len() > 1 || pages < MOST_PAGES_FOR_ONE) {
                let reply = self.get(&url, limits, &mut Duration::default()).await?;
                let page: Page = serde_json::from_slice(reply.body()).map_err(|_| unreadable_reply())?;
                for properties in &page.value {
                    let changed = |column| Fault::Permanent(format!("The type of {}.{column} has changed.", view.name));
                    found.push((reader.read(properties).map_err(changed)?, stamp(properties)));
                }
                (next, pages) = (paging.follow(page.next_link)?, pages + 1);
            }
        }
        Ok(found)
    }

    /// The address's number, then the columns that people fill.
    async fn address_columns(&self, limits: Limits) -> Result<Vec<Column>, Fault> {
        let needs = Needs { tables: [(ADDRESS.into(), None)].into(), ..Needs::default() };
        let table = describe::schema(&self.api, &needs, limits).await?.tables.remove(ADDRESS).unwrap_or_default();
        let number = table.column(ADDRESS_NUMBER).cloned().ok_or_else(unreadable_reply)?;
        Ok([number].into_iter().chain(table.columns.into_iter().filter(is_address_content)).collect())
    }

    /// Links within the group are cleared first, and the transaction then holds those records until they go.
    fn removal_requests(&self, group: &[Removal]) -> Vec<Request> {
        let request = |method, removal: &Removal, body: Bytes, tag: Option<&str>| {
            let address = format!("{}({})", removal.view.table.collection, removal.held.id);
            let (mut request, tag) =
                (self.api.write_request(method, &address, body), tag.and_then(|tag| tag.parse().ok()));
            request.headers_mut().insert(IF_MATCH, tag.unwrap_or(HeaderValue::from_static("*")));
            request
        };
        let unlinks = group.iter().filter(|removal| !removal.unlink.is_empty()).map(|removal| {
            let changes: Vec<_> = removal.unlink.iter().map(|at| Change { column: *at, after: Value::Null }).collect();
            let body = RecordWriter::new(&removal.view).body(&changes, Some(&removal.held));
            request(Method::PATCH, removal, body.into(), removal.tag.as_deref())
        });
        let deletes = group.iter().map(|removal| {
            request(Method::DELETE, removal, Bytes::new(), removal.tag.as_deref().filter(|_| removal.unlink.is_empty()))
        });
        unlinks.chain(deletes).collect()
    }
}

#[async_trait]
impl Undoable for Dataverse {
    async fn latest_version(&self, table: &Table, limits: Limits) -> Result<Option<u64>, Fault> {
        let address = format!("{}?$select=versionnumber&$orderby=versionnumber%20desc&$top=1", table.collection);
        Ok(self.list(&address, limits).await?.first().and_then(|record| record["versionnumber"].as_u64()))
    }

    async fn users(&self, limits: Limits) -> Result<Vec<Uuid>, Fault> {
        let mut users = Vec::new();
        for identity in self.identities() {
            users.push(identity.user(limits).await?);
        }
        Ok(users)
    }

    async fn relations(&self, tables: &[&str], limits: Limits) -> Result<Vec<Relation>, Fault> {
        let all = "EntityDefinitions?$select=LogicalName,EntitySetName,PrimaryIdAttribute,TableType";
        let definitions = self.list(all, limits).await?;
        let definitions: BTreeMap<&str, &Json> =
            definitions.iter().map(|json| (text(&json["LogicalName"]), json)).collect();
        let mut links = BTreeSet::new();
        for parent in tables {
            let select = "$select=ReferencingEntity,ReferencingAttribute";
            let address = format!("EntityDefinitions(LogicalName='{parent}')/OneToManyRelationships?{select}");
            for link in self.list(&address, limits).await? {
                links.insert((
                    *parent,
                    text(&link["ReferencingEntity"]).to_owned(),
                    text(&link["ReferencingAttribute"]).to_owned(),
                ));
            }
        }
        let has_addresses = links.iter().any(|(_, table, _)| table == ADDRESS);
        let address_columns = if has_addresses { self.address_columns(limits).await? } else { Vec::new() };
        let mut relations = Vec::new();
        for (parent, name, link) in links.into_iter().filter(|(_, table, _)| !BOOKKEEPING.contains(&table.as_str())) {
            let definition = definitions.get(name.as_str()).ok_or_else(unreadable_reply)?;
            // A virtual table's rows live elsewhere, where no delete reaches.
            if definition["TableType"] == "Virtual" {
                continue;
            }
            let (id_column, made_with_parent) =
                (text(&definition["PrimaryIdAttribute"]), name == ADDRESS && link == "parentid");
            let target = LinkTarget { property: String::new(), collection: String::new() };
            let mut columns =
                vec![column(id_column, Kind::Id), column(&link, Kind::Link([(parent.into(), target)].into()))];
            columns.extend(address_columns.iter().filter(|_| made_with_parent).cloned());
            let (collection, id_column) = (text(&definition["EntitySetName"]).into(), id_column.into());
            let table = Table { name, collection, id_column, columns, made_with_parent, ..Table::default() };
            relations.push(Relation { parent: parent.into(), table });
        }
        Ok(relations)
    }

    async fn inspect(&self, view: &View, table: &Table, ids: &[Uuid], limits: Limits) -> Result<Vec<Inspected>, Fault> {
        let stamps =
            STAMPS.iter().filter(|name| view.table.column(name).is_none()).filter_map(|name| table.column(name));
        let also: String = stamps.map(|column| format!("{},", property(column))).collect();
        let found = self.holding(view, ids, &also, limits).await?;
        Ok(found.into_iter().map(|(record, stamp)| Inspected { record: record.into(), stamp }).collect())
    }

    async fn referrers(&self, relation: &Relation, ids: &[Uuid], limits: Limits) -> Result<Vec<Referrer>, Fault> {
        let (name, table) = (relation.table.name.as_str().into(), relation.table.clone());
        let view = View { name, table, indexes: vec![vec![1]], zone: TimeZone::UTC };
        let referrer = |(record, _): (Record, Stamp)| {
            let (parent, id) = (record.values[1].id().ok_or_else(unreadable_reply)?, record.id);
            Ok(Referrer {
                parent,
                id,
                part: view.table.made_with_parent.then(|| address_part(&view, &relation.parent, record)),
            })
        };
        self.holding(&view, ids, "", limits).await?.into_iter().map(referrer).collect()
    }

    async fn remove(&self, groups: &[Vec<Removal>], limits: Limits) -> Timed<Vec<Outcome>> {
        let parts: Vec<_> = groups.iter().map(|group| self.removal_requests(group)).collect();
        let (kind, mut took) = (format!("{} removal", groups[0][0].view.name), Duration::ZERO);
        let load = Load::Write { kind: &kind, records: groups.iter().map(Vec::len).sum() };
        let replies = self.send(&parts, load, limits, &mut took).await;
        let outcome = |(at, group): (usize, &Vec<Removal>)| match &replies {
            Ok(replies) => write::failure(&replies[at], 1, || self.api.client.throttled_in_part(&replies[at]))
                .unwrap_or(Outcome::Applied(group[0].held.id)),
            Err(outcome) => outcome.clone(),
        };
        Timed { value: groups.iter().enumerate().map(outcome).collect(), took }
    }
}
