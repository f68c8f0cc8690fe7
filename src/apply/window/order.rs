//! Starts rows so that the target ends as if they had been applied one by one.

use jiff::Timestamp;

use super::assess::{self, Assessment};
use super::conflicts::ConflictSet;
use super::row::{Row, fix_links};
use super::{Window, deferral};
use crate::apply::Ledger;
use crate::apply::ledger::{Entry, Link};
use crate::template::Source;

/// Looking past rows that must wait has a cost at every reply, so it is kept in step with the work under way.
const LEAST_LOOKAHEAD: usize = 32;
const LOOKAHEAD_PER_RUNNING_ROW: usize = 16;

impl Window<'_> {
    pub(super) fn prefetch(&mut self, index: u32) {
        let Some(row) = self.rows.get_mut(index).filter(|row| row.claimed.is_none() && !row.asked.is_waiting()) else {
            return;
        };
        let mut resolver = Row::resolver(index, &row.steps, &mut row.asked, self.context.mapping, &mut self.cache);
        assess::prefetch(&mut resolver, &row.drafts, &row.steps, self.prefetch.reaches(index));
    }

    pub(super) fn start_rows(&mut self, now: Timestamp, ledger: &mut Ledger) {
        let mapping = self.context.mapping;
        let (mut held, mut held_count, mut next) = (ConflictSet::default(), 0, 0);
        while let Some(&index) = self.waiting.range(next..).next() {
            next = index + 1;
            let running = self.rows.len() - self.waiting.len();
            let lookahead = LEAST_LOOKAHEAD + LOOKAHEAD_PER_RUNNING_ROW * running;
            let Some(row) = self.rows.get_mut(index) else { return };
            let runs_alone = row.runs_alone(mapping);
            if self.is_exclusive
                || held_count > lookahead
                || row.asked.is_waiting()
                || (runs_alone && running + held_count > 0)
            {
                return;
            }
            let mut resolver = Row::resolver(index, &row.steps, &mut row.asked, mapping, &mut self.cache);
            let in_flux = |claim: &_| self.running.may_change(claim) || held.may_change(claim);
            let in_doubt = |at| ledger.progress().attempt(index, at).is_in_doubt();
            let Some(assessment) = assess::assess(&mut resolver, &row.drafts, &row.steps, &in_flux, &in_doubt) else {
                // What this row touches is unknown until it is answered, so none may pass it. The
                // write that made its answers stale has likely done the same to the rows behind it.
                let behind: Vec<_> = self
                    .waiting
                    .range(next..)
                    .take(lookahead + LOOKAHEAD_PER_RUNNING_ROW * self.landed_lately)
                    .copied()
                    .collect();
                self.landed_lately = 0;
                return behind.into_iter().for_each(|index| self.prefetch(index));
            };
            if self.running.clashes_with(&assessment.access) || held.clashes_with(&assessment.access) {
                held.add(&assessment.access);
                held_count += 1;
            } else {
                self.start_row(index, assessment, now, ledger);
            }
        }
    }

    /// Defers, fails or starts a row that no earlier one can affect.
    fn start_row(&mut self, index: u32, mut assessment: Assessment, now: Timestamp, ledger: &mut Ledger) {
        let (mapping, sweep) = (self.context.mapping, &ledger.progress().sweep);
        let Some(row) = self.rows.get_mut(index) else { return };
        let may_come = |&(draft, place): &(usize, usize)| matches!(&row.drafts[draft].assignments[place].source, Source::Lookup(lookup) if deferral::is_worth_waiting(mapping, sweep, lookup));
        // A row that has written took its turn before, and may since have made a match ambiguous by itself.
        let is_resumed = ledger.progress().attempts.contains_key(&index);
        if is_resumed && !assessment.has_ambiguous_lookup {
            assessment.errors.clear();
        }
        let waits =
            assessment.errors.is_empty() && !assessment.missing.is_empty() && assessment.missing.iter().all(may_come);
        if !is_resumed && (waits || !sweep.keys.is_empty()) {
            let marks = deferral::marks(mapping, &row.drafts);
            if waits || deferral::is_behind_deferred(sweep, &marks) {
                self.remove(index);
                return ledger.record(&Entry::Deferred { row: index, marks });
            }
        }
        // Where the row fails anyway, a record that the file might have gone on to create is not its fault.
        let is_doomed = !assessment.errors.is_empty() || !assessment.missing.iter().all(may_come);
        let missing = assessment.missing.iter().filter(|missing| !(is_doomed && may_come(missing)));
        assessment
            .errors
            .extend(missing.filter_map(|&(draft, place)| assess::missing_cause(mapping, &row.drafts[draft], place)));
        if !assessment.errors.is_empty() {
            return self.finish(index, assessment.errors, now, ledger);
        }
        let is_written = |&(draft, place, _): &Link| matches!(&row.drafts[draft].assignments[place].source, Source::Lookup(lookup) if mapping.records.iter().any(|record| record.view == lookup.view));
        let may_change = assessment.links.iter().any(is_written);
        fix_links(&mut row.drafts, &assessment.links);
        if may_change {
            row.links_to_record = assessment.links;
        }
        self.is_exclusive = row.runs_alone(mapping);
        self.running.add(&assessment.access);
        row.claimed = Some(assessment.access);
        self.waiting.remove(&index);
        if is_resumed {
            // Finding its lost writes makes answers stale. Done now, that would stop this pass at every such row.
            self.awake.insert(index);
            self.landed_lately += 1;
        } else {
            self.step(index, now, ledger);
        }
    }
}
