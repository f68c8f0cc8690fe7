//! Dataverse's metadata as a schema, without I/O.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::Value as Json;

use crate::model::{Choice, Column, Kind, LinkTarget, NumberRange, Storing, Table, Unit};
use crate::targets::odata::decimal;

pub const DEFINITION: &str = "$select=LogicalName,EntitySetName,PrimaryIdAttribute,PrimaryNameAttribute,TableType\
    &$expand=Attributes($select=LogicalName,DisplayName,AttributeTypeName,AttributeOf,RequiredLevel,IsSecured,\
    IsValidForCreate,IsValidForUpdate,IsValidForRead),Keys($select=KeyAttributes),\
    ManyToOneRelationships($select=ReferencingAttribute,ReferencedEntity,ReferencingEntityNavigationPropertyName)";

/// The decimal places of money, which may come from the organisation or from each record's currency.
#[derive(Clone, Copy, Default)]
pub struct MoneyPlaces {
    pub pricing: u32,
    pub base_currency: u32,
    pub any_currency: u32,
}

/// The cast and the query that give the rest of an attribute type's metadata.
pub fn details_of(kind: &str) -> Option<(&'static str, &'static str)> {
    const OPTIONS: &str = "LogicalName&$expand=OptionSet";
    const RANGE: &str = "LogicalName,MinValue,MaxValue";
    const PRECISE_RANGE: &str = "LogicalName,MinValue,MaxValue,Precision";
    Some(match kind {
        "StringType" => ("String", "LogicalName,MaxLength"),
        "MemoType" => ("Memo", "LogicalName,MaxLength"),
        "IntegerType" => ("Integer", RANGE),
        "BigIntType" => ("BigInt", RANGE),
        "DecimalType" => ("Decimal", PRECISE_RANGE),
        "DoubleType" => ("Double", PRECISE_RANGE),
        "MoneyType" => ("Money", "LogicalName,MinValue,MaxValue,Precision,PrecisionSource"),
        "DateTimeType" => ("DateTime", "LogicalName,DateTimeBehavior"),
        "BooleanType" => ("Boolean", OPTIONS),
        "PicklistType" => ("Picklist", OPTIONS),
        "MultiSelectPicklistType" => ("MultiSelectPicklist", OPTIONS),
        "StateType" => ("State", OPTIONS),
        "StatusType" => ("Status", OPTIONS),
        _ => return None,
    })
}

pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub fn type_of(attribute: &Json) -> &str {
    text(&attribute["AttributeTypeName"]["Value"])
}

fn label(json: &Json) -> String {
    json["UserLocalizedLabel"]["Label"].as_str().unwrap_or(text(&json["LocalizedLabels"][0]["Label"])).into()
}

/// `details` holds the cast attributes by name. Links are left without their collections.
pub fn table(definition: &Json, details: &BTreeMap<String, Json>, money: MoneyPlaces) -> Table {
    let (name, id_column) = (text(&definition["LogicalName"]), text(&definition["PrimaryIdAttribute"]));
    // Shadow columns, such as a lookup's name, belong to another.
    let own = items(&definition["Attributes"]).iter().filter(|attribute| text(&attribute["AttributeOf"]).is_empty());
    let columns = own.map(|attribute| {
        let name = text(&attribute["LogicalName"]);
        let is = |flag: &str| attribute[flag].as_bool().unwrap_or(false);
        let kind = type_of(attribute);
        let is_supplied = name == id_column
            || matches!(kind, "OwnerType" | "StateType" | "StatusType" | "BooleanType" | "EntityNameType");
        let is_required =
            matches!(text(&attribute["RequiredLevel"]["Value"]), "ApplicationRequired" | "SystemRequired");
        Column {
            storing: Storing::AsGiven,
            name: name.into(),
            label: label(&attribute["DisplayName"]),
            kind: match kind {
                "UniqueidentifierType" => Some(Kind::Id),
                "LookupType" | "CustomerType" | "OwnerType" => link(definition, name),
                "DateTimeType" if ["createdon", "modifiedon"].contains(&name) => Some(Kind::DateTime { local: true }),
                "BigIntType" if name == "versionnumber" => detailed_kind(kind, &Json::Null, money),
                _ => details.get(name).and_then(|details| detailed_kind(kind, details, money)),
            }
            .unwrap_or_else(|| Kind::Other(kind.trim_end_matches("Type").into())),
            required: is_required && is("IsValidForCreate") && !is_supplied,
            creatable: is("IsValidForCreate"),
            updatable: is("IsValidForUpdate"),
            readable: is("IsValidForRead") && !is("IsSecured"),
        }
    });
    Table {
        name: name.into(),
        collection: text(&definition["EntitySetName"]).into(),
        id_column: id_column.into(),
        name_column: text(&definition["PrimaryNameAttribute"]).into(),
        unique_keys: items(&definition["Keys"])
            .iter()
            .map(|key| items(&key["KeyAttributes"]).iter().map(|column| text(column).into()).collect())
            .collect(),
        columns: columns.collect(),
        made_with_parent: name == "customeraddress",
        ..Table::default()
    }
}

fn link(definition: &Json, column: &str) -> Option<Kind> {
    let relationships =
        items(&definition["ManyToOneRelationships"]).iter().filter(|link| link["ReferencingAttribute"] == column);
    let targets = relationships.flat_map(|link| {
        let tables = match text(&link["ReferencedEntity"]) {
            "owner" => vec!["systemuser", "team"],
            table => vec![table],
        };
        let target = LinkTarget {
            property: text(&link["ReferencingEntityNavigationPropertyName"]).into(),
            collection: String::new(),
        };
        tables.into_iter().map(move |table| (table.to_owned(), target.clone()))
    });
    Some(targets.collect::<BTreeMap<_, _>>()).filter(|targets| !targets.is_empty()).map(Kind::Link)
}

fn detailed_kind(kind: &str, details: &Json, money: MoneyPlaces) -> Option<Kind> {
    let whole = |json: &Json| json.as_i64().and_then(|number| i32::try_from(number).ok());
    let range = |places: u32, unit| {
        let bound = |name: &str, widest| decimal(&details[name].to_string()).unwrap_or(widest);
        let (min, max) = (bound("MinValue", Decimal::MIN), bound("MaxValue", Decimal::MAX));
        Kind::Number(NumberRange { min, max, places, approximate: kind == "DoubleType", unit })
    };
    let precision = || details["Precision"].as_u64().map(|places| places as u32);
    let choices = || {
        let choice = |option: &Json| {
            Some(Choice {
                value: whole(&option["Value"])?,
                label: label(&option["Label"]),
                state: whole(&option["State"]),
            })
        };
        items(&details["OptionSet"]["Options"]).iter().filter_map(choice).collect()
    };
    Some(match kind {
        "StringType" | "MemoType" => {
            Kind::Text { max_length: details["MaxLength"].as_u64().map_or(usize::MAX, |length| length as usize) }
        }
        "IntegerType" | "BigIntType" => range(0, None),
        "DecimalType" | "DoubleType" => range(precision()?, None),
        "MoneyType" => match details["PrecisionSource"].as_u64() {
            Some(1) => range(money.pricing, None),
            Some(2) => range(
                money.base_currency,
                Some(Unit { column: "transactioncurrencyid".into(), most_places: money.any_currency }),
            ),
            _ => range(precision()?, None),
        },
        // The format is no guide: some columns that show a date alone hold a moment.
        "DateTimeType" => match text(&details["DateTimeBehavior"]["Value"]) {
            "DateOnly" => Kind::Date,
            behavior => Kind::DateTime { local: behavior != "TimeZoneIndependent" },
        },
        "BooleanType" => {
            let option = |name: &str| label(&details["OptionSet"][name]["Label"]);
            Kind::Flag { yes: option("TrueOption"), no: option("FalseOption") }
        }
        "PicklistType" => Kind::Choice(choices()),
        "MultiSelectPicklistType" => Kind::Choices(choices()),
        "StateType" => Kind::State(choices()),
        "StatusType" => Kind::Status(choices()),
        _ => return None,
    })
}
