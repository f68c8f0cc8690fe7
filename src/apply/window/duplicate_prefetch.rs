//! Asks the duplicate detection rules about later rows too, as far as the next write is likely to be.
//!
//! Any write makes such answers stale, so the rows still end as if each had asked in its turn.

use super::Window;
use crate::apply::records::By;

const MOST_ROWS_AHEAD: u32 = 100;
/// The weight that a row keeps when the next one finishes.
const MEMORY: f64 = 0.995;

#[derive(Default)]
pub struct DuplicatePrefetch {
    /// Recent rows, and those of them that wrote.
    rows: f64,
    writers: f64,
    /// Rows up to this one may ask.
    last_row: Option<u32>,
}

impl DuplicatePrefetch {
    pub fn observe(&mut self, has_written: bool) {
        self.rows = MEMORY * self.rows + 1.0;
        self.writers = MEMORY * self.writers + f64::from(has_written);
        if has_written {
            self.last_row = None;
        }
    }

    pub fn reaches(&self, row: u32) -> bool {
        self.last_row >= Some(row)
    }

    fn rows_ahead(&self) -> usize {
        ((self.rows / (self.writers + 1.0)) as u32).min(MOST_ROWS_AHEAD) as usize
    }
}

impl Window<'_> {
    /// Fills the request that the running row is about to make.
    pub(super) fn foresee(&mut self) {
        if self.cache.wanted().any(|(_, by, _)| by == By::DuplicateRules) {
            let ahead: Vec<_> = self.waiting.iter().take(self.prefetch.rows_ahead()).copied().collect();
            self.prefetch.last_row = ahead.last().copied();
            ahead.into_iter().for_each(|index| self.prefetch(index));
        }
    }
}
