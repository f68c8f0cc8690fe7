//! An import against the baseline: what each record was last given by an import that succeeded.
//!
//! `blocks` and `marks` decide what a row's keys are, `baseline` keeps the entries between imports,
//! and `plan` takes one import through the comparison and the renewal, a step at a time.

mod baseline;
mod blocks;
mod marks;
mod parts;
mod plan;
mod renewal;

pub use baseline::Baselines;
pub use blocks::can_skip_rows;
pub use marks::RowHasher;
pub use plan::{DeltaImport, Plan, skipped_records};
