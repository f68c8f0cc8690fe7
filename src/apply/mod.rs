//! Applies mapped rows to a target, exactly once and as if one by one.
//!
//! A [`Target`] advances a run by one step. [`RecordTarget`] is the target for every service
//! that can find and write [`Records`]: it matches, compares, keeps the [`Ledger`] and isolates
//! bad records. All its decisions are made without I/O, in `window`; `driver` makes the calls.

mod budget;
mod dispatch;
mod driver;
pub mod holds;
mod intake;
pub mod ledger;
mod newer_data;
mod pace;
mod preview;
mod quota;
mod records;
mod target;
pub mod undo;
mod watermarks;
mod window;

pub use budget::{Budget, Stop, Wait};
pub use driver::RecordTarget;
pub use ledger::Ledger;
pub use newer_data::{NewerData, Observations, SourceImport};
pub use preview::{Overlay, Preview};
pub use quota::DailyQuota;
pub use records::{Batch, By, Change, Outcome, Query, Records, Refusal, Timed, Write};
pub use target::{DeltaKeys, ExclusiveLock, Import, ImportWork, RowFeed, Target, Work};
pub use window::keyless_id;
