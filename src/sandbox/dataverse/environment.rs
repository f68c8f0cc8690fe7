//! The records of one environment, and the running of a request against them.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use http::{Request, header};
use serde_json::{Map, Value};
use tokio::time::Instant;
use uuid::Uuid;

use super::fault::{Fault, code};
use super::odata::message::{Call, Reply};
use super::odata::path::ROOT;
use super::read::query::Pages;
use super::read::render::Shape;
use super::session::Session;
use super::store::Store;
use super::store::value::Collation;
use super::write::addresses;
use super::{cost, seed, wire};
use crate::sandbox::stats::Usage;
use crate::sandbox::{FaultKind, Faults, Options};

pub struct Environment {
    pub options: Options,
    store: Store,
    pages: Pages,
    /// The calendar follows tokio's clock from this moment, so that it also moves on paused time.
    opened: (Instant, jiff::Timestamp),
}

/// An admitted request.
pub struct Work {
    pub request: Request<Bytes>,
    pub caller: Uuid,
    pub verdicts: Verdicts,
}

/// The calls of a request that are bound to fail, by position, each with the fault that was injected.
pub type Verdicts = HashMap<usize, (Reply, Option<FaultKind>)>;

pub struct Done {
    /// `None` if the request hung.
    pub reply: Option<Reply>,
    pub usage: Usage,
}

impl Environment {
    pub fn open(options: Options) -> io::Result<Self> {
        let mut store =
            Store::open(super::schema_of(&options), Collation::of_filters(&options), options.data_file.as_deref())?;
        let today = options.opened_at.unwrap_or_else(jiff::Timestamp::now);
        if seed::reference_rows(&mut store, today.as_second())
            && let Some(snapshot) = &options.snapshot
        {
            snapshot.add_rows(&mut store).map_err(|reason| io::Error::new(io::ErrorKind::InvalidData, reason))?;
        }
        store.commit()?;
        Ok(Self { options, store, pages: Pages::default(), opened: (Instant::now(), today) })
    }

    pub fn execute(&mut self, work: &mut Work, faults: &Faults, at: Instant) -> Done {
        seed::application_user(&mut self.store, work.caller);
        let mut done = self.run(work, faults, at);
        if let Err(error) = self.store.commit() {
            let message = format!("The sandbox could not write its data file: {error}");
            done.reply = Some(Fault::new(500, code::UNEXPECTED, message).reply(&Default::default()));
            done.usage.flow_triggers = 0;
        }
        done
    }

    /// Runs a request and undoes it, to learn its cost and which of its calls fail.
    pub fn rehearse(&mut self, work: &mut Work, faults: &Faults, at: Instant) -> Done {
        let savepoint = self.store.savepoint();
        seed::application_user(&mut self.store, work.caller);
        let mut done = self.run(work, faults, at);
        self.store.roll_back(savepoint);
        done.usage.flow_triggers = 0;
        done
    }

    pub fn meddle(&mut self, method: &str, table: &str, id: &str, body: String) -> Result<(), String> {
        let path = format!("{}({id})", self.store.schema.named(table)?.set);
        self.call_as_other_user(method, &path, body)
    }

    /// That user is denied nothing, and no plug-in stops them.
    pub fn call_as_other_user(&mut self, method: &str, path: &str, body: String) -> Result<(), String> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{ROOT}{path}"))
            .header(header::CONTENT_TYPE, "application/json")
            .header("MSCRM.BypassBusinessLogicExecution", "CustomSync")
            .body(body.into());
        let request = request.map_err(|_| format!("{path} does not hold an id"))?;
        let mut work = Work { request, caller: seed::COUNSELOR, verdicts: Verdicts::new() };
        let reply = self.execute(&mut work, &Faults::default(), Instant::now()).reply;
        reply.filter(Reply::failed).map_or(Ok(()), |failure| Err(failure.body))
    }

    pub fn drop_column(&mut self, table: &str, column: &str) -> Result<(), String> {
        let table = self.store.schema.named(table)?;
        let position = self.store.dropped.position(table, column);
        let position = position.ok_or_else(|| format!("{} has no column named {column}", table.name))?;
        if table.depends_on(position) {
            return Err(format!("{} cannot do without {column}", table.name));
        }
        self.store.drop_column(table, position);
        Ok(())
    }

    pub fn rows(&mut self, table: &str) -> Option<Vec<Map<String, Value>>> {
        let table = self.store.schema.table(table)?;
        addresses::prepare(&mut self.store, table);
        let shape = Shape::stored(table, &self.store.dropped);
        let parse = |row| serde_json::from_str(&shape.render(&row, None)).ok();
        self.store.rows(table).map(parse).collect()
    }

    fn run(&mut self, work: &mut Work, faults: &Faults, at: Instant) -> Done {
        let elapsed = at.saturating_duration_since(self.opened.0);
        let mut session = Session {
            store: &mut self.store,
            pages: &mut self.pages,
            options: &self.options,
            faults,
            verdicts: &mut work.verdicts,
            root: format!("{}{ROOT}", wire::base_url(&work.request)),
            caller: work.caller,
            now: self.opened.1.as_second() + elapsed.as_secs() as i64,
            usage: Usage::default(),
            in_batch: false,
            in_bulk: false,
            hung: false,
            directives: Default::default(),
            content_ids: Default::default(),
            created_in_bulk: Default::default(),
        };
        session.charge(cost::REQUEST);
        let reply = session.perform(&Call::of(&work.request), 0);
        Done { reply: (!session.hung).then_some(reply), usage: session.usage }
    }
}
