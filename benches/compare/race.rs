//! Contenders side by side under the cost model, each on a sandbox of its own.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use crate::chart;
use crate::contender::Contender::{self, Ours, OursByDefault, OursDeployed, OursPooled, Python, ReachMethod, WebApi};
use crate::data::{self, Data, RECORDS_A_ROW, REFUSED};
use crate::service::{Service, Stats};

const WINDOW: f64 = 300.0;
const TIME_SCALE: f64 = 10.0;
/// Records a second for one identity on the two servers.
pub const LIMIT: f64 = 320.0;

struct Entry {
    work: &'static str,
    contender: Contender,
    data: Data,
    /// What the service holds beforehand, and who loads it.
    before: Option<(Data, Contender)>,
    /// A token that the service refuses.
    revoked: Option<&'static str>,
    time_scale: f64,
}

pub struct Finish {
    pub work: &'static str,
    pub contender: Contender,
    rows: usize,
    /// In simulated seconds.
    wall: f64,
    /// Records a second over the whole windows after the first. None if it took fewer than four.
    pub rate: Option<f64>,
    cpu_share: f64,
    stats: Stats,
}

/// Enough records to go on into a fifth window at this rate.
fn lasting(rate: f64) -> usize {
    (4.3 * WINDOW * rate) as usize
}

fn entry(work: &'static str, contender: Contender, data: Data) -> Entry {
    Entry { work, contender, data, before: None, revoked: None, time_scale: TIME_SCALE }
}

/// The entries of one heat run at the same time.
fn heats() -> Vec<(&'static str, Vec<Entry>)> {
    let first = |contender, rate| entry("First load", contender, data::courses(lasting(rate), 0, ""));
    let burst = |contender| Entry { time_scale: 1.0, ..entry("20,000 rows", contender, data::courses(20_000, 0, "")) };
    let related = |contender, rate| entry("12 records a row", contender, data::related(lasting(rate) / RECORDS_A_ROW));
    let refused = |contender, rate| entry("1% refused", contender, data::courses(lasting(rate), 1, REFUSED));
    let nightly = |contender| Entry {
        // As other users, so that the contender's own budget is whole.
        before: Some((data::courses(lasting(LIMIT), 0, ""), OursPooled(16, 200))),
        ..entry("Nightly, 10% changed", contender, data::courses(lasting(LIMIT), 10, "Changed"))
    };
    let (python, pool) = (Python("courses"), OursPooled(4, 40));
    // The earlier load spends nearly all of one identity's budget, and the service then holds the first half of the file.
    let after = |work, earlier| Entry {
        before: Some((data::courses(88_000, 0, ""), earlier)),
        ..entry(work, pool, data::courses(176_000, 0, ""))
    };
    let revoked = Entry {
        revoked: Some("pooled-0"),
        ..entry("One user revoked", pool, data::courses(lasting(3.0 * LIMIT), 0, ""))
    };
    vec![
        (
            "first",
            vec![first(Ours, LIMIT), first(python, LIMIT), first(WebApi, LIMIT / 2.0), first(OursByDefault, 40.0)],
        ),
        ("burst", vec![burst(Ours), burst(python), burst(WebApi)]),
        ("nightly", vec![nightly(Ours), nightly(python)]),
        (
            "related",
            vec![
                first(OursDeployed, LIMIT),
                related(Ours, LIMIT),
                related(ReachMethod, 20.0),
                first(ReachMethod, 20.0),
            ],
        ),
        (
            "refused",
            vec![
                refused(Ours, LIMIT * 0.92),
                refused(Python("refused-courses"), LIMIT * 0.92),
                refused(WebApi, LIMIT / 2.0),
            ],
        ),
        ("pooled", vec![first(pool, 4.0 * LIMIT)]),
        ("revoked", vec![revoked]),
        ("throttled", vec![after("No user throttled", Ours), after("One user throttled", OursPooled(1, 20))]),
    ]
}

pub async fn run(wants: &dyn Fn(&str) -> bool) {
    let (heats, mut finishes) = (heats(), Vec::new());
    let is_whole = heats.iter().all(|(name, _)| wants(name));
    for (_, entries) in heats.into_iter().filter(|(name, _)| wants(name)) {
        if finishes.is_empty() {
            println!(
                "| Work | Contender | Rows | Records a second | Wall time, s | Server time, s | Requests | Write operations | 429s | CPU |"
            );
            println!("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|");
        }
        let services = join_all(entries.iter().map(prepare)).await;
        let heat = join_all(entries.iter().zip(&services).map(|(entry, service)| race(entry, service))).await;
        join_all(entries.iter().zip(&services).map(|(entry, service)| service.check(&entry.data))).await;
        for Finish { work, contender, rows, wall, rate, cpu_share, stats } in &heat {
            let rate = rate.map_or(String::new(), |rate| format!("{rate:.1}"));
            let cpu = if *contender == ReachMethod { String::new() } else { format!("{:.0}%", 100.0 * cpu_share) };
            let Stats { server_seconds, requests, write_operations, throttled, .. } = stats;
            let name = contender.name();
            println!(
                "| {work} | {name} | {rows} | {rate} | {wall:.1} | {server_seconds:.0} | {requests} | {write_operations} | {throttled} | {cpu} |"
            );
        }
        finishes.extend(heat);
    }
    if is_whole {
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.svg"), chart::rates(&finishes)).unwrap();
    }
}

async fn prepare(entry: &Entry) -> Service {
    let service = Service::start(Some(entry.time_scale)).await;
    entry.data.write_csv(&service.path("rows.csv"));
    if let Some((before, loader)) = &entry.before {
        loader.run(&service, before, &before.write_csv(&service.path("before.csv"))).await;
        service.reset_stats().await;
    }
    if let Some(token) = entry.revoked {
        service.revoke(token).await;
    }

    service
}

async fn race(entry: &Entry, service: &Service) -> Finish {
    let mut written = Vec::new();
    let sample_each_window = async {
        while service.stats().await.requests == 0 {
            sleep(Duration::from_millis(5)).await;
        }
        let started = Instant::now();
        for window in 1.. {
            sleep_until(started + Duration::from_secs_f64(f64::from(window) * WINDOW / entry.time_scale)).await;
            written.push(service.stats().await.records_written);
        }
    };
    let file = service.path("rows.csv");
    let usage = tokio::select! {
        usage = entry.contender.run(service, &entry.data, &file) => usage,
        () = sample_each_window => unreachable!("sampling never ends"),
    };
    let rate = (written.len() >= 4)
        .then(|| (written[written.len() - 1] - written[0]) as f64 / (WINDOW * (written.len() - 1) as f64));
    Finish {
        work: entry.work,
        contender: entry.contender,
        rows: entry.data.rows,
        wall: usage.wall.as_secs_f64() * entry.time_scale,
        rate,
        cpu_share: usage.cpu.as_secs_f64() / usage.wall.as_secs_f64(),
        stats: service.stats().await,
    }
}
