//! The handler under real kills, and with text that tries to be more than text.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reach_import::sandbox::{FaultKind, Faults, Options, Requests, Sandbox};

use crate::support::azurite::KEY;
use crate::support::files::{PEOPLE, people};
use crate::support::site::{Plan, Site, TOKEN, mock};

/// Each kill costs the 20 s that the dead process's lease takes to lapse.
#[tokio::test(flavor = "multi_thread")]
async fn kill_upon_kill_leaves_each_record_once_and_the_counts_exact() {
    let sandbox = Sandbox::open(Options { time_scale: Some(20.0), ..Options::default() }).unwrap();
    let settings = &[("EnableParallelProcessing", "True"), ("MaxDegreeOfParallelism", "3")];
    let site = Plan { settings, sandbox, ..Plan::default() }.start().await;
    let accepted = site.submit("", people(20_000)).await.expect(202);
    for records in [1, 2_000, 700] {
        let enough = site.sandbox.stats().write_operations + records;
        let sent = async {
            while site.sandbox.stats().write_operations < enough {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(180), sent).await.expect("the import does not go on");
        site.host.handler(0).kill();
    }
    assert!(site.sandbox.rows("contact").len() < 20_000, "the import ended before the last kill");
    site.assert_imported(site.poll(accepted).await, 20_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_most_verbose_log_and_the_telemetry_hold_no_secret_and_no_cell() {
    let sent = Arc::new(Mutex::new(String::new()));
    let kept = sent.clone();
    let ingestion = mock(move |request| {
        kept.lock().unwrap().push_str(&String::from_utf8_lossy(request.body()));
        async {}
    });
    let insights = format!("InstrumentationKey=k;IngestionEndpoint={}", ingestion.await);
    let settings =
        &[("LogLevel", "trace"), ("RUST_LOG", "trace"), ("APPLICATIONINSIGHTS_CONNECTION_STRING", &*insights)];
    let sandbox =
        Sandbox::open(Options { reject_containing: Some("private-refused".into()), ..Options::default() }).unwrap();
    let mut site = Plan { settings, sandbox, ..Plan::default() }.start().await;
    site.sandbox.set_faults(Faults::scripted([
        (FaultKind::LostReply, Requests::Write, 1),
        (FaultKind::DroppedMidBody, Requests::Read, 1),
    ]));

    let file = format!("ID,Last\nprivate1,private\nprivate2,private-refused\nprivate3,{}\n", "private".repeat(9));
    let error_link = site.import(file).await.expect(200).field("errorFile");
    assert!(site.open(&error_link).await.expect(200).text().contains("private-refused"));
    site.import("ID,Last\nprivate,\"private\n").await.expect(422);

    let host_log: Vec<_> = site.steps().await.into_iter().flat_map(|step| step.logs).collect();
    let everything = [site.host.handler(0).output(), host_log.join("\n"), sent.lock().unwrap().clone()].join("\n");
    assert!(everything.contains("status=400") && everything.contains("Import ended"), "{everything}");
    for secret in ["private", TOKEN, KEY, "sig=", &site.host.key("api"), error_link.rsplit('=').next().unwrap()] {
        assert!(!everything.contains(secret), "{secret} is in\n{everything}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn hostile_names_and_cells_stay_text() {
    let (site, encoded) = (Site::with(&[]).await, |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string());
    let (template, file_name) = (encoded("<b>'..%2F?x=1#\""), encoded("../../index/\"; a=<i>%0D%0A.csv"));
    site.call(Method::PUT, &format!("/templates/{template}"), PEOPLE).await.expect(200);
    let smuggled = "\r\n--batch_1--\r\nDELETE / HTTP/1.1";
    let file = format!("ID,Last\n\"') or (1 eq 1\",\"x{smuggled}\"\n,=cmd|' /C calc'!A0\n");
    let accepted = site.call(Method::POST, &format!("/imports?template={template}&fileName={file_name}"), file).await;
    let errors = site.open(&site.poll(accepted.expect(202)).await.expect(200).field("errorFile")).await.expect(200);
    assert_eq!(site.contacts(), [format!("') or (1 eq 1,x{smuggled}")]);
    assert!(
        errors.header("content-disposition").starts_with("attachment;")
            && !errors.header("content-disposition").contains("<i>")
    );
    assert!(errors.text().contains("cmd|") && !errors.text().contains(",=cmd") && !errors.text().contains(",\"=cmd"));
    assert!(site.runs().store.list("index").await.unwrap().iter().all(|path| !path.contains("Error")));
}
