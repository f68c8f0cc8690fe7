//! Reads rows, first to plan packages and then to build each.

use std::ops::ControlFlow;

use roaring::RoaringBitmap;
use serde_json::json;
use uuid::Uuid;

use super::contents::{self, Contents, Item};
use super::driver::{Driver, Pause, Step};
use super::manifest::{self, Exported};
use super::package::Package;
use super::place::Stage;
use super::plan::Plan;
use crate::apply::Stop;
use crate::apply::ledger::Entry;
use crate::http::Load;
use crate::model::Fault;
use crate::store::{StoreError, document};

pub const PACKAGE: &str = "package.zip";
pub const INVENTORY: &str = "rows.json";
const LONGEST_PROJECT_NAME: usize = 60;
const ROWS_BETWEEN_PAUSES: usize = 1_000;

/// The number of the first package, and the rows of each.
type StoredPlan = (u32, Vec<RoaringBitmap>);

impl Driver<'_, '_> {
    pub fn is_composite(&self) -> bool {
        self.target.options.composite.is_some()
    }

    /// A template that writes other fields gets another project, since a composite's cannot be overwritten.
    pub fn project(&self) -> String {
        self.target.options.project.clone().unwrap_or_else(|| {
            let views = &self.work.task.mapping.views;
            let fields = views.iter().flat_map(|view| view.table.columns.iter().map(|column| &*column.name));
            let digest = xxhash_rust::xxh3::xxh3_64(fields.collect::<Vec<_>>().join(",").as_bytes()) as u32;
            let name: String =
                format!("reach-import {}", views[0].name).chars().take(LONGEST_PROJECT_NAME - 9).collect();
            format!("{name} {digest:08x}")
        })
    }

    fn plan_path(&self) -> String {
        format!("{}/packages/plan-{}.json", self.work.task.folder, self.place.plan)
    }

    /// Hands on each unfinished row's records. A row that has none gets its outcome here.
    async fn read_rows(
        &mut self,
        indexes: impl Iterator<Item = u32>,
        mut take: impl FnMut(u32, Option<Vec<Item>>) -> ControlFlow<()>,
    ) -> Step {
        let is_composite = self.is_composite();
        let work = &mut *self.work;
        for (count, index) in indexes.enumerate() {
            if count % ROWS_BETWEEN_PAUSES == 0 {
                // Lets the run renew its lease.
                tokio::task::yield_now().await;
                work.ledger.save_if_full().await?;
            }
            let mut items = None;
            if work.ledger.progress().is_due(index) {
                let (first, rows) = work.task.rows.rows_around(index).await?;
                let read = contents::items(
                    index,
                    &rows[(index - first) as usize],
                    work.task.mapping,
                    work.task.reading,
                    is_composite,
                );
                items = read.map_err(|outcome| work.ledger.record(&outcome)).ok();
            }
            if take(index, items).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Takes a third of the time left at most, so that reading the same rows again fits a later window.
    pub async fn plan(&mut self) -> Step {
        let allowed = self.work.row_limit.unwrap_or(u32::MAX);
        // What is left of the limit would make a small package.
        if self.work.row_limit.is_some() && self.work.rows_taken > 0 {
            return Err(Pause::Stop(Stop::OutOfTime));
        }
        let (first, clock) = (self.place.next_row, self.work.budget.clock);
        let (end_by, stop) = (clock.now() + clock.until(self.work.budget.deadline) / 3, self.work.budget.stop.clone());
        let (mut plan, mut next_row) = (Plan::default(), first);
        self.read_rows(first..self.work.task.rows.total().min(first.saturating_add(allowed)), |index, items| {
            items.inspect(|items| plan.add(index, items));
            next_row = index + 1;
            let is_over = plan.is_full() || clock.now() > end_by || stop.is_cancelled();
            if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .await?;
        self.work.rows_taken += next_row - first;
        self.place.next_row = next_row;
        let packages = plan.packages();
        if self.target.is_dry_run {
            for row in packages.iter().flatten() {
                self.work.ledger.record(&Entry::Succeeded { row, records: Vec::new() });
            }
        } else {
            // A process that has lost the run must not replace the plan of the one that has it.
            self.place.plan = Uuid::from_u128(self.work.random.u128(..));
            self.place.packages_planned += packages.len() as u32;
            let stored: StoredPlan = (self.package_number(), packages);
            document::save(self.work.task.store, &self.plan_path(), &stored).await?;
        }
        self.save().await
    }

    pub async fn build(&mut self) -> Step {
        let path = self.plan_path();
        let (first, packages): StoredPlan = document::decode(&path, &self.kept(&path).await?)?;
        let rows = packages.into_iter().nth((self.package_number() - first) as usize);
        let mut contents = Contents::new(self.work.task.mapping);
        self.read_rows(rows.ok_or_else(|| document::damaged(&path))?.into_iter(), |index, items| {
            items.into_iter().for_each(|items| contents.add(index, items));
            ControlFlow::Continue(())
        })
        .await?;
        // A field may have been shortened since they were planned.
        if contents.inventory.rows.is_empty() {
            return self.finish_package().await;
        }
        self.keep(INVENTORY, document::encode(&contents.inventory)).await?;
        let package = self.package(contents).await?;
        let zip = tokio::task::spawn_blocking(move || package.zip()).await.map_err(std::io::Error::from).flatten();
        self.keep(PACKAGE, zip.map_err(|error| StoreError::Failed(format!("a package: {error}")))?.into()).await?;
        self.enter(Stage::Built).await
    }

    async fn package(&mut self, contents: Contents) -> Step<Package> {
        let (options, views) = (&self.target.options, &self.work.task.mapping.views);
        let mut order: Vec<_> = (0..views.len()).filter(|view| !contents.records[*view].is_empty()).collect();
        if self.is_composite() {
            order.truncate(1);
        } else if order.len() > 1 && options.manifest.is_none() {
            let names: Vec<_> = order.iter().map(|view| &*views[*view].name).collect();
            let parameters = json!({"listOfDataEntities": names.join(",")});
            let sequence: String =
                self.target.api.act("GetEntitySequence", parameters, Load::Read, self.limits).await?;
            order.sort_by_key(|view| place_in(&sequence, &views[*view].name));
        }
        let entry = |view: &usize| {
            let fields = contents.records[*view][0].columns.iter().map(|column| &*views[*view].column(*column).name);
            manifest::Entry {
                entity: options.composite.as_deref().unwrap_or(&views[*view].name),
                fields: options.composite.is_none().then(|| fields.collect()),
                file: format!("{}.xml", views[*view].table.collection),
            }
        };
        let (entries, project) = (order.iter().map(entry).collect::<Vec<_>>(), self.project());
        let format =
            options.format.as_deref().unwrap_or(if self.is_composite() { "XML-Attribute" } else { "XML-Element" });
        let exported = options.manifest.as_deref().map(Exported::parse).transpose().map_err(Fault::Permanent)?;
        Ok(Package {
            manifest: manifest::manifest(&project, format, &entries, exported.as_ref()).map_err(Fault::Permanent)?,
            header: manifest::header(&project),
            files: entries.into_iter().map(|entry| entry.file).zip(order).collect(),
            views: views.clone(),
            contents,
            is_composite: self.is_composite(),
            as_attributes: format.to_lowercase().contains("attribute"),
        })
    }
}

/// An entity's unit, level and sequence, from a list of `name-unit-level-sequence`.
fn place_in(sequence: &str, entity: &str) -> Option<Vec<u32>> {
    sequence.split(',').find_map(|item| {
        item.strip_prefix(entity)?.strip_prefix('-')?.split('-').map(|number| number.parse().ok()).collect()
    })
}
