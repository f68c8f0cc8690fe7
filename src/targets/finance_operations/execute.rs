//! Starts a package's execution, once, and follows it to its end.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::account::Detail;
use super::api::{CallError, WRITE};
use super::driver::{Driver, Pause, Step};
use super::place::{Doubt, Stage, Status};
use super::prepare::PACKAGE;
use crate::apply::{Stop, Wait};
use crate::http::Load;
use crate::model::Fault;
use crate::store::document;

const PROJECTS: &str = "data/DataManagementDefinitionGroups";
const LONGEST_EXECUTION: Duration = Duration::from_secs(24 * 3600);
const ASK_FOR_TURN_EVERY: Duration = Duration::from_secs(3);
/// Someone else's import causes a refusal too, and its words are not documented. The pauses double.
const MOST_REFUSALS: u32 = 5;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);

impl Driver<'_, '_> {
    /// Of the latest call. The environment shows it as the job id.
    pub fn execution_id(&self) -> String {
        format!("reach-import-{}-{}-{}", self.work.task.tracking_id, self.package_number(), self.place.calls)
    }

    pub async fn details(&self, id: &str) -> Result<Vec<Detail>, CallError> {
        self.target.api.find("data/DataManagementExecutionJobDetails", ("JobId", id), self.limits).await
    }

    /// None where there is no sign of the execution. What the service says of an unknown id is not documented.
    async fn look_for(&self, id: &str) -> Result<Option<Status>, CallError> {
        let status =
            self.target.api.act("GetExecutionSummaryStatus", json!({"executionId": id}), Load::Read, self.limits);
        match status.await {
            Ok(status @ (Status::Unknown | Status::NotRun)) => {
                Ok((!self.details(id).await?.is_empty()).then_some(status))
            }
            Err(trouble @ (CallError::Refused { .. } | CallError::Unsure { words: Some(_), .. })) => {
                if self.details(id).await?.is_empty() { Ok(None) } else { Err(trouble) }
            }
            status => status.map(Some),
        }
    }

    fn last_execution_path(&self) -> String {
        format!("index/executions/{:016x}.json", xxhash_rust::xxh3::xxh3_64(self.target.api.base.as_bytes()))
    }

    async fn take_turn(&self) -> Step {
        match self.work.task.lock.take(&self.target.api.base).await? {
            true => Ok(()),
            false => Err(Pause::Stop(Stop::Wait(self.now() + ASK_FOR_TURN_EVERY, Wait::OtherImports))),
        }
    }

    /// A run that failed or was canceled gave up its turn, but its execution goes on.
    async fn wait_for_abandoned_execution(&self) -> Step {
        let last = document::load::<(String, Timestamp)>(self.work.task.store, &self.last_execution_path()).await?;
        let Some(((id, at), _)) = last.filter(|((id, _), _)| !id.contains(&self.work.task.tracking_id.to_string()))
        else {
            return Ok(());
        };
        match self.look_for(&id).await? {
            Some(Status::Executing | Status::NotRun) if self.now() < at + LONGEST_EXECUTION => {
                self.wait(at, Wait::Service(format!("end the job {id} of an earlier import")))
            }
            _ => Ok(()),
        }
    }

    async fn make_project(&self, name: &str) -> Step {
        let api = &self.target.api;
        if api.find::<IgnoredAny>(PROJECTS, ("Name", name), self.limits).await?.is_empty() {
            let project = json!({
                "Name": name, "OperationType": "Import", "ProjectCategory": "Integration",
                "Description": name, "GenerateDataPackage": "No",
            });
            api.post(PROJECTS, project, WRITE, self.limits).await?;
        }
        Ok(())
    }

    /// Each call uploads the kept package afresh, so no URL is stored, or has time to expire.
    pub async fn start(&mut self) -> Step {
        self.take_turn().await?;
        self.wait_for_abandoned_execution().await?;
        let (api, project) = (&self.target.api, self.project());
        self.make_project(&project).await?;
        let name = format!("reach-import-{:032x}", self.work.random.u128(..));
        let url = api.upload(&name, self.kept(&self.path(PACKAGE)).await?, self.limits).await?;
        // The turn may have lapsed during a long upload.
        self.take_turn().await?;

        self.place.calls += 1;
        let (id, at) = (self.execution_id(), self.now());
        document::save(self.work.task.store, &self.last_execution_path(), &(&id, at)).await?;
        self.enter(Stage::Called { at, doubt: Some(Doubt::default()) }).await?;
        let parameters = json!({
            "packageUrl": url, "definitionGroupId": project, "executionId": id, "execute": true,
            "overwrite": !self.is_composite(), "legalEntityId": self.target.company(),
        });
        let doubt = match api.act::<String>("ImportFromPackageAsync", parameters, WRITE, self.limits).await {
            Ok(_) => None,
            Err(CallError::Unsure { cause, words }) => Some(Doubt { cause: words.or(Some(cause)), missed_at: None }),
            Err(CallError::NotDone(fault)) => return self.enter(Stage::Built).await.and(Err(fault.into())),
            Err(refusal) => match self.look_for(&id).await? {
                Some(_) => None,
                None => return self.take_refusal(refusal).await,
            },
        };
        self.place.refusals = 0;
        self.enter(Stage::Called { at, doubt }).await
    }

    async fn take_refusal(&mut self, refusal: CallError) -> Step {
        let may_pass = !matches!(refusal, CallError::Refused { status: ..400 | 403 | 404, .. });
        self.place.refusals = if may_pass { (self.place.refusals + 1) % MOST_REFUSALS } else { 0 };
        self.enter(Stage::Built).await?;
        let Some(doublings) = self.place.refusals.checked_sub(1) else { return Err(Fault::from(refusal).into()) };
        let wait = Wait::Service(format!("accept package {}, which it has refused so far", self.package_number()));
        Err(Pause::Stop(Stop::Wait(self.now() + PAUSE_AFTER_REFUSAL * (1 << doublings), wait)))
    }

    pub async fn follow(&mut self, at: Timestamp, doubt: Option<Doubt>) -> Step {
        // Keeps the turn. If it has lapsed, its new holder waits for this execution all the same.
        self.work.task.lock.take(&self.target.api.base).await?;
        let (id, number) = (self.execution_id(), self.package_number());
        match (self.look_for(&id).await?, doubt) {
            (None, Some(doubt)) => self.miss(at, doubt).await,
            (Some(Status::Unknown | Status::NotRun | Status::Executing), Some(_)) => {
                self.enter(Stage::Called { at, doubt: None }).await
            }
            (
                Some(status @ (Status::Succeeded | Status::PartiallySucceeded | Status::Failed | Status::Canceled)),
                _,
            ) => self.enter(Stage::Ended { status, collected: 0, awaited_since: None }).await,
            _ if self.now() < at + LONGEST_EXECUTION => self.wait(at, Wait::Service(format!("run package {number}"))),
            _ => Err(Fault::Permanent(format!(
                "The job {id} has not ended in 24 hours. Look at it under Data management > Job history, and retry \
                 once it has ended or been canceled."
            ))
            .into()),
        }
    }

    /// The call got no answer, and there is no sign of its execution.
    async fn miss(&mut self, at: Timestamp, doubt: Doubt) -> Step {
        let (id, number) = (self.execution_id(), self.package_number());
        match doubt.missed_at {
            _ if self.is_retried() => self.enter(Stage::Built).await,
            None => self.enter(Stage::Called { at, doubt: Some(Doubt { missed_at: Some(self.now()), ..doubt }) }).await,
            Some(since) if self.now() < since + self.work.settle => self.wait(since, Wait::Settling),
            Some(_) => {
                let cause = doubt.cause.unwrap_or_else(|| "the import was interrupted".into());
                self.stop(format!(
                    "It cannot be told whether Finance and Operations started package {number} ({cause}), so it was \
                     not sent again. Look for the job {id} under Data management > Job history. A retry follows that \
                     job if it has appeared, and otherwise sends the package again."
                ))
                .await
            }
        }
    }
}
