//! A cell that says no is never taken for true, and templates that would lose a value are refused.

use reach_import::template::Template;
use serde_json::{Value, json};

use crate::support::world::{World, assert_mentions};
use crate::{contacts, courses};

/// What an expression stores in a column for the cells `A` and `B`, or the row's error.
async fn stored(column: &str, expression: &str, cells: &str) -> Result<Value, String> {
    let template = contacts(&format!("{column} = {{ expr = \"{expression}\" }}"))
        + "\n[virtual]\nEither = \"{A} or {B}\"\nUsual = \"{A} or 'Y'\"";
    let world = World::new();
    Template::parse(&template).map_err(|mistakes| mistakes.to_string())?;
    let ended = world.import(&template, format!("ID,A,B\nS1,{cells}\n")).await;
    ended.errors().pop().map_or_else(|| Ok(world.contact("S1")[column].clone()), |(_, error)| Err(error))
}

#[tokio::test(start_paused = true)]
async fn a_no_is_false_wherever_a_cell_is_tested() {
    for no in ["N", "no", "FALSE", "0", "0.00", "Nein", ""] {
        for expression in ["not {A}", "not ({A} | lower)", "not {A} | bool", "false if {A} else true", "not {Either}"] {
            assert_eq!(stored("donotemail", expression, &format!("{no},")).await, Ok(json!(true)), "{expression} {no}");
        }
    }
    for (expression, cells, expected) in [
        ("'a' if {A} else 'b'", "Y,", "a"),
        ("'a' if {A} else 'b'", "Withdrawn,", "a"),
        ("'a' if {A}[0] else 'b'", "Never,", "b"),
        ("'a' if {A} or {B} else 'b'", "N,Y", "a"),
        ("'a' if {A} and {B} else 'b'", "Y,N", "b"),
        ("'a' if {A} else {A} ~ '!'", "N,", "N!"),
        ("'a' if ({A} and not {B}) or (false and {B}) else 'b'", "Y,N", "a"),
        ("'a' if ({A} if {A} else {B}) else 'b'", "N,Y", "b"),
        ("'a' if {Either} else 'b'", "N,Y", "a"),
        ("'a' if {Usual} else 'b'", "N,", "b"),
        ("'a' if ({A} or 'Y') | bool else 'b'", "N,", "b"),
        ("'é' if {A} != '' else 'b' if {B} else 'c'", ",N", "c"),
    ] {
        assert_eq!(stored("jobtitle", expression, cells).await, Ok(json!(expected)), "{expression} {cells}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_no_that_is_used_as_a_value_stays() {
    for (expression, cells, expected) in [
        ("{A} or 'X'", "N,", "N"),
        ("{A} or {B}", "N,Y", "N"),
        ("{A} ~ '.' if {A}", "N,", "N."),
        ("{A} if {A} else {B}", "F,M", "F"),
        ("{B} if not {A} else {A}", "N,M", "N"),
        ("{A} | int + 1 if {A}", "0,", "1"),
        ("'filled' if {A} != ''", "N,", "filled"),
    ] {
        assert_eq!(stored("jobtitle", expression, cells).await, Ok(json!(expected)), "{expression} {cells}");
    }
    assert_eq!(stored("donotemail", "{A} or 'Y'", "N,").await, Ok(json!(false)));
    assert_eq!(stored("donotemail", "{A} and not {B} or false and {B}", "Y,N").await, Ok(json!(true)));
}

#[tokio::test(start_paused = true)]
async fn what_could_mean_either_is_refused_with_what_to_write() {
    for (column, expression, cells, remedy) in [
        ("jobtitle", "'graded' if {A}", "F,", "{A} | bool"),
        ("jobtitle", "'low' if {A} and {A} | int < 5", "0,", "{A} != ''"),
        ("donotemail", "{A} or {B}", "N,Y", "{A} | bool or {B} | bool"),
        ("donotemail", "not ({A} or 'Y')", "N,", "| bool after the brackets"),
    ] {
        assert_mentions(&stored(column, expression, cells).await.unwrap_err(), &[remedy]);
    }
    assert_eq!(stored("donotemail", "not {A} | bool", "F,").await, Ok(json!(true)));
}

#[tokio::test(start_paused = true)]
async fn a_no_in_and_clears_a_flag() {
    let (world, template) = (World::new(), contacts("donotemail = { expr = \"{A} and {B}\" }"));
    world.import(&template, "ID,A,B\nS1,Y,Y\nS2,Y,Y\nS3,Y,Y\nS1,N,Y\nS2,,Y\nS3,Y,N\n").await.succeeded();
    assert_eq!(["S1", "S2", "S3"].map(|id| world.contact(id)["donotemail"].clone()), [false, true, false]);
}

#[tokio::test(start_paused = true)]
async fn only_a_yes_skips_a_row_or_a_record() {
    let file = "ID,Withdrawn\nS1,N\nS2,Y\nS3,\nS4,0\nS5,2026-09-01\n";
    for template in [
        format!("skip_row_if = \"{{Withdrawn}}\"\n{}", contacts("")),
        contacts("").replace("[record.fields]", "skip_if = \"{Withdrawn}\"\n[record.fields]"),
    ] {
        let world = World::new();
        assert_eq!(world.import(&template, file).await.rows(), (3, 0, 2));
        assert_eq!(["S1", "S3", "S4"].map(|id| world.contact(id)["statecode"].clone()), [0, 0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn if_empty_is_refused_on_a_column_that_is_never_empty_and_the_remedy_works() {
    let world = World::new();
    for column in ["donotemail", "statuscode"] {
        let template = contacts(&format!("{column} = {{ value = \"{{Out}}\", write = \"if-empty\" }}"));
        assert_mentions(&world.import(&template, "ID,Out\nS1,Y\n").await.message(), &["line 8", "never empty"]);
    }
    let template = contacts("donotemail = { expr = \"true if {Out}\" }");
    world.import(&template, "ID,Out\nS1,N\nS1,Y\nS1,N\nS2,N\n").await.succeeded();
    assert_eq!(["S1", "S2"].map(|id| world.contact(id)["donotemail"].clone()), [true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_user_local_column_needs_a_time_zone_when_the_user_is_in_utc() {
    let world = World::new();
    let ended = world.import(&courses("mshied_startdate = \"{Day}\""), "ID,Day\nC1,2026-03-14\n").await;
    assert_mentions(&ended.message(), &["mshied_startdate", "time_zone", "Nothing was written"]);
}
