//! One execution at a time in an environment.

use std::time::Duration;

use reach_import::run::{Halt, Invocation, Invoked, Step};
use reach_import::sandbox::{Options, PackageFaults};

use crate::minimal;
use crate::support::world::{World, submission};

fn slow() -> World {
    let world = World::with(Options { keep_log: true, ..Options::default() });
    world.with_packages(PackageFaults { execution_seconds: 900, ..Default::default() })
}

fn refused_calls(world: &World) -> usize {
    let log = world.sandbox.log();
    log.iter().filter(|request| request.target.contains("ImportFromPackage") && request.status != 200).count()
}

#[tokio::test(start_paused = true)]
async fn imports_of_several_templates_take_turns_package_by_package() {
    let world = &slow().set("MaxConcurrentImports", 5);
    let import = async |id: &str| {
        world.import(&minimal().replace("Groups", id), format!("ID,Name\n{id},First\n{id},Second\n")).await.succeeded()
    };
    let ended = futures::future::join_all(["A", "B", "C"].map(import)).await;
    assert_eq!(
        (world.groups(), refused_calls(world)),
        (["A=Second", "B=Second", "C=Second"].map(Into::into).into(), 0)
    );
    let first_round = &world.sandbox.executions()[..3];
    assert!(ended.iter().all(|run| first_round.iter().any(|job| job.id.contains(&run.state.tracking_id.to_string()))));
}

#[tokio::test(start_paused = true)]
async fn a_canceled_import_frees_the_turn_and_the_next_waits_only_for_its_job() {
    let world = slow();
    let (runs, id) = (world.runs(), world.submit(submission(&minimal(), "ID,Name\nA,Old\n")).await.tracking_id);
    for step in [Step::ParseFile, Step::ImportRowDatas] {
        runs.invoke(Invocation::new(id, step)).await.unwrap();
    }
    let halt = Some(Halt::Canceled("Canceled.".into()));
    let canceled = runs.invoke(Invocation { halt, ..Invocation::new(id, Step::ImportRowDatas) }).await.unwrap();
    assert!(matches!(canceled, Invoked::Worked { .. }) && world.sandbox.executions()[0].status == "Executing");

    let started = tokio::time::Instant::now();
    world.import(&minimal(), "ID,Name\nA,New\n").await.succeeded();
    assert_eq!((world.groups(), refused_calls(&world)), (vec!["A=New".into()], 0));
    assert!(started.elapsed() < Duration::from_secs(2 * 930));
}

#[tokio::test(start_paused = true)]
async fn someone_elses_import_is_waited_out() {
    let world = slow().with_packages(PackageFaults { execution_seconds: 60, ..Default::default() });
    let elsewhere =
        World { transport: world.transport.clone(), random: fastrand::Rng::with_seed(2).into(), ..World::new() };
    let template = minimal();
    let later = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        world.import(&template, "ID,Name\nB,Ours\n").await.succeeded()
    };
    tokio::join!(elsewhere.import(&template, "ID,Name\nA,Theirs\n"), later);
    assert_eq!(world.groups(), ["A=Theirs", "B=Ours"]);
    assert!(refused_calls(&world) > 0 && world.sandbox.executions().len() == 2);
}
