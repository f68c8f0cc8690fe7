//! Which of the sources of a setting counts for a run.

use super::{Kind, LeasedRun, reach_settings};
use crate::apply::Stop;
use crate::run::{EffectiveSettings, Setting, SettingSource};
use crate::settings::Tuning;
use crate::template::{TargetKind, Template};

fn layered(name: &str, default: &str, given: impl Iterator<Item = (SettingSource, Option<String>)>) -> Vec<Setting> {
    let mut given: Vec<_> = given.filter_map(|(source, value)| Some((source, value?))).collect();
    if given.is_empty() {
        given.push((SettingSource::Default, default.into()));
    }
    let winner = given[0].0;
    let ignored = |source| (source != winner).then(|| format!("overridden by {winner}"));
    let setting = |(source, value)| Setting { name: name.into(), value, source, ignored: ignored(source) };
    given.into_iter().map(setting).collect()
}

/// In order of precedence.
fn tunings(run: &LeasedRun, template: &Template) -> [(SettingSource, Tuning); 4] {
    [
        (SettingSource::CommandLine, run.state.job.tuning),
        (SettingSource::MappingRecords, run.state.job.reach_tuning.unwrap_or_default()),
        (SettingSource::Template, template.tuning),
        (SettingSource::AppSetting, run.runs.settings.tuning),
    ]
}

pub fn note_settings(run: &mut LeasedRun, template: &Template) {
    let tunings = tunings(run, template);
    let tuned = |name, default, value: fn(Tuning) -> Option<String>| {
        layered(name, default, tunings.iter().map(|(source, tuning)| (*source, value(*tuning))))
    };
    let mut all = tuned("EnableParallelProcessing", "False", |tuning| {
        Some(if tuning.enable_parallel_processing? { "True" } else { "False" }.into())
    });
    // The file stays cut as it was, whatever the setting says later.
    if run.state.total_rows.is_none() && run.state.job.import.splits == 0 {
        all.extend(tuned("BatchSize", "automatic", |tuning| Some(tuning.batch_size?.to_string())));
    } else {
        let earlier = &run.state.measurements.settings.all;
        all.extend(earlier.iter().filter(|setting| setting.name == "BatchSize").cloned());
    }
    all.extend(tuned("RowBatchSize", "automatic", |tuning| Some(tuning.row_batch_size?.to_string())));
    let is_parallel = tuning(run, template).enable_parallel_processing == Some(true);
    let numbers = run.runs.settings.numbers.iter().filter(|number| number.name != "DropQuietSeconds");
    all.extend(numbers.map(|number| Setting {
        name: number.name.into(),
        value: number.value.to_string(),
        source: if number.is_given { SettingSource::AppSetting } else { SettingSource::Default },
        ignored: match number.name {
            "MaxDegreeOfParallelism" if !is_parallel => Some("parallel processing is off".into()),
            "MaxConcurrentImports" if run.state.job.kind == Kind::DryRun => Some("a dry run takes no turn".into()),
            _ => None,
        },
    }));
    all.extend(run.runs.settings.daily_write_limit.map(|limit| Setting {
        name: "DailyWriteLimit".into(),
        value: limit.to_string(),
        source: SettingSource::AppSetting,
        ignored: (run.state.job.kind == Kind::DryRun).then(|| "a dry run writes nothing".into()),
    }));
    if matches!(template.target.kind, TargetKind::FinanceOperations) {
        for setting in
            all.iter_mut().filter(|setting| setting.name.contains("Parallel") || setting.name == "DailyWriteLimit")
        {
            setting.ignored = Some("Finance and Operations is written by packages, one at a time".into());
        }
    }
    run.state.measurements.settings = EffectiveSettings { service: format!("{:?}", template.target.kind), all };
}

/// The submitter's choices, then Reach's records, then the template, then the app settings as they are now.
pub fn tuning(run: &LeasedRun, template: &Template) -> Tuning {
    tunings(run, template).into_iter().fold(Tuning::default(), |chosen, (_, next)| chosen.or(next))
}

/// Once for each run, so that an edit to the records reaches only later imports.
pub async fn read_reach_tuning(run: &mut LeasedRun<'_>, template: &Template) -> Result<(), Stop> {
    let (None, Some(table)) = (run.state.job.reach_tuning, &run.runs.settings.mapping_table) else { return Ok(()) };
    let records = run.runs.connector.reach(run.runs.random()).map_err(Stop::failed)?;
    let read = reach_settings::read(&*records, table, &template.name, run.budget.limits());
    run.state.job.reach_tuning = Some(run.answer(read).await?);
    run.note_progress();
    Ok(())
}
