//! Where every run keeps what. A stored format.

use uuid::Uuid;

pub const RUNS: &str = "runs";
pub const UNFINISHED: &str = "index/unfinished.json";
pub const HOLDS: &str = "index/holds.json";

/// Also the name of the run's lease.
pub fn folder(id: Uuid) -> String {
    format!("runs/{id}")
}

pub fn state(id: Uuid) -> String {
    format!("runs/{id}/state.json")
}

/// The inverse of [`state`].
pub fn run_of_state(path: &str) -> Option<Uuid> {
    path.strip_prefix("runs/")?.strip_suffix("/state.json")?.parse().ok()
}

pub fn ledger(id: Uuid) -> String {
    format!("runs/{id}/ledger")
}

pub fn cancellation(id: Uuid) -> String {
    format!("runs/{id}/cancellation.json")
}
