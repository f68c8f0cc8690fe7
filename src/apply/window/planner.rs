//! Decides what one draft of a running row needs: nothing, a create, or an update.

use std::sync::Arc;

use uuid::Uuid;

use super::compare::{self, Changes};
use super::outbox::DraftPlace;
use super::resolver::{Located, Resolver, Values};
use super::row::{DraftState, Setbacks};
use super::{Context, assess};
use crate::apply::ledger::{Attempt, Effect, Entry, Progress};
use crate::apply::newer_data::Encounter;
use crate::apply::records::{Change, Write};
use crate::history::RecordHash;
use crate::model::key::ConflictKey;
use crate::model::{Cause, CauseKind, Record, View};
use crate::template::Draft;

pub enum Decision {
    Refuse(Cause),
    Keep(Uuid),
    /// A read shows that a write whose reply was lost has landed.
    Landed(Uuid, Effect),
    Write {
        write: Write,
        creates: bool,
        effect: Effect,
    },
}

pub struct Planner<'a> {
    pub context: Context<'a>,
    pub place: DraftPlace,
    pub drafts: &'a [Draft],
    pub steps: &'a [DraftState],
    pub attempt: Attempt,
    /// The searches whose answers the planned write changes.
    pub writes: Vec<ConflictKey>,
    pub progress: &'a Progress,
    /// The hashes that the history may know the record by, apart from that of its id.
    pub aliases: [Option<RecordHash>; 2],
    /// For the ledger, if the plan is carried out: what it does about newer data.
    pub notices: Vec<Entry>,
}

impl<'a> Planner<'a> {
    /// None while an answer is awaited.
    pub fn plan(&mut self, resolver: &mut Resolver, setbacks: &mut Setbacks) -> Option<Decision> {
        let (mapping, (index, at)) = (self.context.mapping, self.place);
        let draft = &self.drafts[at];
        let record = &mapping.records[draft.record];
        let values = resolver.values(self.drafts, at, |_| None);
        let mut located = self.locate(resolver, &values);
        let place = (self.context.tracking_id, index, at);
        let new_id = |collisions| compare::new_id(mapping, draft, &values, collisions, place);
        let sent_id =
            setbacks.contested_id.or((self.attempt.is_in_doubt() && self.attempt.creates).then_some(self.attempt.id));
        if let (Located::Missing, Some(id)) = (&located, sent_id.filter(|_| !self.view().table.chooses_ids())) {
            located = match resolver.locate_by_id(record.view, id) {
                Located::One { record, .. } if !compare::is_own(mapping, draft, &values, &record) => {
                    if new_id(setbacks.collisions) == id {
                        *setbacks = Setbacks { collisions: setbacks.collisions + 1, conflicts: 0, ..*setbacks };
                    }
                    Located::Missing
                }
                other => other,
            };
        }
        // A write that deactivated the only active match has made the match ambiguous by itself.
        if matches!(located, Located::Refused(_)) && self.attempt.is_in_doubt() && record.state_column.is_some() {
            located = match resolver.locate_by_id(record.view, self.attempt.id) {
                Located::One { record, .. } if draft.exported.is_none() => Located::One { record, by_key: true },
                Located::Unsettled => Located::Unsettled,
                _ => located,
            };
        }
        if let Located::One { record, .. } = &located {
            resolver.ids[at] = Some(record.id);
        }
        let shared = assess::one_record_refusal(resolver, self.drafts, at, false);
        if let Some(cause) = shared.or_else(|| assess::refusal(mapping, self.drafts, at, &values, &located)) {
            return Some(Decision::Refuse(cause));
        }
        match located {
            Located::Unsettled => None,
            Located::One { record: held, by_key } => {
                // Where the target chooses ids, the derived one stands for a record until its create is answered.
                if self.view().table.chooses_ids() && self.context.newer_data.is_some() {
                    self.aliases[1] = Some(RecordHash::of(&self.view().name, new_id(0)));
                }
                Some(self.update(&values, &held, by_key))
            }
            _ if draft.completes.is_some() => Some(Decision::Refuse(
                Cause::new(CauseKind::Changed, "the record was deleted or doubled during the import")
                    .about_record(&record.name)
                    .remedy("import the row again"),
            )),
            _ => {
                let id = new_id(setbacks.collisions);
                Some(self.write(id, None, compare::for_create(&values, |_| true), Effect::Created))
            }
        }
    }

    fn locate(&self, resolver: &mut Resolver, values: &Values) -> Located {
        let draft = &self.drafts[self.place.1];
        let record = &self.context.mapping.records[draft.record];
        let first = draft.completes.map(|first| (first, &self.steps[first]));
        match first {
            Some((_, DraftState::Done { id, effect })) if *effect != Effect::Unchanged || record.by_duplicate_rules => {
                resolver.locate_by_id(record.view, *id)
            }
            Some((first, _)) => {
                resolver.locate(&self.drafts[first], &resolver.values(self.drafts, first, |_| None), &|_| false)
            }
            None if record.by_duplicate_rules => resolver.locate_by_duplicate_rules(draft, values),
            None => resolver.locate(draft, values, &|_| false),
        }
    }

    fn update(&mut self, values: &Values, held: &Arc<Record>, by_key: bool) -> Decision {
        let (mapping, draft) = (self.context.mapping, &self.drafts[self.place.1]);
        let was_created = |other: usize| matches!(self.steps[other], DraftState::Done { effect: Effect::Created, .. });
        let came_with_parent = self.view().table.made_with_parent && draft.follows().any(was_created);
        let is_new = came_with_parent || draft.completes.is_some_and(was_created);
        let effect = if is_new { Effect::Created } else { Effect::Updated };
        let was_sent = self.attempt.is_in_doubt() && self.attempt.id == held.id;
        // Without an id of ours to know it by, a record with other values may be someone else's.
        let was_found = self.attempt.is_in_doubt() && self.view().table.chooses_ids();
        // The same holds once another import has written to it, which would have derived the same id.
        let hash = RecordHash::of(&self.view().name, held.id);
        let is_ours = was_sent && !self.context.newer_data.is_some_and(|it| it.has_other_writer(self.place.0, hash));
        if self.attempt.creates && (is_ours || ((was_sent || was_found) && compare::is_as_created(values, held))) {
            return self.landed(held, Effect::Created);
        }
        let changes = compare::for_update(mapping, draft, values, held, by_key, is_new);
        match if is_new { changes } else { self.without_newer_data(held, changes) } {
            changes if !changes.is_empty() => self.write(held.id, Some(held), changes, effect),
            _ if was_sent && !self.attempt.creates => self.landed(held, effect),
            _ => Decision::Keep(held.id),
        }
    }

    fn without_newer_data(&mut self, held: &Record, mut changes: Changes) -> Changes {
        let Some(newer_data) = self.context.newer_data.filter(|_| !changes.is_empty()) else { return changes };
        let (mapping, (row, at), view) = (self.context.mapping, self.place, self.view());
        let roles = &mapping.roles[mapping.records[self.drafts[at].record].view];
        let found = Encounter { row, view, roles, held, aliases: self.aliases, progress: self.progress };
        let protected = newer_data.protected(&found, &changes.iter().map(|(column, _)| *column).collect::<Vec<_>>());
        changes.retain(|(column, _)| !protected.contains(column));
        if !protected.is_empty() {
            let columns = protected.iter().map(|column| view.column(*column).name.clone()).collect();
            self.notices.push(Entry::Superseded { row, table: view.name.clone(), id: held.id, columns });
        }
        if !changes.is_empty() && newer_data.is_edited(&found) {
            self.notices.push(Entry::Edited(found.hash()));
        }
        changes
    }

    fn view(&self) -> &'a View {
        let mapping = self.context.mapping;
        &mapping.views[mapping.records[self.drafts[self.place.1].record].view]
    }

    fn landed(&mut self, held: &Record, effect: Effect) -> Decision {
        compare::add_conflict_keys(self.view(), Some(held), &Changes::new(), &mut self.writes);
        Decision::Landed(held.id, effect)
    }

    fn write(&mut self, id: Uuid, held: Option<&Arc<Record>>, changes: Changes, effect: Effect) -> Decision {
        compare::add_conflict_keys(self.view(), held.map(Arc::as_ref), &changes, &mut self.writes);
        self.writes.push(ConflictKey::record(id));
        let changes = changes.into_iter().filter_map(|(column, after)| Some(Change { column, after: after? }));
        Decision::Write {
            write: Write { id, held: held.cloned(), changes: Arc::new(changes.collect()) },
            creates: held.is_none(),
            effect,
        }
    }
}
