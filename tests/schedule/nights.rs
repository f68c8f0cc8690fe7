//! Whole routines on paused time, with two instances that race and crash.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use reach_import::sandbox::Options;
use reach_import::schedule::Scheduled;
use tokio::time::{Instant, sleep};

use crate::desk::{Desk, HOUR, LOG, MINUTE, template, with_log};
use crate::instances::{Instances, seeds};
use crate::support::files::PEOPLE;
use crate::support::world::{World, assert_mentions};

const FIRST: &str = "ID,Last\nS1,Abel\nS2,Baker\nS3,Chen\n";
const CHANGED: &str = "ID,Last\nS1,Abel-Ray\nS2,Baker\nS3,Chen\nS4,Diaz\nS5,REFUSED\n";
const MENDED: &str = "ID,Last,Import Row,Import Error\nS5,Evans,6,It was refused\n";
const EARLIER: &str = "ID,Last\nS2,Earlier\nS6,Fox\n";
const LATER: &str = "ID,Last\nS2,Later\n";
const UNUSABLE: &str = "Number,Name\n1,Nobody\n";
const LAST: &str = "ID,Last\nS7,Gray\nS3,Chen-Li\n";

fn last_names(world: &World) -> Vec<String> {
    (1..=world.count("contact")).map(|n| world.contact(&format!("S{n}"))["lastname"].as_str().unwrap().into()).collect()
}

async fn five_nights(seed: u64) -> u32 {
    let world = World::with(Options { reject_containing: Some("REFUSED".into()), ..Options::default() });
    let desk = Desk::new(with_log(world));
    let (world, root) = (&desk.world, &desk.root);
    let templates = [template("pattern = \"people*.csv\"\ncron = \"0 2 * * *\"\ntime_zone = \"America/Chicago\"")];
    let instances = Instances::new(&desk, &templates, seed);
    let first_pickup: Timestamp = "2027-01-15T08:00:00Z".parse().unwrap();
    let until = |night: u32, after: Duration| world.clock.sleep_until(first_pickup + 24 * HOUR * night + after);
    let story = async {
        root.drop_file("people.csv", FIRST);
        root.drop_file("~$people.csv", "a lock file");
        world.clock.sleep_until(first_pickup - MINUTE).await;
        assert_eq!(world.count("contact"), 0, "it is not yet two o'clock in Chicago");
        until(0, 6 * HOUR).await;
        assert_eq!(last_names(world), ["Abel", "Baker", "Chen"]);

        root.drop_file("people.csv", CHANGED);
        until(1, 6 * HOUR).await;
        assert_eq!(last_names(world), ["Abel-Ray", "Baker", "Chen", "Diaz"]);

        root.drop_file("people-mended.csv", MENDED);
        root.drop_file("people_a_20270116_230000.csv", LATER);
        root.drop_file("people_b_20270116_110000.csv", EARLIER);
        root.drop_file("people-of-another-layout.csv", UNUSABLE);
        until(2, 6 * HOUR).await;
        assert_eq!(last_names(world), ["Abel-Ray", "Later", "Chen", "Diaz", "Evans", "Fox"]);

        // The first night's file again, and the next as soon as the name is free.
        root.drop_file("people.csv", FIRST);
        until(3, Duration::ZERO).await;
        while root.path("people-drop/people.csv").exists() {
            sleep(Duration::from_millis(100)).await;
        }
        root.drop_file("people.csv", LAST);
        until(3, 6 * HOUR).await;
        assert_eq!(last_names(world)[..2], ["Abel", "Baker"]);
        until(4, 6 * HOUR).await;
    };
    instances.run_during(story).await;

    assert_eq!(last_names(world), ["Abel", "Baker", "Chen-Li", "Diaz", "Evans", "Fox", "Gray"]);
    assert_eq!(root.names("people-drop"), ["~$people.csv"]);
    assert_eq!(root.names("people-processing"), [""; 0]);
    let processed = root.files("people-processed");
    let mut contents: Vec<_> = processed.values().collect();
    let mut dropped = [FIRST, CHANGED, MENDED, EARLIER, LATER, UNUSABLE, FIRST, LAST];
    contents.sort();
    dropped.sort();
    assert_eq!(contents, dropped);
    assert_eq!(processed["people.csv"], FIRST);

    let errors = root.files("people-error");
    let changed = processed.iter().find(|(_, content)| *content == CHANGED).unwrap().0;
    assert_eq!(errors.len(), 2, "{errors:?}");
    assert_mentions(&errors[&changed.replace(".csv", "-Error.csv")], &["S5,REFUSED,", ",6,"]);
    assert_mentions(&errors["people-of-another-layout.csv-Error.txt"], &["ID", "Nothing was written"]);

    assert_eq!(instances.imports().await, dropped.len());
    let mut logs = world.sandbox.rows(LOG);
    logs.sort_by_key(|log| log["sandbox_status"].as_i64());
    let column = |name: &str| logs.iter().map(|log| log[name].as_i64().unwrap()).collect::<Vec<_>>();
    assert_eq!(column("sandbox_status"), [2, 2, 2, 2, 2, 2, 3, 4], "six succeeded, one partly, and one failed");
    assert_eq!(column("sandbox_succeededrows").iter().sum::<i64>(), 3 + 4 + 1 + 2 + 1 + 3 + 2);
    assert_eq!(column("sandbox_failedrows"), [0, 0, 0, 0, 0, 0, 1, 0]);
    instances.crashes.load(Ordering::Relaxed)
}

#[tokio::test(start_paused = true)]
async fn five_nights_end_in_the_right_records_folders_and_logs() {
    let mut crashes = 0;
    for seed in seeds(2) {
        println!("seed {seed}");
        crashes += five_nights(seed).await;
    }
    println!("{crashes} crashes at the folders");
    assert!(crashes > 0);
}

#[tokio::test(start_paused = true)]
async fn ten_templates_of_the_same_minute_all_finish() {
    let rows = std::env::var("SCHEDULE_ROWS").map_or(2_000, |rows| rows.parse().unwrap());
    let desk = Desk::new(with_log(World::with(Options { time_scale: Some(1.0), ..Options::default() })));
    let (world, root) = (&desk.world, &desk.root);
    let feed = |number| {
        let file = (0..rows).fold("ID,Last\n".to_owned(), |file, row| file + &format!("F{number}-{row},Last{row}\n"));
        root.write(&format!("feed{number}-drop/people.csv"), file);
        let schedule = format!("[schedule]\nprefix = \"feed{number}\"\ncron = \"0 3 * * *\"\ntime_zone = \"UTC\"");
        Scheduled::parse(Some(&format!("Feed {number}")), format!("{PEOPLE}{schedule}")).unwrap()
    };
    let templates: Vec<_> = (0..10).map(feed).collect();
    let instances = Instances::new(&desk, &templates, 0);
    let story = async {
        sleep(HOUR).await;
        let started = Instant::now();
        let is_logged = || world.sandbox.rows(LOG).iter().filter(|log| log["sandbox_status"] == 2).count() == 10;
        while (0..10).any(|number| root.names(&format!("feed{number}-processed")).is_empty()) || !is_logged() {
            assert!(started.elapsed() < 3 * HOUR, "they do not finish");
            sleep(Duration::from_secs(10)).await;
        }
        started.elapsed()
    };
    let took = instances.run_during(story).await;
    let stats = world.sandbox.stats();
    println!("{took:?} simulated, {:?} crashes at the folders, {stats:?}", instances.crashes);
    assert_eq!((world.count("contact"), instances.imports().await, world.count(LOG)), (10 * rows, 10, 10));
    assert!((0..10).all(|number| root.names(&format!("feed{number}-error")).is_empty()));
    assert!(stats.peak_in_flight <= 52 && stats.throttled * 10 < stats.requests, "{stats:?}");
}
