//! The settings as a run last used them, each with its source.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SettingSource {
    CommandLine,
    MappingRecords,
    Template,
    AppSetting,
    Default,
}

impl fmt::Display for SettingSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CommandLine => "command line",
            Self::MappingRecords => "Reach's mapping records",
            Self::Template => "template",
            Self::AppSetting => "app setting",
            Self::Default => "default",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub name: String,
    pub value: String,
    pub source: SettingSource,
    /// Why it has no effect.
    pub ignored: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EffectiveSettings {
    /// How the names of the target's own settings begin.
    pub service: String,
    /// Each setting's value, followed by any that it overrides.
    pub all: Vec<Setting>,
}

impl EffectiveSettings {
    pub fn in_force(&self, name: &str) -> Option<&Setting> {
        self.all.iter().find(|setting| setting.name == name && setting.ignored.is_none())
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.in_force(name)?.value.parse().ok()
    }

    /// Whether turning parallel processing on would change anything.
    pub fn is_kept_serial(&self) -> bool {
        self.in_force("EnableParallelProcessing").is_some_and(|setting| setting.value == "False")
    }
}
