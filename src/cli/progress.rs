//! Progress on stderr: a bar on a terminal, and a line now and then in a log.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tokio::sync::watch;
use uuid::Uuid;

use super::output;
use crate::apply::ledger::Tally;
use crate::jobs::{RunState, Runs};
use crate::report::{Progress, words};
use crate::run::Phase;

const LINE_EVERY: Duration = Duration::from_secs(10);
const ESTIMATE_EVERY: Duration = Duration::from_secs(2);

pub struct Bar {
    bar: ProgressBar,
    counts: watch::Sender<(u32, Tally)>,
    last_line: Mutex<Instant>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

impl Bar {
    pub fn new() -> Self {
        let bar = ProgressBar::no_length().with_style(style("{spinner} {wide_msg}"));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar, counts: watch::Sender::default(), last_line: Mutex::new(Instant::now()) }
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| output::say(line));
    }

    pub fn status(&self, message: &str) {
        self.bar.set_message(message.to_owned());
        self.log_now_and_then();
    }

    pub fn show(&self, state: &RunState) {
        self.status(&match (&state.waiting_for, &state.phase) {
            (Some(wait), _) => format!("Waiting for {wait}"),
            (None, Phase::Preparing) => "Checking the template and the file".into(),
            _ => String::new(),
        });
    }

    pub fn follower(&self) -> watch::Sender<(u32, Tally)> {
        self.counts.clone()
    }

    /// The latest counts, which can be ahead of the stored ones. None before the first.
    pub fn tally(&self) -> Option<Tally> {
        let (total, tally) = &*self.counts.borrow();
        (*total > 0).then(|| tally.clone())
    }

    /// Never ends.
    pub async fn follow(&self) {
        let mut counts = self.counts.subscribe();
        while counts.changed().await.is_ok() {
            let (total, tally) = counts.borrow_and_update().clone();
            self.bar.set_position(tally.finished().into());
            if self.bar.length().is_none() {
                self.bar.set_length(total.into());
                self.bar.set_style(style("{bar:24} {human_pos}/{human_len} rows{prefix}  {wide_msg}"));
            }
            self.status(&if tally.failed > 0 {
                format!("{} failed", HumanCount(tally.failed.into()))
            } else {
                String::new()
            });
        }
    }

    /// Never ends. The bar's own estimate would grow without bound while the service pauses the run.
    pub async fn estimate(&self, runs: &Runs, id: Uuid) {
        loop {
            tokio::time::sleep(ESTIMATE_EVERY).await;
            let Ok(Some(state)) = runs.state(id).await else { continue };
            let progress = Progress::of(&state, runs.clock.now());
            let parts = [
                progress.rows_per_second.map(|rows| format!(", {} a second", words::rate(rows))),
                progress.seconds_left.map(|seconds| format!(", {} left", words::duration(seconds))),
                progress
                    .waiting_for
                    .filter(|_| state.waiting_for.is_none())
                    .map(|reason| format!(", waiting for {reason}")),
            ];
            self.bar.set_prefix(parts.into_iter().flatten().collect::<String>());
        }
    }

    fn log_now_and_then(&self) {
        let Ok(mut last_line) = self.last_line.lock() else { return };
        if self.bar.is_hidden() && last_line.elapsed() >= LINE_EVERY {
            *last_line = Instant::now();
            let bar = &self.bar;
            let counts = bar.length().map(|total| format!("{}/{total} rows{}. ", bar.position(), bar.prefix()));
            output::say(&(counts.unwrap_or_default() + &bar.message()));
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}
