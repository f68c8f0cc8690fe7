//! The `template` commands, through the real program and its sandbox.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod convert;
mod init;
mod schema;

use std::path::{Path, PathBuf};

use reach_import::sandbox::{Options, Sandbox};
use serde_json::{Map, Value};

/// A working folder of its own.
struct Desk(tempfile::TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

fn example(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(path).display().to_string()
}

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, content)| desk.write(name, content));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = crate::support::command();
        let output = command.args(arguments).current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    fn succeed(&self, arguments: &[&str]) -> Ran {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
        ran
    }

    #[track_caller]
    fn check_and_import(&self, template: &str, file: &str) {
        self.succeed(&["template", "check", template, file, "--sandbox"]);
        self.succeed(&["import", file, "--template", template, "--sandbox"]);
    }

    fn records(&self, table: &str) -> Vec<Map<String, Value>> {
        let data_file = Some(self.path(".reach-import/sandbox.jsonl"));
        Sandbox::open(Options { data_file, ..Options::default() }).unwrap().rows(table)
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
