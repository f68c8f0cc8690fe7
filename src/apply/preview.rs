//! A dry run: reads go to the service, and writes to a scratch file that later reads take into account.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write as _};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use uuid::Uuid;

use super::records::{Batch, By, Outcome, Query, Records, Timed};
use crate::model::key::ConflictKey;
use crate::model::{Choice, Column, Fault, Kind, Limits, Needs, Person, Record, Roles, Schema, Value, View};

/// The records as a dry run would have left them. Only their places in the file stay in memory.
pub struct Overlay(Mutex<Scratch>);

struct Scratch {
    file: File,
    length: u64,
    places: HashMap<Uuid, (u64, u32)>,
    /// Every record that has at some time answered to a claim.
    by_claim: std::collections::BTreeSet<(ConflictKey, Uuid)>,
}

impl Overlay {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Mutex::new(Scratch {
            file: tempfile::tempfile()?,
            length: 0,
            places: HashMap::default(),
            by_claim: Default::default(),
        })))
    }
}

/// What a new record holds where its create gives nothing, as far as the schema tells.
fn first_value(column: &Column) -> Value {
    let choice = match &column.kind {
        Kind::State(_) => Some(Choice::FIRST_STATE),
        Kind::Status(choices) => {
            choices.iter().find(|choice| choice.state == Some(Choice::FIRST_STATE)).map(|choice| choice.value)
        }
        _ => None,
    };
    choice.map_or_else(|| column.storing.empty(), |value| Value::Number(value.into()))
}

impl Scratch {
    fn get(&mut self, id: Uuid) -> io::Result<Option<Record>> {
        let Some(&(offset, length)) = self.places.get(&id) else { return Ok(None) };
        let mut bytes = vec![0; length as usize];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bytes)?;
        Ok(Some(Record { id, etag: None, values: serde_json::from_slice(&bytes)? }))
    }

    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let (mut bytes, mut claims, roles) = (Vec::new(), Vec::new(), Roles::of(&batch.view.table));
        for write in &batch.writes {
            let mut values = write
                .held
                .as_ref()
                .map_or_else(|| batch.view.table.columns.iter().map(first_value).collect(), |held| held.values.clone());
            values[0] = Value::Id(write.id);
            write.changes.iter().for_each(|change| values[change.column] = change.after.clone());
            if let Some(name) = roles.name.filter(|name| batch.view.is_computed(*name) && roles.surname.is_some()) {
                let is_renamed =
                    write.changes.iter().any(|it| [roles.given_name, roles.surname].contains(&Some(it.column)));
                let person = Person { birth_date: None, ..Person::of(&roles, |column| values.get(column)) };
                if is_renamed && person.surname.is_some() {
                    // An environment may put the parts in another order, which the schema does not tell.
                    values[name] = Value::Text(person.to_string().into());
                }
            }
            // Records are found by id through `places`.
            batch.view.conflict_keys_of_record(|column| values.get(column).filter(|_| column > 0), &mut claims);
            self.by_claim.extend(claims.drain(..).map(|claim| (claim, write.id)));
            let start = bytes.len();
            serde_json::to_writer(&mut bytes, &values)?;
            self.places.insert(write.id, (self.length + start as u64, (bytes.len() - start) as u32));
        }
        self.file.seek(SeekFrom::Start(self.length))?;
        self.length += bytes.len() as u64;
        self.file.write_all(&bytes)
    }

    fn amend(&mut self, query: &Query, search: &[Value], found: &mut Vec<Record>) -> io::Result<()> {
        let By::Index(index) = query.by else {
            for record in found {
                *record = self.get(record.id)?.unwrap_or_else(|| record.clone());
            }
            return Ok(());
        };
        let claim = query.view.conflict_key_of_search(index, search);
        let mut ids: Vec<_> =
            self.by_claim.range((claim, Uuid::nil())..=(claim, Uuid::max())).map(|(_, id)| *id).collect();
        ids.extend(search[0].id().filter(|_| index == View::BY_ID));
        found.retain(|record| !self.places.contains_key(&record.id));
        for id in ids {
            found.extend(self.get(id)?.filter(|record| {
                let mut claims = Vec::new();
                query.view.conflict_keys_of_record(|column| record.values.get(column), &mut claims);
                claims.contains(&claim)
            }));
        }
        Ok(())
    }
}

pub struct Preview {
    pub service: Arc<dyn Records>,
    pub overlay: Arc<Overlay>,
}

impl Preview {
    fn with_scratch(&self, work: impl FnOnce(&mut Scratch) -> io::Result<()>) -> Result<(), Fault> {
        work(&mut self.overlay.0.lock().unwrap_or_else(PoisonError::into_inner))
            .map_err(|error| Fault::Permanent(format!("The dry run's temporary file failed: {error}.")))
    }
}

#[async_trait]
impl Records for Preview {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        self.service.schema(needs, limits).await
    }

    fn capacity(&self) -> usize {
        self.service.capacity()
    }

    async fn find(&self, query: &Query, limits: Limits) -> Timed<Result<Vec<Vec<Record>>, Fault>> {
        let Timed { value, took } = self.service.find(query, limits).await;
        let value = value.and_then(|mut results| {
            let mut pairs = query.searches.iter().zip(&mut results);
            self.with_scratch(|scratch| pairs.try_for_each(|(search, found)| scratch.amend(query, search, found)))?;
            Ok(results)
        });
        Timed { value, took }
    }

    async fn write(&self, batch: &Batch, _: Limits) -> Timed<Vec<Outcome>> {
        let stored = self.with_scratch(|scratch| scratch.write(batch));
        let outcome = |id| stored.clone().map_or_else(Outcome::NotAttempted, |()| Outcome::Applied(id));
        Timed { value: batch.writes.iter().map(|write| outcome(write.id)).collect(), took: Duration::ZERO }
    }
}
