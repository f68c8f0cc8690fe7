//! The queue and timer functions. Each replies within the safe window, with its telemetry sent.

mod pickup;
mod poison;
mod queue;
mod timer;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Extension, Router};
use futures::FutureExt;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::App;
use super::envelope::{QueueMessage, Reply, TimerTick, invocation_id};
use super::reply::{PANICKED, Refusal};
use super::wake_ups::{self, Message};
use crate::jobs::RunState;
use crate::run::Step;
use crate::store::StoreError;
use crate::telemetry::Event;

pub fn routes() -> Router {
    let mut routes = Router::new().route("/wakestalled", post(on_timer)).route("/pickup", post(pickup::on_timer));
    for step in [Step::ParseFile, Step::ImportRowDatas] {
        for (queue, is_poison) in [(wake_ups::queue(step).into(), false), (wake_ups::poison_queue(step), true)] {
            let handler = move |app, headers, body| on_message(app, headers, body, step, is_poison);
            routes = routes.route(&format!("/{queue}"), post(handler));
        }
    }
    routes
}

/// One invocation of a function.
struct Call {
    app: Arc<App>,
    id: Option<Uuid>,
    reply_by: Instant,
}

/// A message as it came from the queue of `step`, or from that queue's poison queue.
struct Delivery {
    step: Step,
    message: Message,
    /// 1 the first time.
    count: u32,
    inserted_at: Option<jiff::Timestamp>,
}

/// Why an invocation failed. What the target does is never a reason. No text holds a cell value.
#[derive(Debug, thiserror::Error)]
enum Breakdown {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("storage did not answer within SafeWindowSeconds")]
    OutOfTime,
    #[error("{PANICKED}")]
    Panic,
}

impl Breakdown {
    fn code(&self) -> &'static str {
        match self {
            Self::Store(StoreError::Conflict(_)) => "TakenOver",
            Self::Store(StoreError::Failed(_)) => "StorageFailed",
            Self::Store(StoreError::Unreadable(_)) => "StateUnreadable",
            Self::OutOfTime => "OutOfTime",
            Self::Panic => "Panic",
        }
    }
}

impl Call {
    fn begin(app: Arc<App>, headers: &HeaderMap) -> Self {
        Self { reply_by: app.reply_by(), id: invocation_id(headers), app }
    }

    async fn in_time<T, E: Into<Breakdown>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, Breakdown> {
        match timeout_at(self.reply_by, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(outcome)) => outcome.map_err(Into::into),
            Ok(Err(_)) => Err(Breakdown::Panic),
            Err(_) => Err(Breakdown::OutOfTime),
        }
    }

    fn record(&self, tracking_id: Uuid, event: Event) {
        self.app.telemetry.record(tracking_id, self.id, event);
    }

    fn record_ending(&self, state: &RunState) {
        self.app.record_ending(state, self.id);
    }

    /// What follows an invocation that did work.
    async fn carry_on(&self, state: &RunState) -> Result<(), StoreError> {
        self.record_ending(state);
        self.app.wake(state).await
    }

    /// The outcome is a line for the host's log.
    async fn reply(self, outcome: Result<String, Breakdown>) -> Result<Reply, Refusal> {
        timeout_at(self.reply_by, self.app.telemetry.flush()).await.ok();
        outcome.map(|line| Reply { logs: vec![line] }).map_err(Refusal::internal)
    }
}

async fn on_message(
    Extension(app): Extension<Arc<App>>,
    headers: HeaderMap,
    body: Bytes,
    step: Step,
    is_poison: bool,
) -> Result<Reply, Refusal> {
    let (call, queued) = (Call::begin(app, &headers), QueueMessage::parse(&body)?);
    let Some(message) = Message::parse(&queued.text) else {
        return call.reply(Ok("A message without a tracking id was dropped.".into())).await;
    };
    let delivery =
        Delivery { step, message, count: queued.dequeue_count.unwrap_or(1), inserted_at: queued.insertion_time };
    let outcome = match is_poison {
        true => call.in_time(poison::handle(&call, &delivery)).await,
        false => queue::handle(&call, &delivery).await,
    };
    call.reply(outcome.map(|line| format!("Import {}: {line}.", message.tracking_id))).await
}

async fn on_timer(Extension(app): Extension<Arc<App>>, headers: HeaderMap, body: Bytes) -> Result<Reply, Refusal> {
    let call = Call::begin(app, &headers);
    TimerTick::parse(&body)?;
    let outcome = call.in_time(timer::handle(&call)).await;
    call.reply(outcome).await
}
