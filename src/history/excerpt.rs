//! The part of the history that follows some point, in memory. No I/O happens here.

use uuid::Uuid;

use super::sequence::{Counts, Pipeline};
use super::{Position, RecordHash, Touch};

#[derive(Default)]
pub struct Excerpt {
    pub(super) pipelines: Vec<(String, Pipeline, Vec<Touch>)>,
    pub(super) since: Counts,
}

/// One turn, and if it comes from [`Excerpt::mentions`], what it did to one record.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    name: &'a str,
    pipeline: &'a Pipeline,
    number: u32,
    columns: u64,
    pub has_written: bool,
}

impl Excerpt {
    /// The turns that wrote or confirmed a record.
    pub fn mentions(&self, record: RecordHash) -> impl Iterator<Item = Mention<'_>> {
        self.pipelines.iter().flat_map(move |(name, pipeline, touches)| {
            let own = touches[touches.partition_point(|touch| touch.record < record)..].iter();
            own.take_while(move |touch| touch.record == record).flat_map(move |touch| {
                let turns = touch.turns().filter(|(number, _)| *number > self.since.of(name));
                turns.map(|(number, has_written)| Mention {
                    name,
                    pipeline,
                    number,
                    columns: touch.columns,
                    has_written,
                })
            })
        })
    }

    /// Whether some turn has done things that the history never learnt of.
    pub fn is_incomplete(&self) -> bool {
        self.pipelines.iter().any(|(name, pipeline, _)| pipeline.lost > self.since.of(name))
    }

    /// The turns of one pipeline, whatever they did.
    pub fn turns_of<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = Mention<'a>> {
        self.pipelines.iter().filter(move |(name, ..)| name == wanted).flat_map(|(name, pipeline, _)| {
            let numbers = self.since.of(name) + 1..=pipeline.count;
            numbers.map(|number| Mention { name, pipeline, number, columns: 0, has_written: false })
        })
    }
}

impl Mention<'_> {
    /// None once the turn is far back.
    pub fn run(&self) -> Option<Uuid> {
        self.pipeline.recent.get(self.pipeline.count.checked_sub(self.number)? as usize).copied()
    }

    /// False for a turn that is still waiting, or that ended before it came to any row.
    pub fn has_begun(&self) -> bool {
        !self.pipeline.idle.contains(self.number)
            && self.pipeline.open.get(&self.number).is_none_or(|it| it.segments > 0)
    }

    pub fn is_undone(&self) -> bool {
        self.pipeline.undone.contains(self.number)
    }

    pub fn covers(&self, table: &str, column: &str) -> bool {
        self.pipeline.columns.holds(self.columns, table, column)
    }

    pub fn is_after(&self, point: &Counts) -> bool {
        self.number > point.of(self.name)
    }

    pub fn shares_pipeline(&self, import: &Position) -> bool {
        self.name == import.first.pipeline
    }

    pub fn is_of(&self, import: &Position) -> bool {
        self.shares_pipeline(import) && self.first_number() == import.first.number
    }

    /// Whether it brought newer data than `import` has for a row that came with `source`.
    ///
    /// A retry's data is as old as its import. An error file's is as old as its source's, but newer than that.
    pub fn is_newer(&self, import: &Position, source: &Position) -> bool {
        let own_source = self.pipeline.reruns.get(&self.number).map(|(_, source)| source);
        let (name, number) = own_source.map_or((self.name, self.number), |turn| (&turn.pipeline, turn.number));
        match (name, number) == (&source.source.pipeline, source.source.number) {
            _ if self.is_of(import) => false,
            true => self.first_number() > import.submitted.of(self.name),
            false => number > source.submitted.of(name),
        }
    }

    fn first_number(&self) -> u32 {
        self.pipeline.reruns.get(&self.number).map_or(self.number, |(first, _)| *first)
    }
}
