//! Delivers wake-ups as a bad queue would: lost, doubled, late and out of order, to processes that crash.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reach_import::app::Services;
use reach_import::cli::sandbox::connection;
use reach_import::http::{Connection, Credential};
use reach_import::model::Fault;
use reach_import::run::{Invocation, Invoked, WakeUp};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

use super::bad_store::Unreliable;
use super::world::World;

const TIMER: Duration = Duration::from_secs(60);

struct Renewing;

#[async_trait]
impl Credential for Renewing {
    async fn token(&self, refused: Option<&SecretString>) -> Result<SecretString, Fault> {
        Ok(format!("{}x", refused.map_or("", |token| token.expose_secret())).into())
    }
}

pub struct Host<'a> {
    pub world: &'a World,
    pub random: fastrand::Rng,
    pub window: Duration,
}

#[derive(Clone, Copy)]
struct Message {
    id: Uuid,
    wake_up: WakeUp,
    is_first_delivery: bool,
}

impl<'a> Host<'a> {
    /// Until every run has ended.
    pub async fn run(&mut self, ids: &[Uuid]) {
        let (mut deliveries, mut timer) = (FuturesUnordered::new(), Instant::now());
        let give_up = timer + Duration::from_secs(7 * 24 * 3600);
        loop {
            let mut messages = Vec::new();
            tokio::select! {
                biased;
                Some(next) = deliveries.next() => messages.extend(next),
                () = sleep_until(timer) => {
                    assert!(timer < give_up, "the runs do not end");
                    timer += TIMER;
                    let (runs, mut all_ended) = (self.world.runs(), true);
                    for &id in ids {
                        let wake_up = runs.state(id).await.unwrap().unwrap().wake_up(self.world.clock.now());
                        all_ended &= wake_up.is_none();
                        if wake_up.is_none() {
                            // It may have died between its last save and giving up its place in line.
                            runs.withdraw(id).await.unwrap();
                        }
                        messages.extend(wake_up.map(|wake_up| Message { id, wake_up, is_first_delivery: false }));
                    }
                    if all_ended && deliveries.is_empty() {
                        return;
                    }
                }
            }
            for message in messages {
                for _ in 0..[0, 1, 1, 1, 1, 1, 1, 2][self.random.usize(..8)] {
                    deliveries.push(self.deliver(message));
                }
            }
        }
    }

    /// Each delivery goes to a new process. It yields the message that follows.
    fn deliver(&mut self, message: Message) -> impl Future<Output = Option<Message>> + use<'a> {
        let (world, window, crashed) = (self.world, self.window, Arc::new(Notify::new()));
        let lateness = Duration::from_secs_f64(20.0 * self.random.f64().powi(6));
        let lifetime = Duration::from_secs_f64(if self.random.bool() { 3.0 * self.random.f64() } else { 1e6 });
        let store = Unreliable {
            inner: world.store.clone(),
            random: self.random.fork().into(),
            failure_rate: 0.003,
            crash_rate: 0.003,
            crashed: crashed.clone(),
        };
        let connection =
            Connection { credentials: vec![Arc::new(Renewing)], ..connection(world.transport.clone(), &[]) };
        let mut runs = world.runs();
        (runs.store, runs.connector) = (Arc::new(store), Arc::new(Services::with_dataverse(connection, world.clock)));
        async move {
            let Message { id, wake_up, is_first_delivery } = message;
            sleep(wake_up.delay + lateness).await;
            let started = Instant::now();
            let invocation =
                Invocation { number: is_first_delivery.then_some(wake_up.number), ..Invocation::new(id, wake_up.step) };
            let invoked = tokio::select! {
                biased;
                invoked = runs.invoke(invocation) => Some(invoked),
                () = crashed.notified() => None,
                () = sleep(lifetime) => None,
            };
            assert!(started.elapsed() < window, "an invocation outlasted the safe window");
            let again =
                Message { id, wake_up: WakeUp { delay: Duration::from_secs(1), ..wake_up }, is_first_delivery: false };
            match invoked {
                Some(Ok(Invoked::Worked { state, .. })) => {
                    state.wake_up(world.clock.now()).map(|wake_up| Message { id, wake_up, is_first_delivery: true })
                }
                Some(Ok(Invoked::Busy | Invoked::Needless)) => None,
                Some(Err(_)) | None => Some(again),
            }
        }
    }
}
