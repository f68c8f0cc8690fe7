//! Finds runs among thousands, by listing one folder of empty blobs whose names say enough to choose by.
//!
//! A run gets a name when it begins and each time it ends. Names only narrow the search: the state decides.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Engine, Job, Run, Status};
use crate::store::{Condition, StoreError};

const FOLDER: &str = "index/runs";
const BEGUN: &str = "Begun";
const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Filter {
    pub template: Option<String>,
    pub status: Option<Status>,
    /// Part of the file's name.
    pub file: Option<String>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

#[derive(Default)]
pub struct Found<J> {
    /// The newest first.
    pub states: Vec<Run<J>>,
    pub has_more: bool,
    /// Why some states could not be read.
    pub unreadable: Vec<String>,
}

fn digest(template_name: &str) -> String {
    hex::encode(&Sha256::digest(template_name.to_lowercase())[..4])
}

impl Filter {
    fn spans(&self, millisecond: i64) -> bool {
        self.since.is_none_or(|since| millisecond >= since.as_millisecond())
            && self.before.is_none_or(|before| millisecond < before.as_millisecond())
    }

    fn admits<J>(&self, state: &Run<J>) -> bool {
        self.template.as_ref().is_none_or(|name| name.to_lowercase() == state.template_name.to_lowercase())
            && self.status.is_none_or(|status| status == state.status())
            && self.file.as_ref().is_none_or(|part| state.file_name.to_lowercase().contains(&part.to_lowercase()))
            && self.spans(state.submitted_at.as_millisecond())
    }

    /// `stages` are those that a run has names for.
    fn may_admit(&self, stages: &[&str]) -> bool {
        match self.status {
            None => true,
            Some(Status::Queued | Status::Running) => stages == [BEGUN],
            Some(ended) => stages.contains(&&*format!("{ended:?}")),
        }
    }
}

impl<J: Job> Engine<J> {
    /// Call before the state is saved, so that no crash can hide a run.
    pub(super) async fn catalog(&self, state: &Run<J>) -> Result<(), StoreError> {
        let stage = if state.has_ended() { format!("{:?}", state.status()) } else { BEGUN.into() };
        let (moment, template) = (state.submitted_at.as_millisecond(), digest(&state.template_name));
        let name = format!("{FOLDER}/{moment}_{}_{template}_{stage}", state.tracking_id);
        self.store.put(&name, Default::default(), Condition::Always).await.map(drop)
    }

    pub async fn find(&self, filter: &Filter, limit: usize) -> Result<Found<J>, StoreError> {
        // First, since a run gains its name before it leaves the queue.
        let unfinished = self.unfinished().await?;
        let names = self.store.list(FOLDER).await?;
        let wanted = filter.template.as_deref().map(digest);
        let mut named = BTreeMap::<Uuid, (i64, bool, Vec<&str>)>::new();
        for name in &names {
            let parts: Vec<_> = name[FOLDER.len() + 1..].split('_').collect();
            if let [moment, id, template, stage] = parts[..]
                && let (Ok(moment), Ok(id)) = (moment.parse(), id.parse())
            {
                let (_, fits, stages) = named.entry(id).or_insert((moment, false, Vec::new()));
                *fits |= filter.spans(moment) && wanted.as_ref().is_none_or(|wanted| wanted == template);
                stages.push(stage);
            }
        }
        let mut candidates = Vec::new();
        for entry in unfinished {
            let moment = named.remove(&entry.id).map_or(entry.submitted_at.as_millisecond(), |(moment, ..)| moment);
            candidates.push((moment, entry.id));
        }
        let fitting = named.into_iter().filter(|(_, (_, fits, stages))| *fits && filter.may_admit(stages));
        candidates.extend(fitting.map(|(id, (moment, ..))| (moment, id)));
        candidates.sort_unstable();

        let mut states =
            stream::iter(candidates.into_iter().rev()).map(|(_, id)| self.state(id)).buffered(READS_AT_ONCE);
        let mut found = Found::default();
        while let Some(state) = states.next().await {
            match state.map(|state| state.filter(|state| filter.admits(state))) {
                Ok(Some(_)) if found.states.len() == limit => return Ok(Found { has_more: true, ..found }),
                Ok(state) => found.states.extend(state),
                Err(StoreError::Unreadable(cause)) => found.unreadable.push(cause),
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }
}
