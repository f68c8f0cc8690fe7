//! Following the advice on an error file ends with every row, read as its source was.

use reach_import::jobs::{Kind, Submission};
use reach_import::run::Status;

use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{contacts, numbered};

const BAD: &str = "31/31/2001";

fn guarded() -> String {
    contacts("lastname = \"{Last}\"\nbirthdate = \"{Born}\"") + "\n[guards]\nmax_failed_percent = 5"
}

/// A thousand rows, of which every `step`th is bad.
fn file(step: usize) -> String {
    numbered("ID,Last,Born", 1_000, |at| format!("{at:07},Oak,{}", if at % step == 0 { BAD } else { "2001-03-04" }))
}

fn text(ended: &Ended) -> String {
    String::from_utf8(ended.error_file.clone()).unwrap()
}

fn dry_run(template: &str, file: &str) -> Submission {
    Submission { kind: Kind::DryRun, ..submission(template, file) }
}

#[tokio::test(start_paused = true)]
async fn the_error_file_of_a_stopped_import_holds_every_row_that_is_missing() {
    let world = World::new();
    let stopped = world.import(&guarded(), file(10)).await;
    assert_eq!((stopped.state.status(), stopped.rows(), stopped.errors().len()), (Status::Failed, (0, 100, 0), 1_000));
    assert_mentions(&stopped.errors()[1].1, &["Not imported"]);
    assert_eq!(stopped.state.first_errors.iter().map(|it| it.row).collect::<Vec<_>>(), [2, 12, 22, 32, 42]);
    world.import(&guarded(), text(&stopped).replace(BAD, "2001-03-04")).await.succeeded();
    assert_eq!((world.count("contact"), &world.contact("0000999")["lastname"]), (1_000, &"Oak".into()));
}

#[tokio::test(start_paused = true)]
async fn a_dry_runs_error_file_is_not_taken_for_the_rest_of_an_import() {
    let world = World::new();
    let tried = world.run(dry_run(&guarded(), &file(10))).await;
    assert_mentions(tried.state.summary(String::new).rows.error_file_advice(true), &["import the source file"]);
    let mended = text(&tried).replace(BAD, "2001-03-04");
    assert_eq!(world.run(dry_run(&guarded(), &mended)).await.rows(), (100, 0, 0));
    assert_mentions(&world.import(&guarded(), mended).await.message(), &["error file of a dry run", "source file"]);
    assert_eq!(world.count("contact"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_error_files_failures_are_a_share_of_its_source() {
    let world = World::new();
    let first = world.import(&guarded(), file(25)).await;
    let second = world.import(&guarded(), text(&first).replacen(&format!("{BAD},"), "2001-03-04,", 37)).await;
    let third = world.import(&guarded(), text(&second).replacen(&format!("{BAD},"), "2001-03-04,", 1)).await;
    assert_eq!([first.rows(), second.rows(), third.rows()], [(960, 40, 0), (37, 3, 0), (1, 2, 0)]);

    let stopped = world.import(&guarded(), file(10)).await;
    assert_mentions(&world.import(&guarded(), text(&stopped)).await.message(), &["Too many rows failed"]);
}

#[tokio::test(start_paused = true)]
async fn an_error_file_is_read_as_its_own_import_was_whatever_came_between() {
    let (world, template) = (World::new(), contacts("birthdate = \"{Born}\""));
    let american = world.import(&template, "ID,Born\nS1,03/14/2001\n,03/04/2001\n").await;
    let day_first = "ID,Born\nS3,14/03/2001\n,03/04/2001\n";
    world.run(dry_run(&template, day_first)).await;
    let british = world.import(&template, day_first).await;
    world.import(&template, text(&american).replace("\n,", "\nS2,")).await.succeeded();
    world.import(&template, text(&british).replace("\n,", "\nS4,")).await.succeeded();
    assert_eq!(["S2", "S4"].map(|id| world.contact(id)["birthdate"].clone()), ["2001-03-04", "2001-04-03"]);

    let pasted = text(&american) + text(&british).split_once('\n').unwrap().1;
    for (world, file) in [(&world, pasted), (&World::new(), text(&american))] {
        assert_mentions(&world.import(&template, file).await.message(), &["reads two ways", "date_format"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fixed_width_error_file_names_its_import_too() {
    let template = contacts("birthdate = \"{Born}\"")
        + "\n[source]\nlayout = [{ name = \"Born\", start = 1, length = 10 }, { name = \"ID\", start = 11, length = 2 }]";
    let world = World::new();
    let ended = world.import(&template, "14/03/2001S1\n03/04/2001\n").await;
    world.import(&template, text(&ended).replace("2001  ", "2001S2")).await.succeeded();
    assert_eq!(world.contact("S2")["birthdate"], "2001-04-03");
}
