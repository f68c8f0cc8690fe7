//! Over seeded nights, delta imports on a host that crashes leave the records that full imports leave.
//!
//! `DELTA_SEEDS=N` tries more.

use std::collections::HashMap;
use std::time::Duration;

use fastrand::Rng;
use reach_import::jobs::{Kind, Submission};

use crate::strict_world;
use crate::support::bad_queue::Host;
use crate::support::world::{World, submission};

const NIGHTS: usize = 8;
const HEADER: &str = "ID,Last,City,Email,School,Code,Date,Test,Guardian";

const TEMPLATE: &str = r#"name = "Applicants"
[[record]]
name = "Contact"
table = "contact"
key = ["mshied_externalidentifier"]
match = [["emailaddress1"]]
[record.fields]
mshied_externalidentifier = "{ID}"
lastname = "{Last}"
firstname = { value = "{Last}", write = "if-empty" }
address1_city = { value = "{City}", blank = "clear" }
emailaddress1 = "{Email}"
parentcustomerid = { record = "School" }

[[record]]
name = "School"
table = "account"
key = ["name"]
skip_if_blank = ["School"]
fields = { name = "{School}", accountnumber = "{Code}" }

[[record]]
name = "Score"
table = "mshied_testscore"
key = ["mshied_studentid", "mshied_testdate"]
skip_if_blank = ["Date"]
fields = { mshied_studentid = { record = "Contact" }, mshied_testdate = "{Date}", mshied_name = "{Test}" }

[[record]]
name = "Guardian"
table = "contact"
key = ["emailaddress1"]
skip_if_blank = ["Guardian"]
fields = { emailaddress1 = "{Guardian}", lastname = "Guardian" }

[source]
time_zone = "America/Chicago"
"#;

type Row = [String; 9];

fn row(random: &mut Rng, tangle: f64) -> Row {
    let (person, school, other) = (random.usize(..20), random.usize(..4), random.usize(..24));
    let mut unless = |chance: f64, usual: &str, rare: &str| if random.f64() < chance { rare } else { usual }.to_owned();
    let name = format!("Name{}", other % 3);
    let name = unless(0.03, &name, &"x".repeat(51));
    let id = unless(0.1, &format!("Sé{person}"), &format!("SE{person}"));
    [
        unless(tangle, &id, ""),
        unless(0.05, &name, "Refused"),
        unless(0.3, ["Oslo", "Lima"][other % 2], ""),
        unless(0.1, &format!("p{person}@example.org"), ""),
        unless(0.3, &format!("School{school}"), ""),
        unless(0.06, "1", "2"),
        unless(0.4, ["2026-03-14", "2026-06-06"][other / 12], ""),
        unless(0.05, ["SAT", "ACT"][other / 3 % 2], "Refused"),
        unless(tangle / 2.0, "", &format!("p{other}@example.org")),
    ]
}

/// Changes, adds, drops and moves a few rows.
fn edit(rows: &mut Vec<Row>, random: &mut Rng, tangle: f64) {
    for _ in 0..random.usize(..5) {
        let (at, other, fresh) = (random.usize(..rows.len()), random.usize(..rows.len()), row(random, tangle));
        match random.u8(..5) {
            0 => rows.insert(at, fresh),
            1 if rows.len() > 5 => drop(rows.remove(at)),
            2 => rows.swap(at, other),
            _ => {
                let column = random.usize(1..fresh.len());
                rows[at][column].clone_from(&fresh[column]);
            }
        }
    }
}

/// Every record as text, with its links spelt out.
fn records(world: &World) -> Vec<String> {
    let contact = [
        "mshied_externalidentifier",
        "firstname",
        "lastname",
        "address1_city",
        "emailaddress1",
        "_parentcustomerid_value",
    ];
    let tables = [
        ("account", &["name", "accountnumber"][..]),
        ("contact", &contact),
        ("mshied_testscore", &["_mshied_studentid_value", "mshied_testdate", "mshied_name"]),
    ];
    let mut texts = HashMap::new();
    for (table, columns) in tables {
        for record in world.sandbox.rows(table) {
            let values = columns.iter().map(|column| record[*column].to_string());
            let text =
                format!("{:?}", values.map(|value| texts.get(&value).cloned().unwrap_or(value)).collect::<Vec<_>>());
            texts.insert(record[&format!("{table}id")].to_string(), text.replace(['"', '\\'], ""));
        }
    }
    let mut texts: Vec<_> = texts.into_values().collect();
    texts.sort();
    texts
}

/// Returns how many rows were skipped, and of how many.
async fn run(seed: u64) -> (u32, u32) {
    let mut random = Rng::with_seed(seed);
    let (full, delta) = (strict_world(), strict_world().set("SafeWindowSeconds", 20).set("BatchSize", 7));
    let tangle = [0.0, 0.06][seed as usize % 2];
    let mut history = vec![(0..24).map(|_| row(&mut random, tangle)).collect::<Vec<_>>()];
    let (mut skipped, mut total) = (0, 0);
    for night in 0..NIGHTS {
        let mut rows = history[history.len().saturating_sub(if random.u8(..4) == 0 { 2 } else { 1 })].clone();
        edit(&mut rows, &mut random, tangle);
        history.push(rows.clone());
        if random.u8(..4) == 0 {
            rows.retain(|_| random.u8(..3) == 0);
        }
        let file = rows.iter().fold(format!("{HEADER}\n"), |file, row| file + &row.join(",") + "\n");
        let row_limit = (random.u8(..10) == 0).then_some(8);
        let kind = if random.u8(..10) == 0 { Kind::DryRun } else { Kind::Import };
        let expected = full.run(Submission { row_limit, kind, ..submission(TEMPLATE, &file) }).await;
        assert_eq!(expected.state.halt(), None);

        let template = format!("delta = {}\n{TEMPLATE}", random.u8(..15) > 0);
        let submission = Submission { row_limit, kind, full: random.u8(..15) == 0, ..submission(&template, &file) };
        let id = delta.submit(submission).await.tracking_id;
        Host { world: &delta, random: random.fork(), window: Duration::from_secs(20) }.run(&[id]).await;
        let state = delta.runs().state(id).await.unwrap().unwrap();
        assert_eq!((state.halt(), state.tally.finished()), (None, expected.state.tally.finished()), "seed {seed}");
        let (found, wanted) = (records(&delta), records(&full));
        let wrong: Vec<_> = found.iter().filter(|record| !wanted.contains(record)).collect();
        assert!(found == wanted, "seed {seed}, night {night}: {wrong:?}\n{file}");
        (skipped, total) = (skipped + state.tally.skipped, total + state.tally.finished());
    }
    (skipped, total)
}

#[tokio::test(start_paused = true)]
async fn delta_imports_leave_what_full_imports_leave() {
    let (mut skipped, mut total) = (0, 0);
    for seed in 0..std::env::var("DELTA_SEEDS").map_or(16, |seeds| seeds.parse().unwrap()) {
        let rows = run(seed).await;
        (skipped, total) = (skipped + rows.0, total + rows.1);
    }
    println!("{skipped} of {total} rows skipped");
    assert!(skipped * 8 > total, "only {skipped} of {total} rows were skipped");
}
