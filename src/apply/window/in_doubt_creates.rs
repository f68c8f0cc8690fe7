//! Creates that the service would accept twice, while an earlier one of the same key may still land.

use jiff::Timestamp;
use uuid::Uuid;

use super::Window;
use super::outbox::DraftPlace;
use crate::apply::Ledger;
use crate::apply::ledger::{Answer, Entry};
use crate::model::key::ConflictKey;

const SHORTEST_WAIT_SECONDS: i64 = 5;

impl Window<'_> {
    /// Whether such a create, with the id derived from its key, may go now. If not, its row sleeps and then reads again.
    pub(super) fn may_create(
        &mut self,
        (index, at): DraftPlace,
        id: Uuid,
        claims: &[ConflictKey],
        now: Timestamp,
        ledger: &mut Ledger,
    ) -> bool {
        let Some(row) = self.rows.get_mut(index) else { return false };
        let attempt = ledger.progress().attempt(index, at);
        let own = (attempt.is_in_doubt() && attempt.creates).then(|| attempt.settles_at(now, self.context.settle));
        if let (Some(until), None) = (own, attempt.lands_by) {
            ledger.record(&Entry::Answered(vec![(index, at as u16, Answer::LandsBy(until))]));
        }
        let held = [&ledger.progress().holds, self.context.inherited_holds].map(|holds| Some(holds.get(&id)?.until));
        let Some(until) = held.into_iter().chain([own]).flatten().max() else { return true };
        let setbacks = &mut row.troubles[at];
        if std::mem::take(&mut setbacks.has_waited_out) {
            let unlanded = own.iter().flat_map(|_| 0..attempt.unanswered);
            ledger.record(&Entry::Answered(unlanded.map(|_| (index, at as u16, Answer::NotApplied)).collect()));
            setbacks.looks = 0;
            return true;
        }
        setbacks.has_waited_out = now >= until;
        if setbacks.has_waited_out {
            // Only a read that begins after the wait shows that nothing has landed.
            self.cache.note_write(claims);
        }
        // Most such creates land soon, so the row looks for its record at doubling intervals.
        let next_look = next_multiple(now, SHORTEST_WAIT_SECONDS << setbacks.looks.min(8));
        setbacks.looks += 1;
        row.is_asleep = true;
        self.sleepers.insert((next_look.min(next_multiple(until.max(now), SHORTEST_WAIT_SECONDS)), index));
        false
    }
}

/// Rows that wake at round times wake together, and so share their requests.
fn next_multiple(after: Timestamp, seconds: i64) -> Timestamp {
    Timestamp::from_second((after.as_second() / seconds + 1) * seconds).unwrap_or(after)
}
