//! `reach-import results`, `cancel`, `retry` and `undo`, in a state folder or a deployed app.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use uuid::Uuid;

use super::backend::{Location, Repair};
use super::files::read_template;
use super::{Failure, output, unfinished};
use crate::run::Status;
use crate::settings::Environment;
use crate::source::IMPORT_ROW;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what became of each row of an import, with its records' ids, as CSV
    #[command(after_help = "\
Examples:
  reach-import results TRACKING_ID --output results.csv
  reach-import results TRACKING_ID --key S-0042")]
    Results {
        #[command(flatten)]
        import: Import,
        /// Only the rows in which a key cell is this text
        #[arg(long, value_name = "TEXT")]
        key: Option<String>,
        /// Where to write it, in place of standard output
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Stop an import or an undo, wherever it runs; what it wrote stays
    #[command(after_help = "\
Example:
  FunctionKey=... reach-import cancel TRACKING_ID --app https://contoso-import.azurewebsites.net")]
    Cancel {
        #[command(flatten)]
        run: Summarised,
    },
    /// Run an import's unfinished and failed rows again, leaving alone what later imports have touched
    #[command(after_help = "\
Exit codes are those of `import`.

Examples:
  reach-import retry TRACKING_ID
  reach-import retry TRACKING_ID --template corrected.toml")]
    Retry {
        #[command(flatten)]
        run: Summarised,
        /// A corrected template, for the rows that are run again
        #[arg(long, value_name = "FILE")]
        template: Option<PathBuf>,
    },
    /// Restore the values that an import replaced, and remove the records that it created
    #[command(after_help = "\
What was edited since is left alone and listed. After an interruption, the same command resumes.
Exit codes: 0 finished; 3 the server refused some records; 1 the undo could not run or finish; 2 usage.

Examples:
  reach-import undo TRACKING_ID
  reach-import undo TRACKING_ID --yes")]
    Undo {
        #[command(flatten)]
        run: Summarised,
        /// Carry it out. Without this, it only shows what it would do
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Import {
    tracking_id: Uuid,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
pub struct Summarised {
    #[command(flatten)]
    import: Import,
    /// Print only the summary, as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(command: Command, environment: Environment) -> Result<ExitCode, Failure> {
    let (Summarised { import, json }, repair) = match command {
        Command::Results { import, key, output } => {
            let file = import.location.backend(&environment)?.results(import.tracking_id, key.as_deref()).await?;
            match output {
                Some(path) => output::save_privately(&path, file, &format!("\u{feff}{IMPORT_ROW},"))?,
                None => output::note_printed(print_results(file)),
            }
            return Ok(ExitCode::SUCCESS);
        }
        Command::Cancel { run } => return cancel(&run, environment).await,
        Command::Retry { run, template } => (run, Repair::Retry(template.as_deref().map(read_template).transpose()?)),
        Command::Undo { run, yes } => (run, Repair::Undo { is_confirmed: yes }),
    };
    let outcome = import.location.backend(&environment)?.repair(import.tracking_id, repair).await;
    if let (Err(failure), true) = (&outcome, json) {
        unfinished::print_json(failure, serde_json::json!({"trackingId": import.tracking_id}));
    }
    Ok(output::report(&outcome?, json))
}

async fn cancel(Summarised { import, json }: &Summarised, environment: Environment) -> Result<ExitCode, Failure> {
    let summary = import.location.backend(&environment)?.cancel(import.tracking_id).await?;
    output::print_summary(&summary, true, &[], *json);
    if !summary.has_ended() {
        return Err("It has been asked to stop, but has not yet. The same command waits for it again.".into());
    } else if summary.status != Status::Canceled {
        output::say("It had ended already, so there was nothing to cancel.");
    }
    Ok(ExitCode::SUCCESS)
}

fn print_results(mut file: File) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if !io::IsTerminal::is_terminal(&out) {
        return io::copy(&mut file, &mut out).map(drop);
    }
    io::BufRead::lines(io::BufReader::new(file)).try_for_each(|line| writeln!(out, "{}", output::printable(&line?)))
}
