//! Fetches and keeps what an execution says of its errors, and gives each row of the package its outcome.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::account::{self, Findings, Group};
use super::api::{quotable, without_signatures};
use super::contents::Inventory;
use super::driver::{Driver, Step};
use super::place::{Stage, Status};
use super::prepare::INVENTORY;
use super::reports;
use crate::apply::Wait;
use crate::http::Load;
use crate::store::document;

const LONGEST_WAIT_FOR_KEYS: Duration = Duration::from_secs(30 * 60);
const STAGING_FILE: &str = "staging-errors";
const KEYS_FILE: &str = "error-keys.txt";

impl Driver<'_, '_> {
    /// The entries of the package's manifest.
    fn groups(&self, inventory: &Inventory) -> Vec<Group> {
        let present = (0..inventory.sheets.len()).filter(|view| !inventory.sheets[*view].keys.is_empty());
        let group = |name: &str, sheets| Group { name: name.into(), sheets, ..Group::default() };
        match &self.target.options.composite {
            Some(name) => vec![Group { is_composite: true, ..group(name, present.collect()) }],
            None => present.map(|view| group(&self.work.task.mapping.views[view].name, vec![view])).collect(),
        }
    }

    fn file_name(&self, group: &Group, kind: &str) -> String {
        format!("call-{}/{}-{kind}", self.place.calls, self.work.task.mapping.views[group.sheets[0]].table.collection)
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, action: &str, group: &Group) -> Step<T> {
        let parameters = json!({"executionId": self.execution_id(), "entityName": group.name});
        Ok(self.target.api.act(action, parameters, Load::Read, self.limits).await?)
    }

    /// False if the action gives no URL.
    async fn fetch(&self, action: &str, group: &Group, kind: &str) -> Step<bool> {
        let url = self.ask::<Option<String>>(action, group).await?.unwrap_or_default();
        if !url.is_empty() {
            self.keep(&self.file_name(group, kind), self.target.api.download(&url, self.limits).await?).await?;
        }
        Ok(!url.is_empty())
    }

    pub async fn collect(&mut self, status: Status, first: usize, awaited_since: Option<Timestamp>) -> Step {
        self.work.task.lock.take(&self.target.api.base).await?;
        let path = self.path(INVENTORY);
        let inventory: Inventory = document::decode(&path, &self.kept(&path).await?)?;
        let groups = self.groups(&inventory);
        for (collected, group) in groups.iter().enumerate().skip(first) {
            let awaited_since = awaited_since.filter(|_| collected == first);
            if awaited_since.is_none() {
                self.fetch("GetImportStagingErrorFileUrl", group, STAGING_FILE).await?;
                if !self.ask::<bool>("GenerateImportTargetErrorKeysFile", group).await? {
                    continue;
                }
                self.enter(Stage::Ended { status, collected, awaited_since: Some(self.now()) }).await?;
            }
            // The file is known to be on its way, so an empty answer means "not yet".
            if !self.fetch("GetImportTargetErrorKeysFileUrl", group, KEYS_FILE).await? && !self.is_retried() {
                return self.await_keys(awaited_since.unwrap_or(self.now()), group).await;
            }
        }
        self.settle(status, &inventory, groups).await
    }

    async fn await_keys(&mut self, since: Timestamp, group: &Group) -> Step {
        if self.now() < since + LONGEST_WAIT_FOR_KEYS {
            return self.wait(since, Wait::Service(format!("list the errors of package {}", self.package_number())));
        }
        self.stop(format!(
            "The job {} has ended with errors, but in 30 minutes Finance and Operations has not listed them for {}. A \
             retry asks once more, and then reports as failed any row that it cannot account for.",
            self.execution_id(),
            group.name
        ))
        .await
    }

    async fn settle(&mut self, status: Status, inventory: &Inventory, mut groups: Vec<Group>) -> Step {
        let (id, api) = (self.execution_id(), &self.target.api);
        let mut text = String::new();
        if status != Status::Succeeded {
            let listed =
                api.act::<Option<String>>("GetExecutionErrors", json!({"executionId": id}), Load::Read, self.limits);
            text = without_signatures(&listed.await?.unwrap_or_default());
            self.keep(&format!("call-{}/execution-errors.txt", self.place.calls), text.clone().into()).await?;
        }
        for group in &mut groups {
            for kind in [STAGING_FILE, KEYS_FILE] {
                let file = self.work.task.store.get(&self.path(&self.file_name(group, kind))).await?;
                group.files.extend(file.map(|file| file.bytes));
            }
        }
        let findings = Findings { status, details: self.details(&id).await?, errors: reports::errors(&text), groups };
        let Some(entries) = account::outcomes(&findings, inventory, self.work.task.mapping, &id) else {
            let words =
                findings.errors.first().map(|error| format!(": {}", quotable(&error.message))).unwrap_or_default();
            self.place.stage = Stage::Built;
            let cause = format!(
                "The job {id} ended as {status:?}{words}. Some of its records may have been written. A retry sends \
                 package {} again.",
                self.package_number()
            );
            return self.stop(cause).await;
        };
        entries.for_each(|entry| self.work.ledger.record(&entry));
        self.finish_package().await
    }

    pub async fn finish_package(&mut self) -> Step {
        (self.place.packages_done, self.place.calls) = (self.place.packages_done + 1, 0);
        self.enter(Stage::Unbuilt).await?;
        Ok(self.work.task.lock.give_back().await?)
    }
}
