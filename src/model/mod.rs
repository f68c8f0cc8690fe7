//! The vocabulary that every other module shares.

mod clock;
mod failure;
mod fault;
pub mod key;
pub mod names;
mod person;
mod roles;
mod schema;
mod skip;
mod suggest;
mod value;
mod value_json;
mod view;

pub use clock::{Clock, is_ahead, utc_day};
pub use failure::{Cause, CauseKind, Failure, Subject, quoted};
pub use fault::{Fault, Limits, backoff};
pub use person::Person;
pub use roles::Roles;
pub use schema::{Choice, Column, Kind, LinkTarget, Needs, NumberRange, Parent, Schema, Storing, Table, Unit};
pub use skip::SkipReason;
pub use suggest::{did_you_mean, nearest};
pub use value::Value;
pub use view::{Record, View};
