//! A template that replaces an import's own in a retry, and the checks that it fits what has been done.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::origins;
use super::splits::{Contents, Splits};
use crate::apply::ledger::{Outcomes, Trace};
use crate::apply::{Budget, Ledger, RowFeed, Stop, keyless_id};
use crate::jobs::{RunState, Runs, paths};
use crate::model::{Schema, utc_day};
use crate::store::{StoreError, document};
use crate::template::{Draft, Evidence, Mapped, Mapping, Reading, Survey, Template};

#[derive(Serialize, Deserialize)]
pub struct Correction {
    pub template: String,
    /// None until it has been held against the split file.
    pub reading: Option<Reading>,
}

async fn in_force(runs: &Runs, state: &RunState) -> Result<Option<Correction>, StoreError> {
    let Some(digest) = &state.job.import.correction else { return Ok(None) };
    document::require(&*runs.store, &paths::correction(state.tracking_id, digest)).await.map(Some)
}

impl Runs {
    /// The template in force: the last correction, or else the one submitted.
    pub async fn template_text(&self, state: &RunState) -> Result<String, StoreError> {
        if let Some(correction) = in_force(self, state).await? {
            return Ok(correction.template);
        }
        let path = paths::template(state.tracking_id, &state.fingerprint);
        let blob = self.store.get(&path).await?.ok_or_else(|| document::damaged(&path))?;
        Ok(String::from_utf8_lossy(&blob.bytes).into())
    }
}

/// What parsing found, as the template in force reads it.
pub async fn contents(runs: &Runs, state: &RunState) -> Result<Contents, StoreError> {
    let contents = Contents::load(&*runs.store, state.tracking_id).await?;
    Ok(match in_force(runs, state).await?.and_then(|correction| correction.reading) {
        Some(reading) => Contents { reading, ..contents },
        None => contents,
    })
}

/// A corrected template, to be held against an import whose file is split.
pub struct Check<'a> {
    pub runs: &'a Runs,
    pub state: &'a RunState,
    pub ledger: &'a Ledger,
    pub text: &'a str,
    pub schema: &'a Schema,
}

impl Check<'_> {
    /// Stores the correction with how it reads the file. If time runs out, the next call goes on from there.
    pub async fn run(&self, failures: &mut Outcomes, budget: &Budget) -> Result<(), Stop> {
        let (store, id, digest) = (&*self.runs.store, self.state.tracking_id, paths::digest(self.text));
        let own = Template::parse(&self.runs.template_text(self.state).await?).map_err(Stop::failed)?;
        let template = Template::parse(self.text).map_err(Stop::failed)?;
        if template.read_options != own.read_options {
            return Err(Stop::failed(
                "The file is already split into rows, so a corrected template cannot change its sheet, separator, \
                 encoding, header row, layout or skip_lines. Import the file again instead.",
            ));
        }
        let (contents, mapping) = (Contents::load(store, id).await?, template.bind(self.schema).map_err(Stop::failed)?);
        let shape = contents.shape.with_wanted(&template.wanted()).map_err(Stop::failed)?;
        let mut rows = Splits::new(store, id, &contents);
        let survey = Survey::new(&mapping, shape, utc_day(self.state.submitted_at));
        let reading =
            self.survey(survey, &mut rows, &paths::draft(id, &format!("survey-{digest}.json")), budget).await?;
        for ((row, draft), table) in self.keyless_records(failures, own.record_count()).await? {
            let row = rows.row(row).await?;
            if !keeps_keyless_record(&mapping, mapping.map(row, &reading), draft, &table) {
                return Err(Stop::Failed(format!(
                    "Line {} has already created a {table} record that has no key, and is known only by its place in the \
                     template. Keep that block and those before it in their places, or undo the import.",
                    row.number()
                )));
            }
        }
        let correction = Correction { template: self.text.into(), reading: Some(reading) };
        Ok(document::save(store, &paths::correction(id, &digest), &correction).await?)
    }

    async fn survey(
        &self,
        mut survey: Survey,
        rows: &mut Splits<'_>,
        path: &str,
        budget: &Budget,
    ) -> Result<Reading, Stop> {
        let (store, mut next_row) = (&*self.runs.store, 0);
        if let Some((rows_read, evidence)) = document::load_cache::<(u32, Evidence)>(store, path).await? {
            next_row = rows_read;
            survey.adopt(evidence);
        }
        while next_row < rows.total() {
            let (_, split) = rows.rows_around(next_row).await?;
            split.iter().for_each(|row| survey.observe(row));
            next_row += split.len() as u32;
            if next_row < rows.total() && budget.check().is_err() {
                document::save(store, path, &(next_row, survey.evidence())).await?;
                return Err(Stop::OutOfTime);
            }
        }
        survey.settle(&origins::readings(self.runs, self.state).await?).map_err(Stop::Failed)
    }

    /// By row and draft, the tables of the keyless records that the rows to be run again have created.
    async fn keyless_records(
        &self,
        failures: &mut Outcomes,
        drafts: usize,
    ) -> Result<BTreeMap<(u32, usize), String>, StoreError> {
        let mut keyless = BTreeMap::new();
        let mut note = |row: u32, traces: &[Trace]| {
            for Trace { record, .. } in traces {
                let draft = (0..drafts).find(|draft| keyless_id((self.state.tracking_id, row, *draft)) == record.id);
                keyless.extend(draft.map(|draft| ((row, draft), record.table.to_string())));
            }
        };
        for (row, traces) in self.ledger.half_written().await?.iter().chain(&self.ledger.progress().reruns.carried) {
            note(*row, traces);
        }
        for row in failures.rows() {
            note(row, &failures.of_row(row)?.records);
        }
        Ok(keyless)
    }
}

/// Whether the row, if it is written at all, comes to the same id for that record.
fn keeps_keyless_record(mapping: &Mapping, row: Mapped, draft: usize, table: &str) -> bool {
    let Mapped::Drafts(drafts) = row else { return true };
    let is_its_kind = |draft: &Draft| {
        let record = &mapping.records[draft.record];
        *mapping.views[record.view].name == *table
            && record.key.is_none()
            && record.rules.is_empty()
            && draft.completes.is_none()
    };
    drafts.get(draft).is_some_and(is_its_kind) || !drafts.iter().any(is_its_kind)
}
