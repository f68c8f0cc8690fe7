//! Business Central: its sandbox, and whole imports against it.

#[path = "../support/mod.rs"]
mod support;

mod baseline;
mod command_line;
mod doubt;
mod faults;
mod files;
mod mistakes;
mod people;
mod requests;
mod service;
mod values;

use reach_import::sandbox::{BusinessCentralOptions, Options};
use serde_json::Value;
use support::world::{Record, World};

/// With the documented limits and the cost model.
fn timed(business_central: BusinessCentralOptions) -> World {
    World::with(Options { time_scale: Some(1.0), business_central, ..Options::default() })
}

/// A template for one set, keyed by one property that the column `ID` fills. Its further fields begin on line 10.
fn template(set: &str, key: &str, fields: &str) -> String {
    format!(
        "name = \"Test\"\n[target]\nkind = \"business-central\"\n[[record]]\nname = \"Record\"\ntable = \"{set}\"\n\
         key = [\"{key}\"]\n[record.fields]\n{key} = \"{{ID}}\"\n{fields}"
    )
}

fn with_target(template: &str, option: &str) -> String {
    template.replace("[target]\n", &format!("[target]\n{option}\n"))
}

const NAME: &str = "displayName = \"{Name}\"";

impl World {
    fn all(&self, set: &str) -> Vec<Record> {
        self.sandbox.business_central_rows(set)
    }

    #[track_caller]
    fn only(&self, set: &str) -> Record {
        let mut all = self.all(set);
        assert_eq!(all.len(), 1, "{all:?}");
        all.remove(0)
    }

    fn add(&self, set: &str, record: Value) -> String {
        self.sandbox.business_central_call("POST", set, record).unwrap()["id"].as_str().unwrap().into()
    }

    /// Imports a file again, which must write nothing.
    async fn repeat(&self, template: &str, file: &str) {
        self.sandbox.reset_stats();
        self.import(template, file).await.succeeded();
        assert_eq!(self.sandbox.stats().write_operations, 0);
    }
}
