//! The process before its first import.

use http::Method;

use crate::support::files::PEOPLE;
use crate::support::site::Plan;
use crate::support::world::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_setting_is_named_while_the_ping_is_answered() {
    for setting in [
        ("SafeWindowSeconds", "soon"),
        ("LogLevel", "loud"),
        ("AzureWebJobsStorage", ""),
        ("DataverseUrl", ""),
        ("WEBSITE_HOSTNAME", "https://app.example"),
    ] {
        let site = Plan { settings: &[setting], ..Plan::default() }.start_empty().await;
        let reply = site.call(Method::PUT, "/templates/People", PEOPLE).await.expect(500);
        assert_mentions(&reply.field("message"), &[setting.0]);
        assert_mentions(&site.host.handler(0).output(), &["ERROR", setting.0]);
        site.open(&site.host.handler(0).address().await.unwrap()).await.expect(200);
    }
}

/// Prints the figures in docs/deploy.md. Time depends on the machine, and mapped code on the build, so neither is judged.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn an_idle_handler_is_small() {
    let (mut times, mut most_kib) = (Vec::new(), 0);
    for _ in 0..9 {
        let host = crate::support::host::Options { keeps_process: true, ..Default::default() };
        let site = Plan { host, ..Plan::default() }.start_empty().await;
        site.call(Method::GET, "/templates/People", "").await.expect(404);
        let status = std::fs::read_to_string(format!("/proc/{}/status", site.host.handler(0).process_id())).unwrap();
        let kib = |name| -> u32 {
            let amount = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            amount.trim_end_matches("kB").trim().parse().unwrap()
        };
        assert!(kib("RssAnon:") < 10 * 1024, "{status}");
        most_kib = most_kib.max(kib("VmRSS:"));
        times.push(site.host.handler(0).ready_after());
    }
    times.sort();
    println!("ready after {:?} (median), {:?} (slowest); at most {most_kib} KiB resident", times[4], times[8]);
}
