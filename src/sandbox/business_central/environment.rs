//! The company's records, and the running of a request against them.

use std::io;

use bytes::Bytes;
use http::{Request, header};
use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::refusal::Refusal;
use super::schema::{self, STANDARD_API};
use super::session::{Place, Session};
use super::store::{Record, Store};
use super::{COMPANY_ID, ENVIRONMENT};
use crate::sandbox::dataverse::odata::message::{Call, Reply};
use crate::sandbox::dataverse::wire;
use crate::sandbox::stats::Usage;
use crate::sandbox::{FaultKind, Faults, Options};

pub struct Environment {
    pub options: Options,
    store: Store,
    /// The calendar follows tokio's clock from this moment, so that it also moves on paused time.
    opened: (Instant, jiff::Timestamp),
}

/// An admitted request.
pub struct Work {
    pub request: Request<Bytes>,
    pub caller: Uuid,
    /// The operation that is bound to fail, with its reply and the fault that was injected.
    pub verdict: Option<(usize, Reply, FaultKind)>,
    /// For a request that runs out of time, how many of its operations come first.
    pub cancelled_after: Option<usize>,
}

impl Environment {
    pub fn open(options: Options) -> io::Result<Self> {
        let data_file = options.data_file.as_ref().map(|path| path.with_extension("business-central.jsonl"));
        let store = Store::open(data_file.as_deref())?;
        let opened = (Instant::now(), options.opened_at.unwrap_or_else(jiff::Timestamp::now));
        let mut environment = Self { options, store, opened };
        if environment.store.is_new() {
            environment.seed()?;
        }
        Ok(environment)
    }

    fn seed(&mut self) -> io::Result<()> {
        let records = [
            ("paymentTerms", json!({"code": "NET30", "displayName": "Net 30 days"})),
            ("paymentTerms", json!({"code": "COD", "displayName": "Cash on delivery"})),
            ("items", json!({"number": "TUITION", "displayName": "Tuition, one credit", "unitPrice": 410})),
            ("items", json!({"number": "LAB", "displayName": "Laboratory fee", "unitPrice": 85.5})),
            ("items", json!({"number": "PARKING", "displayName": "Parking permit", "unitPrice": 120})),
            ("accounts", json!({"number": "40100", "displayName": "Tuition income"})),
        ];
        let faults = Faults::default();
        let mut session = self.session(&faults, Instant::now());
        session.reject_containing = &None;
        for (set, record) in records {
            let made =
                schema::set(set).zip(record.as_object()).map(|(set, record)| session.create(&Place::of(set), record));
            assert!(matches!(made, Some(Ok(_))), "the first records keep the rules");
        }
        self.store.save()
    }

    fn session<'a>(&'a mut self, faults: &'a Faults, at: Instant) -> Session<'a> {
        Session {
            store: &mut self.store,
            options: &self.options.business_central,
            reject_containing: &self.options.reject_containing,
            faults,
            verdict: None,
            most_operations: usize::MAX,
            base: String::new(),
            caller: Uuid::nil(),
            now: self.opened.1 + at.saturating_duration_since(self.opened.0),
            usage: Usage::default(),
            hung: false,
        }
    }

    /// The reply is `None` if the request hung. The usage's time is only that of the rows read.
    pub fn execute(&mut self, work: Work, faults: &Faults, at: Instant) -> (Option<Reply>, Usage) {
        let mut session = Session {
            verdict: work.verdict,
            most_operations: work.cancelled_after.unwrap_or(usize::MAX),
            base: wire::base_url(&work.request),
            caller: work.caller,
            ..self.session(faults, at)
        };
        let reply = (session.most_operations > 0).then(|| session.perform(&Call::of(&work.request)));
        let cancelled =
            || Refusal::new(408, "Request_Timeout", "The request ran for 8 minutes, and was cancelled.").reply();
        let mut reply = reply.filter(|_| work.cancelled_after.is_none()).unwrap_or_else(cancelled);
        let Session { usage, hung, .. } = session;
        if let Err(error) = self.store.save() {
            reply = Refusal::new(500, "Unknown", format!("The sandbox could not write its data file: {error}")).reply();
        }
        ((!hung).then_some(reply), usage)
    }

    /// A request by another user, to an address below the company.
    pub fn meddle(&mut self, method: &str, address: &str, body: &Value) -> Result<Value, String> {
        let set = schema::set(address.split(['(', '?']).next().unwrap_or_default());
        let api = set.map_or(STANDARD_API, |set| set.api);
        let request = Request::builder()
            .method(method)
            .uri(format!("{ENVIRONMENT}{api}/companies({COMPANY_ID})/{address}"))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::IF_MATCH, "*");
        let request = request.body(body.to_string().into()).map_err(|error| error.to_string())?;
        let work = Work { request, caller: Uuid::nil(), verdict: None, cancelled_after: None };
        let reply = self.execute(work, &Faults::default(), Instant::now()).0.ok_or("the request hung")?;
        if reply.failed() { Err(reply.body) } else { Ok(serde_json::from_str(&reply.body).unwrap_or_default()) }
    }

    pub fn rows(&self, set: &str) -> Option<Vec<Record>> {
        Some(self.store.after(schema::set(set)?, Uuid::nil()).cloned().collect())
    }
}
