//! A wrong template or a malformed file writes nothing, and a bad row costs only that row.

use reach_import::jobs::{Kind, Submission};
use reach_import::run::Status;
use reach_import::sandbox::Options;
use reach_import::template::Template;

use crate::support::world::{World, assert_mentions, submission};
use crate::{NAMES, contacts, numbered, people};

async fn refusal(template: &str, file: &str) -> String {
    if let Err(error) = Template::parse(template) {
        return error.to_string();
    }
    let world = World::new();
    let ended = world.import(template, file).await;
    assert_eq!((ended.state.status(), world.sandbox.stats().write_requests), (Status::Failed, 0));
    ended.message()
}

#[tokio::test(start_paused = true)]
async fn a_template_mistake_names_its_line_and_suggests_the_remedy() {
    for (field, mentions) in [
        ("fristname = \"{First}\"", &["line 8", "Did you mean \"firstname\"?"][..]),
        ("Email = \"{First}\"", &["line 8", "Did you mean \"emailaddress1\"?"]),
        ("firstname = { valeu = \"{First}\" }", &["line 8", "Did you mean \"value\"?"]),
        ("firstname = { value = \"{First}\", blank = \"claer\" }", &["line 8", "Did you mean \"clear\"?"]),
        ("firstname = \"{First\"", &["line 8", "brace"]),
        ("firstname = \"{First}", &["line 8"]),
        ("firstname = \"{Frist}\"", &["\"Frist\"", "First"]),
        ("fullname = \"{First}\"", &["line 8", "read-only"]),
        ("gendercode = \"Mail\"", &["line 8", "\"Male\""]),
        (
            "gendercode = { value = \"{First}\", dataset = \"Gendr\" }\n[datasets.Gender]",
            &["line 8", "Did you mean \"Gender\"?"],
        ),
        ("gendercode = { value = \"{First}\", dataset = \"G\" }\n[datasets.G]\nM = \"Mal\"", &["line 10", "\"Mal\""]),
        ("parentcustomerid = \"{First}\"", &["line 8", "is a lookup"]),
        (
            "parentcustomerid = { value = \"{First}\", lookup = \"acount\", match = \"name\" }",
            &["Did you mean \"account\"?"],
        ),
        (
            "parentcustomerid = { value = \"{First}\", lookup = \"account\", match = \"nme\" }",
            &["Did you mean \"name\"?"],
        ),
        ("parentcustomerid = { record = \"Contcat\" }", &["line 8", "Did you mean \"Contact\"?"]),
        ("firstname = { expr = \"First | upper\" }", &["line 8", "Write a column as {First}"]),
        ("firstname = { expr = \"{First} | uper\" }", &["line 8", "uper"]),
        ("firstname = { expr = \"'Dr {First}'\" }", &["line 8", "inside quotes"]),
        ("[virtual]\nA = \"{B}\"\nB = \"{A}\"", &["line 9", "depends on itself"]),
        ("[source]\ntime_zone = \"America/Chicgo\"", &["line 9", "America/Chicago\"?"]),
    ] {
        assert_mentions(&refusal(&contacts(field), &people(1)).await, mentions);
    }
    for table in ["contacts", "Contact", "x')/$ref?"] {
        let message = refusal(&contacts(NAMES).replace("\"contact\"", &format!("\"{table}\"")), &people(1)).await;
        assert_mentions(
            &message,
            &["line 4", "no table", if table.contains('$') { table } else { "Did you mean \"contact\"?" }],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn all_of_a_templates_mistakes_come_at_once() {
    assert_mentions(
        &refusal(&contacts("fristname = \"{First}\"\nlsatname = \"{Last}\""), &people(1)).await,
        &["line 8", "line 9"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_unmapped_required_column_is_only_a_warning() {
    let ended = World::new().import(&contacts("firstname = \"{First}\""), people(1)).await.succeeded();
    assert_eq!(
        ended.state.warnings,
        ["Template line 4: contact.lastname is required but not mapped, so new records will lack it."]
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_that_breaks_at_its_very_end_writes_nothing() {
    assert_mentions(
        &refusal(&contacts(NAMES), &(people(30_000) + "S,\"Open,Quote\n")).await,
        &["30002", "quot", "Nothing was written"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_with_only_a_header_succeeds_with_no_rows() {
    let ended = World::new().import(&contacts(NAMES), people(0)).await;
    assert_eq!((ended.state.status(), ended.rows()), (Status::Succeeded, (0, 0, 0)));
}

#[tokio::test(start_paused = true)]
async fn rows_that_the_server_refuses_cost_no_other_row() {
    let world =
        World::with(Options { reject_containing: Some("Bad".into()), time_scale: Some(1.0), ..Options::default() });
    let is_bad = |at: usize| at * 7919 % 1009 < 10;
    let ended = world
        .import(
            &contacts(NAMES),
            numbered("ID,First,Last", 5_000, |at| format!("S{at},F,{}", if is_bad(at) { "Bad" } else { "L" })),
        )
        .await;
    let bad_lines: Vec<_> = (0..5_000).filter(|at| is_bad(*at)).map(|at| at as u64 + 2).collect();
    assert_eq!(ended.errors().iter().map(|(line, _)| *line).collect::<Vec<_>>(), bad_lines);
    assert_eq!((world.count("contact"), ended.state.status()), (5_000 - bad_lines.len(), Status::PartiallySucceeded));
}

#[tokio::test(start_paused = true)]
async fn a_half_written_row_says_what_landed_and_its_mended_line_completes_it() {
    let world = World::with(Options { reject_containing: Some("Bad".into()), ..Options::default() });
    let template = contacts("mobilephone = \"{Phone}\"\ndescription = \"{Notes}\"")
        + r#"
        [[record]]
        name = "Firm"
        table = "account"
        key = ["name"]
        fields = { name = "{Firm}", primarycontactid = { record = "Contact" } }
        [[record]]
        name = "Job"
        table = "mshied_previouseducation"
        key = ["mshied_schoolnameid"]
        fields = { mshied_schoolnameid = { record = "Firm" }, mshied_name = "{Notes}" }"#;
    let ended = world.import(&template, "ID,Phone,Notes,Firm\nS1,+1 555 0100,=1+1,Bad Ltd\n").await;
    assert_mentions(&ended.error(), &["Firm was refused", "Written: Contact.", "Not written because of it: Job."]);
    assert_eq!(ended.state.status(), Status::Failed);

    let error_file = String::from_utf8(ended.error_file).unwrap();
    let cells = csv::Reader::from_reader(error_file.as_bytes()).records().next().unwrap().unwrap();
    assert!(cells.iter().all(|cell| !cell.starts_with(['=', '+'])));
    let mended = world.import(&template, error_file.replace("Bad Ltd", "Good Ltd")).await.succeeded();
    assert_eq!((mended.records("contact"), mended.records("mshied_previouseducation")), ((0, 0, 1), (1, 0, 0)));
    assert_eq!(
        (world.contact("S1")["mobilephone"].as_str(), world.contact("S1")["description"].as_str()),
        (Some("+1 555 0100"), Some("=1+1"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_knows_that_a_new_record_is_active() {
    let (world, template) = (World::new(), contacts("lastname = \"{Last}\"\nstatuscode = \"{Status}\""));
    let file = "ID,Last,Status\nS1,One,\nS1,One,Active\n";
    let preview = world.run(Submission { kind: Kind::DryRun, ..submission(&template, file) }).await;
    assert_eq!(preview.records("contact"), (1, 0, 1));
    assert_eq!(world.import(&template, file).await.records("contact"), (1, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_counts_like_the_import_shows_differences_and_writes_nothing() {
    let world = World::new().set("RowBatchSize", 2);
    world.import(&contacts(NAMES), people(2)).await.succeeded();
    world.sandbox.reset_stats();
    let file = "ID,First,Last\nS0,First0,Last0\nS1,First1,Changed\nS2,New,Person\n,No,Key\nS2,New,Person\n";
    let preview = world.run(Submission { kind: Kind::DryRun, ..submission(&contacts(NAMES), file) }).await;
    assert_eq!(world.sandbox.stats().write_requests, 0);
    let first = &preview.state.job.import.differences[0];
    assert_eq!(
        (first.row, &*first.column, first.from.as_deref(), &*first.to),
        (3, "lastname", Some("\"Last1\""), "\"Changed\"")
    );
    let real = world.import(&contacts(NAMES), file).await;
    assert_eq!((preview.rows(), preview.records("contact")), (real.rows(), real.records("contact")));
    assert_eq!(real.records("contact"), (1, 1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_mended_error_file_is_read_as_its_source_was_or_refused() {
    let template = contacts("birthdate = \"{Born}\"\naddress1_latitude = \"{North}\"");
    let world = World::new();
    let ended = world.import(&template, "ID;Born;North\nS1;14/04/2009;3,5\n;02/04/2009;1,200\n").await;
    let mended = String::from_utf8(ended.error_file).unwrap().replace("\n;", "\nS2;");
    world.import(&template, &mended).await.succeeded();
    let contact = world.contact("S2");
    assert_eq!((contact["birthdate"].as_str(), contact["address1_latitude"].as_f64()), (Some("2009-04-02"), Some(1.2)));
    assert_mentions(&refusal(&contacts("address1_latitude = \"{North}\""), &mended).await, &["decimal_mark"]);
}
