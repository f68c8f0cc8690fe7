//! The result file.

use reach_import::sandbox::Options;

use crate::support::world::{World, assert_mentions};
use crate::{APPLICANT_ROWS, APPLICANTS, PEOPLE, SCORES, cells};

#[tokio::test(start_paused = true)]
async fn each_row_has_its_line_key_outcome_error_and_records() {
    let world = World::with(Options { reject_containing: Some("Bad".into()), ..Options::default() });
    let template = format!("skip_row_if = \"{{Last}} == 'Skip'\"\n{PEOPLE}{SCORES}");
    let file = "ID,First,Last,Score\nS1,A,B,1\n\n=1+1,A,B,2\nS1,A,C,1\nS4,A,B,Bad\nS5,A,Skip,1\n,A,B,1\n";
    let results = world.results(&world.import(&template, file).await, None).await;
    assert_eq!(cells(&results, "Import Row"), ["2", "4", "5", "6", "7", "8"]);
    assert_eq!(cells(&results, "ID"), ["S1", "' =1+1", "S1", "S4", "S5", ""]);
    assert_eq!(cells(&results, "Outcome"), ["Succeeded", "Succeeded", "Succeeded", "Failed", "Skipped", "Failed"]);
    assert_eq!(cells(&results, "Effect 1"), ["Created", "Created", "Updated", "Created", "", ""]);
    assert_eq!(cells(&results, "Effect 2"), ["Created", "Created", "Unchanged", "", "", ""]);
    assert_eq!([&results[3]["Table 1"], &results[3]["Id 1"]], ["contact", &world.id("S4")]);
    assert_mentions(&results[3]["Import Error"], &["Score was refused"]);
}

#[tokio::test(start_paused = true)]
async fn a_student_is_found_by_key_though_the_template_begins_with_the_school() {
    let world = World::new();
    let import = world.import(APPLICANTS, APPLICANT_ROWS).await.succeeded();
    let [line] = &world.results(&import, Some(" a00002 ")).await[..] else { panic!("not one line") };
    assert_eq!([&line["Student ID"], &line["Table 2"], &line["Id 2"]], ["A00002", "contact", &world.id("A00002")]);
}
