//! Takes an import back, from its ledger.
//!
//! `fold` reduces the ledger to one [`Item`] for each record, and `order` puts children before their parents.
//! `driver` then takes the items in rounds: it reads, lets `judge` decide without I/O, and writes.

mod driver;
mod fold;
mod judge;
mod later;
mod order;
mod plan;
mod removing;
mod restoring;
mod sending;
mod service;

pub use driver::{Undo, UndoWork, advance};
pub use fold::Fold;
pub use later::Later;
pub use plan::{Description, Item, ItemFeed, Plan, Sequence};
pub use service::{Inspected, Part, Referrer, Relation, Removal, Undoable};
