//! Writes JSON objects.

use std::io::Write as _;

use crate::model::Value;

/// A member's name.
pub trait Key {
    fn append_to(&self, bytes: &mut Vec<u8>);
}

impl Key for str {
    fn append_to(&self, bytes: &mut Vec<u8>) {
        let _ = sonic_rs::to_writer(bytes, self);
    }
}

/// A name that is encoded once for many records.
pub struct Name(Vec<u8>);

impl Name {
    pub fn new(name: &str) -> Self {
        let mut encoded = Vec::new();
        name.append_to(&mut encoded);
        Self(encoded)
    }
}

impl Key for Name {
    fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.0);
    }
}

/// Builds a JSON object directly, which keeps decimals exact and spares a tree for each record.
pub struct Object<'a> {
    bytes: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> Object<'a> {
    pub fn begin(bytes: &'a mut Vec<u8>) -> Self {
        bytes.push(b'{');
        Self { bytes, is_empty: true }
    }

    pub fn member(&mut self, name: &(impl Key + ?Sized), value: &impl serde::Serialize) {
        self.name(name);
        let _ = sonic_rs::to_writer(&mut *self.bytes, value);
    }

    /// For any value but a link, which each service spells in its own way.
    pub fn value(&mut self, name: &(impl Key + ?Sized), value: &Value) {
        match value {
            Value::Text(text) => self.member(name, text),
            Value::Null => self.member(name, &()),
            Value::Flag(flag) => self.member(name, flag),
            Value::Number(number) => {
                self.name(name);
                let _ = write!(self.bytes, "{number}");
            }
            other => self.member(name, &format_args!("{}", other.stored())),
        }
    }

    /// Begins an object inside this one.
    pub fn object(&mut self, name: &(impl Key + ?Sized)) -> Object<'_> {
        self.name(name);
        Object::begin(self.bytes)
    }

    fn name(&mut self, name: &(impl Key + ?Sized)) {
        if !std::mem::take(&mut self.is_empty) {
            self.bytes.push(b',');
        }
        name.append_to(self.bytes);
        self.bytes.push(b':');
    }

    pub fn end(self) {
        self.bytes.push(b'}');
    }
}
