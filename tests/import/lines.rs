//! Lines that are no records.

use reach_import::run::Status;

use crate::support::world::{World, assert_mentions};
use crate::{NAMES, contacts};

const ACCOUNTS: &str = r#"name = "Chart"
[[record]]
name = "Account"
table = "account"
key = ["accountnumber"]
fields = { name = "{Name}", accountnumber = "{Number}" }"#;

const FIXED: &str = r#"
[source]
layout = [{ name = "ID", start = 1, length = 12 }, { name = "Last", start = 13, length = 6 }, { name = "First", start = 19, length = 3 }]
"#;

#[tokio::test(start_paused = true)]
async fn a_total_with_a_key_is_a_record_and_one_without_is_counted_as_skipped() {
    let world = World::new();
    let file = "Name,Number\nCash,1000\nTotal Amount,1999\nSales,4000\nSubtotal,4999\nTotal,\n";
    let ended = world.import(ACCOUNTS, file).await.succeeded();
    assert_eq!((&*ended.message(), world.count("account")), ("4 of 5 rows imported, 1 skipped as no record.", 4));
    assert_eq!(ended.state.warnings, ["Line 6 is a totals line with no key, and was skipped."]);
}

#[tokio::test(start_paused = true)]
async fn a_totals_line_does_not_make_a_file_of_failures_a_partial_success() {
    let ended = World::new().import(ACCOUNTS, "Name,Number\nCash,\nTotal,\n").await;
    assert_eq!((ended.rows(), ended.state.status()), ((0, 1, 1), Status::Failed));
}

#[tokio::test(start_paused = true)]
async fn a_footer_or_a_trailer_makes_no_nameless_record_and_can_be_named() {
    let footer = "ID,First,Last\nS1,Ada,Oak\nConfidential: do not forward,,\nPrinted on 2 April,,\n";
    let trailer = "HDR20270104\nS1          Oak   Ada\nTRL0000001\n";
    for (source, file) in [("\n[source]\n", footer), (FIXED, trailer)] {
        let (world, template) = (World::new(), contacts(NAMES) + source);
        let ended = world.import(&template, file).await;
        assert_eq!((ended.rows(), world.count("contact")), ((1, 2, 0), 1));
        assert_mentions(&ended.state.first_errors[0].error, &["Contact.lastname", "requires it", "skip_lines"]);

        let named = template + "skip_lines = [\"Confidential*\", \"printed on *\", \"HDR*\", \"TRL???????\"]";
        let ended = world.import(&named, file).await.succeeded();
        assert_eq!((ended.rows(), world.count("contact")), ((1, 0, 2), 1));
    }
    let everything = World::new()
        .runs()
        .prepare(crate::support::world::submission(&(contacts(NAMES) + FIXED + "skip_lines = [\"*\"]"), ""))
        .await;
    assert_mentions(&everything.err().unwrap().to_string(), &["needs some text of its own"]);
}

#[tokio::test(start_paused = true)]
async fn a_required_column_may_be_blank_for_a_record_that_exists() {
    let world = World::new();
    world.import(&contacts(NAMES), "ID,First,Last\nS1,Ada,Oak\nS1,Ada,\n").await.succeeded();
    assert_eq!(world.contact("S1")["lastname"], "Oak");
}

#[tokio::test(start_paused = true)]
async fn a_new_child_without_its_required_value_stops_its_new_parent_too() {
    let template = contacts(NAMES)
        + r#"
        [[record]]
        name = "School"
        table = "mshied_previouseducation"
        key = ["mshied_studentid"]
        fields = { mshied_studentid = { record = "Contact" }, mshied_name = "{School}" }"#;
    let world = World::new();
    let ended = world.import(&template, "ID,First,Last,School\nS1,Ada,Oak,\n").await;
    assert_mentions(&ended.error(), &["School.mshied_name"]);
    assert_eq!(world.count("contact"), 0);
}
