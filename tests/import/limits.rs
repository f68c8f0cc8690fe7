//! No template and no reply can end the process, or keep it busy for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reach_import::http::{Network, Request, Response, Transport, TransportError};
use reach_import::template::Template;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::world::{World, assert_mentions, submission};
use crate::{NAMES, contacts, people};

fn with_expression(expression: &str, virtuals: &str) -> String {
    contacts(&format!("description = {{ expr = \"{expression}\" }}\n[virtual]\nV0 = \"{{City}}\"\n{virtuals}"))
}

/// Virtual fields up to `V<count>`, each of which is `step` with the one before it for `#`.
fn chain(count: usize, step: &str) -> String {
    (1..=count).map(|at| format!("V{at} = \"{}\"\n", step.replace('#', &format!("{{V{}}}", at - 1)))).collect()
}

#[test]
fn an_expression_past_a_limit_is_a_mistake_that_names_it() {
    for (expression, virtuals, limit) in [
        ("{City} | indent(100000000000, true)".into(), String::new(), "32 MiB"),
        ("'a' * 99999999 ~ {City}".into(), String::new(), "32 MiB"),
        (vec!["{City}"; 10_000].join(" ~ "), String::new(), "500 cells, filters and operators"),
        ("-".repeat(100_000) + "1", String::new(), "500 cells, filters and operators"),
        ("(".repeat(100_000) + "1", String::new(), "recursion"),
        ("{V25}".into(), chain(25, "# ~ #"), "2000 cells"),
        ("{V3000}".into(), chain(3_000, "#"), "limit of 32"),
    ] {
        let mistakes = Template::parse(&with_expression(&expression, &virtuals)).unwrap_err();
        assert_mentions(&mistakes.0.last().unwrap().message, &[limit]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_largest_expression_works_and_one_that_swells_on_a_cell_fails_that_row() {
    let world = World::new();
    for (expression, virtuals) in [
        (vec!["{V0}"; 250].join(" ~ "), String::new()),
        ("not ".repeat(498) + "{V0}", String::new()),
        ("{V30}".into(), chain(30, &("not ".repeat(498) + "#"))),
    ] {
        world.import(&with_expression(&expression, &virtuals), "ID,City\nS1,a\n").await.succeeded();
    }
    let file = format!("ID,City\nS1,1\nS2,{}\n", "9".repeat(100_000));
    for swelling in ["{V0} | replace('9', {V0})", "([{V0}] * ({V0} | length)) if {V0} != 'x'", "{V7}"] {
        let ended = world.import(&with_expression(swelling, &chain(7, "# ~ #")), &file).await;
        assert_mentions(&ended.error(), &["MiB"]);
    }
}

/// Answers the queries for contacts itself, and counts them.
struct Answering(Arc<dyn Transport>, fn(usize) -> Result<Response, TransportError>, AtomicUsize);

#[async_trait::async_trait]
impl Transport for Answering {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        match request.uri().path().ends_with("/contacts") {
            true => self.1(self.2.fetch_add(1, Ordering::Relaxed)),
            false => self.0.send(request).await,
        }
    }
}

fn answering(answer: fn(usize) -> Result<Response, TransportError>) -> (World, Arc<Answering>) {
    let mut world = World::new();
    let transport = Arc::new(Answering(world.transport.clone(), answer, 0.into()));
    world.transport = transport.clone();
    (world, transport)
}

fn page_before(number: usize) -> Result<Response, TransportError> {
    let link = format!("https://sandbox.invalid/api/data/v9.2/contacts?page={number}");
    Ok(Response::new(serde_json::json!({"value": [], "@odata.nextLink": link}).to_string().into()))
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_never_ends_stops_the_import_with_its_cause() {
    for (answer, cause, requests) in [
        ((|_| page_before(1)) as fn(usize) -> _, "led back to a page", 2),
        (page_before, "limit of 1000 pages", 1_000),
        (|_| Err(TransportError::TooLarge), "limit of 128 MiB", 1),
    ] {
        let (world, transport) = answering(answer);
        assert_mentions(&world.import(&contacts(NAMES), people(1)).await.message(), &[cause]);
        // Two more requests note the table's version, for a retry.
        assert_eq!(transport.2.load(Ordering::Relaxed), requests + 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tiny_retry_after_brings_a_request_a_second() {
    let (world, transport) = answering(|_| {
        Ok(http::Response::builder().status(429).header("retry-after", "0.001").body("".into()).unwrap())
    });
    let import = world.run(submission(&contacts(NAMES), people(1)));
    assert!(tokio::time::timeout(Duration::from_secs(60), import).await.is_err());
    assert!((50..70).contains(&transport.2.load(Ordering::Relaxed)), "{:?}", transport.2);
}

#[tokio::test]
async fn a_reply_that_never_ends_is_cut_off() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        assert!(socket.read(&mut [0; 4096]).await.unwrap() > 0);
        socket.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").await.unwrap();
        while socket.write_all(&[b' '; 1 << 16]).await.is_ok() {}
    });
    let request = http::Request::builder().uri(&url).body("".into()).unwrap();
    let reply = Network::to(&url.parse().unwrap()).unwrap().send(request).await;
    assert!(matches!(reply, Err(TransportError::TooLarge)));
}
