//! No row turns one person's record into another's, and none adds a person who is plainly there.

use reach_import::jobs::{Kind, Submission};
use serde_json::json;

use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{NAMES, contacts};

const HEADER: &str = "ID,First,Last,Born,Email";
const BY_EMAIL: &str = "match = [[\"emailaddress1\"]]";

fn people(rules: &str) -> String {
    contacts(&format!("{NAMES}\nbirthdate = \"{{Born}}\"\nemailaddress1 = \"{{Email}}\""))
        .replace("[record.fields]", &format!("{rules}\n[record.fields]"))
}

/// Imports a second row in the same file as the first, and a night later. Both must end alike.
async fn after(template: &str, first: &str, second: &str) -> (World, Ended) {
    let (together, apart) = (World::new(), World::new());
    let at_once = together.import(template, format!("{HEADER}\n{first}\n{second}\n")).await;
    apart.import(template, format!("{HEADER}\n{first}\n")).await.succeeded();
    let writes = apart.sandbox.stats().write_operations;
    let ended = apart.import(template, format!("{HEADER}\n{second}\n")).await;
    assert_eq!((at_once.rows().1, together.count("contact")), (ended.rows().1, apart.count("contact")), "{second}");
    assert!(ended.rows().1 == 0 || apart.sandbox.stats().write_operations == writes, "{second} wrote");
    (apart, ended)
}

#[tokio::test(start_paused = true)]
async fn a_rules_hit_on_a_relative_stops_and_shows_both_people() {
    let parent = ",Carl,Oak,1975-06-01,home@example.com";
    for (child, shown) in [
        (",Ada,Oak,2008-03-14,home@example.com", "\"Ada Oak, born 2008-03-14\""),
        ("S1,Carla,Oak,1975-06-01,home@example.com", "\"Carla Oak, born 1975-06-01\""),
        (",Carl,Oak,2008-03-14,home@example.com", "\"Carl Oak, born 2008-03-14\""),
    ] {
        let (world, ended) = after(&people(BY_EMAIL), parent, child).await;
        let id = world.sandbox.rows("contact")[0]["contactid"].as_str().unwrap().to_owned();
        assert_mentions(&ended.error(), &[shown, "\"Carl Oak, born 1975-06-01\" (Active, id ", &id]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_duplicate_rules_hit_on_a_relative_stops_too() {
    let template = people("").replace("key = [\"mshied_externalidentifier\"]", "");
    let (_, ended) = after(&template, ",Carl,Oak,,home@example.com", ",Ada,Oak,,home@example.com").await;
    assert_mentions(&ended.error(), &["\"Ada Oak\"", "\"Carl Oak\"", "duplicate detection rules"]);
}

#[tokio::test(start_paused = true)]
async fn an_e_mail_address_as_the_key_is_no_better_than_a_rule() {
    let template = people("").replace("key = [\"mshied_externalidentifier\"]", "key = [\"emailaddress1\"]");
    let (_, ended) = after(&template, ",Bo,Oak,,home@example.com", ",Ada,Oak,,home@example.com").await;
    assert_mentions(&ended.error(), &["\"Ada Oak\"", "\"Bo Oak\""]);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_does_not_make_a_student_her_own_parent() {
    let world = World::new();
    world.import(&people(""), format!("{HEADER}\nS1,Ada,Oak,,home@example.com\n")).await.succeeded();
    let parent = "parentcustomerid = { value = \"{Email}\", lookup = \"contact\", match = \"emailaddress1\" }";
    let ended =
        world.import(&format!("{}\n{parent}", people("")), format!("{HEADER}\nS1,Ada,Oak,,home@example.com\n")).await;
    assert_mentions(&ended.error(), &["parentcustomerid", "the row's own record, \"Ada Oak\""]);
}

#[tokio::test(start_paused = true)]
async fn a_rules_hit_under_a_related_name_is_updated() {
    for name in ["Liz,Oak,2008-03-04", "ELIZABETH,Elm,", "E.,Oak,2008-04-03", "Elizbaeth,Oak,2008-03-05", ",Oak,"] {
        let first = ",Elizabeth,Oak,2008-03-04,liz@example.com";
        let (world, ended) = after(&people(BY_EMAIL), first, &format!("S1,{name},liz@example.com")).await;
        assert_eq!((ended.succeeded().records("contact"), world.count("contact")), ((0, 1, 0), 1), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_key_for_two_people_stops_and_one_new_name_does_not() {
    let first = "0,Ada,Oak,2008-03-14,";
    for other in ["0,Bo,Elm,,", "0,Bo,Oak,2006-11-02,", "0,,Elm,2006-11-02,"] {
        let (_, ended) = after(&people(""), first, other).await;
        assert_mentions(&ended.error(), &["its key is another person's", "\"Ada Oak, born 2008-03-14\""]);
    }
    for same in ["0,Ada,Elm,2008-03-14,", "0,Bo,Oak,2008-03-14,", "0,Bo,Oak,,", "0,Ada,Elm,2006-11-02,", "0,Oak,Ada,,"]
    {
        assert_eq!(after(&people(""), first, same).await.1.succeeded().records("contact"), (0, 1, 0), "{same}");
    }
    after(&people(""), "0,Unknown,Unknown,1900-01-01,", first).await.1.succeeded();
}

#[tokio::test(start_paused = true)]
async fn keys_that_differ_only_in_case_stop_where_the_names_differ() {
    let template = r#"name = "Accounts"
        [[record]]
        name = "Account"
        table = "account"
        key = ["mshied_externalidentifier"]
        fields = { mshied_externalidentifier = "{ID}", name = "{Name}" }"#;
    let world = World::new();
    let file =
        "ID,Name\n001A0000006Vm9r,Oak East\n001A0000006VM9R,Oak West\nabc,School 1\nABC,School 2\nAbc,SCHOOL 1 Annex\n";
    let errors = world.import(template, file).await.errors();
    assert_eq!(errors.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [3, 5]);
    assert_mentions(&errors[0].1, &["\"Oak West\"", "\"Oak East\" (Active", "letter case does not count"]);

    let employer =
        "parentcustomerid = { value = \"{At}\", lookup = \"account\", match = \"mshied_externalidentifier\" }";
    let ended = world.import(&contacts(employer), "ID,At\nS1,001A0000006Vm9r\nS2,001A0000006VM9R\nS3,ABC\n").await;
    assert_mentions(&ended.error(), &["no account record", "001A0000006VM9R"]);

    let (_, siblings) = after(&people(""), "003A0000006Vm9r,Ada,Oak,,", "003A0000006VM9R,Bo,Oak,,").await;
    assert_mentions(&siblings.error(), &["letter case does not count"]);
}

#[tokio::test(start_paused = true)]
async fn the_same_person_under_another_vendors_key_stops() {
    let first = "CA-1,Elizabeth,Oak,2008-03-14,home@example.com";
    for same in ["SIS-9,Elizabeth,Oak,,home@example.com", "SIS-9,LIZ,OAK,2008-03-14,home@example.com"] {
        let (_, ended) = after(&people(BY_EMAIL), first, same).await;
        assert_mentions(&ended.error(), &["\"CA-1\"", "\"Elizabeth Oak, born 2008-03-14\"", "a column of its own"]);
    }
    for other in ["CA-2,Ada,Oak,2008-03-14,home@example.com", "CA-2,Elizabeth,Oak,1975-06-01,home@example.com"] {
        assert_eq!(after(&people(BY_EMAIL), first, other).await.1.succeeded().records("contact"), (1, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_student_is_not_her_own_parent() {
    let template = r#"name = "Families"
        [[record]]
        name = "Student"
        table = "contact"
        match = [["emailaddress1"]]
        fields = { firstname = "{First}", lastname = "Oak", emailaddress1 = "{Email}", parentcustomerid = { record = "Parent" } }
        [[record]]
        name = "Parent"
        table = "contact"
        match = [["emailaddress1"]]
        fields = { firstname = "{Parent}", lastname = "Oak", emailaddress1 = "{Parent Email}" }"#;
    for exists in [false, true] {
        for parent in ["Carl", "Ada", ""] {
            let world = World::new();
            if exists {
                world.create("contacts", json!({"firstname": "Ada", "emailaddress1": "home@example.com"})).await;
            }
            let (before, header) = (world.sandbox.rows("contact"), "First,Email,Parent,Parent Email");
            let ended =
                world.import(template, format!("{header}\nAda,home@example.com,{parent},HOME@example.com\n")).await;
            assert_mentions(
                &ended.error(),
                &["\"Ada", if exists && parent == "Carl" { "another person" } else { "both match one record" }],
            );
            assert_eq!(world.sandbox.rows("contact"), before);
            world.import(template, format!("{header}\nAda,home@example.com,Carl,carl@example.com\n")).await.succeeded();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_lookup_by_a_computed_value_sees_the_second_match_that_the_file_makes() {
    for (matching, second) in [
        ("value = \"{Advisor}\", match = \"fullname\"", "S2,Dana,Oak,"),
        ("value = \"{Advisor}\", match = \"fullname\"", "S0,Dana,Oak,"),
        ("match = { firstname = \"{Advisor}\", statecode = \"Active\" }", "S2,Dana Oak,Elm,"),
    ] {
        let template = contacts(&format!("{NAMES}\nmshied_advisorid = {{ lookup = \"contact\", {matching} }}"));
        let world = World::new();
        let names = if matching.contains("fullname") { "Dana,Oak" } else { "Dana Oak,Fir" };
        world.import(&template, format!("ID,First,Last,Advisor\nS0,Dana,Ash,\nA1,{names},\n")).await.succeeded();
        let file = format!("ID,First,Last,Advisor\nS1,Ada,Elm,Dana Oak\n{second}\nS3,Bo,Elm,Dana Oak\n");
        let tried = world.run(Submission { kind: Kind::DryRun, ..submission(&template, &file) }).await;
        let ended = world.import(&template, file).await;
        assert_eq!(tried.rows(), ended.rows());
        assert_eq!(world.contact("S1")["_mshied_advisorid_value"], world.contact("A1")["contactid"]);
        assert_eq!(ended.errors()[0].0, 4, "{second}");
        assert_mentions(&ended.error(), &["2 contact records match"]);
    }
}
