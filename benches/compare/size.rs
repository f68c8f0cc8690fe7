//! Memory and CPU on large files, against the sandbox without limits.

use crate::contender::{Contender, Usage};
use crate::data;
use crate::service::Service;

pub const HEADING: &str = "| Work | Wall time, s | CPU, s | Peak memory, MiB |\n|---|--:|--:|--:|";

pub fn print(work: &str, usage: &Usage) {
    println!("| {work} | {:.2} | {:.2} | {:.0} |", usage.wall.as_secs_f64(), usage.cpu.as_secs_f64(), usage.peak_mib);
}

async fn load(contender: Contender, rows: usize, file_name: &str) -> Usage {
    let (service, data) = (Service::start(None).await, data::contacts(rows));
    let path = service.path(file_name);
    let file = if file_name.ends_with("xlsx") { data.write_workbook(&path) } else { data.write_csv(&path) };
    let usage = contender.run(&service, &data, &file).await;
    service.check(&data).await;
    usage
}

pub async fn run() {
    println!("\n{HEADING}");
    // CPU time drifts on a shared host, so the two sizes take turns, and each gives its median.
    let mut sizes = [("100,000", 100_000, Vec::new()), ("1,000,000", 1_000_000, Vec::new())];
    for _ in 0..3 {
        for (_, rows, usages) in &mut sizes {
            usages.push(load(Contender::Ours, *rows, "rows.csv").await);
        }
    }
    for (rows, _, mut usages) in sizes {
        usages.sort_by_key(|usage| usage.cpu);
        print(&format!("{rows} rows of 20 columns"), &usages[1]);
    }
    for (work, contender) in [
        ("The same as a blob, through the handler", Contender::OursDeployed),
        ("The same by the Python client", Contender::Python("contacts")),
        ("The same, but it only creates", Contender::Python("new-contacts")),
    ] {
        print(work, &load(contender, 1_000_000, "rows.csv").await);
    }
    print("500,000 rows as XLSX, 2,000,000 distinct strings", &load(Contender::Ours, 500_000, "rows.xlsx").await);
}
