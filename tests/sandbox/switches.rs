use std::collections::HashSet;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use reach_import::sandbox::{
    Commit, EncodedReferences, Folding, Handling, KeyIndex, RepeatedKey, Rounding, Unverified,
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::client::*;
use crate::duplicates::DETECT;

const UPDATE_ACCOUNTS: &str = "accounts/Microsoft.Dynamics.CRM.UpdateMultiple";
const CREATE_ACCOUNTS: &str = "accounts/Microsoft.Dynamics.CRM.CreateMultiple";

fn timed(adjust: impl FnOnce(&mut Unverified)) -> Api {
    Api::with(|options| {
        options.time_scale = Some(1.0);
        adjust(&mut options.unverified);
    })
}

#[test]
fn a_seed_always_gives_the_same_switches_and_seeds_vary_every_one() {
    assert_eq!(Unverified::random(1), Unverified::random(1));
    let lines = |seed| format!("{:#?}", Unverified::random(seed)).lines().map(str::to_owned).collect::<HashSet<_>>();
    let constant = (0..50).map(lines).reduce(|common, lines| &common & &lines).unwrap();
    assert!(!constant.iter().any(|line| line.contains(':') && line.ends_with(',')), "{constant:?}");
}

#[tokio::test]
async fn accents_and_trailing_spaces_fold_everywhere_outside_keys_or_nowhere() {
    for (folding, found, status) in
        [(Folding::Everywhere, 1, 412), (Folding::OutsideKeys, 1, 204), (Folding::Nowhere, 0, 204)]
    {
        let accents = Api::supposing(|unverified| unverified.accents = folding);
        let spaces = Api::supposing(|unverified| unverified.trailing_spaces = folding);
        for (api, variant) in [(accents, "é"), (spaces, "e ")] {
            api.create(COURSES, course("E")).await;
            let rows = api.read(&format!("{COURSES}?$count=true&$filter=mshied_coursenumber eq '{variant}'")).await;
            assert_eq!(rows["@odata.count"], found);
            assert_eq!(api.get(&course_at(variant)).await.status == 200, status == 412);
            api.post(COURSES, course(variant)).await.is(status);
        }
    }
}

#[tokio::test]
async fn wildcards_are_literal_or_patterns() {
    let cases = [
        ("a_1", json!(["A_1"]), json!(["A_1", "AB1"])),
        ("%251", json!([]), json!(["A_1", "AB1", "[A]1"])),
        ("[A]1", json!(["[A]1"]), json!([])),
        ("[[]A]1", json!([]), json!(["[A]1"])),
        ("a[^b-c]1", json!([]), json!(["A_1"])),
    ];
    for wildcards_match in [false, true] {
        let api = Api::supposing(|unverified| unverified.wildcards_match = wildcards_match);
        api.bulk("Create", ["A_1", "AB1", "[A]1", "A12"].map(course)).await.is(200);
        for (text, literally, as_pattern) in &cases {
            let list =
                format!("Microsoft.Dynamics.CRM.In(PropertyName='mshied_coursenumber',PropertyValues=['{text}'])");
            for filter in [list, format!("mshied_coursenumber eq '{text}'")] {
                let found = api.get(&format!("{COURSES}?$filter={filter}")).await.column("mshied_coursenumber");
                assert_eq!(&found, if wildcards_match { as_pattern } else { literally }, "{filter}");
            }
        }
    }
}

#[tokio::test]
async fn numbers_round_in_three_ways_and_text_may_be_trimmed() {
    let cases = [
        (Rounding::HalfAwayFromZero, json!([0.13, 0.14])),
        (Rounding::HalfToEven, json!([0.12, 0.14])),
        (Rounding::TowardZero, json!([0.12, 0.13])),
    ];
    for (rounding, expected) in cases {
        let api = Api::supposing(|unverified| unverified.rounding = rounding);
        for number in [0.125, 0.135] {
            api.create(COURSES, json!({"mshied_credits": number})).await;
            api.create("accounts", json!({"revenue": number})).await;
        }
        assert_eq!(api.stored("mshied_course", "mshied_credits"), expected);
        assert_eq!(api.stored("account", "revenue"), expected);
    }
    for (trims, expected) in [(false, json!([" A ", " "])), (true, json!(["A", null]))] {
        let api = Api::supposing(|unverified| unverified.trims_text = trims);
        api.bulk("Create", [" A ", " "].map(course)).await.is(200);
        assert_eq!(api.course_numbers(), expected);
    }
}

#[tokio::test]
async fn a_pending_key_says_so_and_keeps_nothing_unique() {
    let cases = [
        (KeyIndex::Active, "Active", 200, 412),
        (KeyIndex::Pending, "Pending", 400, 204),
        (KeyIndex::PendingButAddressable, "Pending", 200, 204),
    ];
    for (key_index, status, by_key, repeated) in cases {
        let api = Api::supposing(|unverified| unverified.key_index = key_index);
        let keys = api.get("EntityDefinitions(LogicalName='mshied_course')/Keys").await;
        assert_eq!(keys.column("EntityKeyIndexStatus"), json!([status, status]));
        api.create(COURSES, course("A")).await;
        api.get(&course_at("A")).await.is(by_key);
        api.post(COURSES, course("A")).await.is(repeated);
    }
}

#[tokio::test]
async fn what_a_key_or_url_can_hold_is_a_matter_of_switches() {
    let cases = [
        (EncodedReferences::Refused, json!([])),
        (EncodedReferences::Decoded, json!(["A 1"])),
        (EncodedReferences::TakenLiterally, json!(["A%201"])),
    ];
    for (encoded, stored) in cases {
        let api = Api::supposing(|unverified| unverified.encoded_references = encoded);
        api.bulk("Upsert", [json!({"@odata.id": course_at("A%201")})]).await;
        assert_eq!(api.course_numbers(), stored);
    }
    let strict = Api::supposing(|unverified| {
        unverified.addresses_any_text = false;
        (unverified.max_segment_length, unverified.max_url_length, unverified.max_url_length_in_batch) = (45, 100, 200);
    });
    let query = |length| format!("contacts?$filter=lastname%20eq%20'{}'", "a".repeat(length));
    for (api, by_key, too_long) in [(Api::new(), 204, 200), (strict, 400, 414)] {
        for number in ["A 1", "É", "ABCDEFGHIJKLMNOPQRST"] {
            api.patch(&course_at(number), json!({})).await.is(by_key);
        }
        api.get(&query(100)).await.is(too_long);
        let parts = [100, 200].map(|length| part(&format!("GET {}", query(length)), ""));
        assert_eq!(api.batch(&parts, CONTINUE).await.statuses(), [200, too_long]);
    }
}

#[tokio::test]
async fn null_binds_and_inactive_states_are_refused_accepted_or_ignored() {
    assert_eq!(Unverified::default().null_bind_in_bulk_update, Handling::Refused);
    for handling in [Handling::Refused, Handling::Accepted, Handling::Ignored] {
        let (status, applied) = (if handling == Handling::Refused { 400 } else { 204 }, handling == Handling::Accepted);
        let api = Api::supposing(|unverified| unverified.null_bind_on_create = handling);
        api.post("accounts", json!({"parentaccountid@odata.bind": null})).await.is(status);

        let api = Api::supposing(|unverified| unverified.inactive_on_create = handling);
        api.post("accounts", json!({"statecode": 1, "statuscode": 2})).await.is(status);
        assert_eq!(api.stored("account", "statuscode") == json!([2]), applied);

        let api = Api::supposing(|unverified| {
            (unverified.null_bind_in_bulk_update, unverified.inactive_in_bulk_update) = (handling, handling);
        });
        let parent = api.create("accounts", json!({})).await;
        let child = api.create("accounts", json!({"parentaccountid@odata.bind": parent})).await;
        for mut target in [json!({"parentaccountid@odata.bind": null}), json!({"statecode": 1})] {
            target["accountid"] = id_of(&child).into();
            api.post(UPDATE_ACCOUNTS, typed("account", [target])).await.is(status);
        }
        let row = api.read(&child).await;
        assert_eq!((row["_parentaccountid_value"].is_null(), row["statecode"] == 1), (applied, applied));
    }
}

#[tokio::test]
async fn bulk_calls_have_switches_for_repeated_keys_and_inner_binds() {
    for (repeated_key, status, code) in
        [(RepeatedKey::DuplicateKey, 412, "0x80060892"), (RepeatedKey::Unexpected, 400, "0x80040216")]
    {
        let api = Api::supposing(|unverified| unverified.repeated_key = repeated_key);
        api.bulk("Create", ["A", "a"].map(course)).await.fails(status, code);
        api.bulk("Upsert", ["A", "a"].map(|key| json!({"@odata.id": course_at(key)}))).await.fails(status, code);
        api.create(COURSES, course("A")).await;
        api.bulk("Create", [course("A")]).await.fails(412, "0x80060892");
    }
    let api = Api::supposing(|unverified| unverified.binds_within_bulk = true);
    let family =
        [json!({"accountid": UNUSED_ID}), json!({"parentaccountid@odata.bind": format!("accounts({UNUSED_ID})")})];
    api.post(CREATE_ACCOUNTS, typed("account", family)).await.is(200);
}

#[tokio::test]
async fn duplicate_detection_may_skip_bulk_calls_and_inactive_records() {
    let elm = json!({"name": "Elm High"});
    for detects in [true, false] {
        let api = Api::supposing(|unverified| {
            (unverified.bulk_detects_duplicates, unverified.duplicates_include_inactive) = (detects, detects);
            unverified.duplicate_status = 412;
        });
        let first = api.create("accounts", elm.clone()).await;
        api.patch(&first, json!({"statecode": 1})).await.is(204);
        api.send("POST accounts", &DETECT, &elm).await.is(if detects { 412 } else { 204 });
        let bulk = api.send(&format!("POST {CREATE_ACCOUNTS}"), &DETECT, typed("account", [elm.clone()])).await;
        bulk.is(if detects { 412 } else { 200 });
    }
}

#[tokio::test]
async fn a_batch_may_pass_on_its_headers_and_list_only_its_failure() {
    let api = Api::supposing(|unverified| {
        (unverified.parts_inherit_headers, unverified.stopped_batch_lists_successes) = (true, false);
    });
    assert_eq!(api.batch(&[add_course("A")], "return=representation").await.statuses(), [201]);
    assert_eq!(api.batch(&["B", "A", "C"].map(add_course), "").await.is(412).statuses(), [412]);
    assert_eq!(api.course_numbers(), json!(["A", "B"]));
}

#[tokio::test]
async fn errors_may_have_other_statuses_and_wording() {
    let api = Api::supposing(|unverified| {
        unverified.missing_bind_status = Some(404);
        (unverified.upper_case_codes, unverified.localized_messages, unverified.unauthorized_has_body) =
            (true, true, true);
    });
    let bind = json!({"mshied_CourseId@odata.bind": course_at("A")});
    assert!(!api.post("mshied_coursehistories", bind).await.fails(404, "0x80060891").text.contains("does not exist"));
    api.post(COURSES, json!({"nonsense": 1})).await.fails(400, "0x80048D19");
    api.send("GET WhoAmI", &[("authorization", "")], "").await.fails(401, "");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_takes_its_time_catches_an_early_child_and_an_early_read() {
    for (commit, read, child) in [(Commit::OnArrival, 200, 200), (Commit::AfterServerTime, 404, 404)] {
        let api = timed(|unverified| unverified.commit = commit);
        let parent = format!("accounts({UNUSED_ID})");
        // The children take longer than their parent, so it is there by the time they would commit.
        let children = typed("account", vec![json!({"parentaccountid@odata.bind": parent}); 20]);
        let start = Instant::now();
        let created = async {
            api.patch(&parent, json!({})).await.is(204);
            assert_eq!(start.elapsed(), Duration::from_millis(130));
        };
        let ((), early_read, early_children) =
            futures::join!(created, api.get(&parent), api.post(CREATE_ACCOUNTS, children.clone()));
        assert_eq!((early_read.status, early_children.status), (read, child));
        api.post(CREATE_ACCOUNTS, children).await.is(200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_takes_its_time_can_be_overtaken_and_outlives_its_caller() {
    let api = timed(|unverified| unverified.commit = Commit::AfterServerTime);
    let (slow, quick) = futures::join!(api.bulk("Create", (0..20).map(course)), api.post(COURSES, course(0)));
    assert_eq!((slow.status, quick.status), (412, 204));
    assert!(api.post(COURSES, course("A")).now_or_never().is_none());
    sleep(Duration::from_millis(99)).await;
    assert_eq!(api.course_numbers(), json!(["0"]));
    sleep(Duration::from_millis(1)).await;
    assert_eq!(api.course_numbers(), json!(["0", "A"]));
    let stats = api.0.stats();
    assert_eq!((stats.write_operations, stats.flow_triggers, stats.server_seconds), (22, 2, 0.74));
}

#[tokio::test(start_paused = true)]
async fn a_bind_in_a_batch_that_takes_its_time_fails_only_where_it_came_too_early() {
    let api = timed(|unverified| unverified.commit = Commit::AfterServerTime);
    let parent = format!("accounts({UNUSED_ID})");
    let child = part("POST accounts", json!({"parentaccountid@odata.bind": parent}));
    let parts = [child.clone(), part(&format!("PATCH {parent}"), "{}"), child];
    assert_eq!(api.batch(&parts, CONTINUE).await.statuses(), [404, 204, 204]);
    assert_eq!(api.0.rows("account").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn only_bulk_calls_that_overlap_on_one_table_deadlock() {
    let api = timed(|unverified| unverified.overlapping_bulk_deadlocks_every = Some(2));
    let courses = join_all((0..5).map(|number| api.bulk("Create", [course(number)])));
    let (courses, accounts) = futures::join!(courses, api.post(CREATE_ACCOUNTS, typed("account", [json!({})])));
    accounts.is(200);
    assert_eq!(courses.iter().map(|answer| answer.status).collect::<Vec<_>>(), [200, 200, 500, 200, 500]);
    for number in [2, 4] {
        api.bulk("Create", [course(number)]).await.is(200);
    }
}
