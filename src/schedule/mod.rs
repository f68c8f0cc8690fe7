//! Reach's drop folders: a pickup takes a template's files from `<prefix>-drop` through `-processing` to `-processed`.
//!
//! A pickup is moved on in short passes, by a timer or a command. A pass may be dropped at any point, or run beside
//! another: the stored [`book`] alone says what is left to do, and every step is safe to repeat, however late.

mod choose;
mod file_away;
pub mod folders;
mod names;
mod owners;
mod pass;
mod report;
mod state;
mod wholeness;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use self::folders::Folders;
pub use self::report::{FileReport, PickupReport};
use self::state::{Pickup, PickupState};
use crate::jobs::{RunState, Runs, SubmitError, paths};
use crate::run::pipeline;
use crate::settings::SettingError;
use crate::store::{Condition, StoreError, document};
use crate::template::{Schedule, TargetOptions, Template, TemplateError};

/// A template under the name that its imports take.
pub struct Scheduled {
    pub name: String,
    text: String,
    target: TargetOptions,
    /// Without one, files that are on their way are still seen through.
    pub schedule: Option<Schedule>,
}

impl Scheduled {
    /// Takes the template's own name where none is given.
    pub fn parse(name: Option<&str>, text: String) -> Result<Self, TemplateError> {
        let template = Template::parse(&text)?;
        let other_name = name.filter(|name| name.to_lowercase() != template.name.to_lowercase());
        Ok(Self {
            name: other_name.map_or(template.name, String::from),
            text,
            target: template.target,
            schedule: template.schedule,
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PickupError {
    #[error("The template \"{0}\" has no [schedule], so it has no drop folder. Give it one, with a prefix.")]
    Unscheduled(String),
    #[error(
        "The template \"{owner}\" takes {files}, and a file could match both. Choose another prefix, or a pattern \
         that no name of its files can match."
    )]
    Contested { owner: String, files: String },
    #[error(transparent)]
    Template(#[from] TemplateError),
    /// No file is to blame, so none is given up.
    #[error(transparent)]
    Submit(SubmitError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Where a pass left a template's pickup.
#[derive(Debug, Default)]
pub struct Pass {
    /// The pickup that is still under way, and needs another pass.
    pub open: Option<Uuid>,
    /// Its unfinished imports, in order. Running them is the caller's part.
    pub imports: Vec<RunState>,
    /// The files that this pass gave up on without an import.
    pub refused: Vec<Uuid>,
    /// A deadline that no file met. Every pass gives it, until [`Pickups::acknowledge`].
    pub missed: Option<Timestamp>,
}

/// The pickups of one root of folders.
#[derive(Clone, Copy)]
pub struct Pickups<'a> {
    pub runs: &'a Runs,
    pub folders: &'a dyn Folders,
}

/// Beside the runs, so that they expire together.
fn pickup_path(id: Uuid) -> String {
    format!("{}/pickup.json", paths::folder(id))
}

fn taken_path(id: Uuid) -> String {
    format!("{}/taken.json", paths::folder(id))
}

impl Pickups<'_> {
    /// Starts a pickup of the files that are in the drop folder, or joins the one under way.
    pub async fn ask(&self, template: &Scheduled) -> Result<Uuid, PickupError> {
        template.schedule.as_ref().ok_or_else(|| PickupError::Unscheduled(template.name.clone()))?;
        self.claim(template).await?;
        let fresh = self.fresh_pickup(template);
        let pickup = self.change_book(template, |book| book.ask(fresh.clone())).await?;
        Ok(self.announce(&pickup).await?)
    }

    /// Does as [`ask`](Self::ask) if a time of the template's cron has come since the last that did.
    pub async fn tick(&self, template: &Scheduled) -> Result<Option<Uuid>, StoreError> {
        let (cron, fresh) =
            (template.schedule.as_ref().and_then(|it| it.pickups.as_ref()), self.fresh_pickup(template));
        match self.change_book(template, |book| book.tick(cron, &fresh)).await? {
            Some(pickup) => self.announce(&pickup).await.map(Some),
            None => Ok(None),
        }
    }

    /// Says that a missed deadline has been reported.
    pub async fn acknowledge(&self, template: &Scheduled, deadline: Timestamp) -> Result<(), StoreError> {
        self.change_book(template, |book| book.arrivals.missed.take_if(|missed| *missed == deadline)).await.map(drop)
    }

    /// The imports that this template's apply in order with.
    pub fn pipeline(&self, template: &Scheduled) -> Result<String, SettingError> {
        Ok(pipeline(&self.runs.connector.destination(&template.target)?, &template.name))
    }

    fn fresh_pickup(&self, template: &Scheduled) -> Pickup {
        let (id, asked_at) = (self.runs.new_id(), self.runs.clock.now());
        Pickup { id, template: template.name.clone(), asked_at, ..Pickup::default() }
    }

    /// Lets the pickup be found by its id.
    async fn announce(&self, pickup: &Pickup) -> Result<Uuid, StoreError> {
        match self.runs.store.put(&pickup_path(pickup.id), document::encode(pickup), Condition::Absent).await {
            Ok(_) | Err(StoreError::Conflict(_)) => Ok(pickup.id),
            Err(error) => Err(error),
        }
    }

    fn path(&self, name: &str) -> String {
        format!("schedules/{}/{name}.json", hex::encode(&Sha256::digest(self.folders.place())[..8]))
    }

    fn book_path(&self, template_name: &str) -> String {
        self.path(&format!("books/{}", hex::encode(&Sha256::digest(template_name.to_lowercase())[..16])))
    }

    async fn change_book<R>(
        &self,
        template: &Scheduled,
        change: impl FnMut(&mut PickupState) -> R,
    ) -> Result<R, StoreError> {
        document::update(&*self.runs.store, &self.book_path(&template.name), change).await
    }
}

/// Keeps work on a local file off the threads that answer requests.
async fn reading<T: Send + 'static>(
    path: &str,
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, StoreError> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(std::io::Error::from).flatten();
    outcome.map_err(|error| StoreError::Failed(format!("{path}: {error}")))
}
