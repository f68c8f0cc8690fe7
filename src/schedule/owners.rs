//! Keeps two templates from taking each other's files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{PickupError, Pickups, Scheduled, names};
use crate::store::{StoreError, document};
use crate::template::Schedule;

#[derive(Clone, Serialize, Deserialize)]
struct Ownership {
    template: String,
    prefix: String,
    pattern: String,
}

/// By the template's name in lower case.
type Claims = BTreeMap<String, Ownership>;

impl Ownership {
    fn clashes(&self, schedule: &Schedule) -> bool {
        self.prefix.to_lowercase() == schedule.prefix.to_lowercase() && names::overlap(&self.pattern, &schedule.pattern)
    }
}

impl Pickups<'_> {
    /// Makes the files that a template's schedule names its own, in place of any it had. The first to ask wins.
    pub async fn claim(&self, template: &Scheduled) -> Result<(), PickupError> {
        let key = template.name.to_lowercase();
        let claim = |claims: &mut Claims| {
            let Some(schedule) = &template.schedule else {
                claims.remove(&key);
                return Ok(());
            };
            if let Some((_, rival)) = claims.iter().find(|(other, claim)| **other != key && claim.clashes(schedule)) {
                return Err(PickupError::Contested {
                    owner: rival.template.clone(),
                    files: format!("{}/{}", names::drop_folder(&rival.prefix), rival.pattern),
                });
            }
            let (prefix, pattern) = (schedule.prefix.clone(), schedule.pattern.clone());
            claims.insert(key.clone(), Ownership { template: template.name.clone(), prefix, pattern });
            Ok(())
        };
        document::update(&*self.runs.store, &self.path("owners"), claim).await?
    }

    /// Ends the claims that stand in a template's way, as those of its own former name do.
    pub async fn evict_rivals(&self, template: &Scheduled) -> Result<(), StoreError> {
        let Some(schedule) = &template.schedule else { return Ok(()) };
        let evict = |claims: &mut Claims| claims.retain(|_, claim| !claim.clashes(schedule));
        document::update(&*self.runs.store, &self.path("owners"), evict).await
    }
}
