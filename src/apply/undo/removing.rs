//! A round that removes records that an import created.
//!
//! A record goes only once nothing refers to it, so no cascade has anything to reach, and a record that is kept
//! keeps its parents. The service is asked what refers to it; the plan's order only makes children come first.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use futures::FutureExt;

use super::driver::{Driver, Due, IDS_PER_READ, link_key};
use super::judge::{self, TableFacts, not_undone};
use super::plan::RecordKey;
use super::sending::Sequel;
use super::service::{Inspected, Referrer, Relation, Removal};
use crate::apply::ledger::{Entry, Fate, NotUndone, SentWrite};
use crate::apply::window::Isolation;
use crate::apply::{Outcome, Stop, Write};

/// By the record that they refer to.
type Referrers<'a> = HashMap<RecordKey, Vec<(&'a Relation, Referrer)>>;

/// A record, or a ring of them, that may go once its children have.
struct Group<'r> {
    members: Vec<&'r Due>,
    removals: Vec<Removal>,
    children: Vec<RecordKey>,
}

impl<'w> Driver<'_, 'w> {
    pub(super) async fn remove(&mut self, round: &[Due]) -> Result<(), Stop> {
        let found = self.inspect(round).await?;
        let (present, gone): (Vec<_>, Vec<_>) = round.iter().partition(|(_, item)| found.contains_key(&item.key()));
        for due in gone {
            let fate = if self.was_sent(due.0) { Fate::Removed } else { Fate::AlreadyUndone };
            self.finish(due, fate, Vec::new(), Vec::new());
        }
        let referrers = self.referrers(round, &found).await?;
        self.notes.importers.extend(found.values().filter_map(|seen| seen.stamp.created_by));
        let importers = self.notes.importers.clone();
        // Each wave holds the groups whose children are all in earlier ones.
        let (mut waves, mut going) = (Vec::<Vec<Group>>::new(), HashMap::<RecordKey, usize>::default());
        for members in present.chunk_by(|(_, one), (_, next)| one.ring.is_some() && one.ring == next.ring) {
            let keys: Vec<_> = members.iter().map(|(_, item)| item.key()).collect();
            let (mut children, mut reasons) = (Vec::new(), Vec::new());
            for (_, item) in members {
                let facts =
                    TableFacts { table: &item.table, periods: &self.work.task.plan.periods, importers: &importers };
                let (view, seen) = (&self.views[&item.table], &found[&item.key()]);
                let changes =
                    item.creation.iter().flat_map(|made| judge::changes_since(item, made, view, seen, &facts));
                let (mut left, mut others) = (changes.collect::<Vec<_>>(), BTreeMap::new());
                if left.is_empty() {
                    left.extend(self.work.task.later.keeps_record(item));
                }
                for (relation, referrer) in referrers.get(&item.key()).into_iter().flatten() {
                    let (table, column) = (&relation.table.name, &relation.table.columns[1].name);
                    let key = RecordKey::of(table, referrer.id);
                    if going.contains_key(&key) {
                        children.push(key);
                    } else if !keys.contains(&key)
                        && !["", column].iter().any(|link| self.released.contains(&link_key(table, referrer.id, link)))
                        && !referrer.part.as_ref().is_some_and(|part| judge::is_untouched_part(item, referrer.id, part))
                    {
                        others.entry((table, column)).or_insert(referrer.id);
                    }
                }
                left.extend(others.iter().map(|((table, column), id)| {
                    not_undone(format!("The import created it, but the {table} record {id} refers to it, by {column}."))
                }));
                reasons.push(left);
            }
            if reasons.iter().any(|left| !left.is_empty()) {
                self.keep(members, reasons);
            } else if self.work.task.is_preview {
                for due @ (_, item) in members {
                    self.finish(due, Fate::Removed, Vec::new(), vec![link_key(&item.table, item.id, "")]);
                }
            } else {
                let wave = children.iter().map(|child| going[child] + 1).max().unwrap_or(0);
                going.extend(keys.iter().map(|key| (*key, wave)));
                waves.resize_with(waves.len().max(wave + 1), Vec::new);
                waves[wave].push(Group {
                    members: members.to_vec(),
                    removals: self.removals(members, &found),
                    children,
                });
            }
        }
        let mut removed = HashSet::default();
        for mut wave in waves {
            wave.retain(|group| group.children.iter().all(|child| removed.contains(child)));
            self.send_wave(&wave, &mut removed).await?;
        }
        Ok(())
    }

    async fn referrers(&self, round: &[Due], found: &HashMap<RecordKey, Inspected>) -> Result<Referrers<'w>, Stop> {
        let (service, limits, mut tables) = (self.service, self.work.budget.limits(), Self::ids_by_table(round));
        tables.iter_mut().for_each(|(table, ids)| ids.retain(|id| found.contains_key(&RecordKey::of(table, *id))));
        let mut reads = Vec::new();
        for relation in &self.work.task.description.relations {
            for ids in tables.get(relation.parent.as_str()).into_iter().flat_map(|ids| ids.chunks(IDS_PER_READ)) {
                reads.push(async move { Ok((relation, service.referrers(relation, ids, limits).await?)) }.boxed());
            }
        }
        let mut referrers = Referrers::default();
        for (relation, found) in self.read(reads).await? {
            for referrer in found {
                referrers
                    .entry(RecordKey::of(&relation.parent, referrer.parent))
                    .or_default()
                    .push((relation, referrer));
            }
        }
        Ok(referrers)
    }

    fn keep(&mut self, members: &[&Due], reasons: Vec<Vec<NotUndone>>) {
        for (due, mut left) in members.iter().zip(reasons) {
            left.extend(
                left.is_empty().then(|| not_undone("The import created it, but a record that is kept refers to it.")),
            );
            self.finish(due, Fate::LeftAlone, left, Vec::new());
        }
    }

    fn removals(&self, members: &[&Due], found: &HashMap<RecordKey, Inspected>) -> Vec<Removal> {
        let removal = |(at, (_, item)): (usize, &&Due)| {
            let Inspected { record, stamp } = &found[&item.key()];
            let is_earlier = |id| members[..at].iter().any(|(_, earlier)| earlier.id == id);
            let unlink = (1..record.values.len()).filter(|column| record.values[*column].id().is_some_and(is_earlier));
            let view = self.views[&item.table].clone();
            Removal { view, held: record.clone(), tag: stamp.tag.clone(), unlink: unlink.collect() }
        };
        members.iter().enumerate().map(removal).collect()
    }

    /// Shares a wave out among requests, counting records and never parting a ring.
    fn pack<'g, 'r>(&self, wave: &'g [Group<'r>]) -> Vec<(usize, Vec<&'g Group<'r>>)> {
        let mut lanes = BTreeMap::<(&str, Isolation), Vec<&Group>>::new();
        for group in wave {
            let (number, item) = group.members[0];
            lanes.entry((&item.table, self.care(*number))).or_default().push(group);
        }
        let mut requests = Vec::new();
        for ((_, isolation), groups) in lanes {
            let count = groups.iter().map(|group| group.members.len()).sum();
            let (size, first) = (self.request_size(&groups[0].members[0].1, isolation, count), requests.len());
            for group in groups {
                match requests[first..].last_mut() {
                    Some((count, request)) if *count + group.members.len() <= size => {
                        *count += group.members.len();
                        Vec::push(request, group);
                    }
                    _ => requests.push((group.members.len(), vec![group])),
                }
            }
        }
        requests
    }

    async fn send_wave(&mut self, wave: &[Group<'_>], removed: &mut HashSet<RecordKey>) -> Result<(), Stop> {
        let requests = self.pack(wave);
        if requests.is_empty() {
            return Ok(());
        }
        let limits = self.limits(requests.iter().map(|(count, groups)| (&groups[0].members[0].1, *count)))?;
        let mut sent = BTreeMap::<&str, Vec<SentWrite>>::new();
        for (number, item) in wave.iter().flat_map(|group| &group.members) {
            let write = Write { id: item.id, held: None, changes: Default::default() };
            sent.entry(&item.table).or_default().push(SentWrite::of((*number, 0), &write, &self.views[&item.table]));
        }
        for (table, writes) in sent {
            self.work.ledger.record(&Entry::sent(&self.views[table], false, writes));
        }
        let (service, mut calls) = (self.service, Vec::new());
        for (count, groups) in &requests {
            let removals: Vec<_> = groups.iter().map(|group| group.removals.clone()).collect();
            calls.push((
                &groups[0].members[0].1,
                *count,
                async move { service.remove(&removals, limits).await }.boxed(),
            ));
        }
        let outcomes: Vec<Outcome> = self.write(calls).await?.concat();
        for (group, outcome) in requests.iter().flat_map(|(_, groups)| groups).zip(outcomes) {
            let (fate, left) = match self.answer(&group.members, outcome) {
                Sequel::Landed => (Fate::Removed, Vec::new()),
                Sequel::Refused(cause) => (Fate::Refused, vec![not_undone(cause)]),
                Sequel::Again => continue,
            };
            for due in &group.members {
                removed.extend((fate == Fate::Removed).then(|| due.1.key()));
                self.finish(due, fate, left.clone(), Vec::new());
            }
        }
        Ok(())
    }
}
