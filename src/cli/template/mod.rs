//! `reach-import template`: writes and checks templates.

mod check;
mod convert;
mod init;
mod push;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::files::open_source;
use super::{Failure, output};
use crate::app;
use crate::authoring::Source;
use crate::jobs::{Runs, TargetRequest};
use crate::model::{Fault, Limits, Needs, Schema};
use crate::settings::Environment;
use crate::source::{ReadOptions, Reader, Row, Shape, SourceError, Wanted, encoding_named};
use crate::store::private::draft_from;
use crate::template::{TargetOptions, json_schema, time_zone};

/// How long a person is kept waiting for the target's schema.
const PATIENCE: Duration = Duration::from_secs(120);

/// Draft, check, convert or push a template
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Init(init::Arguments),
    Check(check::Arguments),
    Convert(convert::Arguments),
    Push(push::Arguments),
    /// Print the JSON Schema of a template, for editors
    #[command(after_help = "Example:\n  reach-import template schema > template.schema.json")]
    Schema,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    match arguments.command {
        Command::Init(arguments) => init::run(arguments, environment).await,
        Command::Check(arguments) => check::run(arguments, environment).await,
        Command::Convert(arguments) => convert::run(arguments),
        Command::Push(arguments) => push::run(arguments, environment).await,
        Command::Schema => {
            output::print(&format!("{:#}", json_schema()));
            Ok(ExitCode::SUCCESS)
        }
    }
}

async fn describe(runs: &Runs, options: &TargetOptions, needs: &Needs) -> Result<Schema, Failure> {
    let target =
        runs.connector.target(TargetRequest { options, ceiling: 4, dry_run: None, random: app::system_random() })?;
    target.schema(needs, Limits::until(runs.clock.now() + PATIENCE)).await.map_err(|fault| match fault {
        Fault::Permanent(sentence) => sentence.into(),
        passing => format!("The tables could not be read: {passing}. Check the service's URL, or try again.").into(),
    })
}

/// What a new template cannot learn from a file.
#[derive(clap::Args)]
struct SourceArguments {
    /// The encoding of text that is not UTF-8, such as windows-1252 for Excel's plain CSV
    #[arg(long, value_name = "NAME", value_parser = |name: &str| encoding_named(name).map(|_| name.to_owned()))]
    encoding: Option<String>,
    /// The zone of the files' dates, such as America/Chicago
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| time_zone(name).map(|_| name.to_owned()))]
    time_zone: Option<String>,
}

impl SourceArguments {
    fn source(&self, user_zone: Option<&str>) -> Source {
        Source::new(self.encoding.clone(), self.time_zone.as_deref(), user_zone, &TimeZone::system())
    }

    /// Reads a file's records while `take` wants more. No template exists yet, so an option is the remedy.
    fn read(
        &self,
        path: &Path,
        sheet: Option<String>,
        wanted: &Wanted,
        mut take: impl FnMut(&Shape, Row) -> bool,
    ) -> Result<Reader, Failure> {
        let options = ReadOptions { sheet, encoding: self.encoding.clone(), ..ReadOptions::default() };
        let mut read = |file| {
            let mut reader = Reader::open(file, &path.to_string_lossy(), &options, wanted)?;
            while reader.next_record()?.is_some_and(|row| take(reader.shape(), row)) {}
            Ok(reader)
        };
        read(open_source(path)?).map_err(|error: SourceError| {
            error.to_string().replace("set encoding under [source] in the template", "set --encoding").into()
        })
    }
}

fn open_rows(path: &Path, options: &ReadOptions, wanted: &Wanted) -> Result<Reader, Failure> {
    Ok(Reader::open(open_source(path)?, &path.to_string_lossy(), options, wanted)?)
}

/// To standard output, or to a new file: an existing one may hold hours of work.
///
/// It may quote cells of `source`, so it is no more readable than that.
fn deliver(template: &str, path: Option<&Path>, source: &Path) -> Result<(), Failure> {
    let Some(path) = path else {
        output::print(template.trim_end());
        return Ok(());
    };
    let write = || {
        let mut draft = draft_from(&[source.metadata()?], std::path::absolute(path)?.parent().unwrap_or(path))?;
        draft.write_all(template.as_bytes())?;
        draft.persist_noclobber(path).map_err(|failure| failure.error)
    };
    write().map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            format!("{} exists already. Remove it, or choose another name.", path.display())
        }
        _ => format!("{} cannot be written: {error}.", path.display()),
    })?;
    say(&format!("Wrote {}.", path.display()));
    Ok(())
}

/// Beside a template that may be going to standard output.
fn say(text: &str) {
    eprintln!("{}", output::printable(text));
}
