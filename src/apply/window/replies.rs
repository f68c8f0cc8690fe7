//! Hands writes to the target, and decides what each outcome means for its row.

use jiff::Timestamp;

use super::Window;
use super::outbox::{DraftPlace, Isolation, Lane};
use super::row::DraftState;
use crate::apply::Ledger;
use crate::apply::ledger::{Answer, Attempt, Entry, Progress, SentWrite};
use crate::apply::records::{Batch, Outcome, Refusal, Write};
use crate::model::{Cause, CauseKind, Fault, backoff};

/// A conflict that reading again does not explain, such as one on another unique key, is a rejection.
pub const MOST_CONFLICTS: u32 = 3;
/// Enough that a run of chance faults is not mistaken for a bad record.
const STRIKES_UNTIL_BLAMED: u32 = 8;
/// More failing records than this, with no write landing in between, are an outage.
const MOST_BLAMED_WITHOUT_WITNESS: usize = 10;

/// Writes on their way to the target.
pub struct PendingWrite {
    pub lane: Lane,
    places: Vec<DraftPlace>,
}

/// Whether other writes have landed while this one kept failing alone.
fn has_witness(attempt: &Attempt, progress: &Progress) -> bool {
    attempt.strikes > Attempt::STRIKES_UNTIL_ALONE && progress.tally.writes > attempt.writes_when_alone
}

pub fn is_to_blame(attempt: &Attempt, progress: &Progress) -> bool {
    let is_one_of_few = || {
        let struck = progress
            .attempts
            .values()
            .flat_map(|drafts| drafts.values())
            .filter(|other| other.strikes > 0 && other.landed.is_none());
        progress.tally.succeeded > 0 && struck.count() <= MOST_BLAMED_WITHOUT_WITNESS
    };
    attempt.strikes >= STRIKES_UNTIL_BLAMED && (has_witness(attempt, progress) || is_one_of_few())
}

impl Window<'_> {
    /// The batch must not leave before the ledger is saved.
    pub fn begin_sending(&mut self, lane: Lane, most: usize, ledger: &mut Ledger) -> (PendingWrite, Batch) {
        let (places, writes) = self.outbox.take(lane, most);
        let view = self.context.mapping.views[lane.view].clone();
        let sent = places.iter().zip(&writes).map(|(place, write)| SentWrite {
            delta_key: self.rows.get(place.0).and_then(|row| row.delta_key(place.1, self.context.delta_keys)),
            ..SentWrite::of(*place, write, &view)
        });
        ledger.record(&Entry::sent(&view, lane.creates, sent.collect()));
        (
            PendingWrite { lane, places },
            Batch { view, creates: lane.creates, writes, group_size: self.outbox.group_size(lane) },
        )
    }

    /// Returns the gravest fault that was no record's own.
    pub fn end_sending(
        &mut self,
        sending: PendingWrite,
        batch: Batch,
        outcomes: Vec<Outcome>,
        now: Timestamp,
        ledger: &mut Ledger,
    ) -> Option<Fault> {
        let PendingWrite { lane, places } = sending;
        let answers = places.iter().zip(&outcomes).filter_map(|(&(row, at), outcome)| {
            let DraftState::Writing { effect, .. } = self.rows.get(row)?.steps[at] else { return None };
            let answer = match outcome {
                Outcome::Applied(id) => Answer::Landed(*id, effect),
                Outcome::Unknown { suspect, .. } => Answer::Unknown { suspect: *suspect },
                _ => Answer::NotApplied,
            };
            Some((row, at as u16, answer))
        });
        ledger.record(&Entry::Answered(answers.collect()));
        self.learn_refusal_rate(lane, &outcomes);
        self.random = self.random.fork();
        let mut gravest = None;
        for ((place, write), outcome) in places.into_iter().zip(batch.writes).zip(outcomes) {
            let fault = self.take_outcome(lane, place, write, outcome, now, ledger.progress());
            if gravest.is_none() || matches!(fault, Some(Fault::Permanent(_))) {
                gravest = fault;
            }
        }
        gravest
    }

    /// A refused group shows one bad record. Any others in it come to light when it is sent again.
    fn learn_refusal_rate(&mut self, lane: Lane, outcomes: &[Outcome]) {
        let (mut faults, mut count) = (0.0, 0);
        for outcome in outcomes {
            match outcome {
                Outcome::Applied(_) => count += 1,
                Outcome::Rejected(refusal) => (faults, count) = (faults + 1.0 / refusal.among as f64, count + 1),
                _ => {}
            }
        }
        if lane.isolation != Isolation::Apart {
            self.outbox.observe(lane.view, faults, count);
        }
    }

    fn take_outcome(
        &mut self,
        lane: Lane,
        place: DraftPlace,
        write: Write,
        outcome: Outcome,
        now: Timestamp,
        progress: &Progress,
    ) -> Option<Fault> {
        let (index, at) = place;
        let row = self.rows.get_mut(index)?;
        let name = &self.context.mapping.records[row.drafts[at].record].name;
        let DraftState::Writing { access, effect } = &row.steps[at] else { return None };
        let setbacks = &mut row.troubles[at];
        let refused = |refusal: &Refusal| {
            DraftState::Failed(
                Cause::new(CauseKind::Refused, "was refused by the server: {}")
                    .with(&refusal.message)
                    .about_record(name),
            )
        };
        let mut fault = None;
        row.steps[at] = match outcome {
            Outcome::NotAttempted(fault) => {
                self.outbox.push(lane, place, write);
                return Some(fault);
            }
            Outcome::Rejected(refusal) if refusal.among > 1 => {
                setbacks.isolation = Isolation::after_refusal(refusal.among);
                self.outbox.push(Lane { isolation: setbacks.isolation, ..lane }, place, write);
                return None;
            }
            Outcome::Rejected(refusal) => refused(&refusal),
            Outcome::Applied(id) => {
                self.cache.note_write(&access.writes);
                self.landed_lately += 1;
                DraftState::Done { id, effect: *effect }
            }
            Outcome::Conflict(refusal) => {
                self.cache.note_write(&access.writes);
                self.cache.distrust(&row.asked);
                // Reading again explains most conflicts. Only a second one calls for smaller groups.
                if setbacks.has_conflicted {
                    setbacks.isolation = Isolation::after_refusal(refusal.among);
                }
                setbacks.has_conflicted = true;
                setbacks.contested_id = lane.creates.then_some(write.id);
                setbacks.conflicts += u32::from(refusal.among == 1);
                if setbacks.conflicts >= MOST_CONFLICTS { refused(&refusal) } else { DraftState::Open }
            }
            Outcome::Unknown { cause, .. } => {
                self.cache.note_write(&access.writes);
                let attempt = progress.attempt(index, at);
                if is_to_blame(&attempt, progress) {
                    let problem = "failed every time it was sent, while other rows succeeded: {}";
                    let cause = Cause::new(CauseKind::Refused, problem).with(cause).about_record(name);
                    DraftState::Failed(cause.remedy("check the plug-ins or extensions on its table"))
                } else {
                    // Rows that failed together wake together, so that they can share requests again.
                    let pause = backoff(attempt.strikes, &mut self.random.clone());
                    row.is_asleep = true;
                    self.sleepers.insert((now + pause, index));
                    fault = (!has_witness(&attempt, progress)).then_some(Fault::Transient(cause));
                    DraftState::Open
                }
            }
        };
        self.awake.insert(index);
        fault
    }
}
