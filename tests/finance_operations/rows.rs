//! What rows do to records.

use reach_import::jobs::{Kind, Submission};
use serde_json::json;

use crate::support::world::{World, assert_mentions, submission};
use crate::{GROUPS, PAYMENT_ROWS, PAYMENTS, STUDENT_ROWS, STUDENTS, minimal, picky, template};

#[tokio::test(start_paused = true)]
async fn the_counts_are_the_services_own() {
    let world = World::new();
    let first = world.import(&minimal(), "ID,Name\nA,One\nB,Two\n").await.succeeded();
    let second = world.import(&minimal(), "ID,Name\nB,Two\nC,Three\nC,Three\n").await.succeeded();
    assert_eq!((first.records(GROUPS), second.records(GROUPS)), ((2, 0, 0), (1, 1, 1)));
    assert_eq!(world.groups(), ["A=One", "B=Two", "C=Three"]);
    assert_eq!(world.sandbox.executions().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_blank_cell_leaves_a_value_alone_unless_it_clears() {
    let world = World::new();
    world.import(&minimal(), "ID,Name\nA,One\nB,Two\n").await.succeeded();
    world.import(&minimal(), "ID,Name\nA,\nB,New\n").await.succeeded();
    assert_eq!(world.groups(), ["A=One", "B=New"]);
    let clearing = minimal().replace("\"{Name}\"", "{ value = \"{Name}\", blank = \"clear\" }");
    world.import(&clearing, "ID,Name\nA,\nB,Newer\n").await.succeeded();
    assert_eq!(world.groups(), ["A=", "B=Newer"]);
    assert_eq!(world.sandbox.executions().len(), 1 + 2 + 1);
}

#[tokio::test(start_paused = true)]
async fn any_mix_of_repeats_blanks_and_refusals_ends_as_if_applied_row_by_row() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = picky().set("RowBatchSize", random.u32(3..60));
        let (mut file, mut failed) = ("ID,Name,Terms\n".to_owned(), Vec::new());
        let mut model = std::collections::BTreeMap::<_, [&str; 2]>::new();
        for line in 2..42 {
            let id = random.choice(["a", "A", "b", "c", "d", "e"]).unwrap();
            let cells = [["", "x", "y", "BAD"], ["", "", "N10", "N30"]].map(|texts| random.choice(texts).unwrap());
            file += &format!("{id},{}\n", cells.join(","));
            if cells[0] == "BAD" {
                failed.push(line);
                continue;
            }
            let record = model.entry(id.to_lowercase()).or_default();
            record.iter_mut().zip(cells).filter(|(_, cell)| !cell.is_empty()).for_each(|(held, cell)| *held = cell);
        }
        let ended = world.import(&template("", "PAYMENTTERMID = \"{Terms}\""), &file).await;
        let held =
            world.sandbox.entity_rows(GROUPS).into_iter().map(|row| json!([row["Description"], row["PaymentTermId"]]));
        assert_eq!(
            held.collect::<Vec<_>>(),
            model.values().map(|cells| json!(cells)).collect::<Vec<_>>(),
            "seed {seed}"
        );
        assert_eq!(ended.errors().into_iter().map(|(line, _)| line).collect::<Vec<_>>(), failed, "seed {seed}");
        let (created, updated, unchanged) = ended.records(GROUPS);
        assert_eq!((created, created + updated + unchanged), (model.len() as u64, 40 - failed.len() as u64));
    }
}

#[tokio::test(start_paused = true)]
async fn text_arrives_as_it_is_in_both_formats() {
    let text = "a,b;\"c\" <&> 'd'\te\nf ]]> Zoë 日本 🎓";
    for format in ["XML-Element", "XML-Attribute"] {
        let world = World::new();
        let file = format!("ID,Name\n\"A,&\",\"{}\"\nB,bell\u{7}\n", text.replace('"', "\"\""));
        let ended = world.import(&template(&format!("format = \"{format}\""), ""), file).await;
        assert_eq!(world.groups(), [format!("A,&={text}")]);
        assert_mentions(&ended.error(), &["Name (Group.DESCRIPTION)", "U+0007"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_value_fails_its_row_before_anything_of_it_is_sent() {
    let world = World::new();
    let bad = "S-1,Name,,TOO-LONG-A-GROUP,x,1,N\nS-2,Name,,G,x,lots,N\n,Name,,G,x,1,N\n";
    let ended = world.import(STUDENTS, format!("{}\n{bad}", STUDENT_ROWS.lines().next().unwrap())).await;
    assert_eq!(ended.rows(), (0, 3, 0));
    assert_mentions(&ended.errors()[0].1, &["TOO-LONG-A-GROUP", "at most 10"]);
    assert!(world.sandbox.executions().is_empty());
}

#[tokio::test(start_paused = true)]
async fn entities_run_in_the_services_sequence_and_values_are_typed() {
    let world = World::new();
    let ended = world.import(STUDENTS, STUDENT_ROWS).await.succeeded();
    assert_eq!(ended.records("Customers V3"), (5, 0, 0));
    let chen = &world.sandbox.entity_rows("Customers V3")[2];
    assert_eq!(
        json!([chen["CreditLimit"], chen["OnHoldStatus"], chen["CustomerGroupId"]]),
        json!([2500.5, "All", "GR"])
    );
    assert_eq!(world.sandbox.executions().len(), 2, "one row lacks an email address");

    world.import(&template("", "ISSALESTAXINCLUDEDINPRICE = \"{Tax}\""), "ID,Name,Tax\nA,x,true\n").await.succeeded();
    assert_eq!(world.sandbox.entity_rows(GROUPS)[0]["IsSalesTaxIncludedInPrice"], "Yes");
}

#[tokio::test(start_paused = true)]
async fn a_row_does_not_overtake_the_one_that_it_refers_to() {
    let key = "key = [\"CUSTOMERGROUPID\"]";
    let template = STUDENTS.replace(key, &format!("{key}\nskip_if_blank = [\"Group Name\"]"));
    let rows = "S1,A,a@example.edu,G,Old,1,N\nS2,B,,H,New,1,N\nS3,C,c@example.edu,h,,1,N\n";
    let ended = World::new().import(&template, format!("{}\n{rows}", STUDENT_ROWS.lines().next().unwrap())).await;
    assert_eq!(ended.succeeded().rows(), (3, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_composite_gathers_each_documents_lines() {
    let world = picky();
    let ended = world.import(PAYMENTS, format!("{PAYMENT_ROWS}PAY-0115,2,5,1/15/2027,BAD\n")).await;
    assert_eq!((ended.rows(), world.sandbox.executions().len()), ((3, 1, 0), 1));
    assert_mentions(&ended.error(), &["Payment was refused", "Written: Journal"]);
    let lines = world.sandbox.entity_rows("Customer payment journal line");
    assert_eq!((lines.len(), &lines[0]["TransactionDate"]), (3, &json!("2027-01-14T12:00:00Z")));
    let data = crate::packages::unzip(world.stored_file("package.zip").await, "CustomerPaymentJournalHeaderEntity.xml");
    let document = roxmltree::Document::parse(&data).unwrap();
    let journals = document.root_element().children().filter(|node| node.is_element());
    let lines_of = |journal: roxmltree::Node| journal.children().filter(|node| node.is_element()).count();
    assert_eq!(journals.map(lines_of).collect::<Vec<_>>(), [2, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_checks_values_and_only_reads() {
    let world = World::with(reach_import::sandbox::Options { keep_log: true, ..Default::default() });
    let rows = submission(&minimal(), "ID,Name\nA,One\nMUCH-TOO-LONG,Two\n");
    let ended = world.run(Submission { kind: Kind::DryRun, ..rows }).await;
    assert_eq!(ended.rows(), (1, 1, 0));
    assert_mentions(&ended.state.warnings.concat(), &["checks values only"]);
    assert!(ended.state.tally.records.is_empty() && world.sandbox.log().iter().all(|request| request.method == "GET"));
    assert!(!world.stored().await.keys().any(|path| path.contains("packages")));
}
