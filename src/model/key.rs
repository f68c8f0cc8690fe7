//! When two keys are the same, and the record id that a key leads to.

use std::hash::{Hash, Hasher};

use sha1::{Digest, Sha1};
use smol_str::{SmolStr, StrExt};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::Value;

/// Drops what no environment tells apart: letter case and trailing spaces.
pub fn fine(text: &str) -> SmolStr {
    let text = text.trim_end_matches(' ');
    if !text.is_ascii() { text.nfc().flat_map(char::to_lowercase).collect() } else { text.to_ascii_lowercase_smolstr() }
}

/// Also drops what only some environments tell apart: accents, ligatures, width and kana.
///
/// Derived ids rest on this, so it is a stored format.
pub fn coarse(text: &str) -> SmolStr {
    if text.is_ascii() {
        return fine(text);
    }
    let mut folded = String::with_capacity(text.len());
    for letter in text.nfkd().filter(|letter| !is_combining_mark(*letter)).flat_map(char::to_lowercase) {
        match letter {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'þ' => folded.push_str("th"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' | 'ð' => folded.push('d'),
            'ħ' => folded.push('h'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            'ァ'..='ヶ' => folded.extend(char::from_u32(u32::from(letter) - 0x60)),
            _ => folded.push(letter),
        }
    }
    folded.truncate(folded.trim_end_matches(' ').len());
    folded.into()
}

/// Whether two texts that every environment takes for one key are two of Salesforce's short IDs, in which case counts.
pub fn are_different_salesforce_ids(one: &str, other: &str) -> bool {
    let is_id = |text: &str| {
        text.len() == 15 && text.bytes().all(|byte| byte.is_ascii_alphanumeric()) && text[3..10].contains("00")
    };
    let has_both_cases = |text: &str| text.contains(char::is_lowercase) && text.contains(char::is_uppercase);
    one != other && is_id(one) && one.eq_ignore_ascii_case(other) && (has_both_cases(one) || has_both_cases(other))
}

/// Appends a value in a form that is equal for all spellings of it. A stored format.
pub fn append_coarse(bytes: &mut Vec<u8>, value: &Value) {
    let text: SmolStr = match value {
        Value::Text(text) => coarse(text),
        Value::Link { id, .. } | Value::Id(id) => {
            return append_part(bytes, id.as_hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        }
        Value::Null => "".into(),
        Value::Flag(flag) => if *flag { "1" } else { "0" }.into(),
        Value::Number(number) => number.normalize().to_string().into(),
        Value::Date(date) | Value::Day { date, .. } => date.to_string().into(),
        Value::Moment(moment) => moment.as_second().to_string().into(),
        Value::Choices(values) => values.iter().map(|value| format!("{value},")).collect::<String>().into(),
    };
    append_part(bytes, &text);
}

/// The length comes first, so that no text can pass for two parts.
pub fn append_part(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend((text.len() as u32).to_be_bytes());
    bytes.extend(text.as_bytes());
}

const NAMESPACE: Uuid = uuid::uuid!("6f1d3c0a-7b52-4e0b-9a57-3f2c8e41d9b6");

/// The id of a new record with this key, the same in every import, so that a repeated create fails safely.
///
/// `collisions` counts the earlier ids of this key that belong to other records. A stored format.
pub fn derived_id(table: &str, key: &[(&str, &Value)], collisions: u32) -> Uuid {
    let mut key = key.to_vec();
    key.sort_by_key(|(column, _)| *column);
    let mut bytes = Vec::with_capacity(128);
    append_part(&mut bytes, table);
    for (column, value) in key {
        append_part(&mut bytes, column);
        append_coarse(&mut bytes, value);
    }
    bytes.extend(collisions.to_be_bytes());
    // The same as `Uuid::new_v5`, but with the processor's own SHA instructions.
    let hash = Sha1::new_with_prefix(NAMESPACE).chain_update(bytes).finalize();
    uuid::Builder::from_sha1_bytes(std::array::from_fn(|at| hash[at])).into_uuid()
}

/// Names all the records that could answer to a key. A collision only makes rows wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct ConflictKey(u64);

impl ConflictKey {
    /// For an answer that any write could change.
    pub const ANY_WRITE: Self = Self(0);

    pub fn of(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes))
    }

    pub fn record(id: Uuid) -> Self {
        Self::of(id.as_bytes())
    }
}

/// A hash wide enough to stand for the value, within one process.
pub fn fingerprint(value: &impl Hash) -> u128 {
    struct Bytes(Vec<u8>);
    impl Hasher for Bytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend(bytes);
        }
        fn finish(&self) -> u64 {
            xxh3_64(&self.0)
        }
    }
    let mut bytes = Bytes(Vec::with_capacity(128));
    value.hash(&mut bytes);
    xxh3_128(&bytes.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str, collisions: u32) -> Uuid {
        derived_id("contact", &[("mshied_externalidentifier", &Value::Text(text.into()))], collisions)
    }

    #[test]
    fn derived_ids_never_change() {
        assert_eq!(id("S-0001", 0).to_string(), "78df4065-0ef3-5654-a38d-0171792a17a9");
    }

    #[test]
    fn every_spelling_of_a_key_leads_to_one_id() {
        assert_eq!(id("Zoë Straße ", 0), id("ZOE STRASSE", 0));
        assert_eq!(id("ヤマダ", 0), id("やまだ", 0));
        assert_ne!(id("a", 0), id(" a", 0));
        assert_ne!(id("a", 0), id("a", 1));
    }

    #[test]
    fn accents_count_in_the_fine_form() {
        assert_eq!(fine("ZOË "), fine("zoe\u{308}"));
        assert_ne!(fine("Zoë"), fine("Zoe"));
    }
}
