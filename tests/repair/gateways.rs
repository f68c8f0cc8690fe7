//! A gateway's page in place of the reply to a write that landed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reach_import::http::{Request, Response, Transport, TransportError};

use crate::support::world::World;
use crate::{PEOPLE, people};

/// Lets the first write land, and answers it with a page of this status.
struct Gateway(Arc<dyn Transport>, u16, AtomicBool);

#[async_trait::async_trait]
impl Transport for Gateway {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let is_write = request.method() != http::Method::GET && !request.body().windows(5).any(|it| it == b"\"GET\"");
        let reply = self.0.send(request).await?;
        if !is_write || self.2.swap(true, Ordering::Relaxed) {
            return Ok(reply);
        }
        Ok(http::Response::builder().status(self.1).body("<html>Not here</html>".into()).unwrap())
    }
}

fn behind_gateway(status: u16) -> World {
    let mut world = World::new();
    world.transport = Arc::new(Gateway(world.transport.clone(), status, false.into()));
    world
}

#[tokio::test(start_paused = true)]
async fn the_write_is_in_doubt_until_read_and_so_is_counted_and_undone() {
    for (status, rows) in [(403, 1), (403, 5), (404, 1), (404, 5), (405, 5), (412, 5), (502, 5)] {
        let world = behind_gateway(status);
        let import = world.import(PEOPLE, people(0..rows, "Last")).await.succeeded();
        assert_eq!(import.records("contact"), (rows as u64, 0, 0), "{status}");
        world.undo(&import).await;
        assert_eq!(world.count("contact"), 0, "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn business_central_counts_it_too() {
    let template = "name = \"Customers\"\n[target]\nkind = \"business-central\"\n[[record]]\nname = \"Customer\"\n\
                    table = \"customers\"\nkey = [\"number\"]\nfields = { number = \"{ID}\", displayName = \"{Last}\" }";
    for status in [403, 404] {
        let import = behind_gateway(status).import(template, people(0..5, "Last")).await.succeeded();
        assert_eq!(import.records("customers"), (5, 0, 0), "{status}");
    }
}
