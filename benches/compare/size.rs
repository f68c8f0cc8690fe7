//! Memory and CPU on large files, against the sandbox without limits.

use crate::contender::{Contender, Usage};
use crate::data::{self, Data};
use crate::service::Service;

pub const HEADING: &str = "| Work | Wall time, s | CPU, s | Peak memory, MiB |\n|---|--:|--:|--:|";

pub fn print(work: &str, usage: &Usage) {
    println!("| {work} | {:.2} | {:.2} | {:.0} |", usage.wall.as_secs_f64(), usage.cpu.as_secs_f64(), usage.peak_mib);
}

async fn load(work: &str, contender: Contender, data: Data, file_name: &str) {
    let service = Service::start(None).await;
    let path = service.path(file_name);
    let file = if file_name.ends_with("xlsx") { data.write_workbook(&path) } else { data.write_csv(&path) };
    print(work, &contender.run(&service, &data, &file).await);
    service.check(&data).await;
}

pub async fn run() {
    println!("\n{HEADING}");
    load("100,000 rows of 20 columns", Contender::Ours, data::contacts(100_000), "rows.csv").await;
    load("1,000,000 rows of 20 columns", Contender::Ours, data::contacts(1_000_000), "rows.csv").await;
    load("The same as a blob, through the handler", Contender::OursDeployed, data::contacts(1_000_000), "rows.csv")
        .await;
    for (work, job) in
        [("The same by the Python client", "contacts"), ("The same, but it only creates", "new-contacts")]
    {
        load(work, Contender::Python(job), data::contacts(1_000_000), "rows.csv").await;
    }
    load("500,000 rows as XLSX, 2,000,000 distinct strings", Contender::Ours, data::contacts(500_000), "rows.xlsx")
        .await;
}
