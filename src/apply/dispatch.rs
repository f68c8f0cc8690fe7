//! Chooses what the next request carries.

use std::time::Duration;

use super::pace::{Call, Pace};
use super::records::By;
use super::window::{Lane, Window};
use crate::template::Mapping;

/// Sharing the last of the work among more requests stops paying at these sizes.
const FEWEST_WRITES: usize = 50;
const FEWEST_SEARCHES: usize = 250;

pub enum Next {
    Read { view: usize, by: By, size: usize },
    Write { lane: Lane, size: usize },
}

pub struct Backlog<'a> {
    pub window: &'a Window<'a>,
    pub mapping: &'a Mapping,
    pub pace: &'a Pace,
    pub capacity: usize,
    pub most_writes: usize,
    /// Rows that this invocation may still take in.
    pub rows_to_come: usize,
    pub time_left: Duration,
}

impl Backlog<'_> {
    /// The request, and how long it should take. Reads go first: they are quick, and they let rows start.
    pub fn next(&self) -> Option<(Next, Duration)> {
        // Reading far ahead of the writes would only go stale, or be cut off by the window's end.
        let is_stocked = self.queued_writes() >= self.capacity * self.write_size(0).max(FEWEST_WRITES);
        let full_write = || self.write(true);
        let early_write = if is_stocked { full_write() } else { None };
        // A lane that is not full waits while reads can still add to it.
        early_write
            .or_else(|| self.read())
            .or_else(full_write)
            .or_else(|| self.write(false).filter(|_| !self.window.cache.is_reading()))
    }

    fn queued_writes(&self) -> usize {
        self.window.outbox.lanes().map(|(.., length)| length).sum()
    }

    fn read(&self) -> Option<(Next, Duration)> {
        let (view, by, count) = self.window.cache.wanted().max_by_key(|(.., count)| *count)?;
        let speed = self.pace.speed(Call::Read, &self.mapping.views[view].name);
        let share = (self.rows_to_come + count).div_ceil(self.capacity).max(FEWEST_SEARCHES);
        let size = speed.size(self.time_left).min(share).min(count);
        Some((Next::Read { view, by, size }, speed.expected(size)))
    }

    /// Towards the end requests shrink, so that all connections finish together.
    fn write_size(&self, view: usize) -> usize {
        let unplanned = (self.rows_to_come + self.window.not_started()) * self.mapping.records.len();
        let share = (unplanned + self.queued_writes()).div_ceil(self.capacity).max(FEWEST_WRITES);
        let speed = self.pace.speed(Call::Write, &self.mapping.views[view].name);
        // Concurrency climbs only as replies come, so the first are kept short.
        let share = if speed.is_guess() && self.capacity > 1 { FEWEST_WRITES } else { share };
        speed.size(self.time_left).min(share).min(self.most_writes)
    }

    fn write(&self, must_be_full: bool) -> Option<(Next, Duration)> {
        let sized = self.window.outbox.lanes().map(|(lane, first_row, length)| {
            (lane, first_row, length, lane.isolation.most_writes(self.write_size(lane.view)))
        });
        let (lane, _, length, size) = sized
            .filter(|(.., length, size)| !must_be_full || length >= size)
            .min_by_key(|(_, first_row, ..)| *first_row)?;
        let size = size.min(length);
        Some((
            Next::Write { lane, size },
            self.pace.speed(Call::Write, &self.mapping.views[lane.view].name).expected(size),
        ))
    }
}
