//! Whole imports against the sandbox.

#[path = "../support/mod.rs"]
mod support;

mod cells;
mod command_line;
mod conditions;
mod error_files;
mod examples;
mod exports;
mod faults;
mod fuzz;
mod keys;
mod limits;
mod lines;
mod merges;
mod mistakes;
mod other_rows;
mod reach_settings;
mod relations;
mod requests;
mod rules;
mod saved_forms;
mod stored;
mod values;
mod who_is_who;

/// A template for contacts keyed by the column `ID`, with these further fields.
fn contacts(fields: &str) -> String {
    format!(
        "name = \"People\"\n[[record]]\nname = \"Contact\"\ntable = \"contact\"\nkey = [\"mshied_externalidentifier\"]\n\
         [record.fields]\nmshied_externalidentifier = \"{{ID}}\"\n{fields}"
    )
}

/// A template for courses, which have an alternate key, keyed by the column `ID`.
fn courses(fields: &str) -> String {
    format!(
        "name = \"Courses\"\n[[record]]\nname = \"Course\"\ntable = \"mshied_course\"\nkey = [\"mshied_coursenumber\"]\n\
         [record.fields]\nmshied_coursenumber = \"{{ID}}\"\n{fields}"
    )
}

const NAMES: &str = "firstname = \"{First}\"\nlastname = \"{Last}\"";

/// A header, and one row for each number.
fn numbered(header: &str, count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).fold(format!("{header}\n"), |file, number| file + &row(number) + "\n")
}

fn people(count: usize) -> String {
    numbered("ID,First,Last", count, |number| format!("S{number},First{number},Last{number}"))
}
