//! Answers for support staff: how a run stands, what limited it, why rows failed, and whether the set-up is sound.

mod advice;
mod causes;
mod chart;
pub mod doctor;
mod listing;
mod overview;
mod page;
mod reach_tables;
pub mod words;

pub use advice::{Advice, Change, Limit, advise};
pub use causes::{CauseGroup, Causes};
pub use listing::{Listed, Listing, Search};
pub use overview::{Figures, Latency, Overview, Progress, Times};
pub use page::{OPENING, content_security_policy, page};
