//! Does for a run in a state folder what queues do in an app: it waits its turn, and invokes it until it ends.

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Failure;
use super::progress::Bar;
use super::unfinished::Unfinished;
use crate::jobs::{RunState, Runs, paths};
use crate::run::{Halt, Invocation, Invoked, Step};
use crate::store::Lease;

/// After Ctrl-C, how long requests in flight get to finish. Leaving sooner is safe too.
const GRACE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(500);
const DELETED: &str = "its state was deleted while it ran";

/// One command at a time writes with a template, so whoever has this lock knows that other runs were left behind.
pub async fn lock_pipeline(runs: &Runs, pipeline: &str, bar: Option<&Bar>) -> Result<Box<dyn Lease>, Failure> {
    loop {
        if let Some(lease) = runs.store.lease(&paths::command_lease(pipeline)).await? {
            return Ok(lease);
        }
        bar.inspect(|bar| bar.status("Waiting for another import with this template"));
        tokio::time::sleep(POLL).await;
    }
}

/// Deals with an earlier import that no command is running. One from a drop folder is still wanted, and is finished.
pub async fn clear_way(runs: &Runs, id: Uuid, is_wanted: bool, bar: &Bar) -> Result<(), Failure> {
    match runs.state(id).await?.filter(|state| !state.has_ended()) {
        None => runs.withdraw(id).await?,
        Some(state) if state.job.import.is_scheduled => {
            bar.say(&format!("Finishing the scheduled import {id} first."));
            // Only the words are kept, so that its summary is not taken for that of the command's own import.
            if !drive(runs, state, &Bar::new()).await.map_err(|failure| failure.to_string())?.has_ended() {
                return Err(format!("Interrupted while finishing the scheduled import {id}.").into());
            }
        }
        Some(_) if is_wanted => {}
        Some(_) => {
            bar.say(&format!("Import {id} was left unfinished, and is canceled in favour of this one."));
            let halt = Some(Halt::Replaced);
            runs.invoke(Invocation { halt, ..Invocation::new(id, Step::ImportRowDatas) }).await?;
        }
    }
    Ok(())
}

/// Invokes a run until it ends, or until Ctrl-C.
pub async fn drive(runs: &Runs, mut state: RunState, bar: &Bar) -> Result<RunState, Failure> {
    let (id, stop) = (state.tracking_id, CancellationToken::new());
    let mut was_interrupted = !state.holder.is_nil();
    let steps = async {
        while let Some(next) = state.wake_up(runs.clock.now()) {
            bar.show(&state);
            if stop.run_until_cancelled(tokio::time::sleep(next.delay.min(POLL))).await.is_none() {
                break;
            }
            // Another command may cancel it while it waits.
            if next.delay > POLL {
                state = runs.state(id).await?.ok_or(DELETED)?;
                continue;
            }
            let invocation = Invocation {
                was_interrupted,
                stop: stop.clone(),
                progress: Some(bar.follower()),
                ..Invocation::new(id, next.step)
            };
            state = match runs.invoke(invocation).await? {
                Invoked::Worked { state, .. } => {
                    was_interrupted = false;
                    *state
                }
                Invoked::Busy | Invoked::Needless => {
                    tokio::time::sleep(POLL).await;
                    runs.state(id).await?.ok_or(DELETED)?
                }
            };
        }
        Ok::<_, Failure>(())
    };
    let interruption = async {
        interrupted().await;
        stop.cancel();
        bar.say("Stopping after the requests in flight. Press Ctrl-C again to stop at once; both are safe.");
        let _ = tokio::time::timeout(GRACE, interrupted()).await;
    };
    let outcome = tokio::select! {
        biased;
        () = interruption => Ok(()),
        () = bar.follow() => Ok(()),
        () = bar.estimate(runs, id) => Ok(()),
        outcome = steps => outcome,
    };
    bar.clear();
    let stored = runs.state(id).await;
    let (mut last_seen, cause) = match (outcome, stored) {
        (_, Ok(Some(stored))) if stored.has_ended() => return Ok(stored),
        (Ok(()), Ok(stored)) => return Ok(stored.unwrap_or(state)),
        (Ok(()), Err(_)) if state.has_ended() => return Ok(state),
        (Ok(()), Err(error)) => (state, error.into()),
        (Err(cause), stored) => (stored.ok().flatten().unwrap_or(state), cause),
    };
    last_seen.tally = bar.tally().unwrap_or(last_seen.tally);
    Err(Unfinished::stopped(&last_seen, &cause).into())
}

pub async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = terminate.recv() => {}
            Ok(()) = tokio::signal::ctrl_c() => {}
        };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
