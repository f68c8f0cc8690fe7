//! Turns rows into records, without I/O.
//!
//! A [`Template`] is checked against itself. A [`Mapping`] is a template checked against the
//! target's schema, and is the only thing that can map a row.

mod bind;
mod cells;
mod conditions;
mod convert;
mod draft;
mod export;
mod expression;
mod formula;
mod guards;
mod input;
mod mapping;
mod multi_select;
mod packages;
mod parse;
mod problem;
mod schedule;
mod slots;
mod spec;
mod survey;
mod syntax;
mod target_check;

pub use draft::{Assignment, Draft, Lookup, Mapped, Source};
pub use export::{Export, Exported};
pub use guards::Threshold;
pub use mapping::{Field, Mapping, RecordMap};
pub use parse::time_zone;
pub use problem::{Problem, TemplateError};
pub use schedule::{Recurrence, Schedule};
pub use spec::Template;
pub use survey::{Convention, Evidence, Reading, Survey, review_file};
pub use syntax::{Mode, TargetKind, TargetOptions, WritePolicy};

/// The JSON Schema of a template, for editors.
pub fn json_schema() -> serde_json::Value {
    let mut schema =
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<syntax::Document>();
    schema.insert("title".into(), "reach-import template".into());
    schema.to_value()
}
