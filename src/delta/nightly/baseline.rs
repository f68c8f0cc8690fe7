//! Where a template's baseline is kept, and who may renew it.
//!
//! An import claims the baseline before its first write, and only that claim can renew it. The next
//! import that finds a claim still open knows that something was written and never accounted for,
//! so it starts from nothing. No way of ending an import has to remember to clean up.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::parts;
use crate::delta::comparison::Entry;
use crate::store::{Store, StoreError, document, packed};

/// Entries in the order of their keys, divided into parts. Never changed once it is in use.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Baseline {
    /// The claim under which it was made, which names its folder.
    pub id: Uuid,
    /// A digest of the template that it holds for.
    pub template: u64,
    pub parts: u32,
    pub entries: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BaselineLock {
    pub import: Uuid,
    pub id: Uuid,
}

#[derive(Default, Serialize, Deserialize)]
struct Current {
    baseline: Option<Baseline>,
    claim: Option<BaselineLock>,
}

/// The baselines of one template in one destination, of which at most one is current.
pub struct Baselines<'a> {
    pub store: &'a dyn Store,
    pub folder: String,
}

impl Current {
    fn usable(&self, import: Uuid, template: u64) -> Option<Baseline> {
        let is_accounted_for = self.claim.is_none_or(|claim| claim.import == import);
        self.baseline.filter(|baseline| is_accounted_for && baseline.template == template)
    }
}

impl Baselines<'_> {
    /// The next import compares with nothing, and one that is under way leaves nothing.
    pub async fn forget(&self) -> Result<(), StoreError> {
        let forgotten = self.update(std::mem::take).await?;
        if forgotten.baseline.is_some() || forgotten.claim.is_some() { self.delete_all_but(None).await } else { Ok(()) }
    }

    /// What an import would compare with now.
    pub(super) async fn peek(&self, import: Uuid, template: u64) -> Result<Option<Baseline>, StoreError> {
        Ok(self.load().await?.usable(import, template))
    }

    pub(super) async fn claim(&self, claim: BaselineLock, template: u64) -> Result<Option<Baseline>, StoreError> {
        let take = |current: &mut Current| {
            *current = Current { baseline: current.usable(claim.import, template), claim: Some(claim) };
            current.baseline
        };
        self.update(take).await
    }

    pub(super) async fn is_claimed_by(&self, claim: BaselineLock) -> Result<bool, StoreError> {
        Ok(self.load().await?.claim == Some(claim))
    }

    /// Does nothing if the claim was lost.
    pub(super) async fn renew(&self, claim: BaselineLock, baseline: Baseline) -> Result<(), StoreError> {
        let replace = |current: &mut Current| {
            if current.claim == Some(claim) {
                *current = Current { baseline: Some(baseline), claim: None };
            }
            current.baseline.is_some_and(|current| current.id == baseline.id)
        };
        let is_current = self.update(replace).await?;
        if is_current { self.delete_all_but(Some(baseline.id)).await } else { Ok(()) }
    }

    /// The entries that belong in one of `parts` parts. A lost part has none, which only costs time.
    pub(super) async fn entries(&self, baseline: Baseline, part: u32, parts: u32) -> Result<Vec<Entry>, StoreError> {
        let path = self.part(baseline.id, part % baseline.parts);
        let mut entries: Vec<Entry> = packed::load(self.store, &path).await?.unwrap_or_default();
        entries.retain(|entry| parts::part_of(entry.key, parts) == part);
        Ok(entries)
    }

    pub(super) fn part(&self, id: Uuid, part: u32) -> String {
        format!("{}/parts/{id}/{part:04}", self.folder)
    }

    async fn load(&self) -> Result<Current, StoreError> {
        Ok(document::load_cache(self.store, &self.current()).await?.unwrap_or_default())
    }

    /// Damage counts as having no baseline, which only costs time.
    async fn update<R>(&self, change: impl FnMut(&mut Current) -> R) -> Result<R, StoreError> {
        document::update_or_rebuild(self.store, &self.current(), async { Ok(Current::default()) }, change).await
    }

    fn current(&self) -> String {
        format!("{}/current.json", self.folder)
    }

    async fn delete_all_but(&self, kept: Option<Uuid>) -> Result<(), StoreError> {
        let folder = format!("{}/parts", self.folder);
        for path in self.store.list(&folder).await? {
            if kept.is_none_or(|id| !path.starts_with(&format!("{folder}/{id}/"))) {
                self.store.delete(&path).await?;
            }
        }
        Ok(())
    }
}
