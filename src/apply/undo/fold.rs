//! Reduces an import's ledger to one item for each record. Values wait on disk; only keys and places are in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::order::Links;
use super::plan::{Creation, Item, Plan, RecordKey, Sequence, Written};
use crate::apply::Change;
use crate::apply::ledger::{Answer, Entry, Fate, RecordResult, Segment, SentWrite};
use crate::history::RecordHash;
use crate::model::Value;
use crate::store::{Resumable, Spill, StoreError};

/// A ring goes in one transaction, which holds 1,000 calls at most: two for each record.
const LARGEST_RING: usize = 500;
/// How long after it left a write can still land: the wait for its answer, and the time to settle.
const LATEST_LANDING_SECONDS: i64 = 300;

/// A write that landed, or may have.
#[derive(Serialize, Deserialize)]
struct Landing {
    /// Its place among all the import's writes.
    number: u64,
    table: Arc<str>,
    id: Uuid,
    row: u32,
    creates: bool,
    is_sure: bool,
    seconds: (i64, i64),
    columns: Vec<Written>,
    delta_key: Option<RecordHash>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Fold {
    plan: Plan,
    sent: u64,
    /// By row and draft, the writes without a certain answer, each with the record that it belongs to.
    unanswered: BTreeMap<u64, Vec<(RecordKey, Landing)>>,
    #[serde(skip)]
    landings: Spill,
    /// A part's writes belong to its parent.
    places: Vec<(RecordKey, u64)>,
    /// Records that are no longer this import's to undo.
    settled: Vec<RecordKey>,
    edited: HashSet<RecordHash>,
}

fn written(names: &[String], write: SentWrite) -> Vec<Written> {
    let name = |column: usize| names[column].clone();
    let befores = write.before.into_iter().chain(std::iter::repeat(Value::Null));
    let changed = Arc::unwrap_or_clone(write.after).into_iter().zip(befores);
    let changed =
        changed.map(|(Change { column, after }, before)| Written { name: name(column), before, afters: vec![after] });
    let reset =
        write.resets.into_iter().map(|(column, before)| Written { name: name(column.into()), before, afters: vec![] });
    changed.chain(reset).collect()
}

/// Several writes to one record: the first value before, and the last after.
fn merge<'a>(landings: impl IntoIterator<Item = &'a Landing>) -> Vec<Written> {
    let mut columns = Vec::<Written>::new();
    for landing in landings {
        for column in &landing.columns {
            match columns.iter_mut().find(|earlier| earlier.name == column.name) {
                Some(earlier) if landing.is_sure => earlier.afters.clone_from(&column.afters),
                Some(earlier) => earlier.afters.extend_from_slice(&column.afters),
                None => columns.push(column.clone()),
            }
        }
    }
    columns
}

/// A row and a draft as one number, which a JSON object can have as its key.
fn place_of(row: u32, draft: u16) -> u64 {
    u64::from(row) << 16 | u64::from(draft)
}

impl Resumable for Fold {
    fn spill(&mut self) -> &mut Spill {
        &mut self.landings
    }
}

impl Fold {
    /// Takes the import's next segment.
    pub fn read(&mut self, segment: Segment) -> Result<(), StoreError> {
        let at = segment.at.as_second();
        for entry in segment.entries {
            self.plan.periods.apply(&entry);
            match entry {
                Entry::Sent { table, columns, creates, writes } => {
                    for write in writes {
                        let SentWrite { id, row, draft, delta_key, .. } = write;
                        let owner = write.part_of.as_ref().and_then(RecordKey::linked_by);
                        let (columns, seconds) = (written(&columns, write), (at, at + LATEST_LANDING_SECONDS));
                        let (number, table, is_sure) = (self.sent, table.clone(), false);
                        let owner = owner.unwrap_or(RecordKey::of(&table, id));
                        let landing = Landing { number, table, id, row, creates, is_sure, seconds, columns, delta_key };
                        self.unanswered.entry(place_of(row, draft)).or_default().push((owner, landing));
                        self.sent += 1;
                    }
                }
                Entry::Answered(answers) => answers
                    .into_iter()
                    .try_for_each(|(row, draft, answer)| self.answer(place_of(row, draft), answer, at))?,
                Entry::Succeeded { row, records } => self.close(row, Some(&records))?,
                Entry::Failed { row, .. } | Entry::Skipped { row, .. } => self.close(row, None)?,
                Entry::Reopened(rows) => rows.iter().try_for_each(|reopening| self.close(reopening.row, None))?,
                Entry::Edited(record) => drop(self.edited.insert(record)),
                _ => {}
            }
        }
        Ok(())
    }

    fn answer(&mut self, place: u64, answer: Answer, at: i64) -> Result<(), StoreError> {
        let Some(sends) = self.unanswered.get_mut(&place) else { return Ok(()) };
        match answer {
            Answer::Unknown { .. } | Answer::LandsBy(_) => {}
            Answer::NotApplied => drop(sends.pop()),
            Answer::Landed(id, _) => {
                let Some((mut owner, mut landing)) = sends.pop() else { return Ok(()) };
                // Some services choose a new record's id themselves.
                if owner == RecordKey::of(&landing.table, landing.id) {
                    owner = RecordKey::of(&landing.table, id);
                }
                (landing.id, landing.is_sure, landing.seconds.1) = (id, true, landing.seconds.1.min(at));
                self.places.push((owner, self.landings.push(&landing)?));
            }
        }
        Ok(())
    }

    /// Keeps a row's unanswered writes as doubtful. A row that succeeded names its records, and it created no others.
    fn close(&mut self, row: u32, records: Option<&[RecordResult]>) -> Result<(), StoreError> {
        for (owner, landing) in self
            .unanswered
            .extract_if(place_of(row, 0)..=place_of(row, u16::MAX), |_, _| true)
            .flat_map(|(_, sends)| sends)
        {
            self.plan.had_doubts = true;
            if !landing.creates || records.is_none_or(|records| records.iter().any(|record| record.id == landing.id)) {
                self.places.push((owner, self.landings.push(&landing)?));
            }
        }
        Ok(())
    }

    /// Takes a segment of an earlier undo of this import.
    pub fn read_undo(&mut self, segment: Segment) {
        for entry in segment.entries {
            let Entry::Undone(undone) = entry else { continue };
            // A record or a value that was kept may since have lost what kept it. An edited value stays edited.
            let is_kept = undone.was_created && undone.fate == Fate::LeftAlone;
            if !is_kept && undone.fate != Fate::Refused && !undone.left.iter().any(|left| left.is_confirmed) {
                self.settled.push(RecordKey::of(&undone.table, undone.id));
            }
        }
    }

    pub fn finish(mut self) -> Result<Sequence, StoreError> {
        while let Some(place) = self.unanswered.keys().next() {
            self.close((place >> 16) as u32, None)?;
        }
        let mut places = std::mem::take(&mut self.places);
        places.sort_unstable();
        self.settled.sort_unstable();
        let (mut items, mut restores, mut removals) = (Spill::default(), Vec::new(), Vec::new());
        for group in places.chunk_by(|one, next| one.0 == next.0) {
            let landings = group.iter().map(|(_, place)| self.landings.get(*place)).collect::<Result<_, _>>()?;
            for (number, item) in self.items_of(group[0].0, landings) {
                self.plan.include(&item);
                match item.creation {
                    Some(_) => removals.push((number, items.push(&item)?, item.key())),
                    None => restores.push((number, items.push(&item)?)),
                }
            }
        }
        drop((places, self.landings, self.settled));
        let mut places = parents_first(removals, &mut items)?;
        // The last write is taken back first, which frees a unique value before an earlier record wants it back.
        restores.sort_unstable();
        places.extend(restores.into_iter().map(|(_, place)| (place, None)));
        Ok(Sequence { plan: self.plan, items, places })
    }

    /// One record's items, with the number of each one's first write. Its parts are apart unless it was created.
    fn items_of(&self, owner: RecordKey, mut landings: Vec<Landing>) -> Vec<(u64, Item)> {
        let key = |landing: &Landing| RecordKey::of(&landing.table, landing.id);
        landings.sort_by_key(|landing| (key(landing) != owner, key(landing), landing.number));
        let item = |writes: &[Landing], all: &[Landing]| {
            let Landing { number, table, id, row, delta_key, .. } = &writes[0];
            let (first, last) = all.iter().fold((i64::MAX, i64::MIN), |(first, last), landing| {
                (first.min(landing.seconds.0), last.max(landing.seconds.1))
            });
            let is_sure = writes.iter().any(|write| write.creates && write.is_sure);
            let is_created = is_sure || writes[0].creates;
            let creation = is_created.then(|| Creation {
                is_sure,
                may_change_late: all.iter().any(|write| !write.is_sure && !write.creates),
                was_edited: self.edited.contains(&RecordHash::of(table, *id)),
                writes: all.len() as u32,
                seconds: last - first,
                parts: Vec::new(),
            });
            let columns = merge(writes.iter().filter(|write| is_created || !write.creates));
            (
                *number,
                Item {
                    table: table.clone(),
                    id: *id,
                    row: *row,
                    columns,
                    creation,
                    ring: None,
                    is_in_doubt: writes.iter().all(|write| !write.is_sure),
                    delta_key: *delta_key,
                },
            )
        };
        let records = || landings.chunk_by(|one, next| key(one) == key(next));
        let mut items: Vec<_> = records().map(|writes| item(writes, writes)).collect();
        if let Some((number, mut parent)) = records().next().map(|writes| item(writes, &landings))
            && parent.key() == owner
            && let Some(creation) = &mut parent.creation
        {
            creation.parts = items.drain(..).skip(1).map(|(_, part)| (part.id, part.columns)).collect();
            items.push((number, parent));
        }
        items.retain(|(_, item)| self.settled.binary_search(&item.key()).is_err());
        items
    }
}

/// Takes each created record's number, place and key. Gives its place and ring.
fn parents_first(
    mut removals: Vec<(u64, u64, RecordKey)>,
    items: &mut Spill,
) -> Result<Vec<(u64, Option<u32>)>, StoreError> {
    removals.sort_unstable();
    let mut by_key: Vec<_> = (0..removals.len() as u32).collect();
    let key = |record: &u32| removals[*record as usize].2;
    by_key.sort_unstable_by_key(key);
    let mut links = Links::default();
    for (_, place, _) in &removals {
        let item: Item = items.get(*place)?;
        let linked = item.columns.iter().flat_map(|column| &column.afters).filter_map(RecordKey::linked_by);
        links.push(linked.filter_map(|linked| Some(by_key[by_key.binary_search_by_key(&linked, key).ok()?])));
    }
    drop(by_key);
    let mut places = Vec::with_capacity(removals.len());
    links.parents_first(|records| {
        let ring = (2..=LARGEST_RING).contains(&records.len()).then_some(records[0]);
        places.extend(records.iter().map(|record| (removals[*record as usize].1, ring)));
    });
    Ok(places)
}
