//! Checks a set-up before an import depends on it. It writes no record.

mod environment;
mod templates;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::jobs::Runs;
use crate::model::{Fault, Limits};
use crate::settings::{Settings, Tuning};
use crate::store::{Condition, Store, StoreError};
use crate::template::{TargetKind, Template};

/// For all checks together, so that the reply fits an HTTP call.
const PATIENCE: Duration = Duration::from_secs(150);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Passed,
    /// Imports will run, but could be faster or safer.
    Warning,
    Failed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub area: String,
    pub verdict: Verdict,
    pub finding: String,
    pub remedy: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Whether no check failed.
    pub healthy: bool,
    pub checks: Vec<Check>,
}

impl Default for Diagnosis {
    fn default() -> Self {
        Self { healthy: true, checks: Vec::new() }
    }
}

impl Diagnosis {
    pub fn pass(&mut self, area: &str, finding: impl ToString) {
        self.checks.push(Check {
            area: area.into(),
            verdict: Verdict::Passed,
            finding: finding.to_string(),
            remedy: None,
        });
    }

    fn warn(&mut self, area: &str, finding: impl ToString, remedy: &str) {
        let remedy = Some(remedy.into());
        self.checks.push(Check { area: area.into(), verdict: Verdict::Warning, finding: finding.to_string(), remedy });
    }

    pub fn fail(&mut self, area: &str, finding: impl ToString, remedy: &str) {
        self.healthy = false;
        let remedy = Some(remedy.into());
        self.checks.push(Check { area: area.into(), verdict: Verdict::Failed, finding: finding.to_string(), remedy });
    }

    /// Makes every check that does not depend on one that failed. Each template comes as its name and its text.
    pub async fn examine(&mut self, runs: &Runs, templates: &[(String, String)]) {
        let limits = Limits { patience: Duration::from_secs(30), ..Limits::until(runs.clock.now() + PATIENCE) };
        if self.healthy {
            self.settings(&runs.settings);
        }
        match tokio::time::timeout(Duration::from_secs(40), exercise(&*runs.store)).await {
            Ok(Ok(())) => self.pass("Storage", "It can be written, read, listed and leased."),
            Ok(Err(error)) => self.fail("Storage", format!("{error}."), STORAGE_REMEDY),
            Err(_) => self.fail("Storage", "It did not answer.", STORAGE_REMEDY),
        }
        let mut parsed = Vec::new();
        for (name, text) in templates {
            match Template::parse(text) {
                Ok(template) => parsed.push(template),
                Err(mistakes) => self.fail("Template", format!("{name}: {mistakes}"), "Mend the template."),
            }
        }
        let needs_dataverse =
            parsed.is_empty() || runs.settings.mapping_table.is_some() || parsed.iter().any(is_for_dataverse);
        let users = if needs_dataverse { self.sign_in(runs, limits).await } else { Vec::new() };
        for template in parsed.iter().filter(|template| !is_for_dataverse(template) || !users.is_empty()) {
            self.template(runs, template, &users, limits).await;
        }
    }

    fn settings(&mut self, settings: &Settings) {
        self.pass("Settings", "Every setting has a value that can be used.");
        let degree = settings.numbers.iter().find(|number| number.name == "MaxDegreeOfParallelism" && number.is_given);
        if degree.is_some() && settings.tuning.enable_parallel_processing != Some(true) {
            let finding =
                "MaxDegreeOfParallelism is set, but is ignored unless a template turns parallel processing on.";
            self.warn("Settings", finding, "Set EnableParallelProcessing to True.");
        }
        self.batch_sizes(settings.tuning, "the app settings");
    }

    fn batch_sizes(&mut self, tuning: Tuning, place: &str) {
        for (name, size) in [("Batch Size", tuning.batch_size), ("Row Batch Size", tuning.row_batch_size)] {
            if let Some(size) = size {
                let finding = format!("{name} is set to {size} in {place}.");
                self.warn(
                    "Settings",
                    finding,
                    "Unset it: sizes are chosen automatically, and small ones slow an import.",
                );
            }
        }
    }

    /// A lasting fault's words hold their own remedy; `remedy` says where to apply it.
    fn fault(&mut self, area: &str, subject: &str, fault: Fault, remedy: &str) {
        match fault {
            Fault::Permanent(sentence) => self.fail(area, format!("{subject}: {sentence}"), remedy),
            passing => self.fail(
                area,
                format!("{subject}: {passing}."),
                "Check the service's URL and the network, or try again later.",
            ),
        }
    }
}

fn is_for_dataverse(template: &Template) -> bool {
    matches!(template.target.kind, TargetKind::Dataverse)
}

const STORAGE_REMEDY: &str = "Choose a --state-dir that you can write to. In Azure, check AzureWebJobsStorage, and that \
    the app's identity has the Storage Blob Data Owner role.";

async fn exercise(store: &dyn Store) -> Result<(), StoreError> {
    let path = format!("doctor/{}", Uuid::new_v4());
    let version = store.put(&path, "first".into(), Condition::Absent).await?;
    let used = async {
        store.put(&path, "second".into(), Condition::Unchanged(version)).await?;
        if let Some(lease) = store.lease("doctor").await? {
            lease.release().await;
        }
        let is_kept = store.get(&path).await?.is_some_and(|blob| blob.bytes == "second");
        let is_listed = store.list("doctor").await?.contains(&path);
        if is_kept && is_listed { Ok(()) } else { Err(StoreError::Failed("it did not keep what was written".into())) }
    };
    used.await.and(store.delete(&path).await)
}
