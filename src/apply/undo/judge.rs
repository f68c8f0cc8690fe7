//! Decides, without I/O, what may be put back or removed, and why the rest is left alone.

use foldhash::HashSet;
use uuid::Uuid;

use super::later::Later;
use super::plan::{Creation, Item, Written};
use super::service::{Inspected, Part};
use crate::apply::Change;
use crate::apply::ledger::{NotUndone, Periods, Stamp};
use crate::model::{Kind, Record, Value, View};

/// Times of change are in whole seconds, on the service's side and on ours.
const ROUNDING_SECONDS: i64 = 2;

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Text(text) => text.to_string(),
        other => other.to_string(),
    }
}

pub fn not_undone(reason: impl Into<String>) -> NotUndone {
    NotUndone { reason: reason.into(), ..NotUndone::default() }
}

impl Written {
    pub(super) fn left(&self, now: &Value, reason: impl Into<String>) -> NotUndone {
        let imported = self.afters.last().map(plain).unwrap_or_default();
        NotUndone {
            column: self.name.clone(),
            before: plain(&self.before),
            imported,
            now: plain(now),
            ..not_undone(reason)
        }
    }

    /// Allows for a service that trims text, or rounds what it only holds roughly.
    fn may_have_left(&self, now: &Value, kind: Option<&Kind>) -> bool {
        self.afters.iter().any(|after| match (after, now, kind) {
            (Value::Text(after), Value::Text(now), _) => after == now || after.trim() == &**now,
            (Value::Number(after), Value::Number(now), Some(Kind::Number(range))) if range.approximate => {
                (after - now).abs() < rust_decimal::Decimal::new(1, range.places.min(28))
            }
            _ => after.is_held(now),
        })
    }

    fn place_in(&self, view: &View) -> Option<usize> {
        view.table.columns.iter().position(|column| column.name == self.name)
    }
}

/// What becomes of the values that an import replaced.
#[derive(Default)]
pub struct Restoration<'a> {
    pub changes: Vec<(&'a Written, Change)>,
    pub left: Vec<NotUndone>,
}

pub fn restoration<'a>(item: &'a Item, view: &View, record: &Record, later: &Later) -> Restoration<'a> {
    let (mut all, mut is_state_edited) = (Restoration::default(), false);
    let is_of_state = |at: usize| matches!(view.column(at).kind, Kind::State(_) | Kind::Status(_));
    for written in &item.columns {
        let Some(at) = written.place_in(view).filter(|at| view.column(*at).updatable) else {
            all.left.push(written.left(&Value::Null, "The column is gone, or can no longer be written."));
            continue;
        };
        let (column, now) = (view.column(at), &record.values[at]);
        if !column.readable {
            all.left.push(written.left(now, "The column is secured, so its earlier value was never known."));
        } else if written.before.is_held(now) {
        } else if !written.afters.is_empty() && !written.may_have_left(now, Some(&column.kind)) {
            is_state_edited |= is_of_state(at);
            // A later import's value may yet be undone, which would bring this one's back.
            let is_confirmed = later.keeps_value(item, &written.name).is_some();
            all.left.push(NotUndone { is_confirmed, ..written.left(now, "It was edited since the import.") });
        } else if let Some(kept) = later.keeps_value(item, &written.name) {
            is_state_edited |= is_of_state(at);
            all.left.push(NotUndone { is_confirmed: true, ..written.left(now, kept.reason) });
        } else {
            all.changes.push((written, Change { column: at, after: written.before.clone() }));
        }
    }
    // A state and its status go back together or not at all, and a status that the service chose only with its state.
    let has_state = all.changes.iter().any(|(_, change)| matches!(view.column(change.column).kind, Kind::State(_)));
    all.changes.retain(|(written, change)| {
        let is_held_back = is_state_edited && is_of_state(change.column);
        if is_held_back && !written.afters.is_empty() {
            all.left.push(written.left(&record.values[change.column], "Its state or status was edited since."));
        }
        !is_held_back && (has_state || !written.afters.is_empty())
    });
    all
}

/// What is known about a table besides one record.
pub struct TableFacts<'a> {
    pub table: &'a str,
    pub periods: &'a Periods,
    /// Identities that the import is known to have used.
    pub importers: &'a HashSet<Uuid>,
}

impl Stamp {
    fn seconds_in_use(&self) -> Option<i64> {
        Some(self.modified_at?.as_second() - self.created_at?.as_second())
    }

    fn shows_change(&self, creation: &Creation, facts: &TableFacts) -> bool {
        let is_by_another = self.modified_by.is_some_and(|user| {
            Some(user) != self.created_by && (creation.writes == 1 || !facts.importers.contains(&user))
        });
        is_by_another
            || creation.was_edited
            || self
                .version
                .filter(|_| !creation.may_change_late)
                .is_some_and(|version| facts.periods.is_version_outside(&Periods::default(), facts.table, version))
            || self.seconds_in_use().is_some_and(|seconds| seconds > creation.seconds + ROUNDING_SECONDS)
    }
}

/// How a created record has changed since the import, if it has.
pub fn changes_since(
    item: &Item,
    creation: &Creation,
    view: &View,
    seen: &Inspected,
    facts: &TableFacts,
) -> Vec<NotUndone> {
    const CHANGED: &str = "The import created it, but it was changed since.";
    let is_stamped = seen.stamp.shows_change(creation, facts);
    // In a record that was never saved again, a different value is the work of a plug-in on its creation.
    let is_certain = creation.is_sure && !creation.may_change_late && facts.periods.has_ended(facts.table);
    if !is_stamped && is_certain && seen.stamp.seconds_in_use() == Some(0) {
        return Vec::new();
    }
    let edited = item.columns.iter().filter_map(|written| {
        let at = written.place_in(view).filter(|at| view.column(*at).readable && !written.afters.is_empty())?;
        let now = &seen.record.values[at];
        // A write that was lost leaves what was there before it.
        let is_ours = written.may_have_left(now, Some(&view.column(at).kind))
            || (!is_stamped && creation.writes > 1 && written.before.is_held(now));
        (!is_ours).then(|| written.left(now, CHANGED))
    });
    let mut changes: Vec<_> = edited.collect();
    changes.extend((changes.is_empty() && is_stamped).then(|| not_undone(CHANGED)));
    changes
}

/// Whether a record that goes with its parent holds nothing but what the service and the import put there.
pub fn is_untouched_part(parent: &Item, id: Uuid, part: &Part) -> bool {
    let parts = parent.creation.iter().flat_map(|creation| &creation.parts);
    let own = parts.filter(|(other, _)| *other == id).flat_map(|(_, columns)| columns);
    let is_imported = |(name, value): &(String, Value)| {
        let mirrors =
            |column: &&Written| part.mirror.as_ref().and_then(|start| column.name.strip_prefix(start)) == Some(name);
        let mut sources =
            own.clone().filter(|column| column.name == *name).chain(parent.columns.iter().filter(mirrors));
        sources.any(|column| column.may_have_left(value, None))
    };
    (part.mirror.is_some() || own.clone().next().is_some()) && part.filled.iter().all(is_imported)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::apply::ledger::{Entry, Watermark};

    #[test]
    fn a_change_shows_in_the_version_the_time_or_the_user() {
        let [importer, pooled, person] = [1, 2, 3].map(Uuid::from_u128);
        let importers = HashSet::from_iter([importer, pooled]);
        let mut periods = Periods::default();
        periods
            .apply(&Entry::Ended(Watermark { at: Timestamp::UNIX_EPOCH, versions: [("contact".into(), 100)].into() }));
        let shows = |version, seconds, user, writes| {
            let stamp = Stamp {
                tag: None,
                version: Some(version),
                created_at: Some(Timestamp::UNIX_EPOCH),
                modified_at: Timestamp::from_second(seconds).ok(),
                created_by: Some(importer),
                modified_by: Some(user),
            };
            let creation = Creation { is_sure: true, writes, seconds: 10, ..Creation::default() };
            stamp.shows_change(&creation, &TableFacts { table: "contact", periods: &periods, importers: &importers })
        };
        assert_eq!([shows(100, 12, importer, 1), shows(100, 0, pooled, 2)], [false; 2]);
        let changed =
            [shows(101, 0, importer, 1), shows(9, 13, importer, 1), shows(9, 0, pooled, 1), shows(9, 0, person, 2)];
        assert_eq!(changed, [true; 4]);
    }
}
