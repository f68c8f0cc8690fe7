//! One seed: a few nights' files of one kind, under random settings.

use std::time::Duration;

use reach_import::jobs::{Kind, Submission};
use reach_import::sandbox::{FaultKind, Faults, Options, Unverified};

use crate::applicants::Applicants;
use crate::hierarchy::Hierarchy;
use crate::model::{Counts, Model, REFUSED};
use crate::support::bad_queue::Host;
use crate::support::world::{Ended, World, submission};

#[derive(Clone, Copy, PartialEq)]
pub enum Weather {
    Calm,
    Storm,
    /// A safeguard is switched off, to show that the simulation notices.
    StormWithoutSettling,
}

fn counts_of(ended: &Ended) -> Counts {
    assert_eq!(ended.state.halt(), None);
    let (succeeded, failed, skipped) = ended.rows();
    let lines: Vec<_> = ended.errors().into_iter().map(|(line, _)| line).collect();
    assert_eq!(lines.len(), failed as usize);
    let records = ended.state.tally.records.keys().map(|table| (table.to_string(), ended.records(table)));
    Counts { succeeded, skipped, failed: lines, records: records.collect() }
}

pub async fn run(seed: u64, weather: Weather) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model: Box<dyn Model> =
        if seed.is_multiple_of(3) { Box::new(Hierarchy::default()) } else { Box::new(Applicants::default()) };
    let (ceiling, window) = (random.u64(1..=12), [8, 30, 420][random.usize(..3)]);
    let mut world = World::with(Options {
        time_scale: (weather != Weather::Calm || random.bool()).then_some(1.0),
        reject_containing: Some(REFUSED.into()),
        tables_without_bulk: ["contact", "account"]
            .into_iter()
            .filter(|_| random.u8(..4) == 0)
            .map(Into::into)
            .collect(),
        unverified: Unverified::random(seed),
        ..Options::default()
    })
    .set("MaxDegreeOfParallelism", ceiling)
    .set("SafeWindowSeconds", window)
    .set("SettleSeconds", if weather == Weather::StormWithoutSettling { 0 } else { 120 });
    for (setting, most) in [("BatchSize", 30), ("RowBatchSize", 50)] {
        if random.bool() {
            world = world.set(setting, random.u32(1..most));
        }
    }
    let template = model.template();
    let files: Vec<_> = (0..random.usize(1..=3)).map(|_| model.next_file(&mut random)).collect();
    let night = |number: usize, file: &String| Submission {
        file_name: format!("night-{number}.csv"),
        ..submission(&template, file)
    };

    let mut endings = Vec::new();
    if weather == Weather::Calm {
        for (number, (file, _)) in files.iter().enumerate() {
            if !file.contains(REFUSED) {
                let preview = world.run(Submission { kind: Kind::DryRun, ..night(number, file) }).await;
                assert_eq!(counts_of(&preview), files[number].1, "seed {seed}, dry run of\n{file}");
            }
            endings.push(world.run(night(number, file)).await);
        }
        assert!(world.sandbox.stats().peak_in_flight <= ceiling);
    } else {
        let rate = [0.001, 0.004, 0.008][random.usize(..3)];
        let rates = FaultKind::TRANSIENT.iter().map(|kind| (*kind, rate)).collect();
        world.sandbox.set_faults(Faults {
            seed,
            rates,
            late_commit_seconds: 100.0 * random.f64(),
            ..Faults::default()
        });
        // All nights are submitted at once, and must still apply in order.
        let mut states = Vec::new();
        for (number, (file, _)) in files.iter().enumerate() {
            states.push(world.submit(night(number, file)).await);
        }
        let ids: Vec<_> = states.iter().map(|state| state.tracking_id).collect();
        Host { world: &world, random: random.fork(), window: Duration::from_secs(window) }.run(&ids).await;
        // Whatever was going to commit late has done so by now.
        tokio::time::sleep(Duration::from_secs(300)).await;
        for id in ids {
            endings.push(world.finish(world.runs().state(id).await.unwrap().unwrap()).await);
        }
    }
    let (actual, expected) = (model.actual(&world), model.expected());
    for (table, records) in &expected {
        let only_in = |one: &Vec<_>, other: &Vec<_>| {
            one.iter().filter(|record| !other.contains(*record)).cloned().collect::<Vec<_>>()
        };
        let (wrong, missing) = (only_in(&actual[table], records), only_in(records, &actual[table]));
        assert!(actual[table] == *records, "seed {seed}, {table}: found {wrong:#?} in place of {missing:#?}");
    }
    for (ended, (file, expected)) in endings.iter().zip(&files) {
        world.assert_views_agree(ended).await;
        assert_eq!(counts_of(ended), *expected, "seed {seed}, counts of\n{file}\n{:#?}", ended.errors());
    }
}
