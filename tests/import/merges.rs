//! Records that staff have merged or deactivated.

use reach_import::jobs::{Kind, Submission};
use reach_import::sandbox::Options;
use serde_json::{Value, json};

use crate::support::world::{World, assert_mentions, submission};
use crate::{contacts, numbered};

const JOB: &str = "jobtitle = \"{Job}\"";

async fn contact(world: &World, key: Option<&str>, surname: &str) -> String {
    world.create("contacts", json!({"mshied_externalidentifier": key, "lastname": surname})).await
}

fn job(world: &World, id: &str) -> Value {
    world.record("contact", "contactid", id)["jobtitle"].clone()
}

#[tokio::test(start_paused = true)]
async fn a_key_leads_through_every_merge_to_the_survivor() {
    for survivors_key in [None, Some("S1"), Some("S2")] {
        let world = World::new();
        let (loser, middle) = (contact(&world, Some("S1"), "Oak").await, contact(&world, None, "Oak").await);
        let survivor = contact(&world, survivors_key, "Oak").await;
        world.sandbox.merge_records("contact", &middle, &loser).unwrap();
        world.sandbox.merge_records("contact", &survivor, &middle).unwrap();
        let (template, file) = (contacts(JOB), "ID,Job\nS1,Tutor\n");
        let tried = world.run(Submission { kind: Kind::DryRun, ..submission(&template, file) }).await;
        assert_eq!([tried.records("contact"), world.import(&template, file).await.records("contact")], [(0, 1, 0); 2]);
        assert_eq!(json!([job(&world, &survivor), job(&world, &loser)]), json!(["Tutor", null]));
        assert_eq!(world.import(&template, file).await.records("contact"), (0, 0, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn rows_of_both_keys_reach_the_survivor_in_file_order() {
    let world = World::with(Options { time_scale: Some(1.0), ..Options::default() });
    let mut survivors = Vec::new();
    for at in 0..20 {
        let loser = contact(&world, Some(&format!("L{at}")), "Oak").await;
        survivors.push(contact(&world, Some(&format!("W{at}")), "Oak").await);
        world.sandbox.merge_records("contact", &survivors[at], &loser).unwrap();
    }
    let mut random = fastrand::Rng::with_seed(13);
    let keys: Vec<_> = (0..100).map(|_| ["L", "W"][random.usize(..2)]).collect();
    let file = numbered("ID,Job", 100, |at| format!("{}{},Job {}", keys[at], at % 20, at / 20 % 2));
    assert_eq!(world.import(&contacts(JOB), file).await.succeeded().records("contact"), (0, 100, 0));
    assert!(survivors.iter().all(|id| job(&world, id) == "Job 0"));
}

#[tokio::test(start_paused = true)]
async fn a_lookup_and_a_rule_lead_to_the_survivor() {
    let world = World::new();
    let old = world.create("accounts", json!({"name": "Oak High", "accountnumber": "1"})).await;
    let school = world.create("accounts", json!({"name": "Oak High School", "accountnumber": "1"})).await;
    world.sandbox.merge_records("account", &school, &old).unwrap();
    let loser = world.create("contacts", json!({"lastname": "Oak", "emailaddress1": "old@example.com"})).await;
    let survivor = contact(&world, None, "Oak").await;
    world.sandbox.merge_records("contact", &survivor, &loser).unwrap();
    let template = contacts(
        r#"emailaddress1 = "{Email}"
        parentcustomerid = { value = "{School}", lookup = "account", match = "name" }
        mshied_primaryschoolid = { value = "{Code}", lookup = "account", match = "accountnumber" }"#,
    );
    let template = template.replace("[record.fields]", "match = [[\"emailaddress1\"]]\n[record.fields]");
    world.import(&template, "ID,Email,School,Code\nS1,old@example.com,Oak High,1\n").await.succeeded();
    let held = ["contactid", "_parentcustomerid_value", "_mshied_primaryschoolid_value"];
    assert_eq!(held.map(|column| world.contact("S1")[column].clone()), [&*survivor, &school, &school]);
}

#[tokio::test(start_paused = true)]
async fn of_several_matches_the_only_active_one_is_meant_and_otherwise_all_are_named() {
    let world = World::new();
    let (inactive, active) = (contact(&world, Some("S1"), "Oak").await, contact(&world, Some("S1"), "Elm").await);
    world.sandbox.put_record("contact", &inactive, json!({"statecode": 1, "statuscode": 2})).unwrap();
    world.import(&contacts(JOB), "ID,Job\nS1,Tutor\n").await.succeeded();
    assert_eq!(json!([job(&world, &active), job(&world, &inactive)]), json!(["Tutor", null]));

    let third = contact(&world, Some("S1"), "Ash").await;
    let named = [("Oak", "Inactive", inactive), ("Elm", "Active", active), ("Ash", "Active", third)];
    let named = named.map(|(name, state, id)| format!("\"{name}\" ({state}, id {id})"));
    let advisor =
        "mshied_advisorid = { value = \"{Job}\", lookup = \"contact\", match = \"mshied_externalidentifier\" }";
    for (template, file) in [(contacts(JOB), "ID,Job\nS1,Dean\n"), (contacts(advisor), "ID,Job\nS2,S1\n")] {
        assert_mentions(&world.import(&template, file).await.error(), &[&named[0], &named[1], &named[2]]);
    }
}
