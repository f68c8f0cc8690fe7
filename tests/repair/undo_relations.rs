//! An undo among records that refer to each other.

use serde_json::json;

use crate::support::world::{World, assert_mentions};
use crate::{APPLICANT_ROWS, APPLICANTS, PEOPLE, assert_same, cells, snapshot};

const ADVISORS: &str = "mshied_advisorid = { value = \"{Advisor}\", lookup = \"contact\", match = \"mshied_externalidentifier\", blank = \"clear\" }\n";

/// A school and its head, each linked to the other. Deleting the school would take its contacts along.
pub const HEADS: &str = r#"parentcustomerid = { record = "School" }
[[record]]
name = "School"
table = "account"
key = ["accountnumber"]
[record.fields]
accountnumber = "{Score}"
name = "{Score}"
primarycontactid = { record = "Contact" }
"#;

fn applicants(count: usize) -> String {
    APPLICANT_ROWS.lines().take(count + 1).map(|line| format!("{line}\n")).collect()
}

#[tokio::test(start_paused = true)]
async fn applicants_go_with_their_schools_scores_and_addresses() {
    let world = World::new();
    world.import(APPLICANTS, applicants(3)).await.succeeded();
    let before = snapshot(&world.sandbox);
    let import = world.import(APPLICANTS, APPLICANT_ROWS.replace("Sample Lane", "Wrong Street")).await.succeeded();
    let (preview, undo) = (world.preview(&import).await, world.undo(&import).await);
    assert_eq!((&preview.state.tally.undone, undo.left()), (&undo.state.tally.undone, vec![]));
    assert_eq!((undo.fates("contact")[1], undo.fates("customeraddress")[0]), (197, 2));
    assert_same(&snapshot(&world.sandbox), &before);
}

#[tokio::test(start_paused = true)]
async fn a_record_that_gained_another_is_kept_with_its_parents_until_that_is_gone() {
    let world = World::new();
    let import = world.import(APPLICANTS, applicants(20)).await.succeeded();
    let student = format!("/contacts({})", world.id("A00001"));
    let own =
        world.create("mshied_testscores", json!({"mshied_name": "Own", "mshied_StudentID@odata.bind": student})).await;
    for run in [world.preview(&import).await, world.undo(&import).await] {
        assert_eq!((run.fates("contact"), run.fates("account")[3]), ([0, 19, 0, 1, 0, 0], 1));
        assert_mentions(&cells(&run.left(), "Reason").join(" "), &[&own, "mshied_studentid", "parentcustomerid"]);
    }
    assert_eq!(["contact", "account", "mshied_testscore"].map(|table| world.count(table)), [1, 1, 1]);
    assert_eq!(world.contact("A00001")["address1_city"], "North Demo");

    world.sandbox.delete_record("mshied_testscore", &own).unwrap();
    assert_eq!(world.undo(&import).await.message(), "0 records restored, 2 removed.");
    assert_same(&snapshot(&world.sandbox), &[]);
}

#[tokio::test(start_paused = true)]
async fn only_an_address_that_somebody_filled_or_added_keeps_its_contact() {
    let (world, template) = (World::new(), format!("{PEOPLE}address1_city = \"{{Score}}\"\n"));
    let import = world.import(&template, crate::people(0..3, "Last")).await.succeeded();
    let parent = |key| format!("/contacts({})", world.id(key));
    world.create("customeraddresses", json!({"parentid_contact@odata.bind": parent("S0")})).await;
    let is_second =
        |row: &crate::support::world::Record| row["_parentid_value"] == world.id("S1") && row["addressnumber"] == 2;
    let second = world.sandbox.rows("customeraddress").into_iter().find(is_second).unwrap();
    let second = second["customeraddressid"].as_str().unwrap();
    world.sandbox.put_record("customeraddress", second, json!({"city": "Filled"})).unwrap();
    let undo = world.undo(&import).await;
    assert_eq!(undo.fates("contact"), [0, 1, 0, 2, 0, 0]);
    let because_of_addresses = undo.left().into_iter().filter(|line| line["Reason"].contains("customeraddress"));
    assert_eq!(cells(&because_of_addresses.collect::<Vec<_>>(), "ID"), ["S0", "S1"]);
}

#[tokio::test(start_paused = true)]
async fn chains_and_rings_are_removed_and_links_to_them_restored_first() {
    let (world, template) = (World::new(), format!("{PEOPLE}{ADVISORS}"));
    world.import(&template, "ID,First,Last,Advisor\nOld,A,B,\nS1,A,B,Old\nS2,A,B,\n").await.succeeded();
    let before = snapshot(&world.sandbox);
    let chain: String = (0..30).map(|n| format!("C{n},A,B,C{}\n", n + 1)).collect();
    let ring = "R1,A,B,\nR2,A,B,R1\nR3,A,B,R2\nR1,A,B,R3\nSelf,A,B,Self\n";
    let file = format!("ID,First,Last,Advisor\n{ring}{chain}C30,A,B,R2\nS1,A,B,C0\nS2,A,B,R1\n");
    let import = world.import(&template, file).await.succeeded();
    for run in [world.preview(&import).await, world.undo(&import).await] {
        assert_eq!(run.fates("contact"), [2, 35, 0, 0, 0, 0], "{:?}", run.left());
    }
    assert_same(&snapshot(&world.sandbox), &before);
}

#[tokio::test(start_paused = true)]
async fn a_ring_goes_whole_or_stays_whole() {
    let world = World::new();
    let import = world.import(&format!("{PEOPLE}{HEADS}"), crate::people(0..4, "Last")).await.succeeded();
    world.edit("S0", json!({"jobtitle": "Edited"}));
    let id = world.id("S1");
    world
        .sandbox
        .before_write(0, move |sandbox| sandbox.put_record("contact", &id, json!({"jobtitle": "Quick"})).unwrap());
    let undo = world.undo(&import).await;
    assert_eq!([undo.fates("contact"), undo.fates("account")], [[0, 2, 0, 2, 0, 0]; 2]);
    for (student, school) in [("S0", "Score0"), ("S1", "Score1")] {
        let school = world.record("account", "name", school);
        assert_eq!(school["_primarycontactid_value"], world.id(student));
        assert_eq!(world.contact(student)["_parentcustomerid_value"], school["accountid"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_link_to_a_record_that_is_gone_is_listed_and_the_other_columns_restored() {
    let (world, template) = (World::new(), format!("{PEOPLE}{ADVISORS}"));
    world.import(&template, "ID,First,Last,Advisor\nOld,A,B,\nS1,A,Right,Old\n").await.succeeded();
    let import = world.import(&template, "ID,First,Last,Advisor\nS1,A,Wrong,\n").await.succeeded();
    world.sandbox.delete_record("contact", &world.id("Old")).unwrap();
    let undo = world.undo(&import).await;
    assert_eq!((undo.fates("contact")[5], cells(&undo.left(), "Column")), (1, vec!["mshied_advisorid"]));
    assert_eq!(world.contact("S1")["lastname"], "Right");
}

#[tokio::test(start_paused = true)]
async fn an_undo_keeps_to_the_daily_write_limit_without_parting_a_ring() {
    let world = World::new();
    let import = world.import(&format!("{PEOPLE}{HEADS}"), crate::people(0..3, "Last")).await.succeeded();
    let world = world.set("DailyWriteLimit", 5);
    assert_eq!(world.preview(&import).await.fates("contact")[1], 3);
    let first_day = async {
        tokio::time::sleep(std::time::Duration::from_secs(23 * 3600)).await;
        [world.count("contact"), world.count("account")]
    };
    let (undo, left) = tokio::join!(world.undo(&import), first_day);
    assert_eq!((left, undo.fates("contact")[1], world.count("account")), ([1, 1], 3, 0));
}
