//! The record history: which imports wrote or confirmed a record, which of its columns, and in what order.
//!
//! It holds hashes and no values, which the ledgers have, and it outlives the runs that made it. A pipeline has one
//! [`Touch`] for each record, so adding to the history and asking it cost the same after any number of imports.
//! Touches only ever join, so any process may add a turn's, and may do so twice.

mod excerpt;
mod sequence;
mod touch;

pub use excerpt::{Excerpt, Mention};
use futures::{StreamExt, TryStreamExt, stream};
pub use sequence::{Counts, Cursor, Position, Turn};
use sequence::{Pipeline, Sequence};
pub use touch::{ColumnBits, RecordHash, Touch};
use uuid::Uuid;

use crate::store::{Condition, Store, StoreError, document, packed};

/// A part is then under a megabyte.
const TOUCHES_PER_PART: u64 = 32_000;
const TRANSFERS_AT_ONCE: usize = 8;

/// The history of one destination. [`StoreError::Unreadable`] means that it must be discarded and built again.
pub struct History<'a> {
    store: &'a dyn Store,
    folder: String,
    /// As it was last read.
    sequence: Sequence,
}

fn sequence_path(folder: &str) -> String {
    format!("{folder}/sequence.json")
}

impl<'a> History<'a> {
    /// Where there is none, or it is damaged, `imports` is awaited. It gives them the oldest first, each with
    /// its pipeline and whether it has been undone.
    pub async fn open(
        store: &'a dyn Store,
        folder: String,
        new_epoch: Uuid,
        imports: impl Future<Output = Result<Vec<(String, Cursor, bool)>, StoreError>>,
    ) -> Result<Self, StoreError> {
        let path = sequence_path(&folder);
        let stored = store.get(&path).await?;
        if let Some(blob) = &stored
            && let Some(sequence) = document::decode_if_whole(&path, &blob.bytes)?
        {
            return Ok(Self { store, folder, sequence });
        }
        let mut history = Self { store, folder, sequence: Sequence { epoch: new_epoch, ..Sequence::default() } };
        let mut positions = Vec::new();
        for (pipeline, cursor, is_undone) in imports.await? {
            let position = history.sequence.enter(&pipeline, cursor, None, &[]);
            let undone = &mut history.sequence.pipelines.entry(pipeline).or_default().undone;
            undone.extend(is_undone.then_some(position.first.number));
            positions.push((cursor.run, Position { ended: Some(history.sequence.counts()), ..position }));
        }
        let saves: Vec<_> = positions.iter().map(|(run, position)| history.save_position(*run, position)).collect();
        stream::iter(saves).buffer_unordered(TRANSFERS_AT_ONCE).try_collect::<()>().await?;
        let condition = stored.map_or(Condition::Absent, |blob| Condition::Unchanged(blob.version));
        match store.put(&path, document::encode(&history.sequence), condition).await {
            // Another process has built one meanwhile.
            Err(StoreError::Conflict(_)) => history.sequence = document::require(store, &path).await?,
            stored => drop(stored?),
        }
        Ok(history)
    }

    /// The next [`Self::open`] builds another.
    pub async fn discard(&self) -> Result<(), StoreError> {
        tracing::warn!("the record history is damaged, and will be rebuilt");
        self.store.delete(&sequence_path(&self.folder)).await
    }

    /// The runs of a pipeline's latest turns, the last first.
    pub fn recent_runs(&self, pipeline: &str) -> Vec<Uuid> {
        self.pipeline(pipeline).recent.into()
    }

    /// Where an import would stand if it were submitted now.
    pub fn next_position(&self) -> Position {
        Position { submitted: self.sequence.counts(), ..Position::default() }
    }

    /// The turns that may have done more than the history holds.
    pub fn open_turns(&self) -> Vec<(Turn, Cursor)> {
        let pipelines = self.sequence.pipelines.iter();
        let turns = pipelines.flat_map(|(name, pipeline)| pipeline.open.iter().map(move |open| (name, open)));
        turns.map(|(name, (number, cursor))| (Turn { pipeline: name.clone(), number: *number }, *cursor)).collect()
    }

    pub async fn position(&self, run: Uuid) -> Result<Option<Position>, StoreError> {
        Ok(document::load(self.store, &self.position_path(run)).await?.map(|(position, _)| position))
    }

    /// Gives an attempt its turn, once. `unfinished` are the runs that have not ended.
    pub async fn enter(&mut self, pipeline: &str, cursor: Cursor, unfinished: &[Uuid]) -> Result<(), StoreError> {
        let earlier = self.position(cursor.run).await?;
        if earlier.as_ref().is_some_and(|position| position.turns.contains_key(&cursor.attempt)) {
            return Ok(());
        }
        let position = self.update(|all| all.enter(pipeline, cursor, earlier.as_ref(), unfinished)).await?;
        self.save_position(cursor.run, &position).await
    }

    /// For an import that turns out to bring an earlier one's data.
    pub async fn set_source(&mut self, run: Uuid, position: Position, source: Turn) -> Result<(), StoreError> {
        let reruns = position.turns.values().map(|number| (*number, (position.first.number, source.clone())));
        self.update_pipeline(&position.first.pipeline, |pipeline| pipeline.reruns.extend(reruns.clone())).await?;
        self.save_position(run, &Position { source, ..position }).await
    }

    pub async fn note_end(&self, run: Uuid, position: Position) -> Result<(), StoreError> {
        match position.ended {
            Some(_) => Ok(()),
            None => self.save_position(run, &Position { ended: Some(self.sequence.counts()), ..position }).await,
        }
    }

    pub async fn note_undone(&mut self, import: &Position) -> Result<(), StoreError> {
        self.update_pipeline(&import.first.pipeline, |pipeline| pipeline.undone.extend(import.turns.values())).await
    }

    /// Closes a turn whose ledger cannot be read.
    pub async fn note_lost(&mut self, turn: &Turn) -> Result<(), StoreError> {
        self.update_pipeline(&turn.pipeline, |pipeline| {
            if pipeline.open.remove(&turn.number).is_some() {
                pipeline.lost = pipeline.lost.max(turn.number);
            }
        })
        .await
    }

    /// The pipeline's bits, once it has one for each of these columns.
    pub async fn column_bits(&mut self, pipeline: &str, columns: &ColumnBits) -> Result<ColumnBits, StoreError> {
        let mut bits = self.pipeline(pipeline).columns;
        bits.add(columns);
        if bits != self.pipeline(pipeline).columns {
            self.update_pipeline(pipeline, |pipeline| pipeline.columns.add(columns)).await?;
        }
        Ok(self.pipeline(pipeline).columns)
    }

    /// Adds what a turn did up to `cursor`. If that was all that it will ever do, the turn is closed.
    pub async fn add(
        &mut self,
        turn: &Turn,
        mut touches: Vec<Touch>,
        cursor: Cursor,
        is_all: bool,
    ) -> Result<(), StoreError> {
        loop {
            let before = self.pipeline(&turn.pipeline);
            let wanted = before.touches.max(touches.len() as u64).div_ceil(TOUCHES_PER_PART);
            let parts = if touches.is_empty() { before.parts } else { before.parts.max(wanted.next_power_of_two()) };
            let Some(added) = self.join(&turn.pipeline, &mut touches, before.parts, parts).await? else {
                self.expect_other_parts(&turn.pipeline, before.parts).await?;
                continue;
            };
            let commit = |pipeline: &mut Pipeline| {
                // Parts that were divided meanwhile lack these touches, and ours may lack another's.
                if pipeline.parts != before.parts || (parts != before.parts && pipeline.revision != before.revision) {
                    return false;
                }
                pipeline.touches = if parts == before.parts { pipeline.touches + added } else { added };
                (pipeline.parts, pipeline.revision) = (parts, pipeline.revision + 1);
                if is_all {
                    pipeline.open.remove(&turn.number);
                    pipeline.idle.extend((cursor.segments == 0).then_some(turn.number));
                } else {
                    pipeline.open.entry(turn.number).and_modify(|open| *open = cursor);
                }
                true
            };
            if self.update_pipeline(&turn.pipeline, commit).await? {
                for part in (0..before.parts).filter(|_| parts != before.parts) {
                    self.store.delete(&self.part_path(&turn.pipeline, part, before.parts)).await?;
                }
                return Ok(());
            }
        }
    }

    /// What the turns after `since` did, as far as it has been added. It reads no pipeline that has had none but `own`.
    pub async fn excerpt(&mut self, since: &Counts, own: &Position) -> Result<Excerpt, StoreError> {
        let mut excerpt = Excerpt { since: since.clone(), ..Excerpt::default() };
        for name in self.sequence.pipelines.keys().cloned().collect::<Vec<_>>() {
            let own_turns = if name == own.first.pipeline { own.turns.len() as u32 } else { 0 };
            while self.pipeline(&name).count > since.of(&name) + own_turns {
                let pipeline = self.pipeline(&name);
                if let Some(touches) = self.touches_after(&name, since.of(&name), pipeline.parts).await? {
                    excerpt.pipelines.push((name, pipeline, touches));
                    break;
                }
                self.expect_other_parts(&name, pipeline.parts).await?;
            }
        }
        Ok(excerpt)
    }

    /// None if a part is missing.
    async fn touches_after(&self, pipeline: &str, turn: u32, parts: u64) -> Result<Option<Vec<Touch>>, StoreError> {
        let paths: Vec<_> = (0..parts).map(|part| self.part_path(pipeline, part, parts)).collect();
        let loads: Vec<_> = paths.iter().map(|path| packed::load::<Touch>(self.store, path)).collect();
        let (mut loads, mut all) = (stream::iter(loads).buffered(TRANSFERS_AT_ONCE), Vec::new());
        while let Some(part) = loads.try_next().await? {
            let Some(touches) = part else { return Ok(None) };
            all.extend(touches.into_iter().filter(|touch| touch.last > turn));
        }
        all.sort_unstable_by_key(|touch| touch.record);
        Ok(Some(all))
    }

    /// Puts the touches into their parts, and the earlier ones too if the number of parts has grown.
    ///
    /// Gives how many more touches those parts hold than before, or None if a part is missing.
    async fn join(
        &self,
        name: &str,
        touches: &mut [Touch],
        earlier: u64,
        parts: u64,
    ) -> Result<Option<u64>, StoreError> {
        touches.sort_unstable_by_key(|touch| (touch.part(parts), touch.record));
        let start_of = |part| touches.partition_point(|touch| touch.part(parts) < part);
        let shares = (0..parts).map(|part| (part, &touches[start_of(part)..start_of(part + 1)]));
        let changed = shares.filter(|(_, share)| parts != earlier || !share.is_empty());
        let joins: Vec<_> = changed.map(|(part, share)| self.join_part(name, share, part, earlier, parts)).collect();
        let added: Vec<_> = stream::iter(joins).buffer_unordered(TRANSFERS_AT_ONCE).try_collect().await?;
        Ok(added.into_iter().sum())
    }

    async fn join_part(
        &self,
        name: &str,
        share: &[Touch],
        part: u64,
        earlier: u64,
        parts: u64,
    ) -> Result<Option<u64>, StoreError> {
        let (path, mut new) = (self.part_path(name, part, parts), share.to_vec());
        if parts != earlier && earlier > 0 {
            let undivided = packed::load::<Touch>(self.store, &self.part_path(name, part % earlier, earlier)).await?;
            let Some(undivided) = undivided else { return Ok(None) };
            new.extend(undivided.into_iter().filter(|touch| touch.part(parts) == part));
        }
        loop {
            let stored = self.store.get(&path).await?;
            let held = stored.as_ref().and_then(|blob| packed::decode(&blob.bytes));
            let Some(mut touches) = held.or((parts != earlier).then(Vec::new)) else { return Ok(None) };
            let counted = if parts == earlier { touches.len() } else { 0 };
            touches.extend(&new);
            touch::merge(&mut touches);
            let condition = stored.map_or(Condition::Absent, |blob| Condition::Unchanged(blob.version));
            match self.store.put(&path, packed::encode(&touches), condition).await {
                Err(StoreError::Conflict(_)) => {}
                stored => return stored.map(|_| Some((touches.len() - counted) as u64)),
            }
        }
    }

    /// A part may be missing only because another process has divided it.
    async fn expect_other_parts(&mut self, pipeline: &str, parts: u64) -> Result<(), StoreError> {
        self.update(|_| ()).await?;
        if self.pipeline(pipeline).parts == parts { Err(document::damaged(&self.folder)) } else { Ok(()) }
    }

    fn pipeline(&self, name: &str) -> Pipeline {
        self.sequence.pipelines.get(name).cloned().unwrap_or_default()
    }

    async fn update_pipeline<R>(&mut self, name: &str, change: impl Fn(&mut Pipeline) -> R) -> Result<R, StoreError> {
        self.update(|sequence| change(sequence.pipelines.entry(name.into()).or_default())).await
    }

    async fn update<R>(&mut self, change: impl Fn(&mut Sequence) -> R) -> Result<R, StoreError> {
        let (path, epoch) = (sequence_path(&self.folder), self.sequence.epoch);
        let change = |sequence: &mut Sequence| (sequence.epoch == epoch).then(|| (change(sequence), sequence.clone()));
        let (result, sequence) =
            document::update(self.store, &path, change).await?.ok_or(StoreError::Conflict(path))?;
        self.sequence = sequence;
        Ok(result)
    }

    async fn save_position(&self, run: Uuid, position: &Position) -> Result<(), StoreError> {
        document::save(self.store, &self.position_path(run), position).await
    }

    fn position_path(&self, run: Uuid) -> String {
        format!("{}/{}/positions/{run}.json", self.folder, self.sequence.epoch)
    }

    fn part_path(&self, pipeline: &str, part: u64, parts: u64) -> String {
        format!("{}/{}/touches/{pipeline}/{part}-of-{parts}", self.folder, self.sequence.epoch)
    }
}
