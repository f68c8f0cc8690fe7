//! One pass: it reads the book, does the step that the book calls for, and stores the book only if nobody else has.

use super::folders::Moved;
use super::state::{Pickup, PickupState, Stage, Taken};
use super::{Pass, PickupError, Pickups, Scheduled, names, pickup_path, taken_path};
use crate::jobs::{Kind, Submission, SubmitError};
use crate::run::keep_lease;
use crate::settings::Tuning;
use crate::source::limits::check_file_size;
use crate::store::{Condition, StoreError, Version, document};

/// Imports that wait in line keep asking for their turn, so a backlog stays in the drop folder.
const MOST_MOVING: usize = 10;

impl Pickups<'_> {
    /// Does all that can be done without waiting. None while another process is at it.
    pub async fn pass(&self, template: &Scheduled) -> Result<Option<Pass>, PickupError> {
        let book = self.judge_deadline(template).await?;
        let mut pass = Pass { missed: book.arrivals.missed, ..Pass::default() };
        if book.open.is_none() && book.closed.is_empty() {
            return Ok(Some(pass));
        }
        // Only spares effort: the book's version is what keeps two passes apart.
        let Some(lease) = self.runs.store.lease(&self.book_path(&template.name)).await? else { return Ok(None) };
        let outcome = tokio::select! {
            biased;
            outcome = self.work_off(template, &mut pass) => outcome.map(Some),
            _ = keep_lease(&*lease) => Ok(None),
        };
        lease.release().await;
        Ok(outcome?.map(|()| pass))
    }

    pub(super) async fn book(&self, template_name: &str) -> Result<(PickupState, Condition), StoreError> {
        let stored = document::load(&*self.runs.store, &self.book_path(template_name)).await?;
        Ok(stored.map_or((PickupState::default(), Condition::Absent), |(book, version)| {
            (book, Condition::Unchanged(version))
        }))
    }

    /// False if the book has changed since it was read.
    async fn save(&self, template: &Scheduled, book: &PickupState, condition: Condition) -> Result<bool, StoreError> {
        match self.runs.store.put(&self.book_path(&template.name), document::encode(book), condition).await {
            Err(StoreError::Conflict(_)) => Ok(false),
            saved => saved.map(|_| true),
        }
    }

    async fn judge_deadline(&self, template: &Scheduled) -> Result<PickupState, StoreError> {
        let deadlines = template.schedule.as_ref().and_then(|schedule| schedule.deadlines.as_ref());
        loop {
            let (before, condition) = self.book(&template.name).await?;
            let mut book = before.clone();
            let deadline = book.arrivals.due(deadlines, self.runs.clock.now());
            if let Some((deadline, schedule)) = deadline.zip(template.schedule.as_ref()) {
                let (waiting, _) = self.dropped(schedule).await?;
                book.arrivals.judge(deadline, waiting.into_iter().map(|file| (file.name, file.version.0)).collect());
            }
            if book == before || self.save(template, &book, condition).await? {
                return Ok(book);
            }
        }
    }

    async fn work_off(&self, template: &Scheduled, pass: &mut Pass) -> Result<(), PickupError> {
        loop {
            let (before, condition) = self.book(&template.name).await?;
            let mut book = before.clone();
            let has_more = self.step(template, &mut book, pass).await?;
            if (book == before || self.save(template, &book, condition).await?) && !has_more {
                pass.open = book.open.map(|pickup| pickup.id);
                for file in &book.moving {
                    pass.imports.extend(self.runs.state(file.id).await?.filter(|state| !state.has_ended()));
                }
                return Ok(());
            }
        }
    }

    /// False when the rest has to wait.
    async fn step(&self, template: &Scheduled, book: &mut PickupState, pass: &mut Pass) -> Result<bool, PickupError> {
        let store = &*self.runs.store;
        if let Some(pickup) = book.closed.pop() {
            document::save(store, &pickup_path(pickup.id), &pickup).await?;
            return Ok(true);
        }
        if let Some(at) = book.moving.iter().position(|file| file.is_unsubmitted()) {
            let stage = match &book.moving[at] {
                file @ Taken { stage: Stage::Chosen, .. } => self.bring_in(file).await?,
                file => self.submit(template, file).await?,
            };
            match stage {
                Some(stage) => {
                    pass.refused.extend(matches!(stage, Stage::Refused(_)).then_some(book.moving[at].id));
                    book.moving[at].stage = stage;
                }
                // It is looked at afresh in the next pass, if it is still there.
                None => {
                    book.due.insert(book.moving.remove(at).name);
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        if self.file_away(book).await? {
            return Ok(true);
        }
        if book.open.is_none() || book.moving.len() >= MOST_MOVING {
            return Ok(false);
        }
        if self.choose(template, book).await? {
            return Ok(true);
        }
        if book.due.is_empty() && book.moving.is_empty() {
            let ended_at = Some(self.runs.clock.now());
            book.closed.extend(book.open.take().map(|pickup| Pickup { ended_at, ..pickup }));
            return Ok(true);
        }
        Ok(false)
    }

    /// Moves a file to `-processing`. None if its sender changed or removed it first.
    async fn bring_in(&self, file: &Taken) -> Result<Option<Stage>, StoreError> {
        let (from, version, to) = (file.drop_path(), Version(file.version.clone()), file.processing_path());
        // Should a stalled process copy it in after it was given up or filed, this says what the copy is.
        document::update(&*self.runs.store, &taken_path(file.id), |kept: &mut Option<Taken>| {
            kept.get_or_insert_with(|| file.clone());
        })
        .await?;
        if self.folders.move_file(&from, &version, &to).await? == Moved::Occupied {
            self.folders.remove(&from, &version).await?;
        }
        Ok(self.folders.about(&to).await?.map(|_| Stage::Secured))
    }

    /// None if a person has taken the file out of `-processing`.
    async fn submit(&self, template: &Scheduled, file: &Taken) -> Result<Option<Stage>, PickupError> {
        let to = file.processing_path();
        let Some(listed) = self.folders.about(&to).await? else {
            return Ok(self.runs.state(file.id).await?.map(|_| Stage::Submitted));
        };
        if !names::is_utf8(&file.name) {
            return Ok(Some(Stage::Refused(format!(
                "The file's name, {}, is not in UTF-8, so it is not certain which template it is for. Rename it and \
                 drop it again, and have its sender use UTF-8 or plain letters in names.",
                names::shown(&file.name)
            ))));
        }
        if let Err(refusal) = check_file_size(listed.size) {
            return Ok(Some(Stage::Refused(refusal.to_string())));
        }
        let content = self.folders.open(&to).await?;
        let submission = Submission {
            full: false,
            template: template.text.clone(),
            file_name: names::usable(&file.name),
            file: content.ok_or_else(|| StoreError::Failed(format!("{to} is open in another program")))?,
            tracking_id: Some(file.id),
            tuning: Tuning::default(),
            kind: Kind::Import,
            row_limit: None,
        };
        let submit =
            async { self.runs.submit(self.runs.prepare(submission).await?.named(&template.name).scheduled()).await };
        match submit.await {
            // An earlier attempt got through, before the template was changed.
            Ok(_) | Err(SubmitError::Conflict(_)) => Ok(Some(Stage::Submitted)),
            Err(SubmitError::Store(error)) => Err(error.into()),
            Err(SubmitError::File(cause)) => Ok(Some(Stage::Refused(cause))),
            Err(error) => Err(PickupError::Submit(error)),
        }
    }
}
