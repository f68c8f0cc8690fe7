//! The Common App and SAT examples, which describe the same students.

use serde_json::{Value, json};

use crate::support::world::{Ended, World};

type Example = (&'static str, &'static str);

const COMMON_APP: Example = (
    include_str!("../../examples/common-app/first-year.toml"),
    include_str!("../../examples/common-app/first-year.csv"),
);
const SAT: Example = (include_str!("../../examples/sat/scores.toml"), include_str!("../../examples/sat/scores.txt"));

async fn import(world: &World, (template, file): Example) -> Ended {
    world.import(template, file).await.succeeded()
}

/// Each contact with its scores, without ids and stamps.
fn students(world: &World) -> Vec<String> {
    let plain = |record: &crate::support::world::Record| {
        let is_data = |(name, value): &(&String, &Value)| {
            !["@odata.etag", "versionnumber", "createdon", "modifiedon"].contains(&name.as_str())
                && value.as_str().is_none_or(|text| text.parse::<uuid::Uuid>().is_err())
        };
        format!("{:?}", record.iter().filter(is_data).collect::<Vec<_>>())
    };
    let scores = world.sandbox.rows("mshied_testscore");
    let student = |contact: &crate::support::world::Record| {
        let own = scores.iter().filter(|score| score["_mshied_studentid_value"] == contact["contactid"]);
        let mut own: Vec<_> = own.map(plain).collect();
        own.sort();
        assert!(!own.is_empty() || contact["mshied_externalidentifier"] == "90000021");
        plain(contact) + &own.concat()
    };
    let mut students: Vec<_> = world.sandbox.rows("contact").iter().map(student).collect();
    students.sort();
    students
}

#[tokio::test(start_paused = true)]
async fn either_order_gives_the_same_students_and_a_second_import_writes_nothing() {
    let mut results = Vec::new();
    for order in [[COMMON_APP, SAT], [SAT, COMMON_APP]] {
        let world = World::new();
        for example in order {
            import(&world, example).await;
        }
        // 20 are in both files, 3 have only applied, and 6 have only sent scores.
        assert_eq!(world.count("contact"), 29);
        let versions = || ["contact", "mshied_testscore", "customeraddress"].map(|table| world.sandbox.rows(table));
        let before = versions();
        for example in order {
            let counts = import(&world, example).await.state.tally.records;
            assert!(counts.values().all(|count| count.created + count.updated == 0), "{counts:?}");
        }
        assert!(before == versions());
        results.push(students(&world));
    }
    assert_eq!(results[0], results[1]);
}

#[tokio::test(start_paused = true)]
async fn every_application_has_twelve_or_more_related_records() {
    let (world, mut lines) = (World::new(), COMMON_APP.1.lines());
    let header = lines.next().unwrap();
    assert!(header.split(',').count() > 120);
    for line in lines.filter(|line| line.contains("Submitted")) {
        let counts = world.import(COMMON_APP.0, format!("{header}\n{line}")).await.succeeded().state.tally.records;
        let records: u64 = counts.values().map(|count| count.created + count.updated + count.unchanged).sum();
        assert!(records > 12, "{records}: {line}");
    }
    let ada = world.contact("90000001");
    assert_eq!(
        json!([
            ada["mobilephone"],
            ada["telephone1"],
            ada["address1_postalcode"].as_str().unwrap()[5..],
            ada["address2_line1"]
        ]),
        json!(["+1 312-555-0101", null, "-0001", "PO Box 10"])
    );
    assert_eq!(world.contact("90000005")["telephone1"], "+1 312-555-0105");
    assert_eq!(world.count("mshied_extracurricularactivities"), 12);
}

#[tokio::test(start_paused = true)]
async fn all_six_score_slots_are_read() {
    let (world, first_line) = (World::new(), SAT.1.lines().next().unwrap());
    assert_eq!(import(&world, (SAT.0, first_line)).await.records("mshied_testscore"), (6, 0, 0));
    for score in world.sandbox.rows("mshied_testscore") {
        let part = |name: &str| score[name].as_i64().unwrap();
        let sections = part("mshied_satmathsection") + part("mshied_satevidencebasedreadingandwritingsection");
        assert_eq!(part("mshied_sattotalscore"), sections);
    }
}
