//! Rows with several records, and lookups.

use serde_json::json;

use crate::support::world::{World, assert_mentions};
use crate::{contacts, numbered};

const ACCOUNTS: &str = r#"name = "Accounts"
[[record]]
name = "Account"
table = "account"
key = ["name"]
[record.fields]
name = "{Name}"
parentaccountid = { value = "{Parent}", lookup = "account", match = "name" }"#;

const SCHOOL: &str = r#"parentcustomerid = { value = "{School}", lookup = "account", match = "name" }"#;

fn parent_of(world: &World, name: &str) -> serde_json::Value {
    let parent = &world.record("account", "name", name)["_parentaccountid_value"];
    world.record("account", "accountid", parent.as_str().unwrap())["name"].clone()
}

#[tokio::test(start_paused = true)]
async fn a_parent_may_come_after_its_child() {
    let world = World::new().set("RowBatchSize", 7);
    let chain = numbered("Name,Parent", 30, |at| format!("Level {at},Level {}", at + 1))
        + "Branch,Head Office\nLevel 30,\nHead Office,\n";
    assert_eq!(world.import(ACCOUNTS, chain).await.succeeded().records("account"), (33, 0, 0));
    assert_eq!((parent_of(&world, "Branch"), parent_of(&world, "Level 0")), (json!("Head Office"), json!("Level 1")));
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_never_comes_fails_only_those_that_need_it() {
    let world = World::new();
    let ended = world.import(ACCOUNTS, "Name,Parent\nChild,Orphan\nOrphan,Nobody\nOrphan,\nHen,Egg\nEgg,Hen\n").await;
    assert_eq!(ended.errors().iter().map(|(line, _)| *line).collect::<Vec<_>>(), [3, 5, 6]);
    assert_mentions(
        &ended.errors()[0].1,
        &["Parent (Account.parentaccountid)", "no account record where name is \"Nobody\""],
    );
    assert_eq!((parent_of(&world, "Child"), world.count("account")), (json!("Orphan"), 2));
}

#[tokio::test(start_paused = true)]
async fn a_lookup_that_matches_two_records_or_none_writes_nothing_of_its_row() {
    let world = World::new();
    for name in ["Acme", "ACME", "Solo"] {
        world.create("accounts", json!({"name": name})).await;
    }
    let ended = world.import(&contacts(SCHOOL), "ID,School\nS1,Acme\nS2,Solo\nS3,Nowhere\n").await;
    assert_mentions(&ended.errors()[0].1, &["2 account records match", "\"Acme\""]);
    assert_eq!((ended.rows(), world.count("contact")), ((1, 2, 0), 1));
}

#[tokio::test(start_paused = true)]
async fn a_lookup_by_a_computed_name_finds_a_record_that_the_file_creates() {
    let world = World::new();
    let template = contacts(
        "firstname = \"{First}\"\nlastname = \"{Last}\"\nmshied_advisorid = { value = \"{Advisor}\", lookup = \"contact\", match = \"fullname\" }",
    );
    world.import(&template, "ID,First,Last,Advisor\nT1,Ada,Sample,\nS1,Bo,Example,Ada Sample\n").await.succeeded();
    assert_eq!(world.contact("S1")["_mshied_advisorid_value"], world.contact("T1")["contactid"]);
}

#[tokio::test(start_paused = true)]
async fn two_records_of_a_row_may_link_to_each_other() {
    let template = contacts("parentcustomerid = { record = \"Firm\" }")
        + "\n[[record]]\nname = \"Firm\"\ntable = \"account\"\nkey = [\"name\"]\nfields = { name = \"{Firm}\", primarycontactid = { record = \"Contact\" } }";
    let world = World::new();
    let first = world.import(&template, "ID,Firm\nS1,Acme\n").await.succeeded();
    assert_eq!((first.records("contact"), first.records("account")), ((1, 0, 0), (1, 0, 0)));
    let (contact, firm) = (world.contact("S1"), world.record("account", "name", "Acme"));
    assert_eq!(
        (&contact["_parentcustomerid_value"], &firm["_primarycontactid_value"]),
        (&firm["accountid"], &contact["contactid"])
    );
    assert_eq!(world.import(&template, "ID,Firm\nS1,Acme\n").await.state.tally.writes, 0);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_finds_the_record_that_its_own_row_writes() {
    let template = contacts(SCHOOL)
        + "\n[[record]]\nname = \"School\"\ntable = \"account\"\nkey = [\"name\"]\nfields = { name = \"{School}\" }";
    let world = World::new();
    world.import(&template, "ID,School\nS1,New High\n").await.succeeded();
    assert_eq!(
        world.contact("S1")["_parentcustomerid_value"],
        world.record("account", "name", "New High")["accountid"]
    );
}

#[tokio::test(start_paused = true)]
async fn the_address_that_dataverse_made_is_filled_and_none_is_added() {
    let world = World::new();
    world.create("contacts", json!({"lastname": "Plain"})).await;
    let made_for_each = world.count("customeraddress");
    let template = contacts("")
        + r#"[[record]]
        name = "Contact.Address.1"
        table = "customeraddress"
        key = ["parentid", "addressnumber"]
        fields = { parentid = { record = "Contact" }, addressnumber = 1, city = "{City}" }"#;
    world.import(&template, "ID,City\nS1,Exampleton\n").await.succeeded();
    assert_eq!(
        (world.contact("S1")["address1_city"].as_str(), world.count("customeraddress")),
        (Some("Exampleton"), 2 * made_for_each)
    );
}

#[tokio::test(start_paused = true)]
async fn a_date_in_a_key_matches_any_time_of_that_day() {
    let world = World::new();
    let student = world.create("contacts", json!({"mshied_externalidentifier": "S1"})).await;
    let evening_in_chicago = "2026-03-15T02:00:00Z";
    world.create("mshied_testscores", json!({"mshied_StudentID@odata.bind": format!("/contacts({student})"), "mshied_testdate": evening_in_chicago})).await;
    let template = contacts("")
        + r#"[[record]]
        name = "Score"
        table = "mshied_testscore"
        key = ["mshied_studentid", "mshied_testdate"]
        fields = { mshied_studentid = { record = "Contact" }, mshied_testdate = "{Date}", mshied_name = "{Name}" }
        [source]
        time_zone = "America/Chicago""#;
    let ended = world.import(&template, "ID,Date,Name\nS1,2026-03-14,same day\nS1,2026-03-15,next day\n").await;
    assert_eq!(ended.records("mshied_testscore"), (1, 1, 0));
    assert_eq!(world.record("mshied_testscore", "mshied_name", "same day")["mshied_testdate"], evening_in_chicago);
}

#[tokio::test(start_paused = true)]
async fn many_different_dates_in_keys_stay_within_the_limit_on_conditions() {
    let template = r#"name = "Terms"
        [[record]]
        name = "Term"
        table = "mshied_course"
        key = ["mshied_startdate"]
        fields = { mshied_startdate = "{Date}" }
        [source]
        time_zone = "America/Chicago""#;
    let (world, file) = (World::new(), numbered("Date", 700, |at| format!("{}-01-15", 1800 + at)));
    assert_eq!(world.import(template, &file).await.records("mshied_course"), (700, 0, 0));
    assert_eq!(world.import(template, &file).await.records("mshied_course"), (0, 0, 700));
}
