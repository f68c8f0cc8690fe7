//! The real binary and the disks that it writes to: full ones, and who may read what it leaves there.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod full;
mod modes;

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use reach_import::sandbox::{Listening, Options, Sandbox};
use serde_json::Value;
use support::files::{PEOPLE, people};
use tempfile::TempDir;
use tokio::process::Command;

const IMPORT: &str = "import rows.csv --template people.toml";
const PICKUP: &str = "pickup --template people.toml --folders .";

struct Desk {
    folder: TempDir,
    sandbox: Sandbox,
    server: Listening,
}

struct Said {
    out: String,
    error: String,
}

impl Said {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl Desk {
    async fn new() -> Self {
        let sandbox = Sandbox::open(Options::default()).unwrap();
        let desk = Self { folder: TempDir::new().unwrap(), server: sandbox.listen(0, None).await.unwrap(), sandbox };
        desk.write("people.toml", &format!("{PEOPLE}[schedule]\nprefix = \"people\"\n"));
        desk
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// `line` is read by a shell, under the usual umask.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("umask 022; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_reach-import")]);
        command.current_dir(self.folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command.env_clear().env("DataverseUrl", &self.server.url).env("DataverseAccessToken", "a-token");
        command.env("DropQuietSeconds", "0").env("SettleSeconds", "0");
        command
    }

    async fn run(&self, line: &str, code: i32) -> Said {
        let output = self.command(line).output().await.unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{line}: {out}{error}");
        Said { out, error }
    }
}
