//! The report's HTML.

use base64::prelude::{BASE64_STANDARD, Engine};
use reach_import::jobs::RunState;
use reach_import::report::{content_security_policy, page};
use reach_import::sandbox::{FaultKind, Faults, Requests};
use sha2::{Digest, Sha256};

use crate::support::world::{World, assert_mentions, submission};
use crate::{PEOPLE, costed, people};

async fn html(world: &World, state: &RunState) -> String {
    page(&world.runs(), state).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn it_has_every_part() {
    let world = costed().set("EnableParallelProcessing", "No");
    world.sandbox.set_faults(Faults::scripted([(FaultKind::ExecutionLimit, Requests::Write, 1)]));
    let ended = world.import(PEOPLE, people(2_000) + &format!("LONG-7,{}\n", "a".repeat(51))).await;
    let page = html(&world, &ended.state).await;
    let parts = [
        "2000 of 2001 rows imported, 1 failed.",
        "Parallel processing is off",
        "<th scope=\"row\">contact</th><td>2,000</td><td>0</td><td>0</td>",
        "Line 2002, <bdi>ID LONG-7</bdi>",
        "<strong>Remedy:</strong> Shorten it.",
        "% of the time</title></rect>",
        " rows a second</title>",
        "safe window of 7 min",
        "<th scope=\"row\">CreateMultiple</th>",
        &format!("<dt>Requests used</dt><dd>{}</dd>", world.sandbox.stats().requests),
        "<strong>ignored</strong>: parallel processing is off",
    ];
    assert_mentions(&page, &parts);
}

#[tokio::test(start_paused = true)]
async fn users_text_stays_text_and_the_page_asks_for_nothing() {
    let (world, markup) = (World::new(), "<img src=x onerror=go()>");
    let template = PEOPLE.replace("People", markup).replace("{Last}", &format!("{{{markup}}}"));
    let mut submission = submission(&template, format!("ID,{markup}\n{markup},{markup}{}\n", "{{ 7*7 }}".repeat(5)));
    submission.file_name = format!("{markup}.csv");
    let page = html(&world, &world.run(submission).await.state).await;
    assert!(page.matches("&lt;img src=x onerror=go()&gt;").count() >= 6 && page.contains("{{ 7*7 }}"), "{page}");
    for outside in ["<img", "<script", "<link", "<iframe", "url(", "@import", " style="] {
        assert!(!page.contains(outside), "{outside}");
    }
    assert_eq!(page.matches("href=").count(), page.matches("href=\"#").count());
    let style = page.split_once("<style>").unwrap().1.split_once("</style>").unwrap().0;
    let allowed = format!("default-src 'none'; style-src 'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(style)));
    assert_mentions(&content_security_policy(), &[&allowed]);
}

#[tokio::test(start_paused = true)]
async fn a_run_has_a_page_before_it_begins_and_when_it_cannot() {
    let world = World::new();
    let queued = world.submit(submission(PEOPLE, "Other,Columns\n1,2\n")).await;
    assert_mentions(&html(&world, &queued).await, &["Queued", "Waiting for its first invocation"]);
    assert_mentions(&html(&world, &world.finish(queued).await.state).await, &["Failed", "Nothing was written"]);
    assert_mentions(&html(&world, &world.import(PEOPLE, "ID,Last\n").await.state).await, &["0 of 0 rows"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_retry_it_lists_only_the_rows_that_still_fail_and_each_once() {
    let world = World::new();
    let template =
        format!("{PEOPLE}parentcustomerid = {{ value = \"{{School}}\", lookup = \"account\", match = \"name\" }}");
    let id =
        world.import(&template, "ID,Last,School\nS1,Oak,Mended High\nS2,Elm,Missing High\n").await.state.tracking_id;
    world.create("accounts", serde_json::json!({"name": "Mended High"})).await;
    let ended = world.finish(world.runs().retry(id, None).await.unwrap()).await;
    let page = reach_import::report::page(&world.runs(), &ended.state).await.unwrap();
    assert_eq!((ended.rows(), page.matches("ID S1").count(), page.matches("ID S2").count()), ((1, 1, 0), 0, 1));
}
