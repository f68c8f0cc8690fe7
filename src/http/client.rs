use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::concurrency::Concurrency;
use super::identities::{Admission, Identities, Ticket, Waits};
use super::meter::{self, Meter};
use super::pacing::{Load, Pacing, Signal};
use super::{Credential, RateLimiter, Request, Response, Transport, TransportError};
use crate::model::{Clock, Fault, Limits, backoff};

/// Longer trouble is left to the caller, which can save its place first.
const MOST_QUICK_RETRIES: u32 = 2;
/// A web server may turn down a good token once, so one refusal of a new one is not final.
const MOST_NEW_TOKENS: usize = 4;
/// A wrong or hostile `Retry-After` must not park an import for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The least wait after one request's nth 429, so that a tiny `Retry-After` cannot make a flood of requests.
fn least_pause(throttles: u32) -> Duration {
    (Duration::from_millis(5) * 4_u32.pow(throttles.min(4))).min(Duration::from_secs(1))
}

/// How to reach one service. Imports share it.
#[derive(Clone)]
pub struct Connection {
    /// The only origin that gets a token.
    pub url: Url,
    pub transport: Arc<dyn Transport>,
    pub credentials: Vec<Arc<dyn Credential>>,
}

#[derive(Debug)]
pub enum Failure {
    NotDone(Fault),
    /// The request left, and no reply came.
    Lost(String),
}

/// One import's requests to one service.
pub struct Client {
    connection: Connection,
    signal_of: fn(&Response) -> Signal,
    clock: Clock,
    slots: Semaphore,
    meter: Meter,
    allowance: Option<Arc<RateLimiter>>,
    state: Mutex<Pacing>,
    impatience: CancellationToken,
}

/// Ends an identity's turn, also when the request is dropped.
struct Sending<'a>(&'a Client, Ticket);

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        self.0.state().identities.end(self.1.identity);
    }
}

impl Client {
    pub fn new(
        connection: Connection,
        signal_of: fn(&Response) -> Signal,
        ceiling: usize,
        clock: Clock,
        random: fastrand::Rng,
    ) -> Self {
        let identities = Identities::new(connection.credentials.len());
        let state = Mutex::new(Pacing { identities, concurrency: Concurrency::new(ceiling), random });
        let meter = Meter::current(connection.credentials.len());
        Self {
            connection,
            signal_of,
            clock,
            slots: Semaphore::new(ceiling),
            meter,
            allowance: None,
            state,
            impatience: CancellationToken::new(),
        }
    }

    pub fn within(self, allowance: Arc<RateLimiter>) -> Self {
        Self { allowance: Some(allowance), ..self }
    }

    fn state(&self) -> MutexGuard<'_, Pacing> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn capacity(&self) -> usize {
        self.state().concurrency.limit()
    }

    /// From now on, a request that would have to wait for the service's limits is not sent.
    pub fn stop_waiting(&self) {
        self.impatience.cancel();
    }

    /// Waits out throttling, and repeats only what is safe to repeat. Adds the last attempt's time to `took`.
    pub async fn send(
        &self,
        request: &Request,
        load: Load<'_>,
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Response, Failure> {
        if !self.is_own(request) {
            let message =
                "The service sent a link to another host, which was not followed. Check the service's URL setting.";
            return Err(Failure::NotDone(Fault::Permanent(message.into())));
        }
        let _slot = self.slots.acquire().await;
        let (mut failures, mut throttles, mut refusals, mut expired) = (0, 0, 0, None::<(usize, SecretString)>);
        let mut waits = Waits::new();
        loop {
            let sending = self.take_turn(&waits, limits).await.map_err(Failure::NotDone)?;
            let identity = sending.1.identity;
            let refused = expired.as_ref().filter(|(other, _)| *other == identity).map(|(_, token)| token);
            let token = match self.token(identity, refused, limits).await {
                Ok(token) => token,
                Err(Fault::Permanent(cause)) => {
                    self.state().identities.refuse(identity, cause);
                    continue;
                }
                Err(fault) => return Err(Failure::NotDone(fault)),
            };
            let place = match &self.allowance {
                Some(allowance) => {
                    Some(allowance.enter(identity, self.clock, limits.start_by).await.map_err(Failure::NotDone)?)
                }
                None => None,
            };
            let (reply, elapsed) = self.attempt(request, load, &token, limits).await;
            drop(place);
            let signal = reply.as_ref().map_or(Signal::Strained, self.signal_of);
            let had_no_time = matches!(reply, Err(Failure::NotDone(Fault::Throttled(_))));
            if !had_no_time {
                self.meter.record(meter::endpoint(request, load), &signal, reply.as_ref().ok(), elapsed);
            }
            let status = reply.as_ref().map_or(0, |response| response.status().as_u16());
            tracing::debug!(method = %request.method(), status, identity, milliseconds = elapsed.as_millis() as u64, "request");
            let retry_after = reply.as_ref().ok().and_then(|response| self.retry_after(response));
            let pause = {
                let mut state = self.state();
                match signal {
                    Signal::Answered { hint } => {
                        state.answered(hint, load, elapsed);
                        *took += elapsed;
                        return reply;
                    }
                    Signal::Throttled(throttle) => {
                        throttles += 1;
                        let until =
                            retry_after.unwrap_or_else(|| self.clock.now() + backoff(throttles + 2, &mut state.random));
                        let until = until.max(self.clock.now() + least_pause(throttles));
                        waits.insert(identity, until);
                        state.throttled(sending.1, throttle, until);
                        continue;
                    }
                    Signal::Expired if refusals < MOST_NEW_TOKENS * self.connection.credentials.len() => {
                        refusals += 1;
                        expired = Some((identity, token));
                        continue;
                    }
                    Signal::Expired => {
                        let cause =
                            "The service did not accept the access token (HTTP 401). Check the sign-in settings.";
                        state.identities.refuse(identity, cause.into());
                        continue;
                    }
                    Signal::Denied(cause) => {
                        state.identities.refuse(identity, cause);
                        continue;
                    }
                    Signal::Strained => {
                        failures += 1;
                        state.concurrency.overloaded();
                        retry_after.inspect(|until| state.identities.rest(identity, *until));
                        backoff(failures, &mut state.random)
                    }
                }
            };
            let may_repeat = match &reply {
                Err(Failure::NotDone(fault)) => !matches!(fault, Fault::Permanent(_)),
                _ => matches!(load, Load::Read),
            };
            if !may_repeat || failures > MOST_QUICK_RETRIES || self.clock.now() + pause >= limits.start_by {
                *took += elapsed;
                return reply;
            }
            drop(sending);
            tokio::time::sleep(pause).await;
        }
    }

    /// For a 429 on one part of a batch, which `send` cannot see. Returns when to go on.
    pub fn throttled_in_part(&self, part: &Response) -> Timestamp {
        let pause = backoff(3, &mut self.state().random);
        self.state().concurrency.ran_out();
        let until = self.retry_after(part).unwrap_or(self.clock.now() + pause).max(self.clock.now() + least_pause(3));
        self.meter.throttled_in_part(part, self.clock.now(), until);
        until
    }

    fn is_own(&self, request: &Request) -> bool {
        let uri = request.uri();
        let origin = uri
            .scheme_str()
            .zip(uri.authority())
            .and_then(|(scheme, authority)| Url::parse(&format!("{scheme}://{authority}")).ok());
        origin.is_some_and(|url| url.origin() == self.connection.url.origin())
    }

    async fn take_turn(&self, waits: &Waits, limits: Limits) -> Result<Sending<'_>, Fault> {
        loop {
            let admission = self.state().identities.begin(self.clock.now(), waits);
            if let Admission::At(moment) = admission {
                self.meter.pause(self.clock.now(), moment);
            }
            match admission {
                Admission::Now(ticket) => return Ok(Sending(self, ticket)),
                Admission::At(moment) if moment > limits.start_by => return Err(Fault::Throttled(moment)),
                Admission::At(moment) => {
                    let wait = self.impatience.run_until_cancelled(self.clock.sleep_until(moment));
                    wait.await.ok_or(Fault::Throttled(moment))?
                }
                Admission::Never(cause) => return Err(Fault::Permanent(cause)),
            }
        }
    }

    async fn token(
        &self,
        identity: usize,
        refused: Option<&SecretString>,
        limits: Limits,
    ) -> Result<SecretString, Fault> {
        let token = self.connection.credentials[identity].token(refused);
        let time_left = limits.patience.min(self.clock.until(limits.finish_by));
        timeout(time_left, token)
            .await
            .unwrap_or_else(|_| Err(Fault::Transient("the sign-in service did not answer".into())))
    }

    async fn attempt(
        &self,
        request: &Request,
        load: Load<'_>,
        token: &SecretString,
        limits: Limits,
    ) -> (Result<Response, Failure>, Duration) {
        let time_left = limits.patience.min(self.clock.until(limits.finish_by));
        if time_left.is_zero() {
            return (Err(Failure::NotDone(Fault::Throttled(self.clock.now()))), Duration::ZERO);
        }
        let Ok(mut authorization) = HeaderValue::try_from(format!("Bearer {}", token.expose_secret())) else {
            return (
                Err(Failure::NotDone(Fault::Permanent("The access token holds characters that no token has.".into()))),
                Duration::ZERO,
            );
        };
        authorization.set_sensitive(true);
        let mut request = request.clone();
        request.headers_mut().insert(AUTHORIZATION, authorization);
        let started = tokio::time::Instant::now();
        let reply = match timeout(time_left, self.connection.transport.send(request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(TransportError::NeverSent(cause))) => {
                let host = self.connection.url.host_str().unwrap_or_default();
                Err(Failure::NotDone(Fault::Transient(format!("no connection to {host}: {cause}"))))
            }
            Ok(Err(TransportError::Broken(cause))) => Err(Failure::Lost(format!("the connection broke: {cause}"))),
            Ok(Err(error @ TransportError::TooLarge)) => Err(match load {
                Load::Read => Failure::NotDone(Fault::Permanent(format!(
                    "The service could not be read: {}. Check the service's URL setting, and that no key or lookup \
                     value is shared by very many records.",
                    error.cause()
                ))),
                Load::Write { .. } => Failure::Lost(error.cause()),
            }),
            Err(_) => Err(Failure::Lost(format!("no reply within {:.0} s", time_left.as_secs_f64().ceil()))),
        };
        (reply, started.elapsed())
    }

    fn retry_after(&self, response: &Response) -> Option<Timestamp> {
        let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
        let wait = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
            Err(_) => self.clock.until(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()),
        };
        (!wait.is_zero()).then(|| self.clock.now() + wait.min(LONGEST_RETRY_AFTER))
    }
}
