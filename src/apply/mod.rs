//! Applies mapped rows to a target, exactly once and as if one by one.
//!
//! A [`Target`] advances a run by one step. [`RecordTarget`] is the target for every service
//! that can find and write [`Records`]: it matches, compares, keeps the [`Ledger`] and isolates
//! bad records. All its decisions are made without I/O, in `window`; `driver` makes the calls.

mod allowance;
mod dispatch;
mod driver;
pub mod holds;
mod intake;
pub mod ledger;
mod pace;
mod preview;
mod records;
mod target;
pub mod touches;
pub mod undo;
mod window;

pub use allowance::Allowance;
pub use driver::RecordTarget;
pub use ledger::Ledger;
pub use preview::{Overlay, Preview};
pub use records::{Batch, By, Change, Outcome, Query, Records, Refusal, Timed, Write};
pub use target::{Advance, RowFeed, SoleTurn, Target, Wait, Work};
pub use window::keyless_id;
