//! Takes a row that has started as far as it can go: each draft is kept, refused or made a write.

use jiff::Timestamp;

use super::Window;
use super::compare;
use super::conflicts::ReadWriteSet;
use super::outbox::{DraftPlace, Lane};
use super::planner::{Decision, Planner};
use super::row::{DraftState, Row};
use crate::apply::Ledger;
use crate::apply::ledger::{Answer, Effect, Entry};

impl Window<'_> {
    pub(super) fn step(&mut self, index: u32, now: Timestamp, ledger: &mut Ledger) {
        let Some(row) = self.rows.get(index).filter(|row| !row.is_asleep) else { return };
        // Two drafts of one table may turn out to be one record, so neither may pass the other blindly.
        let mut unsettled_views = Vec::new();
        for at in 0..row.drafts.len() {
            let Some(row) = self.rows.get_mut(index).filter(|row| matches!(row.steps[at], DraftState::Open)) else {
                continue;
            };
            let draft = &row.drafts[at];
            let view = self.context.mapping.records[draft.record].view;
            if draft.follows().any(|other| matches!(row.steps[other], DraftState::Failed(_) | DraftState::Blocked)) {
                row.steps[at] = DraftState::Blocked;
            } else if !draft.follows().all(|other| matches!(row.steps[other], DraftState::Done { .. }))
                || !self.settle_draft((index, at), unsettled_views.contains(&view), now, ledger)
            {
                unsettled_views.push(view);
            }
        }
        let Some(row) = self.rows.get(index) else { return };
        if row.is_over() {
            return self.finish(index, Vec::new(), now, ledger);
        }
        for (at, step) in row.steps.iter().enumerate() {
            if let (DraftState::Failed(cause), None) = (step, ledger.progress().refusal(index, at)) {
                ledger.record(&Entry::Refused { row: index, draft: at as u16, cause: cause.clone() });
            }
        }
    }

    /// False while the draft must wait.
    fn settle_draft(
        &mut self,
        place @ (index, at): DraftPlace,
        must_wait: bool,
        now: Timestamp,
        ledger: &mut Ledger,
    ) -> bool {
        let (context, attempt) = (self.context, ledger.progress().attempt(index, at));
        let Some(row) = self.rows.get_mut(index) else { return false };
        let record = &context.mapping.records[row.drafts[at].record];
        let is_writing = |step: &DraftState| matches!(step, DraftState::Writing { .. });
        if record.by_duplicate_rules && (must_wait || row.steps[..at].iter().any(is_writing)) {
            return false;
        }
        let aliases = [context.newer_data.and_then(|_| row.delta_key(at, context.delta_keys)), None];
        let mut resolver = Row::resolver(index, &row.steps, &mut row.asked, context.mapping, &mut self.cache);
        let mut planner = Planner {
            context,
            place,
            drafts: &row.drafts,
            steps: &row.steps,
            attempt,
            writes: Vec::new(),
            progress: ledger.progress(),
            aliases,
            notices: Vec::new(),
        };
        let Some(plan) = planner.plan(&mut resolver, &mut row.troubles[at]).filter(|_| !must_wait) else {
            return false;
        };
        let notices = planner.notices;
        let access = ReadWriteSet { reads: resolver.reads, writes: planner.writes };
        if row.steps[..at]
            .iter()
            .any(|step| matches!(step, DraftState::Writing { access: earlier, .. } if earlier.clashes_with(&access)))
        {
            return false;
        }
        let existing = match &plan {
            Decision::Keep(id) => Some((*id, false)),
            Decision::Write { write, creates: false, .. } => Some((write.id, true)),
            _ => None,
        };
        let holds = existing.into_iter().flat_map(|(id, writes)| {
            let holds = [&ledger.progress().holds, context.inherited_holds].map(|holds| holds.get(&id));
            holds.into_iter().flatten().filter(move |hold| hold.delays((index, at as u16), writes, now))
        });
        if let Some(until) = holds.map(|hold| hold.until).max() {
            row.is_asleep = true;
            self.sleepers.insert((until, index));
            return false;
        }
        if let Decision::Write { write, creates: true, .. } = &plan
            && compare::may_duplicate(context.mapping, &row.drafts[at])
            && !self.may_create(place, write.id, &access.writes, now, ledger)
        {
            return false;
        }
        let Some(row) = self.rows.get_mut(index) else { return false };
        notices.iter().for_each(|notice| ledger.record(notice));
        let mut landed = Vec::new();
        let mut may_land_late = None;
        row.steps[at] = match plan {
            Decision::Refuse(cause) => DraftState::Failed(cause),
            Decision::Keep(id) => {
                DraftState::Done { id, effect: ledger.progress().reruns.effect(index, id, Effect::Unchanged) }
            }
            Decision::Landed(id, effect) => {
                // It may have landed after other rows were answered.
                self.cache.note_write(&access.writes);
                may_land_late = (attempt.unanswered > 1 && !attempt.creates).then_some(id);
                landed.push((index, at as u16, Answer::Landed(id, effect)));
                DraftState::Done { id, effect }
            }
            Decision::Write { write, creates, effect } => {
                may_land_late = (attempt.is_in_doubt() && !attempt.creates).then_some(attempt.id);
                // After a crash, an earlier draft must not be judged again by what this write changes.
                for (earlier, step) in row.steps[..at].iter().enumerate() {
                    if let DraftState::Done { id, effect: Effect::Unchanged } = step
                        && context.mapping.records[row.drafts[earlier].record].view == record.view
                        && ledger.progress().attempt(index, earlier).landed.is_none()
                    {
                        landed.push((index, earlier as u16, Answer::Landed(*id, Effect::Unchanged)));
                    }
                }
                if !row.links_to_record.is_empty() {
                    ledger.record(&Entry::Linked { row: index, links: std::mem::take(&mut row.links_to_record) });
                }
                let effect = ledger.progress().reruns.effect(index, write.id, effect);
                let isolation = row.troubles[at].isolation.after_strikes(attempt.strikes);
                self.outbox.push(Lane { view: record.view, creates, isolation }, place, write);
                DraftState::Writing { access, effect }
            }
        };
        if let Some(id) = may_land_late {
            self.hold(place, id, now, ledger);
        }
        if !landed.is_empty() {
            ledger.record(&Entry::Answered(landed));
        }
        true
    }
}
