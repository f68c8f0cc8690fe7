//! Keys of any spelling find one record each.

use reach_import::sandbox::Options;
use serde_json::json;

use crate::support::world::{World, assert_mentions};
use crate::{NAMES, contacts, courses, numbered};

const AWKWARD: [&str; 10] =
    ["AB/12", "A#0001", "a+b@example.com", "O'Neil 7", "50%", "a\\b", "[x]_y", "a&$top=1", "山田?", "x' or 1 eq 1"];

#[tokio::test(start_paused = true)]
async fn awkward_keys_are_kept_as_text_with_and_without_an_alternate_key() {
    let file = numbered("ID,Name", AWKWARD.len(), |at| format!("{},Name", AWKWARD[at])) + "\"q\"\"),\",Name\n";
    for (template, table, column) in [
        (contacts("lastname = \"{Name}\""), "contact", "mshied_externalidentifier"),
        (courses("mshied_name = \"{Name}\""), "mshied_course", "mshied_coursenumber"),
    ] {
        let world = World::new();
        assert_eq!(world.import(&template, &file).await.succeeded().records(table), (11, 0, 0));
        AWKWARD.iter().chain(&["q\"),"]).for_each(|key| drop(world.record(table, column, key)));
        world.sandbox.reset_stats();
        assert_eq!(world.import(&template, &file).await.records(table), (0, 0, 11));
        assert_eq!(world.sandbox.stats().write_requests, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn awkward_lookup_values_find_their_own_record() {
    let world = World::new();
    for name in AWKWARD.iter().chain(&["500", "xzy"]) {
        world.create("accounts", json!({"name": name})).await;
    }
    let template = contacts("parentcustomerid = { value = \"{ID}\", lookup = \"account\", match = \"name\" }");
    world.import(&template, numbered("ID", AWKWARD.len(), |at| AWKWARD[at].into())).await.succeeded();
    for key in AWKWARD {
        assert_eq!(world.contact(key)["_parentcustomerid_value"], world.record("account", "name", key)["accountid"]);
    }
}

#[tokio::test(start_paused = true)]
async fn keys_that_differ_in_case_and_spaces_are_one_record() {
    let world = World::new();
    let ended = world.import(&contacts(NAMES), "ID,First,Last\nabc,Ann,Early\nABC ,Ann,Late\n").await;
    assert_eq!((ended.records("contact"), world.count("contact")), ((1, 1, 0), 1));
    assert_eq!(world.contact("abc")["lastname"], "Late");
}

#[tokio::test(start_paused = true)]
async fn the_server_decides_whether_accents_tell_keys_apart() {
    for (accent_sensitive, records) in [(false, 1), (true, 2)] {
        let world = World::with(Options { accent_sensitive, ..Options::default() });
        let file = "ID,First,Last\nZoë,A,One\nZoe,A,One\n";
        assert_eq!(world.import(&contacts(NAMES), file).await.succeeded().records("contact").0, records);
        assert_eq!(world.import(&contacts(NAMES), file).await.records("contact"), (0, 0, 2));
        assert_eq!(world.count("contact") as u64, records);
    }
}

#[tokio::test(start_paused = true)]
async fn leading_zeros_are_kept() {
    let world = World::new();
    world.import(&contacts("address1_postalcode = \"{ZIP}\""), "ID,ZIP\n0037,02134\n37,2134\n").await.succeeded();
    assert_eq!(world.contact("0037")["address1_postalcode"], "02134");
    assert_eq!(world.count("contact"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_key_repeated_far_apart_gets_the_later_rows_filled_cells() {
    let world = World::new();
    let file = numbered("ID,First,Last", 900, |at| match at {
        0 => "same,Kept,Early".into(),
        899 => "same,,Late".into(),
        _ => format!("S{at},F,L"),
    });
    assert_eq!(world.import(&contacts(NAMES), file).await.records("contact"), (899, 1, 0));
    let contact = world.contact("same");
    assert_eq!((&contact["firstname"], &contact["lastname"]), (&json!("Kept"), &json!("Late")));
}

#[tokio::test(start_paused = true)]
async fn a_record_whose_key_was_edited_keeps_its_id_and_the_key_gets_another() {
    let world = World::new();
    let file = "ID,First,Last\nS1,New,Person\nS2,Other,Person\n";
    for round in 0..3 {
        assert_eq!(world.import(&contacts(NAMES), file).await.succeeded().records("contact"), (2, 0, 0));
        for key in ["S1", "S2"] {
            let address = format!("contacts({})", world.contact(key)["contactid"].as_str().unwrap());
            world.call("PATCH", &address, json!({"mshied_externalidentifier": format!("{key}-{round}")})).await;
        }
    }
    assert_eq!(world.count("contact"), 6);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_two_records_hold_fails_its_row() {
    let world = World::new();
    for _ in 0..2 {
        world.create("contacts", json!({"mshied_externalidentifier": "S1", "lastname": "Twin"})).await;
    }
    let ended = world.import(&contacts(NAMES), "ID,First,Last\nS1,A,B\nS2,C,D\n").await;
    assert_mentions(&ended.error(), &["2 contact records match", "\"S1\""]);
    assert_eq!(ended.rows(), (1, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_clash_on_another_alternate_key_fails_only_its_row() {
    let world = World::new();
    let template = courses("mshied_externalidentifier = \"{Other}\"\nmshied_externalsourcesystem = \"System 1\"");
    world.import(&template, "ID,Other\nFIRST,taken\n").await.succeeded();
    let ended = world
        .import(
            &template,
            numbered("ID,Other", 60, |at| format!("C{at},{}", if at == 41 { "taken".into() } else { at.to_string() })),
        )
        .await;
    assert_eq!(ended.errors().iter().map(|(row, _)| *row).collect::<Vec<_>>(), [43]);
    assert_eq!(world.count("mshied_course"), 60);
}

#[tokio::test(start_paused = true)]
async fn the_records_own_id_can_be_the_key() {
    let world = World::new();
    let known = world.create("contacts", json!({"lastname": "Old"})).await;
    let new = "0b1e5a7c-1111-4222-8333-944455556666";
    let template = contacts("lastname = \"{Last}\"").replace("mshied_externalidentifier", "contactid");
    let ended = world.import(&template, format!("ID,Last\n{known},Changed\n{new},Made\n")).await.succeeded();
    assert_eq!(ended.records("contact"), (1, 1, 0));
    assert_eq!(world.record("contact", "contactid", new)["lastname"], "Made");
}
