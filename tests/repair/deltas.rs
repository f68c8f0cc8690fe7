//! Repairs of imports whose template skips unchanged rows.

use reach_import::sandbox::Options;

use crate::support::world::{World, submission};
use crate::{PEOPLE, people};

fn nightly() -> String {
    PEOPLE.replace("[[record]]", "delta = true\n[[record]]")
}

#[tokio::test(start_paused = true)]
async fn after_an_undo_or_a_cancel_no_row_is_skipped_but_a_preview_changes_nothing() {
    let (world, template, file) = (World::new(), nightly(), people(0..2, "Last"));
    let import = world.import(&template, &file).await.succeeded();
    world.preview(&import).await;
    let quiet = world.import_later(&template, &file).await;
    assert_eq!(quiet.rows(), (0, 0, 2));
    world.undo(&quiet).await;
    world.undo(&import).await;
    assert_eq!(world.import_later(&template, &file).await.records("contact"), (2, 0, 0));
    let queued = world.submit(submission(&template, people(0..2, "Other"))).await;
    world.cancel(queued.tracking_id).await;
    assert_eq!(world.import_later(&template, &file).await.rows(), (2, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_retry_does_not_overwrite_a_value_that_a_later_file_went_back_to() {
    let (world, template) =
        (World::with(Options { reject_containing: Some("Bad".into()), ..Options::default() }), nightly());
    let file = |last| format!("ID,First,Last\nS0,A,{last}\nS1,A,Same\n");
    world.import(&template, file("Sunday")).await.succeeded();
    let monday = world.import_later(&template, file("Bad")).await;
    assert_eq!(monday.rows(), (0, 1, 1));
    world.import_later(&template, file("Sunday")).await.succeeded();
    let retried = world.retry(&monday, Some(&template.replace("\"{Last}\"", "\"{First}\""))).await;
    assert_eq!((retried.rows(), &world.contact("S0")["lastname"]), ((0, 0, 2), &"Sunday".into()));
}

#[tokio::test(start_paused = true)]
async fn each_skipped_row_says_why_in_the_summary_and_the_results() {
    let template = format!("skip_row_if = \"{{First}} == 'Test'\"\n{}", nightly());
    let (world, quiet) = (World::new(), "Last,ID,First\nAsh,S0,A\nBay,S1,B\n");
    world.import(&template, quiet).await.succeeded();
    let night = world.import_later(&template, quiet).await;
    assert_eq!(night.message(), "Nothing needs importing: 2 rows skipped as unchanged.");

    let night = world.import_later(&template, format!("{quiet}Cole,S2,Test\nDale,S3,D\nTotal,,\n")).await;
    assert_eq!(
        night.message(),
        "1 of 5 rows imported, 4 skipped (2 as unchanged, 1 by the template's rules, 1 as no record)."
    );
    let summary = serde_json::json!(night.state.summary(String::new));
    assert_eq!(summary["skipReasons"], serde_json::json!({"unchanged": 2, "rule": 1, "noRecord": 1}));
    let results = world.results(&night, None).await;
    assert_eq!(crate::cells(&results, "Skip Reason"), ["Unchanged", "Unchanged", "Rule", "", "No record"]);
}
