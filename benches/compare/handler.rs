//! The Functions handler, from its package, under the stand-in host and on Azurite.

use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder, Response};
use tempfile::TempDir;

use crate::azurite::Account;
use crate::contender::{Usage, peak_mib};
use crate::data::{self, Data};
use crate::host::{self, Host, Options};
use crate::service::{BINARY, Service};

pub struct Deployment {
    host: Host,
    pub storage: Account,
    _package: TempDir,
}

impl Deployment {
    pub async fn start(service: &Service, data: &Data) -> Self {
        let set_up = || (host::unpacked_package(BINARY.as_ref()), Account::fresh());
        let (package, storage) = tokio::task::spawn_blocking(set_up).await.unwrap();
        let certificate = service.path("cert.pem");
        let settings = [
            ("DataverseUrl", &*service.url),
            ("DataverseAccessToken", "reach-import"),
            ("EnableParallelProcessing", "True"),
            ("SSL_CERT_FILE", certificate.to_str().unwrap()),
        ];
        let host =
            Host::start(package.path(), &storage, &settings, Options { keeps_process: true, ..Options::default() })
                .await;
        let deployment = Self { host, storage, _package: package };
        deployment
            .request(Method::PUT, "/templates/Benchmark")
            .body(data.template.clone())
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        service.reset_stats().await;
        deployment
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.host.client().request(method, self.host.url(&format!("/api{path}")));
        request.header("x-functions-key", self.host.key("api"))
    }

    pub async fn post(&self, file: &Path) -> Usage {
        self.import(
            self.request(Method::POST, "/imports?template=Benchmark&fileName=rows.csv")
                .body(std::fs::read(file).unwrap()),
        )
        .await
    }

    pub async fn import_blob(&self, file: &Path) -> Usage {
        self.storage.put_in_inbox("rows.csv", &std::fs::read(file).unwrap()).await;
        self.import(self.request(Method::POST, "/imports?template=Benchmark&blob=rows.csv")).await
    }

    /// The first reply that is not 202. It polls more often than a flow would.
    pub async fn poll(&self, call: RequestBuilder) -> Response {
        let started = Instant::now();
        let mut reply = call.send().await.unwrap();
        while reply.status() == 202 {
            tokio::time::sleep((started.elapsed() / 50).clamp(Duration::from_millis(50), Duration::from_millis(500)))
                .await;
            reply = self.host.client().get(reply.headers()["location"].to_str().unwrap()).send().await.unwrap();
        }
        reply
    }

    /// From the call until the import has ended.
    async fn import(&self, submission: RequestBuilder) -> Usage {
        let started = Instant::now();
        let reply = self.poll(submission).await;
        let (wall, process) = (started.elapsed(), self.host.handler(0).process_id());
        let summary: serde_json::Value = serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap();
        let rows = |outcome: &str| summary["rows"][outcome].as_u64().unwrap();
        assert!(
            rows("total") > 0 && rows("succeeded") + rows("failed") + rows("skipped") == rows("total"),
            "{summary}"
        );
        Usage { wall, cpu: cpu_time(process), peak_mib: peak_mib(process).unwrap() }
    }
}

fn cpu_time(process: u32) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    // User and system time, in hundredths of a second.
    let ticks =
        stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
    Duration::from_millis(10 * ticks.sum::<u64>())
}

pub async fn run() {
    let (service, data) = (Service::start(Some(1.0)).await, data::courses(100, 0, ""));
    let deployment = Deployment::start(&service, &data).await;
    // The host polls an idle queue least often.
    tokio::time::sleep(Duration::from_secs(5)).await;
    let usage = deployment.post(&data.write_csv(&service.path("rows.csv"))).await;
    service.check(&data).await;
    println!("\nA 100-row file at time scale 1 ended {:.1} s after its POST.", usage.wall.as_secs_f64());
}
