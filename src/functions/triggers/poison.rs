//! A message that has failed every time. Its import fails too, unless it has moved on.

use std::time::Duration;

use jiff::Timestamp;

use super::{Breakdown, Call, Delivery};
use crate::functions::wake_ups::{Message, note_path, poison_queue, queue, work_done};
use crate::jobs::RunState;
use crate::run::{Halt, Invocation, Invoked};
use crate::store::{StoreError, document};

const CAUSE_NOTE: &str = "last-failure";
const UNKNOWN_CAUSE: &str = "the handler crashed, or could not use its settings or storage; see the Function App's log";

/// After so many deliveries, ending the import in order is itself taken to be what fails.
const MOST_ORDERLY_ATTEMPTS: u32 = 3;

/// The wake-up that failed, and why.
type CauseNote = (Option<u32>, String);

pub(super) async fn note_cause(call: &Call, message: Message, cause: &Breakdown) -> Result<(), StoreError> {
    let note: CauseNote = (message.wake_up, cause.to_string());
    let path = note_path(message.tracking_id, CAUSE_NOTE);
    document::save(&*call.app.runs.store, &path, &note).await
}

async fn cause(call: &Call, delivery: &Delivery) -> Result<Halt, StoreError> {
    let path = note_path(delivery.message.tracking_id, CAUSE_NOTE);
    let note = document::load::<CauseNote>(&*call.app.runs.store, &path).await?.map(|(note, _)| note);
    let cause = note.filter(|(wake_up, _)| *wake_up == delivery.message.wake_up);
    let cause = cause.map_or(UNKNOWN_CAUSE.into(), |(_, cause)| cause);
    Ok(Halt::Failed(format!("The step {} failed again and again without progress: {cause}.", queue(delivery.step))))
}

fn has_moved_on(state: &RunState, delivery: &Delivery, now: Timestamp) -> bool {
    match delivery.message {
        Message { wake_up: Some(number), done, .. } => {
            number != state.wake_ups || done.is_some_and(|done| done < work_done(state))
        }
        // A bare tracking id says nothing of where the run stood. Queues count whole seconds.
        _ => state.progressed_at > delivery.inserted_at.unwrap_or(now) + Duration::from_secs(1),
    }
}

pub(super) async fn handle(call: &Call, delivery: &Delivery) -> Result<String, Breakdown> {
    let (app, id) = (&call.app, delivery.message.tracking_id);
    let Some(state) = app.runs.state(id).await? else { return Ok("there is none".into()) };
    if state.has_ended() || has_moved_on(&state, delivery, app.runs.clock.now()) {
        call.carry_on(&state).await?;
        return Ok("had moved on".into());
    }
    let halt = cause(call, delivery).await?;
    let invocation = Invocation { halt: Some(halt.clone()), ..Invocation::new(id, delivery.step) };
    let orderly = match delivery.count <= MOST_ORDERLY_ATTEMPTS {
        true => Some(call.in_time(app.runs.invoke(invocation)).await),
        false => None,
    };
    match orderly {
        Some(Ok(Invoked::Worked { state, .. })) if state.has_ended() => call.record_ending(&state),
        Some(Ok(Invoked::Needless)) => return Ok("had moved on".into()),
        Some(Ok(Invoked::Busy)) => {
            let message = Message { repeats: delivery.message.repeats, ..Message::to(&state) };
            app.repeat(&poison_queue(delivery.step), message).await?;
            return Ok("is held by another invocation, and will be looked at again".into());
        }
        Some(Ok(Invoked::Worked { state, .. })) => app.wake(&state).await?,
        // Left unfinished, it would hold up every later import of its template.
        None | Some(Err(Breakdown::Panic | Breakdown::Store(StoreError::Unreadable(_)))) => {
            // The counts stay as they were last saved.
            let may_have_written = state.job.kind.writes() && state.total_rows.is_some();
            let doubt = if may_have_written { " It may have written more than it has counted." } else { "" };
            app.runs
                .abandon(id, Halt::Failed(format!("{}{doubt}", halt.cause())))
                .await?
                .inspect(|state| call.record_ending(state));
        }
        Some(Err(passing)) => return Err(passing),
    }
    Ok("was stopped".into())
}
