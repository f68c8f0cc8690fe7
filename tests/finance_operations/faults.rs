//! Lost replies, outages and expired URLs.

use std::collections::BTreeSet;

use reach_import::run::Status;
use reach_import::sandbox::{FaultKind, Faults, PackageFaults, Requests};

use crate::support::world::{World, assert_mentions};
use crate::{GROUPS, minimal, picky, template};

const ROWS: &str = "ID,Name\nA,One\nB,Two\n";

/// The first two writes make the project and upload the package.
fn on_import_call(kind: FaultKind) -> Faults {
    Faults::scripted([(FaultKind::Pass, Requests::Write, 2), (kind, Requests::Write, 1)])
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_to_the_import_call_is_followed_by_polling() {
    use FaultKind::*;
    for kind in
        [LostReply, GatewayTimeoutAfterCommit, CutOffBody, LateCommit, GatewayTimeoutBeforeLateCommit, RequestLimit]
    {
        let world = World::new();
        world.sandbox.set_faults(on_import_call(kind));
        assert_eq!(world.import(&minimal(), ROWS).await.succeeded().records(GROUPS), (2, 0, 0));
        assert_eq!((world.sandbox.stats().faults[&kind], world.sandbox.executions().len()), (1, 1), "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_without_a_trace_stops_the_run_and_a_retry_finds_the_job_if_it_came_late() {
    for kind in [FaultKind::LostRequest, FaultKind::GatewayTimeoutBeforeLateCommit] {
        let world = World::new();
        world.sandbox.set_faults(Faults { late_commit_seconds: 600.0, ..on_import_call(kind) });
        let stopped = world.import(&minimal(), ROWS).await;
        assert_eq!((stopped.state.status(), world.sandbox.executions().len()), (Status::Failed, 0));
        assert_mentions(
            &stopped.message(),
            &["cannot be told", &format!("reach-import-{}-1-1", stopped.state.tracking_id)],
        );
        tokio::time::sleep(std::time::Duration::from_secs(600)).await;
        assert_eq!(world.retry(&stopped).await.succeeded().records(GROUPS), (2, 0, 0));
        assert_eq!(world.sandbox.executions().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_expired_upload_url_is_renewed() {
    let world = World::new().with_packages(PackageFaults { expired_urls: 4, ..Default::default() });
    world.import(&minimal(), ROWS).await.succeeded();
    assert_eq!(world.groups().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn random_faults_change_no_outcome_and_no_invocation_outlasts_its_window() {
    for seed in 0..40 {
        let world = picky().set("SafeWindowSeconds", 30);
        let rates = FaultKind::TRANSIENT.into_iter().map(|kind| (kind, 0.01)).collect();
        world.sandbox.set_faults(Faults { seed, rates, ..Faults::default() });
        let mut ended = world.import(&minimal(), "ID,Name\nA,One\nB,BAD\nA,Again\nC,\n").await;
        while ended.state.halt().is_some() {
            assert_mentions(&ended.message(), &["cannot be told"]);
            ended = world.retry(&ended).await;
        }
        assert!(ended.invocations.iter().all(|(_, took)| took.as_secs() < 30));
        assert_eq!((ended.rows(), ended.records(GROUPS)), ((3, 1, 0), (2, 1, 0)), "seed {seed}");
        assert_eq!(world.groups(), ["A=Again", "C="]);
        let packages: Vec<_> = world.sandbox.executions().into_iter().map(|execution| execution.package).collect();
        assert_eq!((packages.len(), BTreeSet::from_iter(&packages).len()), (3, 3), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_reported_without_the_signed_url_that_it_quotes() {
    let world = picky();
    world.import(&minimal(), "ID,Name\nA,One\nB,BAD\n").await;
    let stopped = world.import(&template("format = \"Ours\"", ""), ROWS).await;
    assert_mentions(&stopped.message(), &["(a signed URL)", "format Ours does not exist"]);
    for (path, bytes) in world.stored().await {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("sig=") && !text.contains(world.tokens[0]), "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_privilege_stops_the_run_with_its_remedy() {
    let world = World::new();
    world.sandbox.set_faults(on_import_call(FaultKind::MissingPrivilege));
    let stopped = world.import(&minimal(), ROWS).await;
    assert_mentions(&stopped.message(), &["HTTP 403", "data management role"]);
    assert_eq!(world.retry(&stopped).await.succeeded().rows(), (2, 0, 0));
}
