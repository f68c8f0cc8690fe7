//! What each reply means for the requests that follow it.

use std::time::Duration;

use jiff::Timestamp;

use super::concurrency::Concurrency;
use super::identities::{Identities, Ticket};

#[derive(Debug, PartialEq)]
pub enum Signal {
    /// With the parallelism that the service recommends for one identity, if it says.
    Answered { hint: Option<usize> },
    /// Nothing was done.
    Throttled(Throttle),
    /// Nothing was done, and a new token may help.
    Expired,
    /// Nothing was done, and this identity will fare no better next time.
    Denied(String),
    /// The service is in trouble. A write may have landed all the same.
    Strained,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Throttle {
    TooManyAtOnce,
    /// The identity's budget is spent on the web server that answered.
    OneServer,
    Everywhere,
}

#[derive(Clone, Copy)]
pub enum Load<'a> {
    /// Harmless to repeat.
    Read,
    Write {
        kind: &'a str,
        records: usize,
    },
}

pub(super) struct Pacing {
    pub identities: Identities,
    pub concurrency: Concurrency,
    pub random: fastrand::Rng,
}

impl Pacing {
    pub fn answered(&mut self, hint: Option<usize>, load: Load, took: Duration) {
        hint.inspect(|hint| self.concurrency.take_hint(hint * self.identities.usable()));
        let write = match load {
            Load::Read => None,
            Load::Write { kind, records } => Some((kind, records)),
        };
        // Replies come in bunches, and the caller refills only after the bunch.
        let was_full = 2 * self.identities.in_flight() > self.concurrency.limit();
        self.concurrency.succeeded(write, took, was_full);
    }

    pub fn throttled(&mut self, ticket: Ticket, throttle: Throttle, until: Timestamp) {
        match throttle {
            Throttle::OneServer => return self.identities.turned_away(ticket, until),
            Throttle::Everywhere => self.concurrency.ran_out(),
            Throttle::TooManyAtOnce => self.concurrency.overloaded(),
        }
        self.identities.rest(ticket.identity, until);
    }
}
