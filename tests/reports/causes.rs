//! Errors are grouped by cause, and not by value.

use std::time::Duration;

use proptest::prelude::*;
use reach_import::model::{Cause, CauseKind, Failure};
use reach_import::report::{CauseGroup, Causes};
use reach_import::sandbox::Options;

use crate::PEOPLE;
use crate::support::world::{Ended, World, assert_mentions};

fn grouped(errors: impl IntoIterator<Item = Failure>) -> Vec<CauseGroup> {
    let mut causes = Causes::default();
    errors.into_iter().zip(0..).for_each(|(error, row)| causes.add(row, &error));
    causes.finish()
}

async fn causes_of(world: &World, ended: &Ended) -> Vec<CauseGroup> {
    let (mut causes, id) = (Causes::default(), ended.state.tracking_id);
    world.runs().read_failures(id, Duration::from_secs(9), |row, failure| causes.add(row, failure)).await.unwrap();
    causes.finish()
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_finance_and_operations_is_one_cause() {
    let template = include_str!("../../examples/finance-operations/student-accounts.toml");
    let header = include_str!("../../examples/finance-operations/student-accounts.csv").lines().next().unwrap();
    let world = World::with(Options { reject_containing: Some("BAD".into()), ..Options::default() });
    let ended = world.import(template, format!("{header}\nX,BAD,,G,Fine,1,N\n")).await;
    assert_mentions(&ended.error(), &["Customer was refused", "Written: Group."]);
    let causes = causes_of(&world, &ended).await;
    assert_eq!(causes.iter().map(|cause| (cause.rows, &*cause.subject)).collect::<Vec<_>>(), [(1, "Customer")]);
}

#[tokio::test(start_paused = true)]
async fn the_importers_own_errors_fall_into_their_causes() {
    let fields = "firstname = \"{St. Name 1}\"\ngendercode = \"{Bio 1: Gender}\"\nbirthdate = \"{Born}\"\n\
        parentcustomerid = { value = \"{School}\", lookup = \"account\", match = \"name\" }";
    let mut file = String::from("ID,Last,St. Name 1,Bio 1: Gender,Born,School\n");
    let awkward = ["plain", "O'Neil", "5\"\" tall", "a. B: c", "x; y", "山田"];
    for (number, text) in awkward.into_iter().enumerate() {
        let long = format!("{text}{}", "a".repeat(51 + number * 9));
        file += &format!("A{number},L,\"{long}\",,,\nB{number},L,,\"{text}\",,\nC{number},L,,,,\"{text}\"\n");
        file += &format!(
            "D{number},L,\"{long}\",\"{text}\",,\n,L{number},,,,\nE{number},NO{number},,,,\nF{number},L,,,2020-13-4{number},\n"
        );
    }
    let world = World::with(Options { reject_containing: Some("NO".into()), ..Options::default() });
    let ended = world.import(&format!("{PEOPLE}{fields}"), file + "G,L,,,,,extra,cells\n").await;
    let causes = causes_of(&world, &ended).await;
    let found: Vec<_> = causes.iter().map(|cause| (cause.rows, &*cause.subject)).collect();
    let expected = [
        (12, "St. Name 1 (Contact.firstname)"),
        (12, "Bio 1: Gender (Contact.gendercode)"),
        (6, "School (Contact.parentcustomerid)"),
        (6, "ID (Contact.mshied_externalidentifier)"),
        (6, "Contact"),
        (6, "Born (Contact.birthdate)"),
        (1, ""),
    ];
    assert_eq!(found, expected, "{causes:#?}");
    assert_eq!(causes[0].problem, "The value has … characters, and the column holds at most 50.");
    assert_eq!((&*causes[0].remedy, &*causes[2].remedy), ("Shorten it.", "Create it, or mend the cell."));
    assert_mentions(&causes[1].remedy, &["dataset"]);
    assert_mentions(&causes[4].problem, &["it holds 'NO'", "0x80040265"]);
    assert_mentions(&causes[6].problem, &["Check that each value is in its column"]);
    assert_eq!(causes[0].samples.iter().map(|(row, _)| *row).collect::<Vec<_>>(), [0, 3, 7]);
}

fn refusal(record: &str, words: &str) -> Failure {
    let words = format!("{words} (HTTP 400, 0x80040265)");
    Cause::new(CauseKind::Refused, "was refused: {}").with(words).about_record(record).into()
}

/// Letters only, so that it does not look like a value.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

#[test]
fn a_plugins_different_reasons_stay_apart() {
    let reasons =
        |number| [format!("Student {number} is archived. Code: A{number}"), format!("p{number}@example.com is taken")];
    let causes = grouped((0..50).flat_map(reasons).map(|words| refusal("Contact", &words)));
    let found: Vec<_> = causes.iter().map(|cause| (cause.rows, &*cause.problem)).collect();
    assert_eq!(
        found,
        [
            (50, "It was refused: Student … is archived. Code: … (HTTP 400, 0x80040265)."),
            (50, "It was refused: … is taken (HTTP 400, 0x80040265).")
        ]
    );
}

#[test]
fn endless_different_errors_make_few_groups_and_are_all_counted() {
    let one_record = grouped((0..5_000).map(|number| refusal("Contact", &word(number))));
    assert_eq!((one_record.len(), one_record[0].rows), (9, 4_992));
    let many_records = grouped((0..5_000).map(|number| refusal(&word(number), "no")));
    assert_eq!((many_records.len(), many_records.iter().map(|cause| cause.rows).sum()), (201, 5_000));
}

proptest! {
    #[test]
    fn any_text_can_be_grouped(errors in prop::collection::vec(r#"([a1é山 .:;"'()@]|\. |: |; | is ){0,40}"#, 1..6)) {
        prop_assert!(grouped(errors.iter().map(|words| refusal("Contact", words))).iter().map(|cause| cause.rows).sum::<u32>() as usize >= errors.len());
    }
}

#[tokio::test(start_paused = true)]
async fn rows_that_would_mix_people_up_keep_their_cause_and_remedy() {
    let template = format!("{PEOPLE}firstname = \"{{First}}\"\nemailaddress1 = \"{{Email}}\"")
        .replace("[record.fields]", "match = [[\"emailaddress1\"]]\n[record.fields]");
    let rows = |n| {
        format!(
            "S{n},Ada,Oak,{n}@example.com\nS{n},Bo,Elm,\n,Cy,Oak,{n}@example.com\nX{n},Ada,Oak,{n}@example.com\ns{n},Di,Oak,\n"
        )
    };
    let world = World::new();
    let ended = world.import(&template, format!("ID,First,Last,Email\n{}{}", rows(1), rows(2))).await;
    let causes = causes_of(&world, &ended).await;
    let found: Vec<_> =
        causes.iter().map(|cause| format!("{} {} {}", cause.rows, cause.problem, cause.remedy)).collect();
    assert_eq!(found.len(), 4, "{found:#?}");
    for (problem, remedy) in [
        ("its key is another person's", ". Check that the key"),
        ("seems to be another person's", ". Make the names"),
        ("seems to be there already", ". Give each system's ID"),
        ("letter case does not count", ". Use keys that differ"),
    ] {
        assert!(
            found.iter().any(|it| it.starts_with("2 ") && it.contains(problem) && it.contains(remedy)),
            "{found:#?}"
        );
    }
}
