//! Queue messages. They only wake a run; its stored state says what to do.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::App;
use crate::jobs::{RunState, paths};
use crate::run::Step;
use crate::store::{StoreError, document};
use crate::telemetry::Operation;

const LONGEST_REPEAT_DELAY: Duration = Duration::from_secs(16);

/// No field may be called `id` or `dequeueCount`: the host would copy it over its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub tracking_id: Uuid,
    /// The number of the run's next invocation, when the message was sent.
    pub wake_up: Option<u32>,
    /// The run's [`work_done`] by then.
    pub done: Option<u64>,
    /// How often this wake-up has been sent again.
    #[serde(default)]
    pub repeats: u32,
    #[serde(default)]
    pub from_timer: bool,
}

/// Grows whenever a run moves on.
pub fn work_done(state: &RunState) -> u64 {
    state.job.import.splits as u64 + u64::from(state.total_rows.is_some()) + u64::from(state.tally.finished())
}

pub fn operation(step: Step) -> Operation {
    match step {
        Step::ParseFile => Operation::ParseFile,
        Step::ImportRowDatas => Operation::ImportRowDatas,
    }
}

pub fn queue(step: Step) -> &'static str {
    operation(step).name()
}

pub fn poison_queue(step: Step) -> String {
    format!("{}-poison", queue(step))
}

/// Where the handler keeps a note of its own about a run.
pub fn note_path(id: Uuid, name: &str) -> String {
    format!("{}/handler/{name}.json", paths::folder(id))
}

impl Message {
    pub fn to(state: &RunState) -> Self {
        let (wake_up, done) = (Some(state.wake_ups), Some(work_done(state)));
        Self { tracking_id: state.tracking_id, wake_up, done, ..Self::default() }
    }

    /// A person may also send just a tracking id.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = || Some(Self { tracking_id: text.trim().trim_matches('"').parse().ok()?, ..Self::default() });
        serde_json::from_str(text).ok().or_else(bare)
    }
}

impl App {
    /// Enqueues the invocation that the run needs next, if any. Of several for one state, only the first does work.
    pub(super) async fn wake(&self, state: &RunState) -> Result<(), StoreError> {
        match state.wake_up(self.runs.clock.now()) {
            Some(next) => self.send(queue(next.step), Message::to(state), next.delay).await,
            None => Ok(()),
        }
    }

    /// Sends a wake-up again that could not be acted on, a little later each time.
    ///
    /// Each repeat of each wake-up is claimed in the store and sent once, so doubled deliveries cannot multiply it.
    pub(super) async fn repeat(&self, queue: &str, message: Message) -> Result<(), StoreError> {
        let delay = Duration::from_secs(2u64.saturating_pow(message.repeats)).min(LONGEST_REPEAT_DELAY);
        let message = Message { repeats: message.repeats.saturating_add(1), ..message };
        let claim = |last: &mut (Option<u32>, Option<u64>, u32)| {
            let (before, own) = (*last, (message.wake_up, message.done, message.repeats));
            *last = before.max(own);
            own > before
        };
        let path = note_path(message.tracking_id, &format!("repeated-{queue}"));
        if document::update(&*self.runs.store, &path, claim).await? {
            self.send(queue, message, delay).await?;
        }
        Ok(())
    }

    pub(super) async fn send(&self, queue: &str, message: Message, delay: Duration) -> Result<(), StoreError> {
        let text = serde_json::to_string(&message).expect("a message is plain data");
        self.storage.queues().send(queue, &text, delay).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tracking_id_alone_is_a_message() {
        let id = Uuid::from_u128(7);
        for text in [format!(" {id}\n"), format!("\"{id}\""), format!(r#"{{"trackingId":"{id}","$Other":1}}"#)] {
            assert_eq!(Message::parse(&text), Some(Message { tracking_id: id, ..Message::default() }));
        }
        assert_eq!(Message::parse("{}"), None);
    }
}
