//! What other imports stand by, among the values and records that an undo would take back.

use uuid::Uuid;

use super::plan::Item;
use crate::apply::ledger::NotUndone;
use crate::history::{Excerpt, Mention, Position, RecordHash};

/// The history since the import that is undone.
pub struct Later {
    pub history: Excerpt,
    pub import: Position,
    /// The run that asks.
    pub undo: Uuid,
}

impl Later {
    fn mentions<'a>(&'a self, item: &Item) -> impl Iterator<Item = Mention<'a>> + use<'a> {
        let hashes = item.delta_key.into_iter().chain([RecordHash::of(&item.table, item.id)]);
        let mentions = hashes.flat_map(|hash| self.history.mentions(hash));
        mentions.filter(|it| !it.is_undone() && !it.is_of(&self.import))
    }

    fn has_other_writer(&self, record: RecordHash) -> bool {
        let writes = self.history.mentions(record).filter(|it| it.has_written);
        let mut all = writes.chain(self.history.mentions(record.edited()));
        all.any(|it| !it.is_of(&self.import) && it.run() != Some(self.undo))
    }

    /// Whatever names a record that the import created has come after it.
    pub(super) fn keeps_record(&self, item: &Item) -> Option<NotUndone> {
        Some(confirmed(self.mentions(item).next()?, "lists this record too"))
    }

    /// An import that ran beside this one may have come first, so there only the value shows whose it is.
    pub(super) fn keeps_value(&self, item: &Item, column: &str) -> Option<NotUndone> {
        if item.is_in_doubt && self.has_other_writer(RecordHash::of(&item.table, item.id)) {
            let reason = "The import's write got no answer, and another run has written to the record since.";
            return Some(NotUndone { reason: reason.into(), ..NotUndone::default() });
        }
        let is_after = |it: &Mention| {
            it.shares_pipeline(&self.import) || self.import.ended.as_ref().is_some_and(|end| it.is_after(end))
        };
        let mut mentions = self.mentions(item).filter(|it| it.covers(&item.table, column));
        let later = mentions.find(|it| it.is_newer(&self.import, &self.import) && is_after(it))?;
        Some(confirmed(later, "gives this column a value too"))
    }
}

fn confirmed(by: Mention, what: &str) -> NotUndone {
    let import = by.run().map_or("A later import".into(), |id| format!("The later import {id}"));
    let reason = format!("{import} {what}. To take it back, undo that import, and then this one again.");
    NotUndone { reason, is_confirmed: true, ..NotUndone::default() }
}
