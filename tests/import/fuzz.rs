//! Damaged templates and damaged replies. `PROPTEST_CASES` sets how many of each.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use reach_import::http::{Request, Response, Transport, TransportError};
use reach_import::template::Template;

use crate::support::world::World;

const TEMPLATE: &str = include_str!("../../examples/admissions/applicants.toml");
const FILE: &str = include_str!("../../examples/admissions/applicants-with-mistakes.csv");

fn seeded() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(48, |cases| cases.parse().unwrap());
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn on_paused_time<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

/// Puts `patch` in place of a few bytes of one reply's body.
struct Damaging {
    inner: Arc<dyn Transport>,
    replies_before: Mutex<usize>,
    place: Index,
    patch: &'static str,
}

#[async_trait::async_trait]
impl Transport for Damaging {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let response = self.inner.send(request).await?;
        let mut before = self.replies_before.lock().unwrap();
        *before = before.wrapping_sub(1);
        if *before != usize::MAX {
            return Ok(response);
        }
        Ok(response.map(|body| {
            let at = self.place.index(body.len() + 1);
            [&body[..at], self.patch.as_bytes(), &body[(at + 3).min(body.len())..]].concat().into()
        }))
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_with_any_braces_is_a_formula_or_an_error_at_its_line(text in r#"[{}ab é|~'()\[\]<n>]{0,16}"#, key in select(vec!["value", "expr"])) {
        if let Err(error) = Template::parse(&crate::contacts(&format!("lastname = {{ {key} = \"{text}\" }}"))) {
            prop_assert!(error.0.iter().all(|problem| problem.line == 8), "{error}");
        }
    }

    #[test]
    fn a_template_with_words_swapped_is_refused_or_accounts_for_every_row(swaps in prop::collection::vec(any::<(Index, Index)>(), 1..3)) {
        let mut pieces: Vec<_> = TEMPLATE.split('"').collect();
        let quoted = pieces.len() / 2;
        swaps.iter().for_each(|(to, from)| pieces[2 * to.index(quoted) + 1] = pieces[2 * from.index(quoted) + 1]);
        let template = pieces.join("\"");
        if Template::parse(&template).is_ok() {
            let (state, writes) = on_paused_time(async {
                let world = World::new();
                (world.import(&template, FILE).await.state, world.sandbox.stats().write_requests)
            });
            prop_assert!(if state.halt().is_some() { writes == 0 } else { state.tally.finished() == 7 }, "{state:?}");
        }
    }

    #[test]
    fn a_damaged_reply_never_makes_a_second_record(reply in 0..60_usize, place in any::<Index>(), patch in select(vec!["", "\"", "null", "}]}", "\r\n\r\n", "-1e999", "é"])) {
        let contacts = on_paused_time(async {
            let mut world = World::new();
            world.import(TEMPLATE, FILE.lines().take(2).collect::<Vec<_>>().join("\n")).await;
            world.transport = Arc::new(Damaging { inner: world.transport.clone(), replies_before: reply.into(), place, patch });
            world.import(TEMPLATE, FILE).await;
            world.sandbox.rows("contact")
        });
        let keys: std::collections::HashSet<_> = contacts.iter().map(|contact| contact["mshied_externalidentifier"].to_string()).collect();
        prop_assert_eq!(keys.len(), contacts.len());
    }
}
