//! Sizes requests to the time left, from how long earlier ones took.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Beyond this, a larger request saves under 1% of the server's time, and a failed one wastes more.
const MOST_ITEMS: usize = 500;
/// Long requests hold locks and invite time-outs.
const LONGEST_REQUEST: f64 = 12.0;
/// A request this small shows what any request costs.
const FEW_ITEMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Speed {
    /// The seconds that the quickest small request took.
    fixed: Option<f64>,
    /// Recent seconds beyond that, and the items they were spent on.
    seconds: f64,
    items: f64,
    /// Sizes grow by steps, since the fixed part can hide the cost of an item.
    most: Option<usize>,
}

/// By table.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    reads: BTreeMap<String, Speed>,
    writes: BTreeMap<String, Speed>,
}

impl Pace {
    pub fn speed(&self, call: Call, table: &str) -> Speed {
        let (known, cautious_guess) = match call {
            Call::Read => (&self.reads, 0.004),
            Call::Write => (&self.writes, 0.1),
        };
        known.get(table).copied().unwrap_or(Speed { fixed: None, seconds: cautious_guess, items: 1.0, most: None })
    }

    /// A request that was cut off would have taken longer than it got.
    pub fn observe(&mut self, call: Call, table: &str, items: usize, took: Duration, was_answered: bool) {
        let mut speed = self.speed(call, table);
        let took = took.as_secs_f64();
        if was_answered {
            speed.fixed =
                if items <= FEW_ITEMS { Some(speed.fixed.map_or(took, |fixed| fixed.min(took))) } else { speed.fixed };
            speed.most = Some(speed.most.unwrap_or(0).max(4 * items));
        } else {
            speed.most = Some(items.div_ceil(2));
        }
        let beyond_fixed = (took - speed.fixed.unwrap_or(0.0)).max(0.0);
        speed.seconds = 0.7 * speed.seconds + beyond_fixed;
        speed.items = 0.7 * speed.items + items as f64;
        match call {
            Call::Read => self.reads.insert(table.into(), speed),
            Call::Write => self.writes.insert(table.into(), speed),
        };
    }
}

impl Speed {
    pub fn is_guess(&self) -> bool {
        self.most.is_none()
    }

    pub fn expected(&self, items: usize) -> Duration {
        Duration::from_secs_f64(self.fixed.unwrap_or(0.0) + items as f64 * self.seconds / self.items)
    }

    fn seconds_to_spend(&self, time_left: Duration) -> f64 {
        ((time_left.as_secs_f64() - self.fixed.unwrap_or(0.0)) / 2.0).min(LONGEST_REQUEST)
    }

    /// The most items that a request is expected to have time for, at least one.
    pub fn fitting(&self, time_left: Duration) -> usize {
        ((self.seconds_to_spend(time_left) * self.items / self.seconds.max(1e-9)) as usize).clamp(1, MOST_ITEMS)
    }

    /// The most items that the next request should carry.
    pub fn size(&self, time_left: Duration) -> usize {
        // With time to spare, a wrong guess costs nothing, and small steps would cost requests.
        let least_step = if self.seconds_to_spend(time_left) >= LONGEST_REQUEST { 120 } else { 1 };
        self.fitting(time_left).min(self.most.map_or(MOST_ITEMS, |most| most.max(least_step)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled_size(time_left: f64, cost: impl Fn(usize) -> f64) -> usize {
        let (mut pace, time_left) = (Pace::default(), Duration::from_secs_f64(time_left));
        for _ in 0..20 {
            let size = pace.speed(Call::Write, "contact").size(time_left);
            let took = Duration::from_secs_f64(cost(size));
            pace.observe(Call::Write, "contact", size, took.min(time_left), took < time_left);
        }
        pace.speed(Call::Write, "contact").size(time_left)
    }

    #[test]
    fn requests_fit_a_short_window() {
        let size = settled_size(2.0, |items| 0.07 + 0.025 * items as f64);
        assert!((20..60).contains(&size), "{size}");
    }

    #[test]
    fn heavy_plugins_shrink_requests() {
        let size = settled_size(400.0, |items| 0.5 * items as f64);
        assert!((15..=30).contains(&size), "{size}");
    }

    #[test]
    fn a_slow_network_does_not_shrink_requests() {
        assert_eq!(settled_size(2.5, |_| 1.5), MOST_ITEMS);
    }
}
