//! Which file of the drop folder is next, and whether it is ready.

use super::folders::Listed;
use super::state::{PickupState, Sighting, Stage, Taken};
use super::wholeness::{self, Look};
use super::{PickupError, Pickups, Scheduled, names, taken_path};
use crate::model::is_ahead;
use crate::source::limits::check_file_size;
use crate::store::{StoreError, document};
use crate::template::Schedule;

const REPLACED: &str = "The file was replaced or removed in the drop folder while it was being moved. This is the \
                        earlier one; drop it again if it should be imported.";

impl Pickups<'_> {
    /// The template's files, oldest first, and how many others lie beside them.
    pub(super) async fn dropped(&self, schedule: &Schedule) -> Result<(Vec<Listed>, usize), StoreError> {
        let files = self.folders.list(&names::drop_folder(&schedule.prefix)).await?.into_iter();
        let (mut own, others): (Vec<_>, Vec<_>) = files
            .filter(|file| !names::is_temporary(&file.name))
            .partition(|file| names::matches(&schedule.pattern, &file.name));
        own.sort_by_cached_key(|file| {
            (names::stamp(&file.name, &schedule.zone).unwrap_or(file.modified), file.modified, file.name.clone())
        });
        Ok((own, others.len()))
    }

    /// Enters the next file in the book. False if none is ready.
    pub(super) async fn choose(&self, template: &Scheduled, book: &mut PickupState) -> Result<bool, PickupError> {
        let (Some(schedule), now) = (&template.schedule, self.runs.clock.now()) else {
            (book.is_asked, book.due, book.sightings) = Default::default();
            return Ok(false);
        };
        if let Some(stray) = self.stray(template, schedule, book).await? {
            book.moving.push(stray);
            return Ok(true);
        }
        self.claim(template).await?;
        let (files, unmatched) = self.dropped(schedule).await?;
        book.open.iter_mut().for_each(|pickup| pickup.unmatched = unmatched);
        // A pickup ends although files keep coming. One that is older than those it waits for still goes first.
        let is_asked = std::mem::take(&mut book.is_asked);
        let last_due = files.iter().rposition(|file| is_asked || book.due.contains(&file.name));
        let files = &files[..last_due.map_or(0, |last| last + 1)];
        book.due = files.iter().map(|file| file.name.clone()).collect();
        let mut earlier = std::mem::take(&mut book.sightings);
        for file in files {
            let unchanged = earlier.remove(&file.name);
            let unchanged = unchanged.filter(|seen| seen.version == file.version.0 && !is_ahead(seen.since, now));
            let first = || Sighting { version: file.version.0.clone(), since: now, digest: None };
            book.sightings.insert(file.name.clone(), unchanged.unwrap_or_else(first));
        }
        let Some((oldest, sighting)) = files.first().and_then(|file| Some((file, book.sightings.get_mut(&file.name)?)))
        else {
            return Ok(false);
        };
        let taken = Taken {
            id: self.runs.new_id(),
            template: template.name.clone(),
            prefix: schedule.prefix.clone(),
            name: oldest.name.clone(),
            version: oldest.version.0.clone(),
            taken_at: now,
            stage: Stage::Chosen,
            filed_as: None,
        };
        if !self.is_ready(&taken.drop_path(), oldest.size, sighting).await? {
            return Ok(false);
        }
        book.due.remove(&taken.name);
        book.sightings.remove(&taken.name);
        book.arrivals.note(&taken);
        book.moving.push(taken);
        Ok(true)
    }

    async fn is_ready(&self, path: &str, size: u64, sighting: &mut Sighting) -> Result<bool, StoreError> {
        let (now, quiet) = (self.runs.clock.now(), self.runs.settings.drop_quiet);
        if now < sighting.since + quiet {
            return Ok(false);
        }
        let look = if check_file_size(size).is_err() {
            Look::Unfinished
        } else {
            let Some(file) = self.folders.open(path).await? else { return Ok(false) };
            let (look, digest) = super::reading(path, move || wholeness::inspect(file)).await?;
            if sighting.digest.replace(digest).is_some_and(|earlier| earlier != digest) {
                sighting.since = now;
            }
            look
        };
        Ok(now >= sighting.since + look.wait(quiet))
    }

    /// A file of ours in `-processing` that the book has lost sight of: a stalled process copied it there late.
    async fn stray(
        &self,
        template: &Scheduled,
        schedule: &Schedule,
        book: &PickupState,
    ) -> Result<Option<Taken>, StoreError> {
        let files = self.folders.list(&names::processing_folder(&schedule.prefix)).await?;
        let ids = files.iter().filter_map(|file| names::id_in_processing(&file.name));
        for id in ids.filter(|id| book.moving.iter().all(|file| file.id != *id)).collect::<Vec<_>>() {
            if let Some((mut file, _)) = document::load::<Taken>(&*self.runs.store, &taken_path(id)).await?
                && file.template.to_lowercase() == template.name.to_lowercase()
                && self.folders.about(&file.processing_path()).await?.is_some()
            {
                // Importing it now could undo the file that replaced it.
                if file.is_unsubmitted() {
                    file.stage = Stage::Refused(REPLACED.into());
                }
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}
