//! Rows as the records that a package carries.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::apply::ledger::Entry;
use crate::model::{Cause, Kind, Value, key};
use crate::source::Row;
use crate::template::{Draft, Mapped, Mapping, Reading, Source};

/// One record of one row.
pub struct Item {
    record: usize,
    pub view: usize,
    /// The view's columns that it sets, in order. A blank cell is absent, unless it clears.
    pub columns: Vec<usize>,
    pub texts: Vec<String>,
    pub key: Vec<String>,
    /// The same for all records that the environment could take for one.
    pub claim: u128,
    /// The same for records that would write the same.
    pub digest: u128,
}

/// What a package holds, for telling each row's outcome later. A stored format.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    /// By view.
    pub sheets: Vec<Sheet>,
    pub rows: Vec<(u32, Vec<Reference>)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sheet {
    pub key_columns: Vec<String>,
    /// Of each record.
    pub keys: Vec<Vec<String>>,
}

/// The template's record, its sheet, and its place there.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reference(pub usize, pub usize, pub usize);

/// A package before it is zipped. A record that several rows repeat is in it once.
pub struct Contents {
    pub inventory: Inventory,
    /// By view.
    pub records: Vec<Vec<Item>>,
    /// For each record of the first view, the others that came in the same rows.
    pub lines: Vec<Vec<Reference>>,
    places: HashMap<u128, usize>,
}

fn text(value: &Value, kind: &Kind) -> String {
    match (value.stored(), kind) {
        (Value::Null, _) => String::new(),
        (Value::Text(text), _) => text.to_string(),
        (Value::Flag(flag), Kind::Flag { yes, no }) => if flag { yes } else { no }.clone(),
        (Value::Number(number), Kind::Choice(choices)) => choices
            .iter()
            .find(|choice| number == choice.value.into())
            .map(|choice| choice.label.clone())
            .unwrap_or_default(),
        (other, _) => other.to_string(),
    }
}

fn is_in_xml(letter: char) -> bool {
    !matches!(letter, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}')
}

fn item(mut draft: Draft, mapping: &Mapping) -> Result<Item, Cause> {
    let record = &mapping.records[draft.record];
    let view = &mapping.views[record.view];
    draft.assignments.sort_by_key(|assignment| assignment.column);
    let (mut columns, mut texts, mut key) = (Vec::new(), Vec::new(), Vec::new());
    for assignment in &draft.assignments {
        let Source::Value(value) = &assignment.source else { unreachable!("the template check refuses links") };
        let text = text(value, &view.column(assignment.column).kind);
        if let Some(letter) = text.chars().find(|letter| !is_in_xml(*letter)) {
            let cause = Cause::bad_value("holds the character U+{}, which no package can carry")
                .with(format!("{:04X}", letter as u32));
            return Err(cause.about(&record.fields[assignment.field].subject).remedy("remove it"));
        }
        if record.key.is_some_and(|index| view.indexes[index].contains(&assignment.column)) {
            key.push(text.clone());
        }
        columns.push(assignment.column);
        texts.push(text);
    }
    let claim = key::fingerprint(&(record.view, key.iter().map(|part| key::coarse(part)).collect::<Vec<_>>()));
    let digest = key::fingerprint(&(record.view, &columns, &texts));
    Ok(Item { record: draft.record, view: record.view, columns, texts, key, claim, digest })
}

/// A row's records, or the outcome of a row that goes into no package.
pub fn items(
    index: u32,
    row: &Row,
    mapping: &Mapping,
    reading: &Reading,
    is_composite: bool,
) -> Result<Vec<Item>, Box<Entry>> {
    let failed = |cause: Cause| Box::new(Entry::failed(index, cause));
    let items: Vec<_> = match mapping.map(row, reading) {
        Mapped::Skipped(reason) => return Err(Entry::skipped(index, reason).into()),
        Mapped::Failed(failure) => return Err(Entry::failed(index, failure).into()),
        Mapped::Drafts(drafts) => {
            drafts.into_iter().map(|draft| item(draft, mapping)).collect::<Result<_, _>>().map_err(failed)?
        }
    };
    let name = |record: usize| &mapping.records[record].name;
    if is_composite && items[0].record != 0 {
        let cause = Cause::bad_value("{} is skipped, so {} has no document to go in");
        return Err(failed(cause.with(name(0)).with(name(items[0].record))));
    }
    for (at, item) in items.iter().enumerate() {
        if let Some(other) = items[..at].iter().find(|other| other.claim == item.claim && other.digest != item.digest) {
            let cause = Cause::bad_value("{} and {} have the same key and different values");
            return Err(failed(cause.with(name(other.record)).with(name(item.record)).remedy("make them agree")));
        }
    }
    Ok(items)
}

impl Contents {
    pub fn new(mapping: &Mapping) -> Self {
        let mut sheets = vec![Sheet::default(); mapping.views.len()];
        for record in &mapping.records {
            let view = &mapping.views[record.view];
            let key = record.key.iter().flat_map(|index| &view.indexes[*index]);
            sheets[record.view].key_columns = key.map(|column| view.column(*column).name.clone()).collect();
        }
        let records = mapping.views.iter().map(|_| Vec::new()).collect();
        Self { inventory: Inventory { sheets, rows: Vec::new() }, records, lines: Vec::new(), places: HashMap::new() }
    }

    pub fn add(&mut self, row: u32, items: Vec<Item>) {
        let mut references: Vec<Reference> = Vec::with_capacity(items.len());
        for mut item in items {
            let records = &mut self.records[item.view];
            let reference = Reference(item.record, item.view, *self.places.entry(item.digest).or_insert(records.len()));
            if reference.2 == records.len() {
                self.inventory.sheets[item.view].keys.push(std::mem::take(&mut item.key));
                match references.first() {
                    _ if item.view == 0 => self.lines.push(Vec::new()),
                    Some(Reference(_, 0, document)) => self.lines[*document].push(reference),
                    _ => {}
                }
                records.push(item);
            }
            references.push(reference);
        }
        self.inventory.rows.push((row, references));
    }
}
