//! Puts a file whose import has ended in `-processed`, and what went wrong in `-error`.

use std::fs::File;
use std::io::{self, Seek, Write};

use super::folders::Moved;
use super::names::{self, Filing};
use super::state::{PickupState, Stage, Taken};
use super::{Pickups, reading, taken_path};
use crate::jobs::{RunState, content_digest, paths};
use crate::run::{Halt, Phase};
use crate::store::{StoreError, document};

const STATE_DELETED: &str =
    "The import's state was deleted, so what it wrote is not known. To complete it, drop the file again.";

impl Pickups<'_> {
    /// A file without an import is described like one that failed before it began.
    pub(super) async fn outcome(&self, file: &Taken) -> Result<RunState, StoreError> {
        let (cause, total_rows) = match (&file.stage, self.runs.state(file.id).await?) {
            (_, Some(state)) => return Ok(state),
            (Stage::Refused(cause), None) => (cause.clone(), None),
            // A run without a count of rows is said to have written nothing, which is not known of this one.
            (_, None) => (STATE_DELETED.into(), Some(0)),
        };
        let phase = Phase::Ended { halt: Some(Halt::Failed(cause)), at: self.runs.clock.now() };
        Ok(RunState { tracking_id: file.id, phase, total_rows, ..RunState::default() })
    }

    /// Takes the oldest file one step on. False if there is none, or its import has not ended.
    pub(super) async fn file_away(&self, book: &mut PickupState) -> Result<bool, StoreError> {
        let Some(file) = book.moving.first_mut() else { return Ok(false) };
        let state = self.outcome(file).await?;
        if !state.has_ended() {
            return Ok(false);
        }
        let is_filed = match &file.filed_as {
            Some(name) => self.file_under(&Filing::new(&file.prefix, name), file, &state).await?,
            None => false,
        };
        if !is_filed {
            file.filed_as = Some(self.free_name(file).await?);
            return Ok(true);
        }
        document::save(&*self.runs.store, &taken_path(file.id), file).await?;
        let id = book.moving.remove(0).id;
        book.open.iter_mut().filter(|pickup| !pickup.files.contains(&id)).for_each(|pickup| pickup.files.push(id));
        Ok(true)
    }

    /// One that no earlier source or report has, so that a report is never taken for another file's.
    async fn free_name(&self, file: &Taken) -> Result<String, StoreError> {
        let mut untried: Box<dyn Iterator<Item = String> + Send> =
            Box::new(names::candidates(&file.name, file.taken_at));
        if let Some(refused) = file.filed_as.clone() {
            untried = Box::new(untried.skip_while(move |name| *name != refused).skip(1));
        }
        'names: for name in untried {
            let Filing { source, failed_rows, cause } = Filing::new(&file.prefix, &name);
            for path in [source, failed_rows, cause] {
                if self.folders.about(&path).await?.is_some() {
                    continue 'names;
                }
            }
            return Ok(name);
        }
        unreachable!("the candidates never end")
    }

    /// False if someone else has used the name since it was chosen.
    ///
    /// The reports go first, so whoever sees the source in `-processed` can rely on `-error`.
    async fn file_under(&self, filing: &Filing, file: &Taken, state: &RunState) -> Result<bool, StoreError> {
        let from = file.processing_path();
        let Some(source) = self.folders.about(&from).await? else { return Ok(true) };
        let stored = paths::error_file(file.id, &state.file_name);
        if state.has_error_file
            && let Some(failed_rows) = self.runs.store.open(&stored).await?
            && !self.deliver(&filing.failed_rows, failed_rows, &from).await?
        {
            return Ok(false);
        }
        if state.halt().is_some() || (state.tally.failed > 0 && !state.has_error_file) {
            let summary = state.summary(String::new);
            let lines = [vec![summary.message], summary.warnings, vec![format!("Tracking id: {}", file.id)]].concat();
            let cause = reading(&filing.cause, move || text_file(&lines)).await?;
            if !self.deliver(&filing.cause, cause, &from).await? {
                return Ok(false);
            }
        }
        match self.folders.move_file(&from, &source.version, &filing.source).await? {
            Moved::Done => return Ok(true),
            Moved::Occupied => {
                if let Some(content) = self.folders.open(&from).await? {
                    if !self.holds(&filing.source, content).await? {
                        return Ok(false);
                    }
                    self.folders.remove(&from, &source.version).await?;
                }
            }
            Moved::Changed => {}
        }
        match self.folders.about(&from).await? {
            Some(_) => Err(StoreError::Failed(format!("{from} is open in another program"))),
            None => Ok(true),
        }
    }

    /// False if the path holds something else.
    async fn deliver(&self, path: &str, content: File, made_from: &str) -> Result<bool, StoreError> {
        let (copy, content) = reading(path, move || Ok((content.try_clone()?, content))).await?;
        Ok(self.folders.create(path, copy, made_from).await? || self.holds(path, content).await?)
    }

    async fn holds(&self, path: &str, mut content: File) -> Result<bool, StoreError> {
        let Some(mut there) = self.folders.open(path).await? else { return Ok(false) };
        reading(path, move || Ok(content_digest(&[], &mut there)? == content_digest(&[], &mut content)?)).await
    }
}

fn text_file(lines: &[String]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    lines.iter().flat_map(|text| text.lines()).try_for_each(|line| write!(file, "{line}\r\n"))?;
    file.rewind().map(|()| file)
}
