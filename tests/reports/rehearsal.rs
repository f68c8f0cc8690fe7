//! Snapshots, and sandboxes that start from them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reach_import::http::{Request, Response, Transport, TransportError};
use reach_import::sandbox::{Options, Snapshot};
use serde_json::{Value, json};

use crate::support::world::{World, assert_mentions};
use crate::{Desk, PEOPLE, people};

const APPLICANTS: &str = include_str!("../../examples/admissions/applicants.toml");

const AWARDS: &str = r#"name = "Awards"
[[record]]
name = "Award"
table = "demo_award"
key = ["demo_code"]
[record.fields]
demo_code = "{Code}"
demo_kind = "{Kind}"
demo_amount = "{Amount}"
demo_serial = "{Serial}"
demo_due = "{Due}"
demo_note299 = "{Code}"
statuscode = "{Status}"
demo_fund = { value = "{Fund}", lookup = "demo_fund", match = "demo_name" }
"#;

fn label(text: &str) -> Value {
    json!({"UserLocalizedLabel": {"Label": text}})
}

fn attribute(name: &str, kind: &str, mut more: Value) -> Value {
    let common = json!({"LogicalName": name, "AttributeTypeName": {"Value": format!("{kind}Type")}, "DisplayName": label(name),
        "RequiredLevel": {"Value": "None"}, "IsValidForCreate": true, "IsValidForUpdate": true, "IsValidForRead": true});
    more.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
    more
}

fn table(name: &str, attributes: Vec<Value>) -> Value {
    json!({"definition": {"LogicalName": name, "EntitySetName": format!("{name}s"), "PrimaryIdAttribute": format!("{name}id"), "Attributes": attributes}})
}

/// What the stock tables do not have: 300 columns, gaps between options, several statuses in a state, and so on.
fn customers_schema() -> Value {
    let option = |value: i64, text, state: i64| json!({"Value": value, "Label": label(text), "State": state, "DefaultStatus": 7});
    let options = |options: &[Value]| json!({"OptionSet": {"Options": options}});
    let mut attributes = vec![
        attribute("demo_code", "String", json!({"MaxLength": 5})),
        attribute("demo_kind", "Picklist", options(&[option(900, "Grant", 0), option(4, "Loan", 0)])),
        attribute(
            "demo_amount",
            "Money",
            json!({"MinValue": 0.5, "MaxValue": 9000.0, "Precision": 4, "PrecisionSource": 0}),
        ),
        attribute("demo_serial", "BigInt", json!({"MinValue": i64::MIN, "MaxValue": i64::MAX})),
        attribute("demo_due", "DateTime", json!({"DateTimeBehavior": {"Value": "UserLocal"}})),
        attribute("demo_fund", "Lookup", json!({})),
        attribute("demo_scan", "File", json!({})),
        attribute("statecode", "State", options(&[option(0, "Open", 0), option(2, "Closed", 0)])),
        attribute(
            "statuscode",
            "Status",
            options(&[option(3, "Accepted", 0), option(7, "Offered", 0), option(9, "Paid", 2)]),
        ),
    ];
    attributes
        .extend((0..300).map(|number| attribute(&format!("demo_note{number}"), "String", json!({"MaxLength": 9}))));
    let (mut awards, mut funds) = (
        table("demo_award", attributes),
        table("demo_fund", vec![attribute("demo_name", "String", json!({"MaxLength": 50}))]),
    );
    awards["definition"]["ManyToOneRelationships"] = json!([{"ReferencingAttribute": "demo_fund", "ReferencedEntity": "demo_fund", "ReferencingEntityNavigationPropertyName": "demo_Fund"}]);
    awards["definition"]["Keys"] =
        json!([{"LogicalName": "demo_bycode", "KeyAttributes": ["demo_code"], "EntityKeyIndexStatus": "Active"}]);
    funds["rows"] = json!([{"demo_fundid": uuid::Uuid::from_u128(5), "demo_name": "Merit"}]);
    json!({"format": 1, "tables": [awards, funds], "timezonedefinitions": [{"timezonecode": 255, "standardname": "AUS Eastern Standard Time"}]})
}

fn rehearsing(snapshot: &str) -> World {
    World::with(Options {
        snapshot: Some(Arc::new(Snapshot::parse(snapshot.as_bytes()).unwrap())),
        ..Options::default()
    })
}

/// Takes a snapshot of a world's sandbox with the real command.
async fn snapshot_of(world: &World, template: &str, options: &str) -> String {
    let server = world.sandbox.listen(0, None).await.unwrap();
    let mut desk = Desk::with(&[("template.toml", template)]);
    desk.settings = vec![("DataverseUrl", server.url.clone()), ("DataverseAccessToken", "reader".into())];
    world.sandbox.reset_stats();
    desk.run(&format!("snapshot template.toml --output copy.json{options}"), 0).await;
    assert_eq!(world.sandbox.stats().write_operations, 0);
    desk.read("copy.json")
}

#[tokio::test]
async fn a_customers_own_tables_keep_their_rules_also_through_the_command() {
    let original = rehearsing(&customers_schema().to_string());
    let copy = rehearsing(&snapshot_of(&original, AWARDS, " --lookup-rows").await);
    let file = "Code,Kind,Amount,Serial,Due,Status,Fund\nA,Loan,1.2345,5000000000,2027-01-15,,Merit\nB,Grant,,,,Paid,\nC,,,,,Accepted,\n\
        TOOLONG,,,,,,\nD,Gift,,,,,\nE,,0.25,,,,\nF,,,,,,Need\n";
    for world in [original, copy] {
        let errors: Vec<_> = world.import(AWARDS, file).await.errors().into_iter().map(|(_, error)| error).collect();
        assert_eq!(errors.len(), 4, "{errors:?}");
        errors
            .iter()
            .zip(["at most 5", "\"Grant\"", "0.5 to 9000", "no demo_fund"])
            .for_each(|(error, part)| assert_mentions(error, &[part]));
        let values = |code, columns: &[&str]| {
            let record = world.record("demo_award", "demo_code", code);
            Value::from_iter(columns.iter().map(|column| record[*column].clone()))
        };
        let first = values(
            "A",
            &["demo_kind", "demo_amount", "demo_serial", "demo_due", "statuscode", "demo_note299", "_demo_fund_value"],
        );
        assert_eq!(
            first,
            json!([4, 1.2345, 5_000_000_000u64, "2027-01-14T13:00:00Z", 7, "A", uuid::Uuid::from_u128(5)])
        );
        assert_eq!(
            [values("B", &["statecode", "statuscode"]), values("C", &["statecode", "statuscode"])],
            [json!([2, 9]), json!([0, 3])]
        );
        assert_eq!(world.import(AWARDS, file).await.records("demo_award"), (0, 0, 3));
        assert_mentions(&world.import(PEOPLE, people(1)).await.message(), &["contact", "Nothing was written"]);
    }
}

#[tokio::test]
async fn a_rehearsal_ends_as_the_import_does() {
    let world = World::new();
    let rehearsal = rehearsing(&snapshot_of(&world, APPLICANTS, " --lookup-rows").await);
    for file in [
        &include_bytes!("../../examples/admissions/applicants.csv")[..],
        include_bytes!("../../examples/admissions/applicants-with-mistakes.csv"),
    ] {
        let (real, rehearsed) = (world.import(APPLICANTS, file).await, rehearsal.import(APPLICANTS, file).await);
        assert!(real.state.tally.succeeded > 0);
        assert_eq!((&rehearsed.state.tally, rehearsed.errors()), (&real.state.tally, real.errors()));
    }
}

#[tokio::test]
async fn rows_are_copied_only_if_asked_and_only_in_the_columns_in_use() {
    let world = World::new();
    world.create("accounts", json!({"name": "Sample Ridge", "telephone1": "555-0100"})).await;
    world.create("contacts", json!({"lastname": "Testerman"})).await;
    let template =
        format!("{PEOPLE}parentcustomerid = {{ value = \"{{School}}\", lookup = \"account\", match = \"name\" }}");
    let held = |snapshot: String| ["Sample Ridge", "555-0100", "Testerman"].map(|text| snapshot.contains(text));
    assert_eq!(held(snapshot_of(&world, &template, "").await), [false; 3]);
    assert_eq!(held(snapshot_of(&world, &template, " --lookup-rows").await), [true, false, false]);
}

#[tokio::test]
async fn a_rehearsal_shares_no_record_and_no_import_with_the_stock_sandbox_or_another() {
    let snapshot = snapshot_of(&World::new(), PEOPLE, "").await;
    let desk = Desk::with(&[
        ("people.toml", PEOPLE),
        ("a.csv", &people(3)),
        ("one.json", &snapshot),
        ("two.json", &format!("\u{feff}{snapshot}\r\n")),
    ]);
    let places = ["--sandbox", "--sandbox --snapshot one.json", "--snapshot two.json"];
    for (effect, imports) in [("created", 1), ("unchanged", 2)] {
        for place in places {
            assert_eq!(
                desk.json(&format!("import a.csv --template people.toml {place}"), 0).await["records"]["contact"]
                    [effect],
                3
            );
            assert_eq!(desk.json(&format!("runs {place}"), 0).await["imports"].as_array().unwrap().len(), imports);
        }
    }
    assert_mentions(&desk.run("sandbox --snapshot a.csv", 2).await, &["not a snapshot", "reach-import snapshot"]);
}

#[test]
fn a_damaged_snapshot_is_refused_with_its_fault() {
    for (pointer, value, fault) in [
        ("/format", json!(2), "format 2"),
        ("/tables/1/definition/LogicalName", json!("demo_award"), "demo_award twice"),
        ("/tables/0/definition/Attributes", json!([]), "in demo_award, the definition must have"),
        ("/tables/0/definition/Attributes/0/LogicalName", json!("a\"b"), "is not a name"),
        ("/tables/0/definition/Attributes/0/IsValidForCreate", json!("True"), "demo_code has no IsValidForCreate"),
        ("/tables/1/rows/0/demo_name", json!(7), "row 1 of demo_fund in the snapshot has no usable demo_name"),
    ] {
        let mut damaged = customers_schema();
        *damaged.pointer_mut(pointer).unwrap() = value;
        let opened = Snapshot::parse(damaged.to_string().as_bytes()).and_then(|snapshot| {
            let options = Options { snapshot: Some(snapshot.into()), ..Options::default() };
            reach_import::sandbox::Sandbox::open(options).map(drop).map_err(|error| error.to_string())
        });
        assert_mentions(&opened.unwrap_err(), &[fault]);
    }
}

/// Notes the size of the largest reply.
struct Weighing(Arc<dyn Transport>, AtomicUsize);

#[async_trait::async_trait]
impl Transport for Weighing {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.0.send(request).await.inspect(|reply| _ = self.1.fetch_max(reply.body().len(), Ordering::Relaxed))
    }
}

#[tokio::test(start_paused = true)]
async fn records_with_long_stored_texts_are_read_a_few_at_a_time() {
    let columns = [("demo_code", "String", 5), ("demo_essay", "Memo", 1 << 20)];
    let columns = columns.map(|(name, kind, length)| attribute(name, kind, json!({"MaxLength": length})));
    let mut world = rehearsing(&json!({"format": 1, "tables": [table("demo_award", columns.into())]}).to_string());
    let template = AWARDS.split("demo_kind").next().unwrap().to_owned() + "demo_essay = \"{Essay}\"";
    let file = |essay: &str| (0..300).fold("Code,Essay\n".to_owned(), |file, n| file + &format!("A{n},{essay}\n"));
    world.import(&template, file(&"x".repeat(200_000))).await.succeeded();
    let transport = Arc::new(Weighing(world.transport.clone(), 0.into()));
    world.transport = transport.clone();
    assert_eq!(world.import(&template, file("Short")).await.records("demo_award"), (0, 300, 0));
    assert!(transport.1.load(Ordering::Relaxed) < 30_000_000, "{:?} of the 60 MB came in one reply", transport.1);
}
