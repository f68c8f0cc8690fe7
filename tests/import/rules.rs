//! Match rules, modes, write policies, expressions and slots.

use reach_import::sandbox::{FaultKind, Faults, Options};
use serde_json::json;

use crate::support::world::{World, assert_mentions};
use crate::{NAMES, contacts};

fn with_record_option(template: &str, option: &str) -> String {
    template.replacen("[record.fields]", &format!("{option}\n[record.fields]"), 1)
}

fn matched() -> String {
    let fields = format!("{NAMES}\nemailaddress1 = \"{{Email}}\"\nbirthdate = \"{{Born}}\"");
    with_record_option(&contacts(&fields), r#"match = [["emailaddress1"], ["firstname", "lastname", "birthdate"]]"#)
}

const HEADER: &str = "ID,First,Last,Email,Born\n";

#[tokio::test(start_paused = true)]
async fn a_prospect_without_an_id_is_matched_and_gains_it() {
    let world = World::new();
    let by_email = world.create("contacts", json!({"lastname": "Old", "emailaddress1": "A@example.com"})).await;
    let by_name =
        world.create("contacts", json!({"firstname": "Bo", "lastname": "Demo", "birthdate": "2008-05-06"})).await;
    let ended = world
        .import(&matched(), format!("{HEADER}S1,Al,New,a@example.com,\nS2,Bo,Demo,b@example.com,2008-05-06\n"))
        .await;
    assert_eq!(ended.records("contact"), (0, 2, 0));
    assert_eq!(json!([world.contact("S1")["contactid"], world.contact("S2")["contactid"]]), json!([by_email, by_name]));
}

#[tokio::test(start_paused = true)]
async fn a_record_with_another_id_is_never_taken_over() {
    let world = World::new();
    let ended = world.import(&matched(), format!("{HEADER}S1,Twin,One,family@example.com,\nS2,Twin,Two,family@example.com,\n,Who,Three,family@example.com,\n,No,Key,,\n")).await;
    assert_eq!((ended.records("contact"), world.contact("S1")["lastname"].as_str()), ((2, 0, 0), Some("One")));
    assert_mentions(&ended.errors()[0].1, &["2 contact records match", "emailaddress1"]);
    assert_mentions(&ended.errors()[1].1, &["ID (", "Email (", "blank"]);
}

#[tokio::test(start_paused = true)]
async fn create_only_leaves_a_record_alone_and_update_only_makes_none() {
    let world = World::new();
    world.import(&contacts(NAMES), "ID,First,Last\nS1,A,Old\n").await.succeeded();
    let updating = world
        .import(
            &with_record_option(&contacts(NAMES), "mode = \"update-only\""),
            "ID,First,Last\nS1,A,Newer\nS2,B,New\n",
        )
        .await;
    assert_mentions(&updating.error(), &["only updates"]);
    let creating = world
        .import(
            &with_record_option(&contacts(NAMES), "mode = \"create-only\""),
            "ID,First,Last\nS1,A,Newest\nS2,B,New\n",
        )
        .await;
    assert_eq!((creating.records("contact"), world.contact("S1")["lastname"].as_str()), ((1, 0, 1), Some("Newer")));
}

#[tokio::test(start_paused = true)]
async fn fields_overwrite_fill_in_or_append() {
    let template = contacts(
        r#"firstname = { value = "{Text}", write = "on-create" }
        middlename = { value = "{Text}", write = "if-empty" }
        jobtitle = "{Text}"
        mshied_contacttype = { value = "{Type}", append = true }"#,
    );
    let world = World::new();
    world
        .import(&template, "ID,Text,Type\nS1,,Student\nS1,second,Donor\nS1,third,Student\nS2,new,\n")
        .await
        .succeeded();
    let held = |id| {
        ["firstname", "middlename", "jobtitle", "mshied_contacttype"].map(|column| world.contact(id)[column].clone())
    };
    assert_eq!(
        json!([held("S1"), held("S2")]),
        json!([[null, "second", "third", "494280002,494280011"], ["new", "new", "new", null]])
    );
}

#[tokio::test(start_paused = true)]
async fn a_lookup_can_match_several_columns_fall_back_or_create() {
    let world = World::new();
    for (name, city) in [("Central High", "North"), ("Central High", "South"), ("Unknown School", "")] {
        world.create("accounts", json!({"name": name, "address1_city": city})).await;
    }
    let school_of = async |id: &str, field: &str, cells: &str| {
        let template = contacts(&format!("parentcustomerid = {{ lookup = \"account\", {field} }}"));
        world.import(&template, format!("ID,School,City\n{id},{cells}\n{id}b,{cells}\n")).await.succeeded();
        let school =
            world.contact(id)["_parentcustomerid_value"].as_str().map(|id| world.record("account", "accountid", id));
        school.map(|school| format!("{} {}", school["name"], school["address1_city"]))
    };
    let both = r#"match = { name = "{School}", address1_city = "{City}" }"#;
    assert_eq!(school_of("S1", both, "Central High,South").await.unwrap(), r#""Central High" "South""#);
    let fallback = r#"value = "{School}", match = "name", default = "Unknown School", if_missing = "default""#;
    assert_eq!(school_of("S2", fallback, "Nowhere,").await.unwrap(), r#""Unknown School" null"#);
    assert_eq!(school_of("S3", &fallback.replace("Unknown School", ""), "Nowhere,").await, None);
    let creating = format!("{both}, if_missing = \"create\"");
    assert_eq!(school_of("S4", &creating, "Central High,West").await.unwrap(), r#""Central High" "West""#);
    assert_eq!((school_of("S5", &creating, ",").await, world.count("account")), (None, 4));
}

#[tokio::test(start_paused = true)]
async fn expressions_compute_values_and_skip_rows_and_records() {
    let template = r#"name = "Expressions"
        skip_row_if = "{Withdrawn} and not {Is Staff}"
        [virtual]
        "Is Staff" = "{Role} | lower == 'staff'"
        Phone = "({Mobile} or {Phone}) | digits"
        [[record]]
        name = "Contact"
        table = "contact"
        key = ["mshied_externalidentifier"]
        [record.fields]
        mshied_externalidentifier = "{ID}"
        lastname = { expr = "({Name} | split(','))[0] | title" }
        firstname = { expr = "({Name} | split(','))[1]" }
        mobilephone = "+1 {Phone}"
        donotemail = "{Is Staff}"
        jobtitle = { expr = "{Role} | replace('{{', '(') | substring(1, 5)" }
        [[record]]
        name = "Firm"
        table = "account"
        key = ["name"]
        skip_if = "not {Is Staff}"
        fields = { name = "{Role}" }"#;
    let world = World::new();
    let file = "ID,Name,Mobile,Phone,Role,Withdrawn\nS1,\"DEMO, Al\",,(555) 0100,{{ 7*7 }},\nS2,Solo,,,Staff,x\nS3,Gone,,,,x\n";
    let ended = world.import(template, file).await.succeeded();
    assert_eq!((ended.rows(), ended.records("account")), ((2, 0, 1), (1, 0, 0)));
    let held = |id| {
        ["firstname", "lastname", "mobilephone", "donotemail", "jobtitle"]
            .map(|column| world.contact(id)[column].clone())
    };
    assert_eq!(
        json!([held("S1"), held("S2")]),
        json!([["Al", "Demo", "+1 5550100", false, "(( 7*"], [null, "Solo", null, true, "Staff"]])
    );
}

#[tokio::test(start_paused = true)]
async fn slots_repeat_a_block_and_only_wholly_blank_ones_are_skipped() {
    let template = contacts("")
        + r#"[[record]]
        name = "Score"
        table = "mshied_testscore"
        slots = 3
        key = ["mshied_studentid", "mshied_testdate"]
        skip_if_blank = ["Date <n>", "Total <n>"]
        fields = { mshied_studentid = { record = "Contact" }, mshied_testdate = "{Date <n>}", mshied_sattotalscore = "{Total <n>}" }
        [source]
        time_zone = "America/Chicago""#;
    let file = "ID,Date 1,Total 1,Date 2,Total 2,Date 3,Total 3\nS1,2026-03-14,1200,,,2026-05-02,1300\nS2,,,,1400,,\n";
    let ended = World::new().import(&template, file).await;
    assert_eq!(ended.records("mshied_testscore"), (2, 0, 0));
    assert_mentions(&ended.error(), &["Date 2 (Score.2.mshied_testdate): blank"]);
}

fn keyless(table: &str, option: &str, fields: &str) -> String {
    format!(
        "name = \"Keyless\"\n[[record]]\nname = \"Record\"\ntable = \"{table}\"\n{option}\n[record.fields]\n{fields}"
    )
}

#[tokio::test(start_paused = true)]
async fn a_keyless_record_goes_by_the_duplicate_rules_and_sees_earlier_rows() {
    let world = World::with(Options { time_scale: Some(1.0), ..Options::default() });
    for name in ["Twin", "Other"] {
        world.create("contacts", json!({"lastname": name, "emailaddress1": "twins@example.com"})).await;
    }
    let template = keyless("contact", "", "lastname = \"{Last}\"\nemailaddress1 = \"{Email}\"");
    let ended = world
        .import(
            &template,
            "Last,Email\nOne,a@example.com\nTwo,b@example.com\nThree,a@example.com\nFour,twins@example.com\n",
        )
        .await;
    assert_eq!((ended.records("contact"), world.count("contact")), ((2, 1, 0), 4));
    assert_eq!(world.record("contact", "emailaddress1", "a@example.com")["lastname"], "Three");
    assert_mentions(
        &ended.error(),
        &["2 contact records match, under the duplicate detection rules", "\"Twin\" (Active, id "],
    );
}

#[tokio::test(start_paused = true)]
async fn unchanged_keyless_rows_share_their_requests() {
    let world = World::new();
    let template = keyless("contact", "", "lastname = \"{Last}\"\nemailaddress1 = \"{Email}\"");
    let file = crate::numbered("Last,Email", 400, |at| format!("Last{at},{at}@example.com"));
    world.import(&template, &file).await.succeeded();
    assert!(world.sandbox.stats().requests < 2 * 400 + 20, "{} requests", world.sandbox.stats().requests);
    world.sandbox.reset_stats();
    assert_eq!(world.import(&template, &file).await.records("contact"), (0, 0, 400));
    assert!(world.sandbox.stats().requests < 40, "{} requests", world.sandbox.stats().requests);
}

#[tokio::test(start_paused = true)]
async fn keyless_rows_that_asked_ahead_still_see_earlier_rows_writes() {
    let template = keyless("contact", "", "lastname = \"{Last}\"\nemailaddress1 = \"{Email}\"");
    for seed in 0..12 {
        let (world, mut random) =
            (World::with(Options { time_scale: Some(1.0), ..Options::default() }), fastrand::Rng::with_seed(seed));
        if seed % 2 == 1 {
            let kinds = [FaultKind::ExecutionLimitInBatch, FaultKind::BadGateway, FaultKind::CutOffBody];
            world.sandbox.set_faults(Faults {
                seed,
                rates: kinds.map(|kind| (kind, 0.03)).into(),
                ..Faults::default()
            });
        }
        // Long quiet stretches, in which a person is now and then added or renamed, and soon named again.
        let (mut names, mut counts, mut file) = (Vec::<u32>::new(), (0, 0, 0), String::from("Last,Email\n"));
        for _ in 0..300 {
            let person = if names.is_empty() || random.u8(..25) == 0 {
                names.len()
            } else {
                names.len() - 1 - random.usize(..names.len().min(3))
            };
            match names.get_mut(person) {
                None => {
                    names.push(0);
                    counts.0 += 1
                }
                Some(name) if random.u8(..25) == 0 => {
                    *name ^= 1;
                    counts.1 += 1
                }
                Some(_) => counts.2 += 1,
            }
            file += &format!("Name{person}-{},{person}@example.com\n", names[person]);
        }
        assert_eq!(world.import(&template, file).await.succeeded().records("contact"), counts, "seed {seed}");
        for (person, name) in names.iter().enumerate() {
            let record = world.record("contact", "emailaddress1", &format!("{person}@example.com"));
            assert_eq!(record["lastname"], format!("Name{person}-{name}"), "seed {seed}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyless_record_without_a_rule_must_be_create_only() {
    let (world, file) = (World::new(), "Name\nSame\nSame\n");
    let refused = world.import(&keyless("mshied_course", "", "mshied_name = \"{Name}\""), file).await;
    assert_mentions(&refused.message(), &["line 3", "no published duplicate detection rule", "create-only"]);
    let created =
        world.import(&keyless("mshied_course", "mode = \"create-only\"", "mshied_name = \"{Name}\""), file).await;
    assert_eq!((created.records("mshied_course"), world.count("mshied_course")), ((2, 0, 0), 2));
}

#[tokio::test(start_paused = true)]
async fn plugins_and_flows_are_bypassed_only_on_request() {
    for tables_without_bulk in [vec![], vec!["contact".into()]] {
        let world =
            World::with(Options { reject_containing: Some("Bad".into()), tables_without_bulk, ..Options::default() });
        let file = "ID,First,Last\nS1,A,Bad\nS2,B,Good\nS3,C,Bad\n";
        assert_eq!(world.import(&contacts(NAMES), file).await.rows(), (1, 2, 0));
        assert_eq!(world.sandbox.stats().flow_triggers, 1);
        world
            .import(&(contacts(NAMES) + "\n[target]\nbypass_plugins = true\nbypass_flows = true"), file)
            .await
            .succeeded();
        assert_eq!((world.count("contact"), world.sandbox.stats().flow_triggers), (3, 1));
    }
}
