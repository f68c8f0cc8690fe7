//! File against file, and imports against their baseline.

#[path = "../support/mod.rs"]
mod support;

mod baseline;
mod command;
mod keys;
mod nights;

/// A delta template for contacts keyed by the column `ID`. `rest` follows their last name.
fn people(rest: &str) -> String {
    format!(
        "name = \"People\"\ndelta = true\n[[record]]\nname = \"Contact\"\ntable = \"contact\"\n\
         key = [\"mshied_externalidentifier\"]\n[record.fields]\nmshied_externalidentifier = \"{{ID}}\"\n\
         lastname = \"{{Last}}\"\n{rest}"
    )
}

/// A file from lines that spaces separate.
fn lines(text: &str) -> String {
    text.replace(' ', "\n") + "\n"
}

fn numbered(count: usize, last: impl Fn(usize) -> &'static str) -> String {
    (0..count).fold("ID,Last\n".into(), |file, at| file + &format!("S{at},{}\n", last(at)))
}

/// Its plug-in refuses any record that holds `Refused`.
fn strict_world() -> support::world::World {
    let options = reach_import::sandbox::Options {
        reject_containing: Some("Refused".into()),
        keep_log: true,
        ..Default::default()
    };
    support::world::World::with(options)
}
