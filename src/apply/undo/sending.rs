//! Sizes and sends a round's writes, and decides what each outcome means for its items.

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::driver::{Driver, Due};
use super::plan::Item;
use crate::apply::ledger::{Answer, Effect, Entry};
use crate::apply::pace::{Call, Speed};
use crate::apply::window::{Isolation, MOST_CONFLICTS, is_to_blame};
use crate::apply::{Outcome, Stop, Timed};
use crate::model::{Fault, Limits};

/// One of its items, how many it has, and the call that sends it.
type Request<'a> = (&'a Item, usize, BoxFuture<'a, Timed<Vec<Outcome>>>);

/// What an item's earlier writes ran into.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Setbacks {
    refused_among: Option<usize>,
    conflicts: u32,
    /// Why the service would not take its links back.
    pub refused_links: Option<String>,
}

/// What an outcome means for its items.
pub(super) enum Sequel {
    Landed,
    Refused(String),
    Again,
}

impl Driver<'_, '_> {
    pub fn speed(&self, item: &Item) -> Speed {
        self.notes.pace.speed(Call::Write, &Self::pace_name(item))
    }

    fn pace_name(item: &Item) -> String {
        format!("{} {}", if item.creation.is_some() { "remove" } else { "restore" }, item.table)
    }

    pub fn care(&self, number: u32) -> Isolation {
        let refused_among = self.notes.troubles.get(&number).and_then(|setbacks| setbacks.refused_among);
        let strikes = self.work.ledger.progress().attempt(number, 0).strikes;
        refused_among.map_or(Isolation::Fresh, Isolation::after_refusal).after_strikes(strikes)
    }

    /// How many of `count` items like this one a request should carry.
    pub fn request_size(&self, item: &Item, isolation: Isolation, count: usize) -> usize {
        const FEWEST: usize = 50;
        let share = count.div_ceil(self.service.capacity()).max(FEWEST);
        isolation.most_writes(self.speed(item).size(self.time_left()).min(share))
    }

    /// The limits for requests of which the slowest is among these. Ends the round if there is no time for it.
    pub fn limits<'i>(&self, requests: impl Iterator<Item = (&'i Item, usize)>) -> Result<Limits, Stop> {
        let expected = requests.map(|(item, count)| self.speed(item).expected(count)).max().unwrap_or_default();
        self.work.budget.limits_for(expected, self.has_written)
    }

    /// Saves the ledger, which must hold these writes, and sends them.
    pub async fn write(&mut self, requests: Vec<Request<'_>>) -> Result<Vec<Vec<Outcome>>, Stop> {
        self.work.ledger.save().await?;
        self.has_written = true;
        self.unspent -= requests.iter().map(|(_, count, _)| count).sum::<usize>();
        let (sizes, calls): (Vec<_>, Vec<_>) =
            requests.into_iter().map(|(item, count, call)| ((item, count), call)).unzip();
        let mut all = stream::iter(calls).buffered(self.service.capacity()).collect::<Vec<_>>().boxed();
        let replies = match self.work.budget.stop.run_until_cancelled(&mut all).await {
            Some(replies) => replies,
            None => {
                self.service.stop_waiting();
                all.await
            }
        };
        for ((item, count), Timed { value, took }) in sizes.into_iter().zip(&replies) {
            let applied = value.iter().filter(|outcome| matches!(outcome, Outcome::Applied(_))).count();
            let was_cut_off = matches!(value[0], Outcome::Unknown { .. }) && self.work.budget.has_cut_off(*took);
            if 2 * applied > value.len() || was_cut_off {
                self.notes.pace.observe(Call::Write, &Self::pace_name(item), count, *took, applied > 0);
            }
        }
        Ok(replies.into_iter().map(|reply| reply.value).collect())
    }

    /// Records the outcome of items that were sent as one.
    pub fn answer(&mut self, items: &[&Due], outcome: Outcome) -> Sequel {
        let answer = |id| match outcome {
            Outcome::Applied(_) => Answer::Landed(id, Effect::Updated),
            Outcome::Unknown { suspect, .. } => Answer::Unknown { suspect },
            _ => Answer::NotApplied,
        };
        self.work
            .ledger
            .record(&Entry::Answered(items.iter().map(|(number, item)| (*number, 0, answer(item.id))).collect()));
        let (number, progress) = (items[0].0, self.work.ledger.progress());
        let is_conflict = matches!(outcome, Outcome::Conflict(_));
        let fault = match outcome {
            Outcome::Applied(_) => return Sequel::Landed,
            Outcome::Rejected(refusal) | Outcome::Conflict(refusal) => {
                let setbacks = self.notes.troubles.entry(number).or_default();
                setbacks.refused_among = Some(refusal.among);
                setbacks.conflicts += u32::from(is_conflict && refusal.among == 1);
                let is_final = refusal.among == 1 && (!is_conflict || setbacks.conflicts >= MOST_CONFLICTS);
                return if is_final {
                    Sequel::Refused(format!("The server refused: {}.", refusal.message))
                } else {
                    Sequel::Again
                };
            }
            Outcome::Unknown { cause, .. } if is_to_blame(&progress.attempt(number, 0), progress) => {
                return Sequel::Refused(format!("It failed every time it was sent, while others succeeded: {cause}."));
            }
            Outcome::Unknown { cause, .. } => Fault::Transient(cause),
            Outcome::NotAttempted(fault) => fault,
        };
        if self.fault.is_none() || matches!(fault, Fault::Permanent(_)) {
            self.fault = Some(fault);
        }
        Sequel::Again
    }
}
