//! The record history by itself.

use std::sync::Arc;

use futures::future::join_all;
use reach_import::history::{Counts, Cursor, History, Position, RecordHash, Touch, Turn};
use reach_import::store::{MemoryStore, Store};
use uuid::Uuid;

use crate::support::bad_store::Unreliable;

async fn open(store: &dyn Store) -> History<'_> {
    History::open(store, "history/test".into(), Uuid::max(), async { Ok(Vec::new()) }).await.unwrap()
}

fn record(number: u32) -> RecordHash {
    RecordHash::of("contact", Uuid::from_u128(number.into()))
}

#[tokio::test(start_paused = true)]
async fn processes_that_add_at_once_lose_nothing_while_the_parts_are_divided() {
    let sizes = [20_000, 70_000, 10, 40_000];
    for seed in 0..4 {
        let shared = Arc::new(MemoryStore::default());
        let cursor = |number: u32| Cursor { run: Uuid::from_u128(number.into()), ..Cursor::default() };
        for number in 1..=4 {
            open(&*shared).await.enter("people", cursor(number), &[]).await.unwrap();
        }
        let add = async |(number, size): (u32, u32)| {
            let random = fastrand::Rng::with_seed(seed * 4 + u64::from(number)).into();
            let store = Unreliable {
                inner: shared.clone(),
                random,
                failure_rate: 0.0,
                crash_rate: 0.0,
                crashed: Arc::default(),
            };
            let touches = (0..size).map(|at| Touch::new(record(at), 1, number, false)).collect();
            let turn = Turn { pipeline: "people".into(), number };
            open(&store).await.add(&turn, touches, cursor(number), true).await.unwrap();
        };
        join_all((1..).zip(sizes).map(add)).await;

        let mut history = open(&*shared).await;
        let excerpt = history.excerpt(&Counts::default(), &Position::default()).await.unwrap();
        for at in 0..70_001 {
            assert_eq!(excerpt.mentions(record(at)).count(), sizes.iter().filter(|size| at < **size).count(), "{seed}");
        }
        assert_eq!(history.open_turns(), []);
    }
}
