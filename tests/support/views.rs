//! Everything that tells how an import went must tell the same.

use std::collections::BTreeMap;
use std::time::Duration;

use reach_import::jobs::Kind;
use reach_import::report::{self, Listing};
use reach_import::run::Filter;

use super::world::{Ended, World};

/// A line of a CSV file, by heading.
pub type Line = BTreeMap<String, String>;

pub fn lines(csv: &[u8]) -> Vec<Line> {
    csv::Reader::from_reader(csv).into_deserialize().map(Result::unwrap).collect()
}

impl World {
    pub async fn results(&self, import: &Ended, key: Option<&str>) -> Vec<Line> {
        let file = self.runs().results(import.state.tracking_id, key).await.unwrap();
        lines(std::io::read_to_string(file).unwrap().as_bytes())
    }

    /// Holds the summary against the listing, the result file, the error file and the report.
    pub async fn assert_views_agree(&self, ended: &Ended) {
        let (runs, id, summary) = (self.runs(), ended.state.tracking_id, ended.state.summary(String::new));
        let listing = Listing::from(
            runs.find(&Filter { status: Some(summary.status), ..Filter::default() }, 1000).await.unwrap(),
        );
        assert_eq!(listing.imports.iter().find(|it| it.tracking_id == id).map(|it| it.rows), Some(summary.rows));
        if ended.state.job.undoes.is_some() || ended.state.total_rows.is_none() {
            return;
        }

        let results = self.results(ended, None).await;
        let with = |outcome: &'static str| results.iter().filter(move |line| line["Outcome"] == outcome);
        let counts = ["Succeeded", "Failed", "Skipped"].map(|outcome| with(outcome).count() as u32);
        assert_eq!((<(u32, u32, u32)>::from(counts), results.len() as u32), (ended.rows(), summary.rows.total));

        let line_and_error = |line: &Line| (line["Import Row"].parse::<u64>().unwrap(), line["Import Error"].clone());
        let failed: Vec<_> = with("Failed").map(line_and_error).collect();
        let unfinished = with("Unfinished").filter(|_| !failed.is_empty() && ended.state.job.kind == Kind::Import);
        let unfinished: Vec<_> = unfinished.map(|line| line_and_error(line).0).collect();
        let (others, errors): (Vec<_>, Vec<_>) = ended.errors().into_iter().partition(|it| unfinished.contains(&it.0));
        assert_eq!((&errors, others.len()), (&failed, unfinished.len()));
        let first: Vec<_> = summary.first_errors.iter().map(|it| (it.row, it.error.clone())).collect();
        assert_eq!(first, failed[..failed.len().min(5)]);

        let mut reported = Vec::new();
        runs.read_failures(id, Duration::from_secs(60), |_, failure| reported.push(failure.to_string())).await.unwrap();
        assert!(reported.iter().eq(failed.iter().map(|(_, error)| error)));
        let page = report::page(&runs, &ended.state).await.unwrap();
        assert_eq!(page.contains("Errors by cause"), !failed.is_empty());
    }
}
