//! Creates whose outcome is unknown, on keys that the server keeps unique and on those that it does not.

use std::time::Duration;

use reach_import::run::Invocation;
use reach_import::sandbox::{Denial, FaultKind, Faults, Privilege, Requests};
use tokio::time::{Instant, sleep, timeout};

use crate::support::world::{World, submission};
use crate::{NAME, template};

const FILE: &str = "ID,Name\na@example.edu,First\n";
const LONGEST_WRITE: Duration = Duration::from_secs(16 * 60);

fn struck_once(kind: FaultKind) -> Faults {
    Faults { late_commit_seconds: 955.0, ..Faults::scripted([(kind, Requests::Write, 1)]) }
}

/// How long an import takes whose first write meets this fault, and how many creates reach the server.
async fn create(key: &str, kind: FaultKind) -> (Duration, u64) {
    let (world, started) = (World::new(), Instant::now());
    world.sandbox.set_faults(struck_once(kind));
    let ended = world.import(&template("customers", key, NAME), FILE).await.succeeded();
    let took = started.elapsed();
    sleep(2 * LONGEST_WRITE).await;
    assert_eq!((ended.records("customers"), world.all("customers").len()), ((1, 0, 0), 1));
    (took, world.sandbox.stats().write_operations)
}

#[tokio::test(start_paused = true)]
async fn a_create_that_landed_is_known_by_its_key_at_once() {
    for key in ["number", "email"] {
        let (took, creates) = create(key, FaultKind::LostReply).await;
        assert!(took < Duration::from_secs(5) && creates == 1, "{took:?} {creates}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_unique_key_is_sent_again_at_once() {
    let (took, creates) = create("number", FaultKind::GatewayTimeoutBeforeLateCommit).await;
    assert!(took < Duration::from_secs(5) && creates == 2, "{took:?} {creates}");
}

#[tokio::test(start_paused = true)]
async fn any_other_key_waits_out_the_request_limit() {
    assert_eq!(create("email", FaultKind::GatewayTimeoutBeforeLateCommit).await.1, 1);
    let (took, _) = create("email", FaultKind::LostRequest).await;
    assert!((LONGEST_WRITE..LONGEST_WRITE + Duration::from_secs(15)).contains(&took), "{took:?}");
}

#[tokio::test(start_paused = true)]
async fn the_wait_outlives_a_crash() {
    let world = World::new();
    world.sandbox.set_faults(struck_once(FaultKind::LateCommit));
    let (runs, id) =
        (world.runs(), world.submit(submission(&template("customers", "email", NAME), FILE)).await.tracking_id);
    let state = async || runs.state(id).await.unwrap().unwrap();
    for _ in 0..4 {
        let step = state().await.wake_up(world.clock.now()).unwrap().step;
        _ = timeout(Duration::from_secs(20), runs.invoke(Invocation::new(id, step))).await;
    }
    assert_eq!(world.sandbox.stats().faults[&FaultKind::LateCommit], 1);
    assert_eq!(world.finish(state().await).await.succeeded().records("customers"), (1, 0, 0));
    sleep(LONGEST_WRITE).await;
    world.only("customers");
}

/// An import that stops at the read which follows its lost create.
async fn stopped_in_doubt(world: &World, template: &str, file: &str, kind: FaultKind) -> uuid::Uuid {
    world.sandbox.before_write(0, move |sandbox| {
        let denied = vec![Denial { privilege: Privilege::Read, table: None, token: None }];
        sandbox.set_faults(Faults { denied, ..struck_once(kind) });
    });
    let state = world.import(template, file).await.state;
    assert!(state.halt().is_some());
    world.sandbox.set_faults(Faults::default());
    state.tracking_id
}

#[tokio::test(start_paused = true)]
async fn a_retry_leaves_alone_what_a_later_import_created_unseen() {
    let (world, template) = (World::new(), template("customers", "number", NAME));
    let yesterday = stopped_in_doubt(&world, &template, "ID,Name\nA,Old\n", FaultKind::LostRequest).await;
    stopped_in_doubt(&world, &template, "ID,Name\nA,New\n", FaultKind::LostReply).await;
    let ended = world.finish(world.runs().retry(yesterday, None).await.unwrap()).await;
    assert_eq!((ended.rows(), &world.only("customers")["displayName"]), ((0, 0, 1), &"New".into()));
}

#[tokio::test(start_paused = true)]
async fn a_later_import_of_the_key_waits_too() {
    let (world, template) = (World::new(), template("customers", "email", NAME));
    stopped_in_doubt(&world, &template, FILE, FaultKind::GatewayTimeoutBeforeLateCommit).await;
    assert!(world.all("customers").is_empty());

    let ended = world.import(&template, "ID,Name\na@example.edu,Second\n").await.succeeded();
    sleep(LONGEST_WRITE).await;
    assert_eq!(world.only("customers")["displayName"], "Second");
    assert_eq!(ended.records("customers"), (0, 1, 0));
}
