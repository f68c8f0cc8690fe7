//! Reads a value's JSON form. A derived reader would try each variant in turn, and word an error for each miss.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use uuid::Uuid;

use super::Value;

#[derive(Deserialize)]
#[serde(remote = "Value", rename_all = "camelCase")]
enum Tagged {
    Number(Decimal),
    Date(Date),
    Moment(Timestamp),
    Day { date: Date, start: i64, seconds: u32 },
    Choices(Arc<[i32]>),
    Link { table: Arc<str>, id: Uuid },
    Id(Uuid),
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column's value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        Tagged::deserialize(MapAccessDeserializer::new(map))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_keeps_its_stored_form() {
        let stored = r#"[null,true,"date","\"Zoë\"\n\u0001",{"number":"1.5"},{"date":"2027-01-15"},
            {"moment":"2027-01-15T02:00:00Z"},{"day":{"date":"2027-01-15","start":1799971200,"seconds":86400}},
            {"choices":[1,2]},{"id":"00000000-0000-0000-0000-000000000001"},
            {"link":{"table":"contact","id":"00000000-0000-0000-0000-000000000002"}}]"#;
        let values: Vec<Value> = serde_json::from_str(stored).unwrap();
        assert_eq!(values[..3], [Value::Null, Value::Flag(true), Value::Text("date".into())]);
        assert_eq!(sonic_rs::to_string(&values).unwrap(), stored.split_whitespace().collect::<String>());
    }
}
