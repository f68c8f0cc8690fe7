//! Writes that are ready, and how they are grouped so that a bad record costs the others little.

use std::collections::BTreeMap;

use crate::apply::ledger::Attempt;
use crate::apply::records::Write;

/// The largest group whose refusal sends its writes straight to being tried one by one.
const SMALL_GROUP: usize = 12;

/// How carefully a write is sent, after what happened to it before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    #[default]
    Fresh,
    /// It was in a large group that was refused.
    Suspect,
    /// It was in a small group that was refused.
    Apart,
    /// Its request failed or hung so many times, which only a smaller request can pin on a record.
    Struck(u32),
}

impl Isolation {
    pub fn after_refusal(among: usize) -> Self {
        if among > SMALL_GROUP { Self::Suspect } else { Self::Apart }
    }

    pub fn after_strikes(self, strikes: u32) -> Self {
        if strikes == 0 { self } else { Self::Struck(strikes.min(Attempt::STRIKES_UNTIL_ALONE)) }
    }

    /// How many writes may be rolled back together.
    pub fn largest_group(self) -> usize {
        match self {
            Self::Fresh | Self::Struck(_) => usize::MAX,
            Self::Suspect => SMALL_GROUP,
            Self::Apart => 1,
        }
    }

    pub fn most_writes(self, usual: usize) -> usize {
        match self {
            Self::Fresh | Self::Suspect => usual,
            Self::Apart => usual.div_ceil(2),
            Self::Struck(1) => usual.min(64),
            Self::Struck(2) => usual.min(8),
            Self::Struck(_) => 1,
        }
    }
}

/// Writes that can share a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    pub view: usize,
    pub creates: bool,
    pub isolation: Isolation,
}

/// A row, and one of its drafts.
pub type DraftPlace = (u32, usize);

#[derive(Default)]
pub struct Outbox {
    lanes: BTreeMap<Lane, BTreeMap<DraftPlace, Write>>,
    /// By view: recent writes that were refused, and all recent writes.
    refusals: BTreeMap<usize, (f64, f64)>,
}

impl Outbox {
    pub fn push(&mut self, lane: Lane, place: DraftPlace, write: Write) {
        self.lanes.entry(lane).or_default().insert(place, write);
    }

    /// Each lane that holds writes, with its earliest row and its length.
    pub fn lanes(&self) -> impl Iterator<Item = (Lane, u32, usize)> {
        self.lanes.iter().filter_map(|(lane, writes)| Some((*lane, writes.first_key_value()?.0.0, writes.len())))
    }

    pub fn take(&mut self, lane: Lane, most: usize) -> (Vec<DraftPlace>, Vec<Write>) {
        let writes = self.lanes.entry(lane).or_default();
        std::iter::from_fn(|| writes.pop_first()).take(most).unzip()
    }

    /// `faults` estimates the bad records among `count` writes at their first sending.
    pub fn observe(&mut self, view: usize, faults: f64, count: usize) {
        let (refused, all) = self.refusals.entry(view).or_default();
        let kept = 0.9998f64.powi(count as i32);
        (*refused, *all) = (*refused * kept + faults, *all * kept + count as f64);
    }

    /// Groups shrink as refusals grow common: a refusal wastes its whole group, but each group has a cost too.
    pub fn group_size(&self, lane: Lane) -> usize {
        let (refused, all) = self.refusals.get(&lane.view).copied().unwrap_or_default();
        let by_rate = if refused < 0.1 { usize::MAX } else { ((0.5 * all / refused).sqrt() as usize).max(1) };
        by_rate.min(lane.isolation.largest_group())
    }
}
