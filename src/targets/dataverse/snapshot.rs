//! Copies an environment's metadata, and some rows, as the service's own JSON.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Dataverse;
use super::api::{items_of, unreadable_reply};
use super::metadata::{details_of, items, text, type_of};
use crate::http::encode;
use crate::model::{Clock, Fault, Limits, Needs, nearest};
use crate::targets::odata::Paging;

/// A rehearsal holds them all in memory.
const MOST_ROWS: usize = 200_000;
/// For each request, so that a large table may take as long as it needs.
const PATIENCE: Duration = Duration::from_secs(360);

struct Copier<'a> {
    service: &'a Dataverse,
    clock: Clock,
}

impl Dataverse {
    /// Of the tables in `with_rows`, it copies the rows too, but only the columns that are needed.
    pub async fn snapshot(&self, needs: &Needs, with_rows: &BTreeSet<String>, clock: Clock) -> Result<Json, Fault> {
        let copier = Copier { service: self, clock };
        let known = copier.list("EntityDefinitions?$select=LogicalName").await?;
        let known = || known.iter().map(|table| text(&table["LogicalName"]));
        let mut tables = Vec::new();
        for (name, columns) in &needs.tables {
            if !known().any(|other| other == name) {
                let others = nearest(name, known(), 3).join(", ");
                return Err(Fault::Permanent(format!(
                    "There is no table \"{name}\"; the nearest are {others}. Mend the template."
                )));
            }
            let mut table = copier.table(name).await?;
            if with_rows.contains(name) {
                table["rows"] = copier.rows(&table["definition"], columns.as_ref()).await?.into();
            }
            tables.push(table);
        }
        let currencies =
            "transactioncurrencies?$select=transactioncurrencyid,currencyname,isocurrencycode,currencyprecision";
        Ok(json!({
            "format": 1,
            "takenAt": clock.now(),
            "tables": tables,
            "organizations": copier.list("organizations?$select=pricingdecimalprecision,_basecurrencyid_value").await?,
            "transactioncurrencies": copier.list(currencies).await?,
            "timezonedefinitions": copier.user_zone().await?,
        }))
    }
}

impl Copier<'_> {
    fn limits(&self) -> Limits {
        Limits::until(self.clock.now() + PATIENCE)
    }

    async fn list(&self, address: &str) -> Result<Vec<Json>, Fault> {
        items_of(self.service.api.json(address, self.limits()).await?)
    }

    async fn table(&self, name: &str) -> Result<Json, Fault> {
        let address = format!("EntityDefinitions(LogicalName='{name}')");
        let expanded = format!("{address}?$expand=Attributes,Keys,ManyToOneRelationships");
        let mut definition = self.service.api.json(&expanded, self.limits()).await?.ok_or_else(unreadable_reply)?;
        definition.as_object_mut().ok_or_else(unreadable_reply)?.shift_remove("@odata.context");
        let kinds: BTreeSet<_> = items(&definition["Attributes"]).iter().map(type_of).collect();
        let mut details = Vec::new();
        // Options come only through a cast.
        for (cast, select) in kinds.into_iter().filter_map(details_of) {
            details.extend(
                self.list(&format!(
                    "{address}/Attributes/Microsoft.Dynamics.CRM.{cast}AttributeMetadata?$select={select}"
                ))
                .await?,
            );
        }
        let mut filters = serde_json::Map::new();
        for message in ["CreateMultiple", "UpdateMultiple"] {
            let filter = encode(&format!("sdkmessageid/name eq '{message}' and primaryobjecttypecode eq '{name}'"));
            let found = self.list(&format!("sdkmessagefilters?$select=sdkmessagefilterid&$filter={filter}")).await?;
            filters.insert(message.into(), found.into());
        }
        Ok(json!({"definition": definition, "attributeDetails": details, "sdkmessagefilters": filters}))
    }

    async fn rows(&self, definition: &Json, columns: Option<&BTreeSet<String>>) -> Result<Vec<Json>, Fault> {
        let id = text(&definition["PrimaryIdAttribute"]);
        let properties = items(&definition["Attributes"]).iter().filter_map(|attribute| {
            let name = text(&attribute["LogicalName"]);
            let is_wanted =
                [id, "statecode", "statuscode"].contains(&name) || columns.is_none_or(|all| all.contains(name));
            let is_link = matches!(type_of(attribute), "LookupType" | "CustomerType" | "OwnerType");
            let is_readable = attribute["IsValidForRead"] == true && text(&attribute["AttributeOf"]).is_empty();
            (is_wanted && is_readable).then(|| if is_link { format!("_{name}_value") } else { name.into() })
        });
        let (set, select) = (text(&definition["EntitySetName"]), properties.collect::<Vec<_>>().join(","));
        let (mut rows, mut next) = (Vec::new(), Some(format!("{}{set}?$select={select}", self.service.api.root)));
        let mut paging = Paging::default();
        while let Some(url) = next {
            let reply = self.service.get(&url, self.limits(), &mut Duration::default()).await?;
            let mut page: serde_json::Map<_, _> =
                serde_json::from_slice(reply.body()).map_err(|_| unreadable_reply())?;
            let Some(Json::Array(more)) = page.remove("value") else { return Err(unreadable_reply()) };
            rows.extend(more);
            if rows.len() > MOST_ROWS {
                return Err(Fault::Permanent(format!(
                    "{set} has more than the {MOST_ROWS} rows that a snapshot holds. Leave out --lookup-rows, or use \
                     import --dry-run against the environment."
                )));
            }
            next = paging.follow(page.get("@odata.nextLink").and_then(Json::as_str).map(Into::into))?;
        }
        Ok(rows)
    }

    async fn user_zone(&self) -> Result<Vec<Json>, Fault> {
        let user = self.service.user(self.limits()).await?;
        let settings = format!("usersettingscollection({user})?$select=timezonecode");
        let settings = self.service.api.json(&settings, self.limits()).await?.unwrap_or_default();
        let Some(code) = settings["timezonecode"].as_i64() else { return Ok(Vec::new()) };
        let filter = encode(&format!("timezonecode eq {code}"));
        self.list(&format!("timezonedefinitions?$select=timezonecode,standardname&$filter={filter}")).await
    }
}
