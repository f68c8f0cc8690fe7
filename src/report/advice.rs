//! What limited a run, and the one setting to change: a pure function of its measurements.

use serde::{Deserialize, Serialize};

use super::reach_tables;
use super::words::{count, duration, rate};
use crate::run::{Measurements, Setting, SettingSource};
use crate::targets::dataverse::limit_named;

/// No setting is worth a person's time for a run that is shorter.
const WORTH_TUNING_SECONDS: f64 = 10.0;
/// Below this, an invocation has too few rows to share among requests, so parallel processing cannot help yet.
const ROWS_FOR_PARALLEL: u32 = 200;
const USUAL_PARALLELISM: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Limit {
    Nothing,
    EarlierImport,
    OtherImports,
    Outage,
    DailyLimit,
    Throttling,
    RowBatchSize,
    ParallelProcessingOff,
    SafeWindow,
    Parallelism,
    /// The time that the service took over each request.
    Service,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    pub limit: Limit,
    pub finding: String,
    pub change: Option<Change>,
    /// About batch sizes that were set by hand.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub setting: String,
    /// None to unset it, or where no one value can be given.
    pub value: Option<String>,
    pub how: String,
}

pub fn advise(measured: &Measurements) -> Advice {
    let rules = [daily_limit, waiting, throttling, row_batch_size, parallel_processing, safe_window, parallelism];
    let (limit, finding, change) = match measured.timeline.seconds < WORTH_TUNING_SECONDS {
        true => (Limit::Nothing, "Too little time has passed for any setting to matter.".into(), None),
        false => rules.iter().find_map(|rule| rule(measured)).unwrap_or_else(|| no_setting(measured)),
    };
    Advice { limit, finding, change, notes: hand_set_sizes(measured, limit) }
}

type Finding = (Limit, String, Option<Change>);

fn share(measured: &Measurements, seconds: f64) -> f64 {
    seconds / measured.timeline.seconds
}

fn part_of_run(measured: &Measurements, seconds: f64) -> String {
    format!("{} of its {}", duration(seconds), duration(measured.timeline.seconds))
}

fn in_flight(measured: &Measurements) -> f64 {
    measured.traffic.busy_seconds()
        / (measured.parsing.total + measured.importing.total).max(measured.timeline.seconds / 2.0)
}

fn place(setting: &Setting) -> &'static str {
    match setting.source {
        SettingSource::CommandLine => "on the command line",
        SettingSource::MappingRecords => "in Reach's Integration Mapping records",
        SettingSource::Template => "in the template's [settings]",
        SettingSource::AppSetting | SettingSource::Default => "in the app settings",
    }
}

/// A setting's name as it is spelt where it was set.
fn spelling(setting: &Setting) -> &str {
    let (option, key, record) = match &*setting.name {
        "EnableParallelProcessing" => ("--parallel", "enable_parallel_processing", "EnableParallelProcessing"),
        "BatchSize" => ("--batch-size", "batch_size", "the template's Import Batch Size"),
        "RowBatchSize" => ("--row-batch-size", "row_batch_size", "the template's Import Row Batch Size"),
        other => return other,
    };
    match setting.source {
        SettingSource::CommandLine => option,
        SettingSource::Template => key,
        SettingSource::MappingRecords => record,
        SettingSource::AppSetting | SettingSource::Default => &setting.name,
    }
}

fn set(setting: &Setting, value: impl ToString, why: &str) -> Option<Change> {
    let value = value.to_string();
    let spelt = if setting.source == SettingSource::Template { value.to_lowercase() } else { value.clone() };
    let how = format!("Set {} to {spelt} {}.{why}", spelling(setting), place(setting));
    Some(Change { setting: setting.name.clone(), value: Some(value), how })
}

/// Everywhere, or an overridden value would take its place.
fn unset(measured: &Measurements, name: &str) -> String {
    let all = measured.settings.all.iter().filter(|setting| setting.name == name);
    let places: Vec<_> = all.map(|setting| format!("{} {}", spelling(setting), place(setting))).collect();
    format!("Unset {}.", places.join(", and "))
}

fn daily_limit(measured: &Measurements) -> Option<Finding> {
    let seconds = measured.waited.for_daily_limit;
    (share(measured, seconds) >= 0.4).then(|| {
        let finding =
            format!("The run waited {} for DailyWriteLimit to allow more writes.", part_of_run(measured, seconds));
        let how = "Raise DailyWriteLimit in the app settings, if the tenant's daily request allowance has room.".into();
        (Limit::DailyLimit, finding, Some(Change { setting: "DailyWriteLimit".into(), value: None, how }))
    })
}

fn waiting(measured: &Measurements) -> Option<Finding> {
    let waited = measured.waited;
    let reasons = [
        (Limit::EarlierImport, waited.for_earlier_import, "an earlier import of the same template"),
        (Limit::OtherImports, waited.for_other_imports, "its turn among other imports"),
        (Limit::Outage, waited.for_outage, "an outage to end"),
    ];
    let (limit, seconds, reason) = reasons.into_iter().find(|(_, seconds, _)| share(measured, *seconds) >= 0.4)?;
    let takes_several = measured.settings.in_force("EnableParallelProcessing").is_some();
    // More imports at once would only share out a budget that is already spent.
    let would_help = limit == Limit::OtherImports && measured.traffic.throttles() == 0 && takes_several;
    let slots =
        measured.settings.in_force("MaxConcurrentImports").zip(measured.settings.number("MaxConcurrentImports"));
    let change =
        slots.filter(|_| would_help).and_then(|(setting, slots)| set(setting, slots + 1, " Or stagger the imports."));
    Some((limit, format!("The run waited {} for {reason}.", part_of_run(measured, seconds)), change))
}

fn throttling(measured: &Measurements) -> Option<Finding> {
    let traffic = &measured.traffic;
    let (code, _) = traffic.throttled.iter().max_by_key(|(_, count)| **count)?;
    if share(measured, traffic.paused_seconds) < 0.1 {
        return None;
    }
    let finding = format!(
        "The {} was reached: the service paused the run for {}, and refused {} of its requests.",
        limit_named(code).unwrap_or("service's limit"),
        part_of_run(measured, traffic.paused_seconds),
        count(traffic.throttles())
    );
    let (service, identities) = (&measured.settings.service, traffic.identities);
    let how = format!(
        "Add an application user: each has limits of its own, and this run had {identities}. List it in \
         {service}ClientId, with its secret if it has one, or in {service}AccessToken."
    );
    Some((Limit::Throttling, finding, Some(Change { setting: format!("{service}ClientId"), value: None, how })))
}

fn row_batch_size(measured: &Measurements) -> Option<Finding> {
    let size = measured.settings.number("RowBatchSize")?;
    let is_next = !measured.settings.is_kept_serial() || size < ROWS_FOR_PARALLEL;
    (is_next && measured.capped > 0 && 2 * measured.capped >= measured.importing.count).then(|| {
        let finding = format!(
            "Row Batch Size {size} caps each invocation: the run needed {} of them, of {} on average.",
            count(measured.importing.count),
            duration(measured.importing.mean())
        );
        let how =
            format!("{} Each invocation then takes as many rows as fit its window.", unset(measured, "RowBatchSize"));
        (Limit::RowBatchSize, finding, Some(Change { setting: "RowBatchSize".into(), value: None, how }))
    })
}

fn parallel_processing(measured: &Measurements) -> Option<Finding> {
    let (setting, busy) = (measured.settings.in_force("EnableParallelProcessing")?, measured.traffic.busy_seconds());
    (measured.settings.is_kept_serial() && share(measured, busy) >= 0.5).then(|| {
        let finding = format!(
            "Parallel processing is off: the run spent {} on one request at a time.",
            part_of_run(measured, busy)
        );
        (
            Limit::ParallelProcessingOff,
            finding,
            set(setting, "True", " It is safe for any file, also one with repeated keys."),
        )
    })
}

fn safe_window(measured: &Measurements) -> Option<Finding> {
    let (setting, window) =
        (measured.settings.in_force("SafeWindowSeconds")?, measured.settings.number("SafeWindowSeconds")?);
    (window < 60 && measured.importing.count > 2).then(|| {
        let finding =
            format!("A safe window of {window} s cut the run into {} invocations.", count(measured.importing.count));
        let change = Change { setting: setting.name.clone(), value: None, how: unset(measured, &setting.name) };
        (Limit::SafeWindow, finding, Some(change))
    })
}

fn parallelism(measured: &Measurements) -> Option<Finding> {
    let (name, traffic) = ("MaxDegreeOfParallelism", &measured.traffic);
    let (setting, ceiling) = (measured.settings.in_force(name)?, measured.settings.number(name)?);
    let better = USUAL_PARALLELISM.max((traffic.hint * traffic.identities) as u32);
    (ceiling < better && traffic.throttles() == 0 && in_flight(measured) >= 0.7 * f64::from(ceiling)).then(|| {
        let finding = format!("{name} {ceiling} kept requests waiting, though the service refused none.");
        (Limit::Parallelism, finding, set(setting, better, ""))
    })
}

fn no_setting(measured: &Measurements) -> Finding {
    if share(measured, measured.waited.for_service) >= 0.4 {
        let part = part_of_run(measured, measured.waited.for_service);
        return (Limit::Service, format!("The run waited {part} for the service's own jobs."), None);
    }
    if share(measured, measured.traffic.busy_seconds()) < 0.5 {
        return (Limit::Nothing, "No setting and no limit of the service held the run back.".into(), None);
    }
    let finding = format!(
        "The service's own speed set the pace, with {} requests in flight on average. If that is too slow, look at the \
         plug-ins and workflows on its tables.",
        rate(in_flight(measured))
    );
    (Limit::Service, finding, None)
}

fn hand_set_sizes(measured: &Measurements, limit: Limit) -> Vec<String> {
    let (settings, mut notes) = (&measured.settings, Vec::new());
    if let Some(size) = settings.number("RowBatchSize").filter(|_| measured.importing.count > 0) {
        let tables =
            reach_tables::row_batch_size(size, settings.number("MaxDegreeOfParallelism"), measured.importing.most);
        notes.push(match limit {
            Limit::RowBatchSize => tables,
            _ => format!(
                "Row Batch Size {size} is set by hand, and need not be. {} {tables}",
                unset(measured, "RowBatchSize")
            ),
        });
    }
    if let Some(size) = settings.number("BatchSize").filter(|_| measured.parsing.count > 0) {
        notes.push(format!(
            "Batch Size {size} is set by hand, and need not be, unless a flow reads the split files. {} {}",
            unset(measured, "BatchSize"),
            reach_tables::batch_size(size, measured.parsing.most)
        ));
    }
    notes
}

impl Advice {
    /// Empty when nothing is worth changing.
    pub fn worth_saying(&self) -> Vec<String> {
        let change = self.change.iter().flat_map(|change| [&self.finding, &change.how]);
        change.chain(&self.notes).cloned().collect()
    }
}
