//! A sandbox in a process of its own.

use std::path::PathBuf;
use std::process::Stdio;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::data::{self, Data};

pub const BINARY: &str = env!("CARGO_BIN_EXE_reach-import");

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Stats {
    pub requests: u64,
    pub write_operations: u64,
    /// No contender suppresses flows, so this counts the records that were written.
    #[serde(rename = "flow_triggers")]
    pub records_written: u64,
    pub throttled: u64,
    pub server_seconds: f64,
}

pub struct Service {
    pub url: String,
    pub client: reqwest::Client,
    /// Also holds the contender's files.
    pub folder: TempDir,
    _process: Child,
}

impl Service {
    /// Over TLS, because Microsoft's client takes nothing else.
    pub async fn start(time_scale: Option<f64>) -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = Command::new(BINARY);
        command.args(["sandbox", "--reject-containing", data::REFUSED, "--tls"]).arg(folder.path());
        command.args(time_scale.map(|scale| format!("--time-scale={scale}")));
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        let certificate =
            reqwest::Certificate::from_pem(&std::fs::read(folder.path().join("cert.pem")).unwrap()).unwrap();
        let client = reqwest::Client::builder().no_proxy().http1_only().tls_certs_only([certificate]).build().unwrap();
        Self { url, client, folder, _process: process }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub async fn stats(&self) -> Stats {
        let reply = self.client.get(format!("{}/sandbox/stats", self.url)).send().await.unwrap();
        serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap()
    }

    pub async fn reset_stats(&self) {
        self.client.delete(format!("{}/sandbox/stats", self.url)).send().await.unwrap();
    }

    pub async fn revoke(&self, token: &str) {
        let faults = serde_json::json!({"revoked": [token]}).to_string();
        self.client
            .put(format!("{}/sandbox/faults", self.url))
            .body(faults)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    /// The count and checksum of a set's records, by two of their columns.
    pub async fn records(&self, collection: &str, [key, name]: [&str; 2]) -> (usize, u64) {
        let (mut next, mut sums) =
            (Some(format!("{}/api/data/v9.2/{collection}?$select={key},{name}", self.url)), (0, 0));
        while let Some(url) = next {
            let reply = self.client.get(url).bearer_auth("checker").send().await.unwrap().error_for_status().unwrap();
            let page: Value = serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap();
            for record in page["value"].as_array().unwrap() {
                sums = data::add_record(sums, record[key].as_str().unwrap(), record[name].as_str().unwrap());
            }
            next = page["@odata.nextLink"].as_str().map(Into::into);
        }
        sums
    }

    pub async fn check(&self, data: &Data) {
        assert_eq!(
            self.records(data.collection, [&data.header[0], &data.header[1]]).await,
            data.expected(),
            "wrong records"
        );
        for (table, collection, _, slots) in
            data::CHILDREN.into_iter().filter(|(table, ..)| data.template.contains(table))
        {
            let children = self.records(collection, ["_mshied_studentid_value", "mshied_name"]).await;
            assert_eq!(children.0, slots * data.rows, "wrong records of {table}");
        }
    }
}
