//! Which entries an import leaves, going by its ledger.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::apply::ledger::{self, Effect};
use crate::delta::comparison::{self, Entry, Repeats, Role, RowHash, Sequence};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Renewal {
    /// Rows that succeeded, or were skipped as unchanged.
    pub in_place: RoaringBitmap,
    /// Rows whose records another row may have found without their keys.
    pub reached: RoaringBitmap,
    /// A row may have changed a record whose key is not in the file.
    pub has_strayed: bool,
}

impl Renewal {
    pub fn take(&mut self, entry: &ledger::Entry, unkeyed: &RoaringBitmap) {
        match entry {
            ledger::Entry::Succeeded { row, records } => {
                self.in_place.insert(*row);
                self.has_strayed |=
                    unkeyed.contains(*row) && records.iter().any(|record| record.effect == Effect::Updated);
            }
            ledger::Entry::Sent { creates: false, writes, .. } => {
                self.has_strayed |= writes.iter().any(|write| unkeyed.contains(write.row));
            }
            _ => {}
        }
    }

    /// The entries of the file's keys, and the earlier ones of keys that it lacks.
    pub fn renew(&self, marks: &mut [RowHash], earlier: Vec<Entry>) -> Vec<Entry> {
        let mut earlier = earlier.into_iter().filter(|_| !self.has_strayed).peekable();
        let mut entries = Vec::new();
        for sequence in comparison::sequences(marks).filter(|sequence| !sequence.is_search()) {
            entries.extend(std::iter::from_fn(|| earlier.next_if(|entry| entry.key < sequence.key())));
            earlier.next_if(|entry| entry.key == sequence.key());
            entries.extend(self.holds(&sequence).then(|| sequence.entry(Repeats::Ignored)));
        }
        entries.extend(earlier);
        entries
    }

    /// Whether the record is as this sequence leaves it, so that applying it again would change nothing.
    fn holds(&self, sequence: &Sequence) -> bool {
        let is_in_place = |row| self.in_place.contains(row);
        let was_reached = |mark: &RowHash| mark.role == Role::WritesExposed && self.reached.contains(mark.row);
        // One failed student does not put the school in doubt.
        let is_applied =
            if sequence.is_uniform() { sequence.rows().any(is_in_place) } else { sequence.rows().all(is_in_place) };
        is_applied && !sequence.0.iter().any(was_reached)
    }
}
