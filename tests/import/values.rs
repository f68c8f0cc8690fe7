//! Every column type: what is written, and that a second import finds it unchanged.

use serde_json::{Value, json};

use crate::support::world::{World, assert_mentions};
use crate::{contacts, courses};

/// Imports one cell twice, and returns what the sandbox holds.
async fn stored(world: &World, template: &str, cell: &str, table: &str, column: &str) -> Value {
    let file = format!("ID,Cell\nS1,\"{cell}\"\n");
    world.import(template, &file).await.succeeded();
    let writes = world.sandbox.stats().write_requests;
    world.import(template, &file).await.succeeded();
    assert_eq!(world.sandbox.stats().write_requests, writes, "{cell} was written again");
    world.sandbox.rows(table)[0][column].clone()
}

async fn on_contact(column: &str, cell: &str) -> Value {
    stored(&World::new(), &contacts(&format!("{column} = \"{{Cell}}\"")), cell, "contact", column).await
}

async fn refusal(column: &str, cell: &str) -> String {
    let world = World::new();
    let ended = world.import(&contacts(&format!("{column} = \"{{Cell}}\"")), format!("ID,Cell\nS1,\"{cell}\"\n")).await;
    assert_eq!(world.count("contact"), 0);
    ended.error()
}

#[tokio::test(start_paused = true)]
async fn each_type_takes_the_usual_spellings() {
    for (column, cell, expected) in [
        ("firstname", "  Zoë ", json!("Zoë")),
        ("description", "two\nlines", json!("two\nlines")),
        ("numberofchildren", "1,200", json!(1200)),
        ("numberofchildren", "3.00", json!(3)),
        ("creditlimit", "$12,345.60", json!(12345.6)),
        ("address1_latitude", "47.639583", json!(47.63958)),
        ("donotemail", "Y", json!(true)),
        ("donotemail", "do not allow", json!(true)),
        ("donotemail", "0", json!(false)),
        ("birthdate", "14 March 2009", json!("2009-03-14")),
        ("birthdate", "2009-03-14T23:30:00-08:00", json!("2009-03-14")),
        ("sandbox_interviewtime", "2026-10-15 14:30", json!("2026-10-15T14:30:00Z")),
        ("gendercode", "female", json!(2)),
        ("gendercode", "1", json!(1)),
        ("mshied_ethnicgroup", "Don't Know", json!(494280002)),
        ("mshied_contacttype", "Student; alumni", json!("494280001,494280011")),
        ("mshied_contacttype", "494280011,Donor,Donor", json!("494280002,494280011")),
    ] {
        let held = on_contact(column, cell).await;
        assert!(held == expected || (held.is_number() && held.as_f64() == expected.as_f64()), "{cell} became {held}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_does_not_fit_fails_its_row_and_says_why() {
    let long = "x".repeat(51);
    for (column, cell, mentions) in [
        ("firstname", &*long, &["Cell (Contact.firstname)", "51 characters", "at most 50"][..]),
        ("firstname", &"😀".repeat(26), &["52 characters"]),
        ("gendercode", "Femail", &["\"Femail\"", "nearest are \"Female\""]),
        ("mshied_contacttype", "Student;Pupil", &["\"Pupil\""]),
        ("numberofchildren", "2.5", &["whole number"]),
        ("numberofchildren", "-1", &["range of 0 to"]),
        ("creditlimit", "10.0051", &["2 decimal places", "round = true"]),
        ("donotemail", "perhaps", &["\"perhaps\""]),
        ("birthdate", "1700-01-01", &["1753"]),
    ] {
        assert_mentions(&refusal(column, cell).await, mentions);
    }
}

#[tokio::test(start_paused = true)]
async fn decimals_are_exact_and_rounded_only_on_request() {
    let credits = |options: &str| courses(&format!("mshied_credits = {{ value = \"{{Cell}}\"{options} }}"));
    assert_eq!(
        stored(&World::new(), &credits(""), "99999999999.99", "mshied_course", "mshied_credits").await.as_f64(),
        Some(99999999999.99)
    );
    assert_eq!(
        stored(&World::new(), &credits(", round = true"), "2.6650", "mshied_course", "mshied_credits").await.as_f64(),
        Some(2.67)
    );
}

#[tokio::test(start_paused = true)]
async fn a_date_in_a_user_local_column_starts_its_day_in_the_templates_zone() {
    let template = courses("mshied_startdate = \"{Cell}\"");
    for (source, cell, expected) in [
        ("time_zone = \"America/Chicago\"", "2016-10-15", "2016-10-15T05:00:00Z"),
        ("time_zone = \"Asia/Tokyo\"", "2016-10-15", "2016-10-14T15:00:00Z"),
        ("time_zone = \"Asia/Tokyo\"", "2016-10-15 08:30", "2016-10-14T23:30:00Z"),
        ("time_zone = \"Asia/Tokyo\"", "2016-10-15T08:30:00Z", "2016-10-15T08:30:00Z"),
    ] {
        let template = format!("{template}\n[source]\n{source}");
        assert_eq!(stored(&World::new(), &template, cell, "mshied_course", "mshied_startdate").await, expected);
    }
    let template = template + "\n[source]\ntime_zone = \"America/Chicago\"";
    let twice_that_night = World::new().import(&template, "ID,Cell\nC1,2026-11-01 01:30\n").await;
    assert_mentions(&twice_that_night.error(), &["America/Chicago", "UTC offset"]);
}

#[tokio::test(start_paused = true)]
async fn one_date_settles_the_order_of_the_others_even_past_the_limit() {
    let world = World::new();
    let mut submission = crate::support::world::submission(
        &contacts("birthdate = \"{Born}\""),
        "ID,Born\nS1,02.04.2026\nS2,14.04.2026\n",
    );
    submission.row_limit = Some(1);
    assert_eq!(world.run(submission).await.rows(), (1, 0, 0));
    assert_eq!((world.contact("S1")["birthdate"].as_str(), world.count("contact")), (Some("2026-04-02"), 1));
}

#[tokio::test(start_paused = true)]
async fn dates_and_numbers_that_read_two_ways_are_refused_until_the_template_decides() {
    for (field, file, setting, expected) in [
        ("birthdate", "ID;Cell\nS1;03/04/2026\n", "date_format = \"%d/%m/%Y\"", json!("2026-04-03")),
        ("numberofchildren", "ID;Cell\nS1;1.234\n", "decimal_mark = \",\"", json!(1234)),
    ] {
        let (world, template) = (World::new(), contacts(&format!("{field} = \"{{Cell}}\"")));
        assert_mentions(
            &world.import(&template, file).await.message(),
            &["Cell", "line 2", setting.split(' ').next().unwrap()],
        );
        assert_eq!(world.count("contact"), 0);
        world.import(&format!("{template}\n[source]\n{setting}"), file).await.succeeded();
        assert_eq!(world.contact("S1")[field], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn every_encoding_gives_the_same_text() {
    let text = "ID,Cell\nS1,Zoë\nS2,山田\n";
    let utf16 = |bom: [u8; 2], bytes: fn(u16) -> [u8; 2]| {
        bom.into_iter().chain(text.encode_utf16().flat_map(bytes)).collect::<Vec<_>>()
    };
    let unicode = [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16([0xff, 0xfe], u16::to_le_bytes),
        utf16([0xfe, 0xff], u16::to_be_bytes),
    ];
    for file in unicode.into_iter().chain([b"ID,Cell\nS1,Zo\xeb\n".to_vec()]) {
        let world = World::new();
        let source = if file.ends_with(b"\xeb\n") { "[source]\nencoding = \"windows-1252\"" } else { "" };
        world.import(&(contacts("firstname = \"{Cell}\"\n") + source), &file).await.succeeded();
        assert_eq!(world.contact("S1")["firstname"], "Zoë");
        assert!(file.ends_with(b"\xeb\n") || world.contact("S2")["firstname"] == "山田");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_record_can_be_inactive_and_a_status_implies_its_state() {
    for (column, active, inactive) in [("statecode", "Active", "Inactive"), ("statuscode", "1", "Inactive")] {
        let (world, template) = (World::new(), courses(&format!("{column} = \"{{Cell}}\"")));
        let state = || {
            world.sandbox.rows("mshied_course").iter().map(|row| json!([row["statecode"], row["statuscode"]])).next()
        };
        assert_eq!(
            world.import(&template, format!("ID,Cell\nC1,{inactive}\n")).await.records("mshied_course"),
            (1, 0, 0)
        );
        assert_eq!(state(), Some(json!([1, 2])));
        assert_eq!(
            world.import(&template, format!("ID,Cell\nC1,{inactive}\n")).await.records("mshied_course"),
            (0, 0, 1)
        );
        assert_eq!(
            world.import(&template, format!("ID,Cell\nC1,{active}\n")).await.records("mshied_course"),
            (0, 1, 0)
        );
        assert_eq!(state(), Some(json!([0, 1])));
    }
    let mismatch = World::new()
        .import(&contacts("statuscode = \"{B}\"\nstatecode = \"{A}\""), "ID,A,B\nS1,Active,Inactive\n")
        .await;
    assert_mentions(&mismatch.error(), &["another state"]);
}

#[tokio::test(start_paused = true)]
async fn owners_and_customers_point_to_any_of_their_tables() {
    for (column, table, by, cell) in [
        ("ownerid", "team", "name", "Admissions"),
        ("ownerid", "systemuser", "internalemailaddress", "counselor@example.edu"),
        ("parentcustomerid", "account", "name", "Acme"),
    ] {
        let world = World::new();
        world.create("accounts", json!({"name": "Acme"})).await;
        let template =
            contacts(&format!("{column} = {{ value = \"{{Cell}}\", lookup = \"{table}\", match = \"{by}\" }}"));
        let link = stored(&world, &template, cell, "contact", &format!("_{column}_value")).await;
        assert_eq!(link, world.record(table, by, cell)[&format!("{table}id")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_secured_column_is_always_sent() {
    let (world, template) = (World::new(), contacts("governmentid = \"{Cell}\""));
    assert_eq!(world.import(&template, "ID,Cell\nS1,123\n").await.records("contact"), (1, 0, 0));
    assert_eq!(world.import(&template, "ID,Cell\nS1,456\n").await.records("contact"), (0, 1, 0));
    assert_eq!(world.contact("S1")["governmentid"], "456");
}

#[tokio::test(start_paused = true)]
async fn a_default_goes_through_the_dataset_and_an_unlisted_code_is_not_guessed() {
    let template = contacts(
        "gendercode = { value = \"{G}\", dataset = \"G\", default = \"F\" }\n[datasets.G]\nM = \"Male\"\nF = 2\nX = \"\"",
    );
    let world = World::new();
    let ended = world.import(&template, "ID,G\nS1,m\nS2,\nS3,X\nS4,Male\nS5,1\n").await;
    assert_eq!(
        ["S1", "S2", "S3", "S4"].map(|id| world.contact(id)["gendercode"].as_i64()),
        [Some(1), Some(2), None, Some(1)]
    );
    assert_mentions(&ended.error(), &["\"1\" is not in the dataset G"]);
}

#[tokio::test(start_paused = true)]
async fn a_blank_keeps_a_value_unless_the_field_clears_it() {
    let world = World::new();
    world.create("accounts", json!({"name": "Acme"})).await;
    let template = contacts(
        r#"firstname = "Dr {A}"
        description = { value = "{A}", blank = "clear" }
        parentcustomerid = { value = "{A}", lookup = "account", match = "name", blank = "clear" }"#,
    );
    assert_eq!(world.import(&template, "ID,A\nS1,Acme\nS2,Acme\nS3,\n").await.records("contact"), (3, 0, 0));
    assert_eq!(world.import(&template, "ID,A\nS1,\nS2,\nS3,\n").await.records("contact"), (0, 2, 1));
    let contact = world.contact("S1");
    assert_eq!(
        json!([contact["firstname"], contact["description"], contact["_parentcustomerid_value"]]),
        json!(["Dr Acme", null, null])
    );
}
