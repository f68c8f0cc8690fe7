//! Following the advice makes the next run faster. Every time here is simulated.

use std::time::Duration;

use reach_import::report::{Advice, Limit, advise};
use reach_import::run::{Invocation, Measurements, Step};
use reach_import::sandbox::{FaultKind, Faults, Options, Requests};

use crate::support::world::{World, assert_mentions, submission};
use crate::{PEOPLE, costed, people};

/// Seconds on the test's own clock, and the advice.
async fn timed(world: &World, rows: usize) -> (f64, Advice) {
    let started = tokio::time::Instant::now();
    let ended = world.import(PEOPLE, people(rows)).await.succeeded();
    assert_eq!(ended.records("contact"), (rows as u64, 0, 0));
    (started.elapsed().as_secs_f64(), advise(&ended.state.measurements))
}

/// Does what the advice says, and nothing else, in a new environment.
async fn follow(world: impl Fn() -> World, rows: usize, limit: Limit, least_gain: f64) -> (Advice, Advice) {
    let (before, advice) = timed(&world(), rows).await;
    assert_eq!(advice.limit, limit, "{advice:?}");
    let (change, mut next) = (advice.change.clone().unwrap(), world());
    match (&*change.setting, change.value) {
        ("DataverseClientId", None) => next.tokens.push("second-identity"),
        (name, value) => next = next.set(name, value.unwrap_or_default()),
    }
    let (after, later_advice) = timed(&next, rows).await;
    println!("{limit:?}, {rows} rows: {before:.1} s, then {after:.1} s. {advice:?} {later_advice:?}");
    assert!(before / after >= least_gain, "{before} s, then {after} s");
    (advice, later_advice)
}

#[tokio::test(start_paused = true)]
async fn a_throttled_run_is_faster_with_another_application_user() {
    // One web server, so that the limit is reached by half as many rows.
    let world = || World::with(Options { time_scale: Some(1.0), servers: 1, ..Options::default() });
    let (advice, _) = follow(world, 60_000, Limit::Throttling, 2.0).await;
    assert_mentions(&advice.worth_saying().join(" "), &["execution-time limit was reached", "Add an application user"]);
}

#[tokio::test(start_paused = true)]
async fn a_serial_run_is_faster_in_parallel() {
    let world = || costed().set("EnableParallelProcessing", "");
    let (advice, later) = follow(world, 5_000, Limit::ParallelProcessingOff, 5.0).await;
    assert_mentions(&advice.change.unwrap().how, &["Set EnableParallelProcessing to True in the app settings"]);
    assert_eq!(later.worth_saying(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_run_with_a_row_batch_size_is_faster_without() {
    let (advice, later) = follow(|| costed().set("RowBatchSize", 20), 5_000, Limit::RowBatchSize, 5.0).await;
    let words = advice.worth_saying().join(" ");
    assert_mentions(
        &words,
        &["Row Batch Size 20 caps each invocation", "250 of them", "Unset RowBatchSize in the app"],
    );
    assert_mentions(&words, &["raise Row Batch Size to 40 and MaxDegreeOfParallelism to 40"]);
    assert_eq!(later.worth_saying(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn reachs_usual_settings_are_mended_one_at_a_time() {
    let world = || costed().set("RowBatchSize", 20).set("EnableParallelProcessing", "No");
    let (_, later) = follow(world, 2_000, Limit::RowBatchSize, 1.15).await;
    assert_eq!(later.limit, Limit::ParallelProcessingOff);
}

#[tokio::test(start_paused = true)]
async fn a_low_ceiling_is_raised_and_a_short_window_unset() {
    follow(|| costed().set("MaxDegreeOfParallelism", 2), 3_000, Limit::Parallelism, 3.0).await;
    follow(|| costed().set("SafeWindowSeconds", 2), 8_000, Limit::SafeWindow, 1.15).await;
}

#[tokio::test(start_paused = true)]
async fn a_daily_limit_is_named_and_shown() {
    let measured = costed().set("DailyWriteLimit", 60).import(PEOPLE, people(100)).await.succeeded().state.measurements;
    assert_eq!((advise(&measured).limit, measured.settings.number("DailyWriteLimit")), (Limit::DailyLimit, Some(60)));
}

#[tokio::test(start_paused = true)]
async fn the_change_is_named_where_the_setting_came_from() {
    let template =
        PEOPLE.replace("[[record]]", "[settings]\nenable_parallel_processing = false\nbatch_size = 100\n[[record]]");
    let ended = costed().set("BatchSize", 150).import(&template, people(1_000)).await;
    let words = advise(&ended.state.measurements).worth_saying().join(" ");
    assert_mentions(&words, &["Set enable_parallel_processing to true in the template's [settings]"]);
    assert_mentions(&words, &["Unset batch_size in the template's [settings], and BatchSize in the app settings"]);
}

#[tokio::test(start_paused = true)]
async fn a_short_run_or_one_refusal_calls_for_no_change() {
    assert_eq!(timed(&costed().set("EnableParallelProcessing", "No"), 50).await.1.change, None);
    let world = costed();
    let refusal = [(FaultKind::ExecutionLimit, Requests::Write, 1)];
    world.sandbox.set_faults(Faults { retry_after_seconds: 1, ..Faults::scripted(refusal) });
    let (seconds, advice) = timed(&world, 12_000).await;
    assert!(seconds > 10.0 && advice.limit == Limit::Service && advice.change.is_none(), "{seconds} {advice:?}");
}

#[tokio::test(start_paused = true)]
async fn waiting_behind_an_earlier_import_is_not_blamed_on_a_setting() {
    let world = costed().set("EnableParallelProcessing", "No");
    let (first, second) =
        (world.submit(submission(PEOPLE, people(2_000))).await, world.submit(submission(PEOPLE, people(5))).await);
    world.runs().invoke(Invocation::new(second.tracking_id, Step::ParseFile)).await.unwrap();
    let (_, second) = tokio::join!(world.finish(first), world.finish(second));
    let advice = advise(&second.state.measurements);
    assert_eq!((advice.limit, advice.change), (Limit::EarlierImport, None));
    assert_eq!(second.state.measurements.importing.count, 1);
}

#[tokio::test(start_paused = true)]
async fn reachs_tuning_tables_are_quoted_band_by_band() {
    let said = async |parallel: bool, minutes: f64| {
        let world =
            World::new().set("EnableParallelProcessing", parallel).set("RowBatchSize", 40).set("BatchSize", 100);
        let mut measured: Measurements = world.import(PEOPLE, people(1)).await.state.measurements;
        measured.parsing.add(Duration::from_secs_f64(minutes * 60.0));
        measured.importing.add(Duration::from_secs_f64(minutes * 60.0));
        advise(&measured).notes
    };
    for (parallel, minutes, rows, batch) in [
        (false, 1.0, "begins at 2 minutes", "begins at 2 minutes"),
        (false, 3.0, "would raise Row Batch Size to 80.", "would raise Batch Size to 200."),
        (false, 5.5, "would raise Row Batch Size to 52.", "would raise Batch Size to 150."),
        (false, 6.5, "has no row for that", "to 150."),
        (true, 6.5, "to 52 and MaxDegreeOfParallelism to 26.", "to 150."),
        (true, 7.5, "optimal", "to 150."),
        (true, 8.5, "has no row for that", "optimal"),
    ] {
        let notes = said(parallel, minutes).await;
        assert_mentions(&notes[0], &["Unset RowBatchSize", rows]);
        assert_mentions(&notes[1], &["Unset BatchSize", batch]);
    }
}
