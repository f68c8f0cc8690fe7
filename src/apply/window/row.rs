//! One row in the window.

use std::sync::OnceLock;

use uuid::Uuid;

use super::conflicts::ReadWriteSet;
use super::outbox::Isolation;
use super::read_cache::{Asked, ReadCache};
use super::resolver::Resolver;
use crate::apply::DeltaKeys;
use crate::apply::ledger::{Effect, Entry, Link, Progress, RecordResult, Snapshot};
use crate::history::RecordHash;
use crate::model::{Cause, Failure, SkipReason, Value};
use crate::template::{Draft, Mapping, Mode, Source, WritePolicy};

pub enum DraftState {
    Open,
    Writing {
        access: ReadWriteSet,
        effect: Effect,
    },
    Done {
        id: Uuid,
        effect: Effect,
    },
    Failed(Cause),
    /// A record that it depends on failed.
    Blocked,
}

/// What a draft's earlier writes in this invocation ran into.
#[derive(Clone, Copy, Default)]
pub struct Setbacks {
    pub isolation: Isolation,
    pub has_conflicted: bool,
    /// Conflicts that it met alone, since its id last changed.
    pub conflicts: u32,
    /// The id of a create that met a conflict.
    pub contested_id: Option<Uuid>,
    /// How many of its derived ids belong to other records.
    pub collisions: u32,
    /// How often it has looked for an earlier create of its key, which may still land.
    pub looks: u32,
    /// That create can no longer land, and the last look has been asked for.
    pub has_waited_out: bool,
}

pub struct Row {
    pub drafts: Vec<Draft>,
    /// Most rows write nothing, and never need them.
    delta_keys: OnceLock<Vec<Option<RecordHash>>>,
    pub steps: Vec<DraftState>,
    pub troubles: Vec<Setbacks>,
    pub asked: Asked,
    /// Set once the row has started.
    pub claimed: Option<ReadWriteSet>,
    /// For the ledger, should the row come to write.
    pub links_to_record: Vec<Link>,
    /// It waits for a time, not for an answer.
    pub is_asleep: bool,
    /// Roughly the bytes that it keeps in memory, answers and writes included.
    pub weight: usize,
}

/// Replaces lookups with what they found. `links` is in the order of the assignments.
pub fn fix_links(drafts: &mut [Draft], links: &[Link]) {
    for (draft, place, link) in links.iter().rev() {
        let Some(draft) = drafts.get_mut(*draft).filter(|draft| *place < draft.assignments.len()) else { continue };
        if link.is_null() {
            draft.assignments.remove(*place);
        } else {
            draft.assignments[*place].source = Source::Value(link.clone());
        }
    }
}

impl Row {
    /// What the ledger shows to have landed, or failed, is not done again.
    pub fn new(index: u32, mut drafts: Vec<Draft>, keys_of: &DeltaKeys, progress: &Progress) -> Self {
        // A key is spelt by what a lookup asks for, which is gone once the link is fixed.
        let has_lookup = drafts.iter().flat_map(|it| &it.assignments).any(|it| matches!(it.source, Source::Lookup(_)));
        let delta_keys = if has_lookup { keys_of(&drafts).into() } else { OnceLock::new() };
        progress.links.get(&index).inspect(|links| fix_links(&mut drafts, links));
        let step = |at| {
            let attempt = progress.attempt(index, at);
            let unlanded = progress.refusal(index, at).cloned().map_or(DraftState::Open, DraftState::Failed);
            attempt.landed.map_or(unlanded, |effect| DraftState::Done { id: attempt.id, effect })
        };
        let weight_of = |source: &Source| match source {
            Source::Value(Value::Text(text)) => 250 + 3 * text.len(),
            _ => 250,
        };
        let assignments = drafts.iter().flat_map(|draft| &draft.assignments);
        Self {
            steps: (0..drafts.len()).map(step).collect(),
            troubles: vec![Setbacks::default(); drafts.len()],
            weight: 800 * drafts.len() + assignments.map(|assignment| weight_of(&assignment.source)).sum::<usize>(),
            drafts,
            delta_keys,
            asked: Asked::default(),
            claimed: None,
            links_to_record: Vec::new(),
            is_asleep: false,
        }
    }

    pub fn resolver<'a>(
        index: u32,
        steps: &[DraftState],
        asked: &'a mut Asked,
        mapping: &'a Mapping,
        cache: &'a mut ReadCache,
    ) -> Resolver<'a> {
        let ids = steps.iter().map(|step| match step {
            DraftState::Done { id, .. } => Some(*id),
            _ => None,
        });
        Resolver { mapping, cache, row: index, asked, ids: ids.collect(), reads: Vec::new(), candidates: Vec::new() }
    }

    /// Duplicate detection rules could match anything, so such a row runs with no other.
    pub fn runs_alone(&self, mapping: &Mapping) -> bool {
        self.drafts.iter().any(|draft| mapping.records[draft.record].by_duplicate_rules)
    }

    pub fn delta_key(&self, draft: usize, keys_of: &DeltaKeys) -> Option<RecordHash> {
        *self.delta_keys.get_or_init(|| keys_of(&self.drafts)).get(self.drafts[draft].completes.unwrap_or(draft))?
    }

    pub fn has_failed(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, DraftState::Failed(_)))
    }

    /// The columns for which a draft and its completion have the last word. Where it only fills blanks, it has not.
    fn columns(&self, at: usize, effect: Effect, mapping: &Mapping, bits: &[u64]) -> u64 {
        let record = &mapping.records[self.drafts[at].record];
        let overwrites =
            |field: usize| record.mode != Mode::CreateOnly && record.fields[field].write == WritePolicy::Overwrite;
        let drafts = self.drafts.iter().filter(|other| other.completes == Some(at)).chain([&self.drafts[at]]);
        let given =
            drafts.flat_map(|draft| &draft.assignments).filter(|it| effect == Effect::Created || overwrites(it.field));
        given.fold(0, |mask, assignment| mask | bits[assignment.column])
    }

    pub fn is_over(&self) -> bool {
        !self.steps.iter().any(|step| matches!(step, DraftState::Open | DraftState::Writing { .. }))
    }

    /// The row's last entry in the ledger. `errors` are those found before it started.
    pub fn outcome(
        &self,
        index: u32,
        mut errors: Vec<Cause>,
        seen: Vec<Snapshot>,
        mapping: &Mapping,
        column_bits: &[Vec<u64>],
        progress: &Progress,
    ) -> Entry {
        let mut records = Vec::with_capacity(self.drafts.len());
        let (mut written, mut in_doubt, mut blocked) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (draft, step)) in self.drafts.iter().zip(&self.steps).enumerate() {
            let record = &mapping.records[draft.record];
            match step {
                DraftState::Done { id, effect } if draft.completes.is_none() => {
                    let completion = self
                        .drafts
                        .iter()
                        .position(|other| other.completes == Some(at))
                        .map(|other| &self.steps[other]);
                    let effect = match completion {
                        Some(DraftState::Done { effect: later, .. }) => *effect.max(later),
                        _ => *effect,
                    };
                    let columns = self.columns(at, effect, mapping, &column_bits[record.view]);
                    records.push(RecordResult {
                        table: mapping.views[record.view].name.clone(),
                        id: *id,
                        effect,
                        columns,
                    });
                    written.extend((effect != Effect::Unchanged).then_some(record.name.as_str()));
                }
                DraftState::Failed(cause) => errors.push(cause.clone()),
                DraftState::Blocked if draft.completes.is_none() => blocked.push(record.name.as_str()),
                _ => {}
            }
            if !matches!(step, DraftState::Done { .. }) && progress.attempt(index, at).is_in_doubt() {
                in_doubt.push(record.name.as_str());
            }
        }
        if errors.is_empty() && written.is_empty() && progress.reruns.superseded.contains(index) {
            return Entry::skipped(index, SkipReason::NewerData);
        } else if errors.is_empty() {
            return Entry::Succeeded { row: index, records };
        }
        let names = |names: Vec<&str>| names.into_iter().map(String::from).collect();
        let failure =
            Failure { written: names(written), in_doubt: names(in_doubt), blocked: names(blocked), ..errors.into() };
        Entry::Failed { row: index, failure, records, seen }
    }
}
