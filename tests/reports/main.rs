//! What support staff are told: measurements, advice, the page, the doctor and rehearsals.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod advice;
mod causes;
mod commands;
mod deployed;
mod doctor;
mod listing;
mod measurements;
mod page;
mod rehearsal;

use std::process::Output;

use reach_import::sandbox::Options;
use support::files::{PEOPLE, people};
use support::world::World;
use tempfile::TempDir;

/// With the cost model and the service's limits.
fn costed() -> World {
    World::with(Options { time_scale: Some(1.0), ..Options::default() })
}

/// A folder in which to run the real binary.
struct Desk {
    folder: TempDir,
    settings: Vec<(&'static str, String)>,
}

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Self { folder, settings: Vec::new() }
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name.trim())).unwrap()
    }

    /// Its standard output, then its standard error.
    async fn run(&self, line: &str, code: i32) -> String {
        let mut command = tokio::process::Command::from(crate::support::command());
        command.envs(self.settings.clone()).current_dir(self.folder.path()).args(line.split(' '));
        let Output { status, stdout, stderr } = command.output().await.unwrap();
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert_eq!(status.code(), Some(code), "{line}: {text}");
        text
    }

    async fn json(&self, line: &str, code: i32) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{line} --json"), code).await).unwrap()
    }
}
