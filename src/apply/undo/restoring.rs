//! A round that puts back the values that an import replaced.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::driver::{Driver, Due, link_key};
use super::judge::{self, not_undone};
use super::sending::Sequel;
use crate::apply::ledger::{Entry, Fate, NotUndone, SentWrite};
use crate::apply::window::Isolation;
use crate::apply::{Batch, Stop, Write};
use crate::history::RecordHash;
use crate::model::{Record, Value, View};

struct Restore<'r> {
    due: &'r Due,
    write: Write,
    left: Vec<NotUndone>,
}

impl Restore<'_> {
    fn sets_links(&self) -> bool {
        self.write.changes.iter().any(|change| matches!(change.after, Value::Link { .. }))
    }
}

impl Driver<'_, '_> {
    pub(super) async fn restore(&mut self, round: &[Due]) -> Result<(), Stop> {
        let found = self.inspect(round).await?;
        let mut lanes = BTreeMap::<(Arc<str>, Isolation), Vec<Restore>>::new();
        for due @ (number, item) in round {
            match found.get(&item.key()).zip(self.views.get(&item.table).cloned()) {
                Some((seen, view)) => {
                    if let Some(restore) = self.plan_restore(due, &view, &seen.record) {
                        lanes.entry((item.table.clone(), self.care(*number))).or_default().push(restore);
                    }
                }
                None => {
                    self.finish(due, Fate::LeftAlone, vec![not_undone("It was deleted since the import.")], Vec::new())
                }
            }
        }
        let mut requests = Vec::new();
        for ((table, isolation), restores) in &lanes {
            for restores in restores.chunks(self.request_size(&restores[0].due.1, *isolation, restores.len())) {
                let writes = restores.iter().map(|restore| restore.write.clone()).collect();
                let batch = Batch {
                    view: self.views[table].clone(),
                    creates: false,
                    writes,
                    group_size: isolation.largest_group(),
                };
                requests.push((restores, batch));
            }
        }
        if requests.is_empty() {
            return Ok(());
        }
        let limits = self.limits(requests.iter().map(|(restores, _)| (&restores[0].due.1, restores.len())))?;
        let mut calls = Vec::new();
        for (restores, batch) in &requests {
            let writes = restores.iter().map(|restore| SentWrite::of((restore.due.0, 0), &restore.write, &batch.view));
            // An edit to another column would from now on pass for ours.
            for restore in *restores {
                self.work.ledger.record(&Entry::Edited(RecordHash::of(&batch.view.name, restore.write.id)));
            }
            self.work.ledger.record(&Entry::sent(&batch.view, false, writes.collect()));
            calls.push((&restores[0].due.1, restores.len(), self.service.write(batch, limits)));
        }
        let outcomes = self.write(calls).await?.into_iter().flatten();
        for (restore, outcome) in requests.iter().flat_map(|(restores, _)| *restores).zip(outcomes) {
            match self.answer(&[restore.due], outcome) {
                Sequel::Landed => self.finish_restore(restore.due, true, restore.left.clone(), &[]),
                // The record that a link pointed to may be gone, which is no reason to leave the other columns.
                Sequel::Refused(cause) if restore.sets_links() => {
                    self.notes.troubles.entry(restore.due.0).or_default().refused_links = Some(cause);
                }
                Sequel::Refused(cause) => {
                    let left = std::iter::once(not_undone(cause)).chain(restore.left.clone());
                    self.hold_if_sent(restore.due);
                    self.finish(restore.due, Fate::Refused, left.collect(), Vec::new());
                }
                Sequel::Again => {}
            }
        }
        Ok(())
    }

    /// Finishes an item that needs no write.
    fn plan_restore<'r>(&mut self, due: &'r Due, view: &View, record: &Arc<Record>) -> Option<Restore<'r>> {
        let (number, item) = due;
        let judge::Restoration { mut changes, mut left } = judge::restoration(item, view, record, self.work.task.later);
        if let Some(cause) = self.refused_links(*number) {
            let links = changes.extract_if(.., |(_, change)| matches!(change.after, Value::Link { .. }));
            left.extend(links.map(|(written, change)| written.left(&record.values[change.column], cause)));
        }
        if !changes.is_empty() || self.work.ledger.progress().attempt(*number, 0).unanswered > 1 {
            self.hold_if_sent(due);
        }
        if changes.is_empty() || self.work.task.is_preview {
            let links = changes.iter().filter(|(_, change)| matches!(record.values[change.column], Value::Link { .. }));
            let links: Vec<_> = links.map(|(written, _)| written.name.as_str()).collect();
            let has_landed = self.was_sent(*number) && left.len() < item.columns.len();
            self.finish_restore(due, !changes.is_empty() || has_landed, left, &links);
            return None;
        }
        let changes = changes.into_iter().map(|(_, change)| change).collect::<Vec<_>>().into();
        Some(Restore { due, write: Write { id: item.id, held: Some(record.clone()), changes }, left })
    }

    fn refused_links(&self, number: u32) -> Option<&str> {
        self.notes.troubles.get(&number)?.refused_links.as_deref()
    }

    /// A write whose reply was lost may land after the undo has ended, over the next import's.
    fn hold_if_sent(&mut self, (number, item): &Due) {
        if self.was_sent(*number) {
            let until = self.work.budget.now() + self.work.settle;
            self.work.ledger.record(&Entry::Held { row: *number, draft: 0, id: item.id, until });
        }
    }

    fn finish_restore(&mut self, due @ (number, item): &Due, has_written: bool, left: Vec<NotUndone>, links: &[&str]) {
        let fate = match (has_written, left.is_empty()) {
            (_, false) if self.refused_links(*number).is_some() => Fate::Refused,
            (true, true) => Fate::Restored,
            (true, false) => Fate::PartlyRestored,
            (false, true) => Fate::AlreadyUndone,
            (false, false) => Fate::LeftAlone,
        };
        self.finish(due, fate, left, links.iter().map(|column| link_key(&item.table, item.id, column)).collect());
    }
}
