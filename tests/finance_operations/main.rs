//! Whole imports into the sandbox's Finance and Operations, and that service itself.

#[path = "../support/mod.rs"]
mod support;

mod command_line;
mod errors;
mod faults;
mod kills;
mod packages;
mod rows;
mod service;
mod templates;
mod turns;

use std::collections::BTreeMap;

use reach_import::sandbox::{Faults, Options, PackageFaults};
use support::world::{Ended, World};

const GROUPS: &str = "Customer groups";
const STUDENTS: &str = include_str!("../../examples/finance-operations/student-accounts.toml");
const STUDENT_ROWS: &str = include_str!("../../examples/finance-operations/student-accounts.csv");
const PAYMENTS: &str = include_str!("../../examples/finance-operations/payments.toml");
const PAYMENT_ROWS: &str = include_str!("../../examples/finance-operations/payments.csv");

/// A template for customer groups from the columns `ID` and `Name`, with further lines for `[target]` and its fields.
fn template(target: &str, fields: &str) -> String {
    format!(
        "name = \"Groups\"\n[target]\nkind = \"finance-operations\"\ncompany = \"USMF\"\n{target}\n[[record]]\n\
         name = \"Group\"\ntable = \"Customer groups\"\nkey = [\"CUSTOMERGROUPID\"]\n[record.fields]\n\
         CUSTOMERGROUPID = \"{{ID}}\"\nDESCRIPTION = \"{{Name}}\"\n{fields}"
    )
}

fn minimal() -> String {
    template("", "")
}

/// The environment refuses any record that holds `BAD`.
fn picky() -> World {
    World::with(Options { reject_containing: Some("BAD".into()), ..Options::default() })
}

impl World {
    fn with_packages(self, packages: PackageFaults) -> Self {
        self.sandbox.set_faults(Faults { packages, ..Faults::default() });
        self
    }

    /// Each group as `id=description`.
    fn groups(&self) -> Vec<String> {
        let text = |row: &support::world::Record, name| row[name].as_str().unwrap().to_owned();
        let rows = self.sandbox.entity_rows(GROUPS);
        rows.iter().map(|row| format!("{}={}", text(row, "CustomerGroupId"), text(row, "Description"))).collect()
    }

    async fn retry(&self, ended: &Ended) -> Ended {
        let (runs, id) = (self.runs(), ended.state.tracking_id);
        runs.resume(id).await.unwrap();
        self.finish(runs.state(id).await.unwrap().unwrap()).await
    }

    /// Everything in the store, by path.
    async fn stored(&self) -> BTreeMap<String, bytes::Bytes> {
        let mut files = BTreeMap::new();
        for path in [self.store.list("runs").await.unwrap(), self.store.list("index").await.unwrap()].concat() {
            files.insert(path.clone(), self.store.get(&path).await.unwrap().unwrap().bytes);
        }
        files
    }

    async fn stored_file(&self, ending: &str) -> bytes::Bytes {
        self.stored().await.into_iter().find(|(path, _)| path.ends_with(ending)).expect(ending).1
    }
}
