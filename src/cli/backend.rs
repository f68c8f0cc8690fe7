//! Where a command's operations happen: in a state folder, or in a deployed app. Commands need not know which.

use std::fs::File;
use std::time::Duration;

use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::connection::StateFolder;
use super::drive::{drive, lock_pipeline};
use super::progress::Bar;
use super::remote::Remote;
use super::unfinished::Unfinished;
use super::{Failure, output};
use crate::jobs::{RunState, Runs, Summary, paths};
use crate::model::Clock;
use crate::report::{self, Listing, Overview, Search, advise};
use crate::settings::Environment;
use crate::store::Lease;

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Location {
    /// Use a deployed Function App in place of the state folder; its key comes from the setting FunctionKey
    #[arg(long, value_name = "URL", conflicts_with = "StateFolder")]
    pub app: Option<String>,
    #[command(flatten)]
    pub place: StateFolder,
}

pub enum Backend<'a> {
    Folder(&'a StateFolder, &'a Environment),
    App(Remote),
}

/// An operation that sets a run going.
pub enum Repair {
    Retry(Option<String>),
    Undo { is_confirmed: bool },
}

/// How a run stood when a command let go of it.
pub struct Report {
    pub summary: Summary,
    pub advice: Vec<String>,
}

impl Location {
    pub fn backend<'a>(&'a self, environment: &'a Environment) -> Result<Backend<'a>, Failure> {
        Ok(match &self.app {
            Some(app) => Backend::App(Remote::new(app, environment)?),
            None => Backend::Folder(&self.place, environment),
        })
    }
}

impl Report {
    pub fn of(state: &RunState, place: &StateFolder) -> Self {
        let error_file = || place.store().path_of(&paths::error_file(state.tracking_id, &state.file_name));
        let mut summary = state.summary(|| error_file().display().to_string());
        if !state.has_ended() {
            summary.message = format!("Interrupted: {} The same command resumes it.", summary.message);
        }
        Self { summary, advice: advise(&state.measurements).worth_saying() }
    }
}

fn read<T: DeserializeOwned>(reply: serde_json::Value) -> Result<T, Failure> {
    let advice = "The app's reply cannot be read. Check --app, and use the same version of reach-import as it does.";
    serde_json::from_value(reply).map_err(|_| advice.into())
}

pub async fn ask<T: DeserializeOwned>(app: &Remote, path: &[&str], query: &impl Serialize) -> Result<T, Failure> {
    let pairs = serde_json::to_value(query)?;
    let pairs = pairs.as_object().into_iter().flatten().filter_map(|(name, value)| Some((&**name, value.as_str()?)));
    read(app.call_with(Method::GET, path, &pairs.collect::<Vec<_>>(), "").await?)
}

/// Waits for the run whose summary the app has replied with.
pub async fn follow(app: &Remote, reply: serde_json::Value) -> Result<Report, Failure> {
    let (mut summary, bar) = (read::<Summary>(reply)?, Bar::new());
    if !summary.has_ended() {
        bar.say(&format!("The app is at work on {}. Ctrl-C stops only the waiting.", summary.tracking_id));
    }
    while !summary.has_ended() {
        bar.status(&output::printable(&summary.message));
        tokio::time::sleep(POLL).await;
        summary = match ask(app, &["imports", &summary.tracking_id.to_string()], &()).await {
            Ok(newer) => newer,
            Err(cause) => return Err(Unfinished::out_of_sight(summary, &cause).into()),
        };
    }
    Ok(Report { summary, advice: Vec::new() })
}

impl Backend<'_> {
    pub async fn list(&self, search: &Search) -> Result<Listing, Failure> {
        let (filter, limit) = search.filter(Clock::System.now())?;
        match self {
            Self::Folder(place, _) => Ok(place.records_only()?.find(&filter, limit).await?.into()),
            Self::App(app) => ask(app, &["imports"], search).await,
        }
    }

    pub async fn given_or_newest(&self, id: Option<Uuid>) -> Result<Uuid, Failure> {
        if let Some(id) = id {
            return Ok(id);
        }
        let newest = self.list(&Search { limit: Some("1".into()), ..Search::default() }).await?.imports.pop();
        Ok(newest.ok_or_else(|| self.nothing("no import"))?.tracking_id)
    }

    pub async fn overview(&self, id: Uuid) -> Result<Overview, Failure> {
        match self {
            Self::Folder(place, _) => Ok(Overview::of(&self.state(place, id).await?, Clock::System.now())),
            Self::App(app) => ask(app, &["imports", &id.to_string(), "details"], &()).await,
        }
    }

    pub async fn page(&self, id: Uuid) -> Result<String, Failure> {
        match self {
            Self::Folder(place, _) => Ok(report::page(&place.records_only()?, &self.state(place, id).await?).await?),
            Self::App(app) => app.page(&["imports", &id.to_string(), "report"]).await,
        }
    }

    pub async fn results(&self, id: Uuid, key: Option<&str>) -> Result<File, Failure> {
        match self {
            Self::Folder(place, _) => {
                self.state(place, id).await?;
                Ok(place.records_only()?.results(id, key).await?)
            }
            Self::App(app) => {
                app.download(&["imports", &id.to_string(), "results"], &Vec::from_iter(key.map(|key| ("key", key))))
                    .await
            }
        }
    }

    pub async fn cancel(&self, id: Uuid) -> Result<Summary, Failure> {
        match self {
            Self::Folder(place, environment) => {
                // The embedded sandbox is left to whichever command is using it.
                let (state, runs) = (self.state(place, id).await?, place.offline().runs((*environment).clone()).await?);
                let state = runs.cancel(state).await?.state;
                Ok(if state.has_ended() { Report::of(&state, place).summary } else { state.summary(String::new) })
            }
            Self::App(app) => read(app.call(Method::POST, &["imports", &id.to_string(), "cancel"], "").await?),
        }
    }

    pub async fn repair(&self, id: Uuid, repair: Repair) -> Result<Report, Failure> {
        match self {
            Self::Folder(place, environment) => {
                let import = self.state(place, id).await?;
                let runs = place.of_run(&import).runs((*environment).clone()).await?;
                Ok(Report::of(&repair_here(&runs, &import, repair).await?, place))
            }
            Self::App(app) => {
                let (action, query, body) = match repair {
                    Repair::Retry(template) => ("retry", None, template.unwrap_or_default()),
                    Repair::Undo { is_confirmed } => {
                        ("undo", is_confirmed.then_some(("confirm", "true")), String::new())
                    }
                };
                follow(
                    app,
                    app.call_with(Method::POST, &["imports", &id.to_string(), action], query.as_slice(), body).await?,
                )
                .await
            }
        }
    }

    async fn state(&self, place: &StateFolder, id: Uuid) -> Result<RunState, Failure> {
        Ok(place.records_only()?.state(id).await?.ok_or_else(|| self.nothing(&format!("no import {id}")))?)
    }

    pub fn nothing(&self, what: &str) -> String {
        match self {
            Self::Folder(place, _) => format!(
                "There is {what} in {}. To look elsewhere, give --state-dir, --app, or a rehearsal's --snapshot.",
                place.folder().display()
            ),
            Self::App(_) => format!("The app has {what}."),
        }
    }
}

async fn repair_here(runs: &Runs, import: &RunState, repair: Repair) -> Result<RunState, Failure> {
    let (id, bar) = (import.tracking_id, Bar::new());
    let _lock = match repair {
        // An import that has not ended is refused at once, without waiting for it.
        Repair::Undo { is_confirmed } if !is_confirmed || !import.has_ended() => None,
        _ => Some(lock_for_repair(runs, import, &bar).await?),
    };
    let state = match repair {
        Repair::Retry(template) => runs.retry(id, template.as_deref()).await?,
        Repair::Undo { is_confirmed } => runs.undo(id, is_confirmed).await?,
    };
    if state.has_ended() {
        bar.say("No row is failed or unfinished, so there is nothing to retry.");
    }
    drive(runs, state, &bar).await
}

/// Another run that was left unfinished would never give way.
async fn lock_for_repair(runs: &Runs, import: &RunState, bar: &Bar) -> Result<Box<dyn Lease>, Failure> {
    let (pipeline, id) = (import.pipeline(), import.tracking_id);
    let lease = lock_pipeline(runs, &pipeline, Some(bar)).await?;
    for other in
        runs.unfinished().await?.into_iter().filter(|it| it.pipeline == pipeline && it.id != id).map(|it| it.id)
    {
        match runs.state(other).await?.filter(|state| !state.has_ended()) {
            None => runs.withdraw(other).await?,
            Some(state) if state.job.undoes == Some(id) => {}
            Some(_) => {
                Err(format!("Run {other} of the same template was left unfinished. Finish or cancel it first."))?
            }
        }
    }
    Ok(lease)
}
