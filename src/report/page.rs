//! A run's report: one HTML page that needs nothing else, and runs nothing.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::causes::{CauseGroup, Causes};
use super::chart::Chart;
use super::{Overview, words};
use crate::jobs::{RunState, Runs};
use crate::store::StoreError;

/// How every report begins.
pub const OPENING: &str = "<!DOCTYPE html>\n<!-- A reach-import report -->";
const STYLE: &str = include_str!("page.css");
/// Keeps the page of a run with millions of errors within an HTTP call's time.
const READING_ERRORS: Duration = Duration::from_secs(30);
const SHOWN_CAUSES: usize = 30;

/// Allows the page its own style sheet, and nothing else.
pub fn content_security_policy() -> String {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!("default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; form-action 'none'")
}

pub async fn page(runs: &Runs, state: &RunState) -> Result<String, StoreError> {
    let mut causes = Causes::default();
    if state.tally.failed > 0 {
        runs.read_failures(state.tracking_id, READING_ERRORS, |row, error| causes.add(row, error)).await?;
    }
    let (rows_read, mut causes) = (causes.rows, causes.finish());
    let rarer_causes = causes.split_off(causes.len().min(SHOWN_CAUSES)).len();
    let sampled = causes.iter().flat_map(|cause| &cause.samples).map(|(row, _)| *row).collect();
    let names = runs.name_rows(state, sampled).await?;
    let with_rows = |cause: &CauseGroup| {
        let samples = cause.samples.iter().map(|(row, text)| {
            let name = names.get(row);
            json!({"line": name.map(|name| name.line), "key": name.map(|name| name.key.join(", ")), "text": text})
        });
        json!({"cause": cause, "samples": samples.collect::<Vec<_>>()})
    };
    let (now, settings) = (runs.clock.now(), &state.measurements.settings.all);
    let content = json!({
        "run": Overview::of(state, now),
        "sources": settings.iter().map(|setting| setting.source.to_string()).collect::<Vec<_>>(),
        "chart": Chart::of(&state.measurements.timeline),
        "errors": causes.iter().map(with_rows).collect::<Vec<_>>(),
        "error_file_advice": state.summary(String::new).rows.error_file_advice(!state.job.kind.writes()),
        "rows_read": rows_read,
        "rarer_causes": rarer_causes,
        "now": now,
        "style": STYLE,
        "policy": content_security_policy(),
    });
    Ok(render(&content).expect("the page's template fits its content"))
}

fn render(content: &serde_json::Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("count", words::count);
    environment.add_filter("rate", words::rate);
    environment.add_filter("duration", words::duration);
    environment.add_filter("moment", |text: &str| text.parse::<Timestamp>().map(words::moment).unwrap_or_default());
    environment.add_filter("words", |name: &str| words::apart(name));
    // The name's ending turns HTML escaping on.
    environment.render_named_str("page.html", include_str!("page.html"), Value::from(minijinja::value::Serde(content)))
}
