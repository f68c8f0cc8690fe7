//! What the target has said, for as long as none of our writes can have changed it.
//!
//! A write never edits an answer here: it makes it stale, and the next row that needs it asks
//! again. So defaults, plug-ins and the server's own idea of equal keys all count.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use crate::apply::records::By;
use crate::model::key::{ConflictKey, fingerprint};
use crate::model::{Record, Value, View};

/// Lookup answers that no row in the window needs are kept for later rows, up to this many.
const MOST_IDLE_ANSWERS: usize = 20_000;
const LEAST_SWEEP: usize = 50_000;

pub type SearchKey = u128;
pub type Found = Arc<[Arc<Record>]>;

pub struct Search<'a> {
    pub view: usize,
    pub by: By,
    pub values: &'a [Value],
    /// Whether later rows are likely to ask the same.
    pub is_lookup: bool,
}

/// The searches that one row has made, and whether it waits for any.
#[derive(Default)]
pub struct Asked {
    keys: Vec<SearchKey>,
    awaited: u32,
}

impl Asked {
    pub fn is_waiting(&self) -> bool {
        self.awaited > 0
    }

    /// Notes an answer, and tells whether it was the last.
    pub fn answered(&mut self) -> bool {
        self.awaited = self.awaited.saturating_sub(1);
        self.awaited == 0
    }
}

struct Answer {
    view: usize,
    values: Vec<Value>,
    claims: Vec<ConflictKey>,
    /// How many of the claims, from the first, a write that changes the answer may have.
    telling_claims: usize,
    state: State,
    users: u32,
    is_lookup: bool,
}

enum State {
    Stale,
    Awaited(Vec<u32>),
    Read { found: Found, at: u64 },
}

/// Searches on their way to the target.
pub struct PendingRead {
    pub view: usize,
    pub by: By,
    keys: Vec<SearchKey>,
    at: u64,
}

#[derive(Default)]
pub struct ReadCache {
    answers: HashMap<SearchKey, Answer>,
    wanted: BTreeMap<(usize, By), VecDeque<SearchKey>>,
    /// When each claim was last written, on a clock that ticks at each write and read.
    written: HashMap<ConflictKey, u64>,
    clock: u64,
    reading_since: Vec<u64>,
    idle: usize,
}

impl Answer {
    fn is_awaited(&self) -> bool {
        matches!(self.state, State::Awaited(_))
    }

    fn fresh(&self, written: &HashMap<ConflictKey, u64>) -> Option<&Found> {
        let State::Read { found, at } = &self.state else { return None };
        // Writing a parent can make or change its children, as it does a contact's addresses.
        let records = self.values.iter().filter_map(Value::id).chain(found.iter().map(|record| record.id));
        let mut claims = self.claims[..self.telling_claims].iter().copied().chain(records.map(ConflictKey::record));
        claims.all(|claim| written.get(&claim).is_none_or(|when| when < at)).then_some(found)
    }
}

/// With the number of telling ones.
fn claims_of(view: &View, search: &Search) -> (Vec<ConflictKey>, usize) {
    let By::Index(index) = search.by else { return (vec![ConflictKey::ANY_WRITE], 1) };
    let mut claims = vec![view.conflict_key_of_search(index, search.values)];
    claims.extend(view.conflict_keys_of_computed_search(index, search.values));
    let telling_claims = claims.len();
    if search.values.len() > 1 {
        claims.extend(
            view.indexes[index]
                .iter()
                .zip(search.values)
                .map(|(column, value)| view.conflict_key_of_part(index, *column, value)),
        );
    }
    (claims, telling_claims)
}

impl ReadCache {
    /// The answer, adding what it depends on to `reads`. Without one, the row is woken when it comes.
    pub fn ask(
        &mut self,
        view: &View,
        search: &Search,
        row: u32,
        asked: &mut Asked,
        reads: &mut Vec<ConflictKey>,
    ) -> Option<Found> {
        let key = fingerprint(&(search.view, search.by, search.values));
        let answer = self.answers.entry(key).or_insert_with(|| {
            self.idle += 1;
            let (claims, telling_claims) = claims_of(view, search);
            Answer {
                view: search.view,
                values: search.values.into(),
                claims,
                telling_claims,
                state: State::Stale,
                users: 0,
                is_lookup: false,
            }
        });
        answer.is_lookup |= search.is_lookup;
        if !asked.keys.contains(&key) {
            asked.keys.push(key);
            self.idle -= usize::from(answer.users == 0);
            answer.users += 1;
        }
        reads.extend(&answer.claims);
        if let Some(found) = answer.fresh(&self.written) {
            return Some(found.clone());
        }
        match &mut answer.state {
            State::Awaited(rows) => rows.push(row),
            state => {
                *state = State::Awaited(vec![row]);
                self.wanted.entry((search.view, search.by)).or_default().push_back(key);
            }
        }
        asked.awaited += 1;
        None
    }

    /// The records that a row's searches found, as far as the answers still hold, each with its view.
    pub fn records<'a>(&'a self, asked: &'a Asked) -> impl Iterator<Item = (usize, &'a Record)> {
        let answers = asked.keys.iter().filter_map(|key| self.answers.get(key)).filter(|answer| !answer.is_lookup);
        answers.flat_map(|answer| {
            let found = answer.fresh(&self.written).into_iter().flat_map(|found| found.iter());
            found.map(|record| (answer.view, &**record))
        })
    }

    /// For a row that leaves the window.
    pub fn release(&mut self, asked: &Asked) {
        for key in &asked.keys {
            let Some(answer) = self.answers.get_mut(key) else { continue };
            answer.users -= 1;
            if answer.users == 0 && (answer.is_lookup || answer.is_awaited()) {
                self.idle += 1;
            } else if answer.users == 0 {
                self.answers.remove(key);
            }
        }
        if self.idle > MOST_IDLE_ANSWERS {
            self.answers.retain(|_, answer| answer.users > 0 || answer.is_awaited());
            self.idle = self.answers.values().filter(|answer| answer.users == 0).count();
        }
    }

    /// Makes a row ask again for all that it was told.
    pub fn distrust(&mut self, asked: &Asked) {
        for key in &asked.keys {
            if let Some(Answer { state: state @ State::Read { .. }, .. }) = self.answers.get_mut(key) {
                *state = State::Stale;
            }
        }
    }

    pub fn note_write(&mut self, claims: &[ConflictKey]) {
        self.clock += 1;
        self.written.extend(claims.iter().chain([&ConflictKey::ANY_WRITE]).map(|claim| (*claim, self.clock)));
        if self.written.len() > LEAST_SWEEP.max(4 * self.answers.len()) {
            for answer in self.answers.values_mut() {
                if matches!(answer.state, State::Read { .. }) && answer.fresh(&self.written).is_none() {
                    answer.state = State::Stale;
                }
            }
            let oldest_read = self.reading_since.iter().min().copied().unwrap_or(u64::MAX);
            self.written.retain(|_, when| *when > oldest_read);
        }
    }

    /// How many searches wait to be sent, by view and index.
    pub fn wanted(&self) -> impl Iterator<Item = (usize, By, usize)> {
        self.wanted.iter().filter(|(_, keys)| !keys.is_empty()).map(|((view, by), keys)| (*view, *by, keys.len()))
    }

    pub fn is_reading(&self) -> bool {
        !self.reading_since.is_empty() || self.wanted().next().is_some()
    }

    pub fn begin(&mut self, view: usize, by: By, most: usize) -> (PendingRead, Vec<Vec<Value>>) {
        let wanted = self.wanted.entry((view, by)).or_default();
        let keys: Vec<_> = wanted.drain(..most.min(wanted.len())).collect();
        let searches = keys.iter().map(|key| self.answers[key].values.clone()).collect();
        self.clock += 1;
        self.reading_since.push(self.clock);
        (PendingRead { view, by, keys, at: self.clock }, searches)
    }

    /// Takes the target's answers, or puts the searches back. Returns a row for each wait that has ended.
    pub fn end(&mut self, reading: PendingRead, results: Option<Vec<Vec<Record>>>) -> Vec<u32> {
        self.reading_since.retain(|at| *at != reading.at);
        let Some(results) = results else {
            let wanted = self.wanted.entry((reading.view, reading.by)).or_default();
            reading.keys.into_iter().rev().for_each(|key| wanted.push_front(key));
            return Vec::new();
        };
        let mut woken = Vec::new();
        for (key, records) in reading.keys.iter().zip(results) {
            let Some(answer) = self.answers.get_mut(key) else { continue };
            let read = State::Read { found: records.into_iter().map(Arc::new).collect(), at: reading.at };
            if let State::Awaited(rows) = std::mem::replace(&mut answer.state, read) {
                woken.extend(rows);
            }
        }
        woken
    }
}
