//! What is stored about one template's pickups. Each step is written here before it is done.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::names;
use crate::model::is_ahead;
use crate::template::Recurrence;

/// A new schedule counts the minute in which it is first seen.
const LOOK_BACK: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PickupState {
    ticks: LastPickup,
    ticks_before: LastPickup,
    pub open: Option<Pickup>,
    /// Ended, but not yet stored under their own ids.
    pub closed: Vec<Pickup>,
    /// Whether the open pickup has yet to add what is in the drop folder now.
    pub is_asked: bool,
    /// The names in the drop folder that the open pickup has yet to take.
    pub due: BTreeSet<String>,
    pub sightings: BTreeMap<String, Sighting>,
    /// Files on their way from the drop folder to `-processed`, oldest first.
    pub moving: Vec<Taken>,
    pub arrivals: Arrivals,
}

/// How far the times of a [`Recurrence`] have been dealt with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastPickup(Option<(String, Timestamp)>);

impl LastPickup {
    fn is_ahead(&self, now: Timestamp) -> bool {
        self.0.as_ref().is_some_and(|(_, through)| is_ahead(*through, now))
    }

    /// The first time that has come since the last call that gave one. However many have, they count once.
    ///
    /// `before` keeps the mark as it was before that call, to go back to if the clock turns out to have been ahead.
    fn advance(&mut self, before: &mut Self, recurrence: Option<&Recurrence>, now: Timestamp) -> Option<Timestamp> {
        while self.is_ahead(now) {
            *self = std::mem::take(before);
        }
        self.0.take_if(|(text, _)| recurrence.is_none_or(|recurrence| recurrence.text != *text));
        let recurrence = recurrence?;
        let (_, through) = self.0.get_or_insert_with(|| (recurrence.text.clone(), now - LOOK_BACK));
        let next = recurrence.after(*through).filter(|next| *next <= now)?;
        *before = Self(self.0.replace((recurrence.text.clone(), now)));
        Some(next)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pickup {
    pub id: Uuid,
    pub template: String,
    pub asked_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The tracking ids of the files that have reached `-processed`.
    pub files: Vec<Uuid>,
    /// How many files in the drop folder did not match the pattern.
    pub unmatched: usize,
}

/// Since when a file has been seen unchanged, by our own clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub version: String,
    pub since: Timestamp,
    pub digest: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taken {
    /// Also the tracking id of its import.
    pub id: Uuid,
    pub template: String,
    pub prefix: String,
    pub name: String,
    /// As it lay in the drop folder.
    pub version: String,
    pub taken_at: Timestamp,
    pub stage: Stage,
    /// Its name in `-processed`.
    pub filed_as: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// To be moved to `-processing`.
    Chosen,
    /// To be submitted.
    Secured,
    Submitted,
    /// No import could be made of it. A sentence for a person.
    Refused(String),
}

impl Taken {
    pub fn is_unsubmitted(&self) -> bool {
        matches!(self.stage, Stage::Chosen | Stage::Secured)
    }

    pub fn drop_path(&self) -> String {
        format!("{}/{}", names::drop_folder(&self.prefix), self.name)
    }

    pub fn processing_path(&self) -> String {
        format!("{}/{}", names::processing_folder(&self.prefix), names::in_processing(self.id, &self.name))
    }
}

/// Whether a file has come since the last deadline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Arrivals {
    deadlines: LastPickup,
    deadlines_before: LastPickup,
    has_come: bool,
    /// `has_come` and `counted` as the last deadline found them.
    before: (bool, BTreeSet<(String, String)>),
    /// The names and versions that lay in the drop folder at the last deadline, and cannot meet the next one too.
    counted: BTreeSet<(String, String)>,
    /// A deadline that was missed, until that has been reported.
    pub missed: Option<Timestamp>,
}

impl Arrivals {
    pub fn note(&mut self, file: &Taken) {
        self.has_come |= !self.counted.remove(&(file.name.clone(), file.version.clone()));
    }

    /// The deadline that is to be judged now, if any. One that a wrong clock had judged is judged again in its time.
    pub fn due(&mut self, deadlines: Option<&Recurrence>, now: Timestamp) -> Option<Timestamp> {
        if self.deadlines.is_ahead(now) {
            let (had_come, counted) = std::mem::take(&mut self.before);
            (self.has_come, self.counted) = (self.has_come || had_come, counted);
            self.missed.take_if(|missed| *missed > now);
        }
        self.deadlines.advance(&mut self.deadlines_before, deadlines, now)
    }

    pub fn judge(&mut self, deadline: Timestamp, waiting: BTreeSet<(String, String)>) {
        if !self.has_come && waiting.is_subset(&self.counted) {
            self.missed = Some(deadline);
        }
        self.before = (std::mem::take(&mut self.has_come), std::mem::replace(&mut self.counted, waiting));
    }
}

impl PickupState {
    /// Asks for `fresh` if a time of `cron` has come.
    pub fn tick(&mut self, cron: Option<&Recurrence>, fresh: &Pickup) -> Option<Pickup> {
        self.ticks.advance(&mut self.ticks_before, cron, fresh.asked_at).map(|_| self.ask(fresh.clone()))
    }

    /// A pickup that is under way is joined, so that a repeated request is answered with the files that it took.
    pub fn ask(&mut self, fresh: Pickup) -> Pickup {
        self.is_asked = true;
        self.open.get_or_insert(fresh).clone()
    }

    pub fn pickup(&self, id: Uuid) -> Option<&Pickup> {
        self.open.iter().chain(&self.closed).find(|pickup| pickup.id == id)
    }
}
