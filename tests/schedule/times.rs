//! When pickups start, and when a file counts as missing.

use reach_import::model::Clock;
use reach_import::run::{Invocation, Step};
use reach_import::sandbox::{FaultKind, Faults, Requests};
use reach_import::schedule::Scheduled;
use tokio::time::sleep;

use crate::desk::{Desk, HOUR, MINUTE, template};
use crate::support::files::{PEOPLE, people};
use crate::support::world::{World, submission};

fn desk_at(start: &str) -> Desk {
    Desk::new(World { clock: Clock::starting_at(start.parse().unwrap()), ..World::new() })
}

/// The UTC days and times at which a timer starts a pickup.
async fn ticks(desk: &Desk, cron: &str, hours: u32) -> Vec<String> {
    let (template, mut ticks) = (template(&format!("cron = \"{cron}\"\ntime_zone = \"America/Chicago\"")), Vec::new());
    for _ in 0..hours * 60 {
        if desk.with(async |pickups| pickups.tick(&template).await.unwrap()).await.is_some() {
            ticks.push(desk.world.clock.now().strftime("%d %H:%M").to_string());
        }
        sleep(MINUTE).await;
    }
    ticks
}

#[tokio::test(start_paused = true)]
async fn a_time_runs_once_on_the_nights_when_clocks_change() {
    let spring = ticks(&desk_at("2027-03-13T00:00:00.4Z"), "30 2,14 * * *", 60).await;
    assert_eq!(spring, ["13 08:30", "13 20:30", "14 08:00", "14 19:30", "15 07:30"]);
    let autumn = ticks(&desk_at("2027-11-06T00:00:00Z"), "30 1 * * *", 60).await;
    assert_eq!(autumn, ["06 06:30", "07 06:30", "08 07:30"]);
}

#[tokio::test(start_paused = true)]
async fn missed_ticks_are_made_up_once_and_a_new_cron_has_missed_none() {
    let desk = desk_at("2027-01-10T12:00:00Z");
    assert_eq!(ticks(&desk, "0 2 * * *", 1).await, [""; 0]);
    sleep(72 * HOUR).await;
    assert_eq!(ticks(&desk, "0 2 * * *", 24).await, ["13 13:00", "14 08:00"]);
    assert_eq!(ticks(&desk, "0 4 * * *", 24).await, ["15 10:00"]);
}

async fn misses_its_next_deadline(desk: &Desk, template: &Scheduled) -> bool {
    sleep(24 * HOUR).await;
    let Some(deadline) = desk.minute(template).await.missed else { return false };
    assert_eq!(desk.minute(template).await.missed, Some(deadline), "it is kept until it has been reported");
    desk.with(async |pickups| pickups.acknowledge(template, deadline).await.unwrap()).await;
    assert_eq!(desk.minute(template).await.missed, None);
    true
}

#[tokio::test(start_paused = true)]
async fn each_deadline_needs_a_file_of_its_own() {
    let (desk, template) =
        (desk_at("2027-01-10T07:00:00Z"), template("expect_by = \"0 6 * * *\"\ntime_zone = \"UTC\""));
    assert_eq!(desk.minute(&template).await.missed, None);
    desk.root.drop_file("a.csv.part", people(1));
    assert!(misses_its_next_deadline(&desk, &template).await);
    desk.root.drop_file("a.csv", people(1));
    desk.pick_up(&template).await;
    assert!(!misses_its_next_deadline(&desk, &template).await);
    desk.root.drop_file("a.csv", people(1));
    assert!(!misses_its_next_deadline(&desk, &template).await, "a file that waits for its pickup has come");
    desk.pick_up(&template).await;
    assert!(misses_its_next_deadline(&desk, &template).await, "and it does not count twice");
}

/// Does something with the clock wrong by so many hours.
async fn with_clock_off<T>(desk: &mut Desk, hours: i64, act: impl AsyncFnOnce(&Desk) -> T) -> T {
    let right = desk.world.clock;
    desk.world.clock = Clock::starting_at(right.now() + jiff::SignedDuration::from_hours(hours));
    let outcome = act(desk).await;
    desk.world.clock = right;
    outcome
}

const YEAR: i64 = 365 * 24;

#[tokio::test(start_paused = true)]
async fn after_ticks_with_the_clock_ahead_no_time_is_lost() {
    let mut desk = desk_at("2027-01-10T06:00:00Z");
    assert_eq!(ticks(&desk, "0 2 * * *", 1).await, [""; 0]);
    assert_eq!(with_clock_off(&mut desk, YEAR, async |desk| ticks(desk, "0 2 * * *", 1).await).await.len(), 1);
    sleep(HOUR).await;
    assert_eq!(ticks(&desk, "0 2 * * *", 24).await, ["10 09:00", "11 08:00"]);
    with_clock_off(&mut desk, YEAR, async |desk| ticks(desk, "0 2 * * *", 48).await).await;
    assert_eq!(ticks(&desk, "0 2 * * *", 24).await, ["14 08:00"]);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_steps_back_a_little_repeats_no_time() {
    let mut desk = desk_at("2027-01-10T07:01:00Z");
    assert_eq!(ticks(&desk, "0 2 * * *", 1).await, ["10 08:00"]);
    desk.world.clock = Clock::starting_at("2027-01-10T07:58:00Z".parse().unwrap());
    assert_eq!(ticks(&desk, "0 2 * * *", 1).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn after_a_pass_with_the_clock_ahead_deadlines_are_judged_as_before() {
    let (mut desk, template) =
        (desk_at("2027-01-10T07:00:00Z"), template("expect_by = \"0 6 * * *\"\ntime_zone = \"UTC\""));
    desk.root.drop_file("a.csv", people(1));
    desk.pick_up(&template).await;
    with_clock_off(&mut desk, YEAR, async |desk| desk.minute(&template).await).await;
    assert!(!misses_its_next_deadline(&desk, &template).await, "the file still counts");
    assert!(misses_its_next_deadline(&desk, &template).await);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_was_first_seen_with_the_clock_ahead_is_taken() {
    let (mut desk, template) = (desk_at("2027-01-10T07:00:00Z"), template(""));
    desk.root.drop_file("a.csv", people(1));
    desk.ask(&template).await;
    with_clock_off(&mut desk, YEAR, async |desk| desk.minute(&template).await).await;
    assert_eq!(desk.pick_up(&template).await.message, "1 file picked up.");
}

#[tokio::test(start_paused = true)]
async fn an_import_that_began_to_wait_with_the_clock_ahead_goes_on() {
    let mut desk = desk_at("2027-01-10T07:00:00Z");
    let throttled = Faults::scripted([(FaultKind::ExecutionLimit, Requests::Write, 1)]);
    desk.world.sandbox.set_faults(Faults { retry_after_seconds: 2_000, ..throttled });
    let begin = async |desk: &Desk| {
        let (runs, id) = (desk.world.runs(), desk.world.submit(submission(PEOPLE, people(1))).await.tracking_id);
        for step in [Step::ParseFile, Step::ImportRowDatas] {
            runs.invoke(Invocation::new(id, step)).await.unwrap();
        }
        runs.state(id).await.unwrap().unwrap()
    };
    let waiting = with_clock_off(&mut desk, YEAR, begin).await;
    assert!(waiting.not_before.is_some());
    let ended = desk.world.finish(waiting).await.succeeded();
    assert!(ended.state.ended_at().unwrap() < "2027-01-11T00:00:00Z".parse().unwrap());
}
