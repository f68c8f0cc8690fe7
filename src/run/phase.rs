//! The phases of a run, and the one function that leads from each to the next.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Nothing is written to the destination yet.
    #[default]
    Preparing,
    Working,
    /// Nothing more will be written to the destination.
    Finishing(Option<Halt>),
    Ended {
        halt: Option<Halt>,
        at: Timestamp,
    },
}

/// Why a run ended before all its rows had an outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Halt {
    /// It holds a sentence for a person, as the next one does.
    Failed(String),
    Canceled(String),
    /// Its command was interrupted, and another command then took its template.
    Replaced,
}

#[derive(Clone, Debug)]
pub enum Event {
    Prepared,
    Worked,
    Halted(Halt),
    Finished(Timestamp),
    Restarted,
}

impl Halt {
    pub fn cause(&self) -> &str {
        match self {
            Self::Failed(cause) | Self::Canceled(cause) => cause,
            Self::Replaced => "A later import with the same template replaced it.",
        }
    }
}

impl Phase {
    /// None where the event cannot happen in this phase, which then stays.
    pub fn after(&self, event: Event) -> Option<Self> {
        Some(match (self, event) {
            (Self::Preparing, Event::Prepared) => Self::Working,
            (Self::Working, Event::Worked) => Self::Finishing(None),
            (Self::Preparing | Self::Working | Self::Finishing(None), Event::Halted(halt)) => {
                Self::Finishing(Some(halt))
            }
            (Self::Finishing(halt), Event::Finished(at)) => Self::Ended { halt: halt.clone(), at },
            (Self::Ended { .. }, Event::Restarted) => Self::Preparing,
            _ => return None,
        })
    }

    pub fn is_active(&self) -> bool {
        matches!(self, Self::Preparing | Self::Working)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after<const N: usize>(events: [Event; N]) -> Phase {
        events.into_iter().fold(Phase::default(), |phase, event| phase.after(event).unwrap_or(phase))
    }

    #[test]
    fn the_first_cause_stands_and_only_a_restart_leaves_the_end() {
        let (at, failed) = (Timestamp::UNIX_EPOCH, Halt::Failed("First.".into()));
        let (halt, finish) = (Event::Halted(failed.clone()), Event::Finished(at));
        let events = [halt.clone(), Event::Halted(Halt::Replaced), Event::Prepared, finish.clone(), Event::Worked];
        assert_eq!(after(events), Phase::Ended { halt: Some(failed), at });
        assert_eq!(after([Event::Prepared, finish.clone(), Event::Restarted]), Phase::Working);
        assert_eq!(after([halt, finish, Event::Restarted]), Phase::Preparing);
    }
}
