//! Whether a template fits its target, and how well the target's keys and bulk messages will serve it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::environment::User;
use super::{Diagnosis, is_for_dataverse};
use crate::apply::Records;
use crate::jobs::{Runs, TargetRequest, paths, read_reach_settings};
use crate::model::{Fault, Limits, Schema, View, utc_day};
use crate::source::{Reader, SourceError};
use crate::targets::dataverse::{AlternateKey, Safeguards};
use crate::template::{Mapping, Template, review_file};

async fn schema(runs: &Runs, template: &Template, limits: Limits) -> Result<Schema, Fault> {
    let request = TargetRequest { options: &template.target, ceiling: 4, dry_run: None, random: fastrand::Rng::new() };
    let target = runs.connector.target(request).map_err(|error| Fault::Permanent(error.to_string()))?;
    target.schema(&template.needs(), limits).await
}

impl Diagnosis {
    pub(super) async fn template(&mut self, runs: &Runs, template: &Template, users: &[User], limits: Limits) {
        let name = &template.name;
        self.batch_sizes(template.tuning, &format!("the template {name}"));
        if let Some((table, user)) = runs.settings.mapping_table.as_ref().zip(users.first()) {
            match read_reach_settings(&user.service as &dyn Records, table, name, limits).await {
                Ok(tuning) => self.batch_sizes(tuning, &format!("Reach's mapping records for {name}")),
                Err(fault) => {
                    self.fault("Settings", name, fault, "Mend the records, or the IntegrationMapping settings.")
                }
            }
        }
        let mapping = match schema(runs, template, limits).await.map(|schema| template.bind(&schema)) {
            Ok(Ok(mapping)) => Arc::new(mapping),
            Ok(Err(mistakes)) => return self.fail("Template", format!("{name}: {mistakes}"), "Mend the template."),
            Err(fault) => {
                return self.fault("Template", name, fault, "Mend that, so that the template's tables can be read.");
            }
        };
        self.pass("Template", format!("{name} fits its tables and columns."));
        for warning in &mapping.warnings {
            self.warn("Template", format!("{name}: {warning}"), "Mend the template, unless that is meant.");
        }
        self.last_file(runs, template, mapping.clone()).await;
        let Some(first) = users.first().filter(|_| is_for_dataverse(template)) else { return };
        let mut tables = BTreeMap::new();
        for view in &mapping.views {
            match first.service.safeguards(&view.name, limits).await {
                Ok(safeguards) => _ = tables.insert(&*view.name, safeguards),
                Err(fault) => {
                    return self.fault("Keys", &view.name, fault, "Let its security role read table definitions.");
                }
            }
        }
        for user in users {
            self.privileges(user, (template, &mapping), &tables, limits).await;
        }
        self.tables(&mapping, &tables);
    }

    /// Whether the file that the template was last given would be read the same way today.
    async fn last_file(&mut self, runs: &Runs, template: &Template, mapping: Arc<Mapping>) {
        let Ok(destination) = runs.connector.destination(&template.target) else { return };
        // Storage has a check of its own.
        let Ok(Some(last)) = runs.latest(&destination, &template.name).await else { return };
        let Ok(Some(file)) = runs.store.open(&paths::source(last.tracking_id, &last.fingerprint)).await else { return };
        let subject = format!("{}, with its last file {}", template.name, last.file_name);
        let (options, wanted) = (template.read_options.clone(), template.wanted());
        let review = move || {
            review_file(
                &mut Reader::open(file, &last.file_name, &options, &wanted)?,
                Some(&mapping),
                utc_day(last.submitted_at),
            )
        };
        match tokio::task::spawn_blocking(review).await.unwrap_or_else(|error| Err(SourceError::Io(error.into()))) {
            Ok(None) => self.pass("File", format!("{subject}: it can be read.")),
            Ok(Some(note)) => self.warn("File", format!("{subject}: {note}"), "Set blank_values, if they are values."),
            Err(error) => {
                self.warn("File", format!("{subject}: {error}"), "Mend that before the next such file comes.")
            }
        }
    }

    fn tables(&mut self, mapping: &Mapping, tables: &BTreeMap<&str, Safeguards>) {
        let keys: BTreeSet<_> = mapping.records.iter().filter_map(|record| Some((record.view, record.key?))).collect();
        for (view, index) in keys.into_iter().map(|(view, index)| (&mapping.views[view], index)) {
            if index != View::BY_ID && !view.table.made_with_parent {
                let columns: Vec<_> = view.indexes[index].iter().map(|column| &*view.column(*column).name).collect();
                self.key(&view.name, &columns, &tables[&*view.name].keys);
            }
        }
        let written: BTreeSet<_> = mapping.records.iter().map(|record| record.view).collect();
        for table in written.into_iter().map(|view| &mapping.views[view].table) {
            match table.bulk {
                true => self.pass("Bulk", format!("{} takes CreateMultiple and UpdateMultiple.", table.name)),
                false => self.warn(
                    "Bulk",
                    format!(
                        "{} is written one record at a time within $batch, which costs more server time.",
                        table.name
                    ),
                    match table.made_with_parent {
                        true => {
                            "For a first or second address, map the parent's address1_ or address2_ columns instead."
                        }
                        false => "No setting changes that. Allow more time, or pool more application users.",
                    },
                ),
            }
        }
    }

    fn key(&mut self, table: &str, columns: &[&str], keys: &[AlternateKey]) {
        let covering = keys.iter().filter(|key| key.columns.iter().all(|column| columns.contains(&&**column)));
        let Some(key) = covering.max_by_key(|key| key.index_status == "Active") else {
            let finding = format!(
                "{table} has no alternate key on {}. Imports make no duplicates without one, but others can, and \
                 searches of a large table may be slow.",
                columns.join(", ")
            );
            return self.warn("Keys", finding, "Add one in Power Apps, under the table's Keys.");
        };
        let finding = format!("The index of {table}'s key {} is {}.", key.name, key.index_status);
        match &*key.index_status {
            "Active" => self.pass("Keys", finding),
            "Failed" => {
                self.warn("Keys", finding, "Merge the records that share a key value, then reactivate the key.")
            }
            _ => self.warn("Keys", finding, "Wait for its system job. Until then the key keeps nothing unique."),
        }
    }
}
