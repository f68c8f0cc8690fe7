//! A template as it is written. The doc comments here become the JSON Schema's descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use toml::Spanned;

use super::guards::Guards;
use super::schedule::ScheduleBlock;
use crate::settings::Tuning;

/// How the rows of a file become records.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Document {
    /// Imports of one name apply in the order submitted.
    pub name: At<String>,
    /// An expression. A row for which it is true is skipped.
    pub skip_row_if: Option<At<String>>,
    /// Skip rows that equal what was last imported successfully, without reading their records.
    #[serde(default)]
    pub delta: bool,
    #[serde(default)]
    pub settings: Tuning,
    #[serde(default)]
    pub target: TargetOptions,
    #[serde(default)]
    pub source: SourceOptions,
    /// The drop folder that its files come to, and when they are picked up.
    pub schedule: Option<ScheduleBlock>,
    /// When to stop an import because too many rows fail.
    #[serde(default)]
    pub guards: Guards,
    /// Expressions that work as further columns of the file.
    #[serde(default, rename = "virtual")]
    pub virtuals: BTreeMap<String, At<String>>,
    /// The records that each row writes.
    #[serde(rename = "record")]
    pub records: Vec<RecordBlock>,
    /// Translations from the file's values to the target's values or labels.
    #[serde(default)]
    pub datasets: BTreeMap<String, BTreeMap<String, At<Scalar>>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TargetOptions {
    pub kind: TargetKind,
    /// Skip custom plug-ins and workflows. Needs the prvBypassCustomBusinessLogic privilege.
    pub bypass_plugins: bool,
    /// Do not trigger Power Automate flows.
    pub bypass_flows: bool,
    /// The company of an ERP. For Business Central, its name. For Finance and Operations, its id.
    pub company: Option<String>,
    /// Business Central: a custom API, as "publisher/group/version".
    pub api: Option<String>,
    /// Finance and Operations: the data project to import through. One is made when unset.
    pub project: Option<String>,
    /// Finance and Operations: the name of an XML source data format.
    pub format: Option<String>,
    /// Finance and Operations: a composite entity, whose document is the first record and whose lines are the others.
    pub composite: Option<String>,
    /// Finance and Operations: the text of a Manifest.xml that was exported from a data project.
    pub manifest: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TargetKind {
    #[default]
    Dataverse,
    BusinessCentral,
    FinanceOperations,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SourceOptions {
    /// How dates are written, such as "%m/%d/%Y". Needed only where the file's dates read two ways.
    pub date_format: Option<At<String>>,
    /// The IANA zone of the file's dates. The importing user's when unset, unless that is UTC.
    pub time_zone: Option<At<String>>,
    /// Needed only where the file's numbers read two ways.
    pub decimal_mark: Option<DecimalMarkName>,
    /// The workbook's sheet.
    pub sheet: Option<String>,
    /// The character between cells.
    pub separator: Option<char>,
    /// The text encoding, such as "windows-1252". UTF-8 when unset.
    pub encoding: Option<At<String>>,
    /// The header's line or sheet row.
    pub header_row: Option<u32>,
    /// The columns of a fixed-width file.
    pub layout: Vec<LayoutColumn>,
    /// The cells that mean "no value". When unset: null, NULL, \N, N/A, n/a, NaN, and dates of all zeros.
    pub blank_values: Option<Vec<Scalar>>,
    /// Lines that are no records, such as "Printed on *", by their first filled cell. * stands for any text.
    pub skip_lines: Vec<At<String>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Mark")]
pub enum DecimalMarkName {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LayoutColumn {
    pub name: String,
    /// The first character's position, from 1.
    pub start: u32,
    pub length: u32,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordBlock {
    /// Names the record in errors and in other records' links.
    pub name: At<String>,
    /// The table's logical name.
    pub table: At<String>,
    /// The columns that identify the record.
    #[serde(default)]
    pub key: Vec<At<String>>,
    /// Sets of columns to find the record by, in order, when the key is blank or unknown.
    #[serde(default, rename = "match")]
    pub rules: Vec<Vec<At<String>>>,
    #[serde(default)]
    pub mode: Mode,
    /// The record is skipped when all these columns of the file are blank.
    #[serde(default)]
    pub skip_if_blank: Vec<At<String>>,
    /// An expression. The record is skipped when it is true.
    pub skip_if: Option<At<String>>,
    /// Repeats the block, with `<n>` standing for 1 to this number, or for each item of this list.
    pub slots: Option<Slots>,
    /// The value of each column, by its logical name.
    pub fields: BTreeMap<String, At<TextOr<FieldBlock>>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number of slots, or a list of their names")]
pub enum Slots {
    Count(u8),
    Names(Vec<Scalar>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Upsert,
    /// An existing record is left as it is.
    CreateOnly,
    /// A row without an existing record fails.
    UpdateOnly,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FieldBlock {
    /// Text, in which {Column} is a cell.
    pub value: Option<Scalar>,
    /// An expression, in which {Column} is a cell.
    pub expr: Option<String>,
    /// Links to another record of the same row, by its name.
    pub record: Option<String>,
    /// Stands in for a blank value.
    pub default: Option<Scalar>,
    /// The dataset that translates the value.
    pub dataset: Option<String>,
    pub blank: Blank,
    pub write: WritePolicy,
    /// Adds to a multi-select column's choices instead of replacing them.
    pub append: bool,
    /// Rounds a number that has more decimal places than the column.
    pub round: bool,
    /// Puts zeros before a text of digits that is shorter than this.
    pub pad: u8,
    /// How this column's dates are written, where that differs from the rest of the file.
    pub date_format: Option<String>,
    /// The table to look the value up in.
    pub lookup: Option<String>,
    /// The column of that table to match, or several columns with a value each.
    #[serde(rename = "match")]
    pub matching: Option<TextOr<BTreeMap<String, Scalar>>>,
    pub if_missing: IfMissing,
}

/// What a blank value does to an existing record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Blank {
    #[default]
    Keep,
    Clear,
}

/// When a value is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WritePolicy {
    #[default]
    Overwrite,
    IfEmpty,
    OnCreate,
}

/// What a lookup does when no record matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum IfMissing {
    #[default]
    Fail,
    /// Looks up the field's default instead.
    Default,
    Create,
}

/// A value with its byte offset in the template.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub offset: usize,
    pub value: T,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { offset: spanned.span().start, value: spanned.into_inner() })
    }
}

/// Text, which may be written as a bare number or boolean.
#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: String,
    /// A bare number has a decimal point, whatever the file uses.
    pub is_number: bool,
}

/// A short form or a table. An untagged enum would lose the table's own error messages.
#[derive(Clone, Debug)]
pub enum TextOr<T> {
    Text(Scalar),
    Table(T),
}

struct TextOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrVisitor<T> {
    type Value = TextOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(TextOr::Text(Scalar { text: text.into(), is_number: false }))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Self::Value, E> {
        self.visit_str(&flag.to_string())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(TextOr::Text(Scalar { text: number.to_string(), is_number: true }))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(TextOr::Text(Scalar { text: number.to_string(), is_number: true }))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(map)).map(TextOr::Table)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrVisitor(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match TextOr::<de::IgnoredAny>::deserialize(deserializer)? {
            TextOr::Text(scalar) => Ok(scalar),
            TextOr::Table(_) => Err(de::Error::custom("expected text in quotes")),
        }
    }
}

macro_rules! inline_schema {
    ($name:ident $(<$inner:ident>)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$inner: JsonSchema>)? JsonSchema for $name$(<$inner>)? {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(At<T>, |generator| generator.subschema_for::<T>());
inline_schema!(Scalar, |_| json_schema!({ "type": ["string", "number", "boolean"] }));
inline_schema!(TextOr<T>, |generator| json_schema!({
    "anyOf": [generator.subschema_for::<Scalar>(), generator.subschema_for::<T>()]
}));
