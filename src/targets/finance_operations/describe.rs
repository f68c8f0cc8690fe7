//! Entities as tables: their fields from Data management, and their keys and choices from the metadata service.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::FinanceOperations;
use super::api::CallError;
use super::manifest::Exported;
use crate::model::{Choice, Column, Fault, Kind, Limits, Needs, NumberRange, Schema, Table, did_you_mean};

const ENTITIES: &str = "data/DataManagementEntities";
const ENUMERATION_PREFIX: &str = "Microsoft.Dynamics.DataEntities.";
/// Every table needs an id column. Packages never carry this one.
const ID_COLUMN: &str = "RecId";
const MOST_DECIMAL_PLACES: u32 = 16;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Entity {
    entity_name: String,
    target_name: Option<String>,
    is_shared: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StagingField {
    staging_field: String,
    field_data_type_value: Option<String>,
    field_length: i64,
    is_required: Option<String>,
    is_system: Option<String>,
}

/// A data entity, a public entity, an enumeration, or a part of one.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Metadata {
    name: String,
    public_entity_name: Option<String>,
    properties: Vec<Metadata>,
    type_name: String,
    is_key: bool,
    members: Vec<Metadata>,
    value: i32,
}

fn is_yes(flag: &Option<String>) -> bool {
    flag.as_deref() == Some("Yes")
}

fn column(name: String, kind: Kind, is_writable: bool) -> Column {
    let (creatable, updatable) = (is_writable, is_writable);
    Column {
        label: name.clone(),
        name,
        kind,
        required: false,
        creatable,
        updatable,
        readable: true,
        storing: Default::default(),
    }
}

impl StagingField {
    fn column(&self) -> Column {
        let number =
            |min: Decimal, max, places| Kind::Number(NumberRange { min, max, places, approximate: false, unit: None });
        let kind = match self.field_data_type_value.as_deref().unwrap_or_default() {
            "Integer" => number(i32::MIN.into(), i32::MAX.into(), 0),
            "Int64" => number(i64::MIN.into(), i64::MAX.into(), 0),
            "Real" => number(Decimal::MIN, Decimal::MAX, MOST_DECIMAL_PLACES),
            "Date" => Kind::Date,
            "UtcDateTime" => Kind::DateTime { local: true },
            "Guid" => Kind::Id,
            other @ ("Container" | "BLOB") => Kind::Other(other.into()),
            "String" | "VarString" if self.field_length > 0 => Kind::Text { max_length: self.field_length as usize },
            _ => Kind::Text { max_length: usize::MAX },
        };
        let column = column(self.staging_field.to_uppercase(), kind, !is_yes(&self.is_system));
        Column { required: is_yes(&self.is_required), ..column }
    }
}

impl FinanceOperations {
    pub(super) async fn describe(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        let (mut schema, company) = (Schema::default(), self.company());
        let companies = self.optional::<IgnoredAny>("data/LegalEntities", ("LegalEntityId", company), limits).await?;
        if companies.is_some_and(|found| found.is_empty()) {
            return Err(Fault::Permanent(format!("There is no company \"{company}\". Give its id, such as USMF.")));
        }
        for (name, wanted) in &needs.tables {
            let Some(entity) = self.entity(name, limits).await? else {
                schema.table_names = self.entity_names(limits).await?;
                continue;
            };
            if is_yes(&entity.is_shared) {
                schema.remarks.push(format!("{name} is shared, so the import changes it for every company."));
            }
            let is_wanted = |column: &str| wanted.as_ref().is_none_or(|wanted| wanted.contains(column));
            schema.tables.insert(name.clone(), self.table(entity, is_wanted, limits).await?);
        }
        if let Some(name) = &self.options.composite
            && self.entity(name, limits).await?.is_none()
        {
            let hint = did_you_mean(name, self.entity_names(limits).await?.iter().map(String::as_str));
            return Err(Fault::Permanent(format!("There is no composite entity \"{name}\".{hint}")));
        }
        if let Some(text) = &self.options.manifest {
            let tables = schema.tables.values().map(|table| &table.name).filter(|_| self.options.composite.is_none());
            let exported = Exported::parse(text).map_err(Fault::Permanent)?;
            for name in tables.chain(&self.options.composite) {
                exported.entry(name).map_err(Fault::Permanent)?;
            }
        }
        if self.is_dry_run {
            let remark = "A dry run checks values only. What Finance and Operations would create, update or refuse is not known.";
            schema.remarks.push(remark.into());
        }
        Ok(schema)
    }

    /// None where the identity's role does not allow a read that the import can do without.
    async fn optional<T: DeserializeOwned>(
        &self,
        collection: &str,
        filter: (&str, &str),
        limits: Limits,
    ) -> Result<Option<Vec<T>>, CallError> {
        match self.api.find(collection, filter, limits).await {
            Err(CallError::Refused { .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    async fn entity(&self, name: &str, limits: Limits) -> Result<Option<Entity>, CallError> {
        // An asterisk in a filter is a wildcard.
        let found: Vec<Entity> = self.api.find(ENTITIES, ("EntityName", name), limits).await?;
        Ok(found.into_iter().find(|entity| entity.entity_name == name))
    }

    async fn entity_names(&self, limits: Limits) -> Result<Vec<String>, CallError> {
        let all: Vec<Entity> = self.api.list(&format!("{ENTITIES}?$select=EntityName"), limits).await?;
        Ok(all.into_iter().map(|entity| entity.entity_name).collect())
    }

    async fn metadata(&self, collection: &str, name: &str, limits: Limits) -> Result<Metadata, CallError> {
        let found = self.optional(&format!("metadata/{collection}"), ("Name", name), limits).await?;
        Ok(found.into_iter().flatten().next().unwrap_or_default())
    }

    async fn table(
        &self,
        entity: Entity,
        is_wanted: impl Fn(&str) -> bool,
        limits: Limits,
    ) -> Result<Table, CallError> {
        let fields: Vec<StagingField> =
            self.api.find("data/DataManagementTargetMapEntities", ("Entity", &entity.entity_name), limits).await?;
        let mut table = Table {
            name: entity.entity_name,
            collection: entity.target_name.unwrap_or_default(),
            id_column: ID_COLUMN.into(),
            columns: fields.iter().map(StagingField::column).collect(),
            ..Table::default()
        };
        table.columns.push(column(ID_COLUMN.into(), Kind::Id, false));
        // Only an entity that is public says what its key and its choices are.
        let public_name = self.metadata("DataEntities", &table.collection, limits).await?.public_entity_name;
        let Some(public_name) = public_name.filter(|name| !name.is_empty()) else { return Ok(table) };
        let mut properties = self.metadata("PublicEntities", &public_name, limits).await?.properties;
        properties.retain(|property| property.name != "dataAreaId");
        properties.iter_mut().for_each(|property| property.name = property.name.to_uppercase());
        let key: Vec<_> = properties.iter().filter(|property| property.is_key).map(|key| key.name.clone()).collect();
        if !key.is_empty() && key.iter().all(|name| table.column(name).is_some()) {
            table.unique_keys.push(key);
        }
        for column in table.columns.iter_mut().filter(|column| is_wanted(&column.name)) {
            let property = properties.iter().find(|property| property.name == column.name);
            if let Some(name) = property.and_then(|property| property.type_name.strip_prefix(ENUMERATION_PREFIX)) {
                column.kind = self.enumeration(name, limits).await?.unwrap_or(column.kind.clone());
            }
        }
        Ok(table)
    }

    async fn enumeration(&self, name: &str, limits: Limits) -> Result<Option<Kind>, CallError> {
        if name == "NoYes" {
            return Ok(Some(Kind::Flag { yes: "Yes".into(), no: "No".into() }));
        }
        let members = self.metadata("PublicEnumerations", name, limits).await?.members.into_iter();
        let choices: Vec<_> =
            members.map(|member| Choice { value: member.value, label: member.name, state: None }).collect();
        Ok((!choices.is_empty()).then_some(Kind::Choice(choices)))
    }
}
