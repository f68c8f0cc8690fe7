//! Which rows belong together.

use crate::support::world::{World, assert_mentions};
use crate::{lines, people, strict_world};

const SCHOOL: &str = r#"parentcustomerid = { record = "School" }
[[record]]
name = "School"
table = "account"
key = ["name"]
fields = { name = "{School}", accountnumber = "{Code}" }
"#;

const SCORE: &str = r#"[[record]]
name = "Score"
table = "mshied_testscore"
key = ["mshied_studentid", "mshied_testdate"]
fields = { mshied_studentid = { record = "Contact" }, mshied_testdate = "2026-03-14", mshied_name = "{Test}" }
[source]
time_zone = "America/Chicago"
"#;

/// Imports each file in turn, and checks how many of its rows succeed, fail and are skipped.
async fn nights(world: &World, template: &str, header: &str, files: &[(&str, (u32, u32, u32))]) {
    for (night, (rows, expected)) in files.iter().enumerate() {
        let ended = world.import(template, lines(&format!("{header} {rows}"))).await;
        assert_eq!(ended.rows(), *expected, "night {night}: {} {:?}", ended.message(), ended.errors());
    }
}

fn matched_by_email() -> String {
    people("emailaddress1 = \"{Email}\"").replace("[record.fields]", "match = [[\"emailaddress1\"]]\n[record.fields]")
}

#[tokio::test(start_paused = true)]
async fn a_keys_rows_go_together_when_one_changes_moves_or_vanishes() {
    let files = [
        ("S1,A S2,X S1,B", (3, 0, 0)),
        ("S2,X S1,A S1,B", (0, 0, 3)),
        ("S2,X S1,C S1,B", (2, 0, 1)),
        ("S2,X S1,B S1,C", (2, 0, 1)),
        ("S2,X S1,B", (1, 0, 1)),
    ];
    nights(&World::new(), &people(""), "ID,Last", &files).await;
}

#[tokio::test(start_paused = true)]
async fn spellings_that_the_server_takes_for_one_key_are_one_sequence() {
    let world = World::new();
    nights(&world, &people(""), "ID,Last", &[("Zoë,A Zoe,B", (2, 0, 0)), ("Zoë,C Zoe,B", (2, 0, 0))]).await;
    assert_eq!(world.contact("Zoë")["lastname"], "B");
}

#[tokio::test(start_paused = true)]
async fn a_shared_parent_ties_rows_only_where_they_disagree_about_it() {
    let world = strict_world();
    let files = [
        ("S1,A,North,1 S2,B,North,1 S3,C,South,2", (3, 0, 0)),
        ("S1,A,North,1 S2,B,North,1 S3,C,South,2 S4,Refused,North,1", (0, 1, 3)),
        ("S1,A,North,1 S2,B,North,1 S3,C,South,2 S4,D,North,1", (1, 0, 3)),
        ("S1,A,North,9 S2,B,North,1 S3,C,South,2", (2, 0, 1)),
        ("S1,New,North,9 S2,B,North,1 S3,C,South,2", (2, 0, 1)),
    ];
    nights(&world, &people(SCHOOL), "ID,Last,School,Code", &files).await;
    assert_eq!(world.record("account", "name", "North")["accountnumber"], "1");
}

#[tokio::test(start_paused = true)]
async fn a_row_that_half_landed_is_put_back() {
    let world = strict_world();
    let files = [("S1,A,SAT S2,B,SAT", (2, 0, 0)), ("S1,New,Refused S2,B,SAT", (0, 1, 1))];
    nights(&world, &people(SCORE), "ID,Last,Test", &files).await;
    assert_eq!(world.contact("S1")["lastname"], "New");
    nights(&world, &people(SCORE), "ID,Last,Test", &[("S1,A,SAT S2,B,SAT", (1, 0, 1))]).await;
    assert_eq!(world.contact("S1")["lastname"], "A");
}

#[tokio::test(start_paused = true)]
async fn a_row_with_a_blank_key_takes_along_the_rows_whose_record_it_could_find() {
    let world = World::new();
    let files = [
        ("S1,A,a@example.org S2,B,b@example.org S3,C,c@example.org", (3, 0, 0)),
        ("S1,A,a@example.org S2,B, S3,C,c@example.org", (1, 0, 2)),
        (",X,a@example.org ,Y,b@example.org S1,A,a@example.org S2,B, S3,C,c@example.org", (4, 0, 1)),
    ];
    nights(&world, &matched_by_email(), "ID,Last,Email", &files).await;
    assert_eq!([&world.contact("S1")["lastname"], &world.contact("S2")["lastname"]], ["A", "B"]);

    let files = [(",Z,c@example.org", (1, 0, 0)), ("S3,C,c@example.org", (1, 0, 0)), ("S3,C,c@example.org", (0, 0, 1))];
    nights(&world, &matched_by_email(), "ID,Last,Email", &files).await;
    assert_eq!(world.contact("S3")["lastname"], "C");
}

#[tokio::test(start_paused = true)]
async fn a_template_without_a_key_skips_nothing_and_says_so() {
    let (world, template) = (World::new(), matched_by_email().replace("key = [\"mshied_externalidentifier\"]\n", ""));
    let file = lines("ID,Last,Email S1,A,a@example.org");
    world.import(&template, &file).await.succeeded();
    let again = world.import(&template, file).await;
    assert_eq!(again.rows(), (1, 0, 0));
    assert_mentions(&again.state.warnings.concat(), &["no row is skipped"]);
}

#[tokio::test(start_paused = true)]
async fn a_date_counts_by_what_it_means_tonight() {
    let world = World::new();
    let files = [
        ("S1,A,03/04/2006 S2,B,03/14/2006", (2, 0, 0)),
        ("S1,A,03/04/2006 S2,B,14/03/2006", (1, 0, 1)),
        ("S1,A,2006-04-03 S2,B,2006-03-14", (0, 0, 2)),
    ];
    nights(&world, &people("birthdate = \"{Born}\""), "ID,Last,Born", &files).await;
    assert_eq!(world.contact("S1")["birthdate"], "2006-04-03");
}

#[tokio::test(start_paused = true)]
async fn a_lookup_that_the_file_can_change_is_made_again() {
    let link = |column| {
        people(&format!("parentcustomerid = {{ value = \"{{Parent}}\", lookup = \"contact\", match = \"{column}\" }}"))
    };
    let world = World::new();
    let files = [("S1,A, S2,B, S3,C,A", (3, 0, 0)), ("S1,B, S2,A, S3,C,A", (3, 0, 0))];
    nights(&world, &link("lastname"), "ID,Last,Parent", &files).await;
    assert_eq!(world.contact("S3")["_parentcustomerid_value"], world.contact("S2")["contactid"]);

    let files = [("S3,C,S1 S1,A,", (2, 0, 0)), ("S3,C,S1 S1,B,", (1, 0, 1))];
    nights(&World::new(), &link("mshied_externalidentifier"), "ID,Last,Parent", &files).await;
}

#[tokio::test(start_paused = true)]
async fn a_target_that_takes_packages_gets_only_the_changed_rows() {
    let template = r#"name = "Groups"
        delta = true
        target = { kind = "finance-operations", company = "USMF" }
        record = [{ name = "Group", table = "Customer groups", key = ["CUSTOMERGROUPID"], fields = { CUSTOMERGROUPID = "{ID}", DESCRIPTION = "{Name}" } }]"#;
    let files = [
        ("G1,A G2,B", (2, 0, 0)),
        ("G1,A G2,B", (0, 0, 2)),
        ("G1,A G2,Refused G3,C", (1, 1, 1)),
        ("G1,A G2,B G3,C", (1, 0, 2)),
    ];
    nights(&strict_world(), template, "ID,Name", &files).await;
}
