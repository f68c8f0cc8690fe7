//! Shares requests among pooled identities, each of which has limits of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;

/// So many refusals in a row show that no web server has budget left for an identity.
const REFUSALS_UNTIL_REST: u64 = 3;

#[derive(Clone, Default)]
struct Identity {
    in_flight: usize,
    sent: u64,
    not_before: Timestamp,
    /// By the number of a request that one web server turned away: when that server has budget again.
    turned_away: BTreeMap<u64, Timestamp>,
    /// Why the service will not have it.
    refused: Option<String>,
}

pub struct Identities(Vec<Identity>);

/// One sending of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    pub identity: usize,
    number: u64,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Now(Ticket),
    At(Timestamp),
    Never(String),
}

/// By identity: until when one request was told to wait.
pub type Waits = BTreeMap<usize, Timestamp>;

impl Identities {
    pub fn new(count: usize) -> Self {
        Self(vec![Identity::default(); count])
    }

    pub fn usable(&self) -> usize {
        self.0.iter().filter(|identity| identity.refused.is_none()).count()
    }

    pub fn in_flight(&self) -> usize {
        self.0.iter().map(|identity| identity.in_flight).sum()
    }

    /// A turn that is given must be ended.
    pub fn begin(&mut self, now: Timestamp, waits: &Waits) -> Admission {
        self.0.iter_mut().for_each(|identity| identity.turned_away.retain(|_, until| *until > now));
        let usable = self.0.iter_mut().enumerate().filter(|(_, identity)| identity.refused.is_none());
        let timed = usable
            .map(|(at, identity)| (identity.not_before.max(now).max(*waits.get(&at).unwrap_or(&now)), at, identity));
        let load = |identity: &Identity| (identity.in_flight + identity.turned_away.len(), identity.sent);
        match timed.min_by_key(|(moment, _, identity)| (*moment, load(identity))) {
            Some((moment, ..)) if moment > now => Admission::At(moment),
            Some((_, at, identity)) => {
                identity.in_flight += 1;
                identity.sent += 1;
                Admission::Now(Ticket { identity: at, number: identity.sent })
            }
            None => Admission::Never(self.0.iter().find_map(|identity| identity.refused.clone()).unwrap_or_default()),
        }
    }

    pub fn end(&mut self, identity: usize) {
        self.0[identity].in_flight -= 1;
    }

    pub fn rest(&mut self, identity: usize, until: Timestamp) {
        self.0[identity].not_before = self.0[identity].not_before.max(until);
    }

    /// The other web servers may have budget left, which resting at once would waste.
    pub fn turned_away(&mut self, Ticket { identity, number }: Ticket, until: Timestamp) {
        let turned_away = &mut self.0[identity].turned_away;
        turned_away.insert(number, until);
        let earliest_in_run = |first: u64| {
            (first..first + REFUSALS_UNTIL_REST)
                .try_fold(until, |soonest, at| Some(soonest.min(*turned_away.get(&at)?)))
        };
        if let Some(until) = (number.saturating_sub(REFUSALS_UNTIL_REST - 1)..=number).find_map(earliest_in_run) {
            self.rest(identity, until);
        }
    }

    pub fn refuse(&mut self, identity: usize, cause: String) {
        self.0[identity].refused = Some(cause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The next turn of an identity whose requests were told to wait until these seconds, or admitted.
    fn turn_after(replies: &[Option<i64>], waits: &Waits) -> Admission {
        let mut identities = Identities::new(1);
        for reply in replies {
            let Admission::Now(ticket) = identities.begin(second(0), &Waits::new()) else {
                panic!("it rests too soon")
            };
            reply.inspect(|until| identities.turned_away(ticket, second(*until)));
        }
        identities.begin(second(0), waits)
    }

    #[test]
    fn while_some_server_admits_requests_only_the_refused_ones_wait() {
        let replies = [Some(90), None, Some(90), Some(80), None, Some(90)];
        assert!(matches!(turn_after(&replies, &Waits::new()), Admission::Now(_)));
        assert_eq!(turn_after(&replies, &[(0, second(90))].into()), Admission::At(second(90)));
    }

    #[test]
    fn refusals_in_a_row_rest_the_identity_until_a_server_has_budget() {
        assert_eq!(turn_after(&[None, Some(90), Some(70), Some(90)], &Waits::new()), Admission::At(second(70)));
    }
}
