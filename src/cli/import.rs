//! `reach-import import`: submits a file, and invokes its steps until it ends.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use uuid::Uuid;

use super::backend::{Report, follow};
use super::connection::StateFolder;
use super::drive::{clear_way, drive, lock_pipeline};
use super::files::{open_source, read_template};
use super::progress::Bar;
use super::remote::Remote;
use super::unfinished::{self, Unfinished};
use super::{Failure, output};
use crate::jobs::{Kind, Prepared, RunState, Runs, Submission};
use crate::run::Halt;
use crate::settings::{Environment, Tuning, parse_flag};

/// Import a CSV, Excel or fixed-width file
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 no row failed; 3 some or all rows failed; 1 the import could not run or finish; 2 usage.
After an interruption, the same command resumes.

Examples:
  reach-import import applicants.csv --template applicants.toml --sandbox
  DataverseUrl=https://contoso.crm.dynamics.com reach-import import applicants.csv --template applicants.toml --dry-run
  FunctionKey=... reach-import import applicants.csv --template Applicants --app https://contoso-import.azurewebsites.net")]
pub struct Arguments {
    /// The file to import
    file: PathBuf,
    /// The TOML template that maps the file's columns to records; with --app, the name of a stored one
    #[arg(long, value_name = "FILE")]
    template: PathBuf,
    /// Show what would be created, changed or refused, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Import only the first N rows
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// With a delta template, skip no row as unchanged
    #[arg(long)]
    full: bool,
    /// Print only the summary, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: StateFolder,
    /// Send the file to a deployed Function App, and wait for it; its key comes from the setting FunctionKey
    #[arg(long, value_name = "URL", conflicts_with_all = ["StateFolder", "parallel", "batch_size", "row_batch_size"])]
    app: Option<String>,
    /// The import's id; one is made if not given
    #[arg(long, value_name = "GUID")]
    tracking_id: Option<Uuid>,
    /// Whether several requests may be in flight, over the template and the settings
    #[arg(long, value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = flag)]
    parallel: Option<bool>,
    /// Rows per split file, over the template and the settings
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroU32>,
    /// Most rows per invocation, over the template and the settings
    #[arg(long, value_name = "N")]
    row_batch_size: Option<NonZeroU32>,
}

fn flag(text: &str) -> Result<bool, &'static str> {
    parse_flag(text).ok_or("must be yes or no")
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let outcome = match &arguments.app {
        Some(app) => import_in_app(&arguments, app, &environment).await,
        None => import(&arguments, environment).await.map(|state| Report::of(&state, &arguments.place)),
    };
    if let (Err(failure), true) = (&outcome, arguments.json) {
        let mut unbegun = json!(RunState::default().summary(String::new));
        (unbegun["trackingId"], unbegun["dryRun"]) = (json!(arguments.tracking_id), json!(arguments.dry_run));
        unfinished::print_json(failure, unbegun);
    }
    Ok(output::report(&outcome?, arguments.json))
}

impl Arguments {
    fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into()
    }
}

async fn import_in_app(arguments: &Arguments, app: &str, environment: &Environment) -> Result<Report, Failure> {
    let (app, file) = (Remote::new(app, environment)?, open_source(&arguments.file)?);
    if (arguments.dry_run || arguments.limit.is_some()) && app.ignores_unknown_parameters().await? {
        return Err("The app has an older reach-import, which would write every row. Deploy this version first.".into());
    }
    let query = [
        ("template", Some(arguments.template.to_string_lossy().into())),
        ("fileName", Some(arguments.file_name())),
        ("trackingId", arguments.tracking_id.map(String::from)),
        ("dryRun", arguments.dry_run.then(|| "true".into())),
        ("limit", arguments.limit.map(|rows| rows.to_string())),
        ("full", arguments.full.then(|| "true".into())),
    ];
    let query: Vec<_> = query.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect();
    follow(&app, app.upload(&["imports"], &query, file).await?).await
}

async fn import(arguments: &Arguments, environment: Environment) -> Result<RunState, Failure> {
    let submission = Submission {
        template: read_template(&arguments.template)?,
        file_name: arguments.file_name(),
        file: open_source(&arguments.file)?,
        tracking_id: arguments.tracking_id,
        tuning: Tuning {
            enable_parallel_processing: arguments.parallel,
            batch_size: arguments.batch_size,
            row_batch_size: arguments.row_batch_size,
        },
        kind: if arguments.dry_run { Kind::DryRun } else { Kind::Import },
        row_limit: arguments.limit,
        full: arguments.full,
    };
    let runs = arguments.place.runs(environment).await?;
    let (prepared, bar) = (runs.prepare(submission).await?, Bar::new());
    let mut earlier = None;
    let begin = async {
        if arguments.dry_run {
            return Ok((None, runs.submit(prepared).await?));
        }
        let lock = lock_pipeline(&runs, &prepared.pipeline(), Some(&bar)).await;
        earlier = earlier_attempt(&runs, &prepared, arguments.tracking_id).await?;
        let lock = lock?;
        take_over_pipeline(&runs, &prepared, arguments.tracking_id, &bar).await?;
        runs.complete_owed_logs().await.ok();
        if let Some(earlier) = &earlier {
            runs.resume(earlier.tracking_id).await?;
        }
        Ok::<_, Failure>((Some(lock), runs.submit(prepared).await?))
    };
    let (_lock, state) = begin.await.map_err(|failure| match earlier {
        Some(earlier) if !earlier.has_ended() || earlier.can_resume() => Unfinished::stopped(&earlier, &failure).into(),
        _ => failure,
    })?;
    if state.has_ended() {
        bar.say(&format!("Import {} has already ended; this is its summary.", state.tracking_id));
    } else if !state.holder.is_nil() {
        bar.say(&format!("Resuming import {}.", state.tracking_id));
    }
    drive(&runs, state, &bar).await
}

/// Of the imports that were left behind, the same one is resumed, and any other command's makes way.
async fn take_over_pipeline(
    runs: &Runs,
    prepared: &Prepared,
    tracking_id: Option<Uuid>,
    bar: &Bar,
) -> Result<(), Failure> {
    let pipeline = prepared.pipeline();
    let is_same = |id: Uuid, fingerprint: &str| {
        fingerprint == prepared.fingerprint && tracking_id.is_none_or(|wanted| wanted == id)
    };
    let is_replay = match tracking_id {
        Some(id) => runs.state(id).await?.is_some_and(|state| !matches!(state.halt(), Some(Halt::Failed(_)))),
        None => false,
    };
    for entry in runs.unfinished().await?.into_iter().filter(|entry| entry.pipeline == pipeline && !is_replay) {
        clear_way(runs, entry.id, is_same(entry.id, &entry.fingerprint), bar).await?;
    }
    Ok(())
}

/// The last import that the same command made, which it takes up again if that did not finish.
async fn earlier_attempt(
    runs: &Runs,
    prepared: &Prepared,
    tracking_id: Option<Uuid>,
) -> Result<Option<RunState>, Failure> {
    let earlier = match tracking_id {
        Some(id) => runs.state(id).await?,
        None => runs.last_import_of(prepared).await?,
    };
    // Going on past the failure threshold takes a retry: a script that runs again has decided nothing.
    let earlier = earlier.filter(|it| !it.job.import.passed_threshold && it.fingerprint == prepared.fingerprint);
    // A call that repeats a tracking id asks how that import ended.
    Ok(earlier.filter(|earlier| tracking_id.is_none() || earlier.halt() != Some(&Halt::Replaced)))
}
