//! Each feature on a small and a large file, against the sandbox without limits.

use std::path::PathBuf;
use std::sync::Arc;

use crate::contender::{self, Usage};
use crate::data::{self, Data, REFUSED};
use crate::handler::Deployment;
use crate::service::{Service, Stats};

pub struct Feature {
    pub name: &'static str,
    /// What the service holds beforehand.
    pub before: Option<Data>,
    pub data: Data,
    pub option: Option<&'static str>,
}

fn with_rows(data: Data, change: impl Fn(usize, &mut Vec<String>) + Send + Sync + 'static) -> Data {
    let row = data.row.clone();
    let changed = move |number| {
        let mut cells = row(number);
        change(number, &mut cells);
        cells
    };
    Data { row: Arc::new(changed), ..data }
}

fn with_template(data: Data, change: impl FnOnce(&str) -> String) -> Data {
    Data { template: change(&data.template), ..data }
}

pub fn tenth_changed(data: Data) -> Data {
    with_rows(data, |number, cells| {
        if data::scattered(number, 10) {
            cells[1] += " changed"
        }
    })
}

pub fn features(rows: usize) -> Vec<Feature> {
    let feature = |name, before, data| Feature { name, before, data, option: None };
    let (contacts, few) = (|| data::contacts(rows), || data::contacts(rows / 10));
    let key = "key = [\"mshied_externalidentifier\"]";
    let ruled = |template: &str| {
        template.replace(
            key,
            &format!("{key}\nmatch = [[\"emailaddress1\"], [\"firstname\", \"lastname\", \"birthdate\"]]"),
        )
    };
    let advised = |template: &str| {
        format!(
            "{template}mshied_advisorid = {{ value = \"{{jobtitle}}\", lookup = \"contact\", match = \"mshied_externalidentifier\" }}"
        )
    };
    let computed = |template: &str| {
        let field = "jobtitle = { expr = \"({jobtitle} | split('-'))[0] | upper if {firstname} or {lastname}\" }";
        template.replace("jobtitle = \"{jobtitle}\"", field)
    };
    let keyless = || {
        with_template(few(), |_| {
            data::one_table("contact", &data::CONTACT_COLUMNS[1..3]).replace("key = [\"lastname\"]", "")
        })
    };
    let delta = || with_template(contacts(), |template| format!("delta = true\n{template}"));
    let mut wide =
        with_rows(few(), |number, cells| cells.extend((0..1_000).map(|column| format!("{}", (number + column) % 97))));
    wide.header.extend((0..1_000).map(|column| format!("Unused {column}")));
    vec![
        feature("New records", None, contacts()),
        feature("Nothing changed", Some(contacts()), contacts()),
        feature("10% changed", Some(contacts()), tenth_changed(contacts())),
        feature("`delta = true`, first night", None, delta()),
        feature("`delta = true`, 10% changed", Some(delta()), tenth_changed(delta())),
        Feature { option: Some("--dry-run"), ..feature("Dry run", None, contacts()) },
        feature("Expressions", None, with_template(contacts(), computed)),
        feature(
            "Match rules, no ID known",
            Some(with_template(contacts(), |_| data::one_table("contact", &data::CONTACT_COLUMNS[1..]))),
            with_template(contacts(), ruled),
        ),
        feature("Duplicate rules, new records", None, keyless()),
        feature("Duplicate rules, 10% changed", Some(keyless()), tenth_changed(keyless())),
        feature("Duplicate rules, nothing changed", Some(keyless()), keyless()),
        feature(
            "A different lookup in each row",
            Some(contacts()),
            with_template(
                with_rows(contacts(), |number, cells| {
                    cells[9] = std::mem::replace(&mut cells[0], format!("N{number}"));
                }),
                advised,
            ),
        ),
        feature(
            "Each lookup answered by a later row",
            None,
            with_template(
                with_rows(contacts(), move |number, cells| {
                    cells[9] = if number < rows / 2 { format!("S{:07}", number + rows / 2) } else { String::new() };
                }),
                advised,
            ),
        ),
        feature(
            "Each key on five rows in turn",
            None,
            with_rows(contacts(), |number, cells| cells[0] = format!("S{}", number / 5)),
        ),
        feature("One key throughout", None, with_rows(few(), |_, cells| cells[0] = "S1".into())),
        feature(
            "Every row has a bad value, into the error file",
            None,
            with_rows(contacts(), |_, cells| cells[19] = "never".into()),
        ),
        feature("Every row is refused", None, with_rows(contacts(), |_, cells| cells[1] = REFUSED.into())),
        feature("1,020 columns", None, wide),
        feature("12 records a row", None, data::related(rows / 10)),
    ]
}

async fn prepared(feature: &Feature, before: Option<&Data>) -> (Service, PathBuf) {
    let service = Service::start(None).await;
    if let Some(before) = before {
        contender::measure(contender::import(&service, before, &before.write_csv(&service.path("before.csv")))).await;
        service.reset_stats().await;
    }
    let file = feature.data.write_csv(&service.path("rows.csv"));
    (service, file)
}

async fn by_command(feature: &Feature) -> (Usage, Stats) {
    let (service, file) = prepared(feature, feature.before.as_ref()).await;
    let mut command = contender::import(&service, &feature.data, &file);
    command.args(feature.option);
    (contender::measure(command).await, service.stats().await)
}

/// Blank for what only the command line has.
async fn by_http(feature: &Feature) -> String {
    if feature.option.is_some() {
        return String::new();
    }
    // A delta's baseline is in the store that made it.
    let last_night = feature.before.as_ref().filter(|before| before.template.starts_with("delta"));
    let (service, file) = prepared(feature, feature.before.as_ref().filter(|_| last_night.is_none())).await;
    let app = Deployment::start(&service, &feature.data).await;
    if let Some(before) = last_night {
        app.post(&before.write_csv(&service.path("before.csv"))).await;
    }
    format!("{:.1}", app.post(&file).await.wall.as_secs_f64())
}

pub async fn run() {
    println!(
        "\n| Feature | Rows | Command, s | A hundredth, s | HTTP, s | A hundredth, s | MiB | Requests | Server ms a row |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (small, large) in features(1_000).iter().zip(&features(100_000)) {
        let ((quick, _), (usage, stats)) = (by_command(small).await, by_command(large).await);
        let (small_http, http) = (by_http(small).await, by_http(large).await);
        let [small_wall, wall] = [quick.wall, usage.wall].map(|time| time.as_secs_f64());
        let (name, rows, each) = (large.name, large.data.rows, 1000.0 * stats.server_seconds / large.data.rows as f64);
        let (mib, requests) = (usage.peak_mib, stats.requests);
        println!(
            "| {name} | {rows} | {wall:.2} | {small_wall:.2} | {http} | {small_http} | {mib:.0} | {requests} | {each:.1} |"
        );
    }
}
