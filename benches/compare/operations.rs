//! What users do around an import, on a small and a large file, against the sandbox without limits.

use std::time::Instant;

use reqwest::Method;
use serde_json::json;

use crate::contender;
use crate::data::{self, CONTACT_COLUMNS};
use crate::features::tenth_changed;
use crate::handler::Deployment;
use crate::service::Service;

const ID: &str = "5eed0000-0000-4000-8000-000000000001";
const OPERATIONS: [&str; 6] =
    ["Draft a template", "Check a template", "Compare two files", "Report", "Preview an undo", "Undo"];

/// Seconds for each operation, by the command and then by HTTP, where it is offered.
async fn time_all(rows: usize) -> Vec<[Option<f64>; 2]> {
    let (by_command, by_http) = (by_command(rows).await, by_http(rows).await);
    by_command
        .into_iter()
        .zip([None].into_iter().chain(by_http.into_iter().map(Some)))
        .map(|(a, b)| [Some(a), b])
        .collect()
}

async fn with_files(rows: usize) -> Service {
    let service = Service::start(None).await;
    data::contacts(rows).write_csv(&service.path("old.csv"));
    tenth_changed(data::contacts(rows)).write_csv(&service.path("new.csv"));
    service
}

async fn assert_undone(service: &Service) {
    assert_eq!(service.records("contacts", [CONTACT_COLUMNS[0], CONTACT_COLUMNS[1]]).await.0, 0);
}

async fn by_command(rows: usize) -> Vec<f64> {
    let service = with_files(rows).await;
    let mut import = contender::import(&service, &data::contacts(rows), &service.path("old.csv"));
    import.args(["--tracking-id", ID]);
    contender::measure(import).await;
    let mut seconds = Vec::new();
    for arguments in [
        "template init old.csv --table contact".into(),
        "template check template.toml old.csv".into(),
        format!("delta old.csv new.csv --key {} --output changes.csv", CONTACT_COLUMNS[0]),
        format!("report {ID}"),
        format!("undo {ID}"),
        format!("undo {ID} --yes"),
    ] {
        let mut command = contender::ours(&service);
        command.args(arguments.split(' '));
        seconds.push(contender::measure(command).await.wall.as_secs_f64());
    }
    assert_undone(&service).await;
    seconds
}

async fn by_http(rows: usize) -> Vec<f64> {
    let (service, data) = (with_files(rows).await, data::contacts(rows));
    let app = Deployment::start(&service, &data).await;
    for name in ["old.csv", "new.csv"] {
        app.storage.put_in_inbox(name, &std::fs::read(service.path(name)).unwrap()).await;
    }
    app.poll(app.request(Method::POST, &format!("/imports?template=Benchmark&blob=old.csv&trackingId={ID}"))).await;
    let comparison = json!({"keys": [CONTACT_COLUMNS[0]], "old": {"blob": "old.csv"}, "new": {"blob": "new.csv"}});
    let mut seconds = Vec::new();
    for call in [
        app.request(Method::PUT, "/templates/Benchmark").body(data.template),
        app.request(Method::POST, "/delta").header("content-type", "application/json").body(comparison.to_string()),
        app.request(Method::GET, &format!("/imports/{ID}/report")),
        app.request(Method::POST, &format!("/imports/{ID}/undo")),
        app.request(Method::POST, &format!("/imports/{ID}/undo?confirm=true")),
    ] {
        let started = Instant::now();
        app.poll(call).await.error_for_status().unwrap();
        seconds.push(started.elapsed().as_secs_f64());
    }
    assert_undone(&service).await;
    seconds
}

pub async fn run() {
    println!(
        "\n| Operation, on 100,000 rows | Command, s | A hundredth, s | HTTP, s | A hundredth, s |\n|---|--:|--:|--:|--:|"
    );
    let (small, large) = (time_all(1_000).await, time_all(100_000).await);
    for (name, (small, large)) in OPERATIONS.iter().zip(small.iter().zip(large)) {
        let cells = [large[0], small[0], large[1], small[1]]
            .map(|time| time.map_or(String::new(), |time| format!("{time:.2}")));
        println!("| {name} | {} |", cells.join(" | "));
    }
}
