//! `reach-import pickup`: imports the files in templates' drop folders.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::connection::StateFolder;
use super::drive::{clear_way, drive, interrupted, lock_pipeline};
use super::files::read_template;
use super::progress::Bar;
use super::unfinished::Unfinished;
use super::{Failure, output};
use crate::jobs::RunState;
use crate::run::{StallTimeout, Status};
use crate::schedule::folders::{MOUNT_SETTING, Mounted};
use crate::schedule::{PickupError, PickupReport, Pickups, Scheduled};
use crate::settings::Environment;

const POLL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_secs(30);

/// Import the files that wait in drop folders
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 no row failed, or no file was waiting; 3 some rows failed; 4 no file came by a deadline;
1 a file could not be imported, or the pickup could not finish; 2 usage.
After an interruption, the same command resumes.

Examples:
  reach-import pickup --template applicants.toml --folders /mnt/reach
  * * * * * reach-import pickup --when-due --template /etc/reach/*.toml --folders /mnt/reach --state-dir /var/lib/reach")]
pub struct Arguments {
    /// Templates with a [schedule]
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    template: Vec<PathBuf>,
    /// The folder that holds <prefix>-drop and the others [default: the setting DropFoldersPath]
    #[arg(long, value_name = "DIR")]
    folders: Option<PathBuf>,
    /// Follow each template's own cron, and print nothing when there is nothing to do. Run it every minute
    #[arg(long)]
    when_due: bool,
    /// Take the files that another template used to take, as after renaming one
    #[arg(long)]
    take_over: bool,
    /// Print only the summaries, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: StateFolder,
}

/// In order of gravity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Fine,
    RowsFailed,
    FileMissing,
    Failed,
}

#[derive(Default)]
struct Findings {
    report: Option<PickupReport>,
    missed: Option<Timestamp>,
    /// Why the pickup could not go on.
    failure: Option<Failure>,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let root = arguments.folders.clone().or(environment.text(MOUNT_SETTING)?.map(PathBuf::from));
    let folders = Mounted::new(&root.ok_or(format!("Name the folders with --folders, or set {MOUNT_SETTING}."))?);
    let runs = arguments.place.runs_with(environment, StallTimeout::UNATTENDED).await?;
    let (pickups, stop) = (Pickups { runs: &runs, folders: &folders }, CancellationToken::new());
    let on_signal = stop.clone();
    tokio::spawn(async move {
        interrupted().await;
        on_signal.cancel();
    });
    // One by one, so that of two templates that clash the same one always wins.
    let mut templates = Vec::new();
    for path in &arguments.template {
        let template = enrol(pickups, path, arguments.take_over, &templates).await;
        templates.push(template);
    }
    let work = templates.into_iter().map(async |template| match template {
        Ok(template) => pick_up(pickups, &template, arguments.when_due, &stop).await,
        Err(failure) => Findings { failure: Some(failure), ..Findings::default() },
    });
    let outcomes = join_all(work).await;
    runs.complete_owed_logs().await.ok();
    let exit = tell(&arguments, outcomes);
    Ok(ExitCode::from([0, 3, 4, 1][exit as usize]))
}

async fn enrol(
    pickups: Pickups<'_>,
    path: &std::path::Path,
    take_over: bool,
    earlier: &[Result<Scheduled, Failure>],
) -> Result<Scheduled, Failure> {
    let template = Scheduled::parse(None, read_template(path)?)?;
    if earlier.iter().flatten().any(|other| other.name.to_lowercase() == template.name.to_lowercase()) {
        return Err(format!("Two templates are named \"{}\". Rename one.", template.name).into());
    }
    if take_over {
        pickups.evict_rivals(&template).await?;
    }
    match pickups.claim(&template).await {
        Err(error @ PickupError::Contested { .. }) => {
            Err(format!("{error} If that template is no longer used, run this once with --take-over.").into())
        }
        claimed => Ok(claimed.map(|()| template)?),
    }
}

/// What was done before a failure is reported too.
async fn pick_up(pickups: Pickups<'_>, template: &Scheduled, when_due: bool, stop: &CancellationToken) -> Findings {
    let (mut id, mut missed) = (None, None);
    let mut failure = attend(pickups, template, when_due, stop, &mut id, &mut missed).await.err();
    let mut report = None;
    if let Some(id) = id {
        match pickups.report(id).await {
            Ok(found) => report = found,
            Err(error) => failure = failure.or(Some(error.into())),
        }
    }
    if let Some(Unfinished(last_seen)) = failure.as_ref().and_then(|failure| failure.downcast_ref()) {
        let mut files = report.iter_mut().flat_map(|report| &mut report.files);
        if let Some(file) = files.find(|file| file.tracking_id == last_seen.tracking_id) {
            (file.status, file.message, file.rows) = (last_seen.status, last_seen.message.clone(), last_seen.rows);
        }
    }
    if let Some(deadline) = missed {
        failure = failure.or(pickups.acknowledge(template, deadline).await.err().map(Into::into));
    }
    Findings { report, missed, failure }
}

/// Sees a pickup through, and notes its id and any missed deadline as it learns of them.
async fn attend(
    pickups: Pickups<'_>,
    template: &Scheduled,
    when_due: bool,
    stop: &CancellationToken,
    id: &mut Option<Uuid>,
    missed: &mut Option<Timestamp>,
) -> Result<(), Failure> {
    let runs = pickups.runs;
    *id = if when_due { pickups.tick(template).await? } else { Some(pickups.ask(template).await?) };
    let (mut attending, mut pause) = (None, POLL);
    while !stop.is_cancelled() {
        if attending.is_none() {
            attending = runs
                .store
                .lease(&format!("commands/pickup {}", template.name.to_lowercase().replace('/', " ")))
                .await?;
        }
        // Cron starts a command every minute, and one is enough.
        if attending.is_none() && when_due {
            *id = None;
            break;
        }
        if attending.is_some() {
            // Held over the pass too, so that no import command takes a submission in progress for a dead one.
            let line = pickups.pipeline(template)?;
            let Some(lock) = stop.run_until_cancelled(lock_pipeline(runs, &line, None)).await else { break };
            let _lock = lock?;
            if let Some(pass) = pickups.pass(template).await? {
                (*id, *missed) = (id.or(pass.open), pass.missed);
                if pass.open.is_none() {
                    break;
                }
                if !pass.imports.is_empty() {
                    if !import_all(pickups, pass.imports).await? {
                        break;
                    }
                    pause = POLL;
                    continue;
                }
            }
        }
        stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        // Each look at a file that is being uploaded reads it.
        pause = (pause + POLL).min(LONGEST_POLL).min(runs.settings.drop_quiet.max(POLL));
    }
    Ok(())
}

/// False after an interruption.
async fn import_all(pickups: Pickups<'_>, imports: Vec<RunState>) -> Result<bool, Failure> {
    for state in imports {
        let (runs, bar) = (pickups.runs, Bar::new());
        let tickets = runs.unfinished().await?.into_iter().filter(|ticket| ticket.pipeline == state.pipeline());
        for earlier in tickets.take_while(|ticket| ticket.id != state.tracking_id) {
            clear_way(runs, earlier.id, false, &bar).await?;
        }
        if !drive(runs, state, &bar).await?.has_ended() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn tell(arguments: &Arguments, outcomes: Vec<Findings>) -> Exit {
    let (mut exit, mut reports, mut problems) = (Exit::Fine, Vec::new(), Vec::new());
    for (path, findings) in arguments.template.iter().zip(outcomes) {
        let mut complain = |gravity, problem| {
            exit = exit.max(gravity);
            problems.push(format!("{}: {problem}", path.display()));
        };
        if let Some(failure) = &findings.failure {
            complain(Exit::Failed, failure.to_string());
        }
        if let Some(deadline) = findings.missed {
            complain(Exit::FileMissing, format!("No file had come by {deadline}."));
        }
        match findings.report.as_ref().map(|report| report.status) {
            Some(Status::Running) if findings.failure.is_none() => {
                complain(Exit::Failed, "Interrupted. The same command resumes it.".into())
            }
            Some(Status::Failed) => exit = exit.max(Exit::Failed),
            Some(Status::PartiallySucceeded) => exit = exit.max(Exit::RowsFailed),
            _ => {}
        }
        reports.extend(findings.report.filter(|report| !arguments.when_due || !report.files.is_empty()));
    }
    problems.iter().for_each(|problem| output::say(problem));
    if arguments.json {
        output::print(&format!("{:#}", json!({"pickups": reports, "problems": problems})));
    } else {
        reports.iter().for_each(|report| output::print(&output::printable(&readable(report))));
    }
    exit
}

fn readable(report: &PickupReport) -> String {
    let mut lines = vec![format!("{}: {}", report.template, report.message)];
    for file in &report.files {
        lines.push(format!("  {}: {}", file.file_name, file.message));
        let id = Some(file.tracking_id.to_string());
        let facts = [("Now at", &file.processed_file), ("Failed rows", &file.error_file), ("Tracking id", &id)];
        lines.extend(facts.iter().filter_map(|(label, text)| Some(format!("    {label}: {}", text.as_ref()?))));
        lines.extend(file.warnings.iter().map(|warning| format!("    Warning: {warning}")));
    }
    lines.join("\n")
}
