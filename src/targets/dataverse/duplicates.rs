//! Asks the environment's duplicate detection rules about unsaved records.

use std::time::Duration;

use http::Method;

use super::Dataverse;
use super::api::unreadable_reply;
use super::errors::{Class, ServerError};
use super::values::RecordWriter;
use crate::apply::{Change, Outcome};
use crate::http::{Load, Request, Response, encode};
use crate::model::{Fault, Limits, Record, Value, View};

impl Dataverse {
    /// At most ten for each, which leaves room for merged and inactive records beside two that stand.
    pub(super) async fn duplicates(
        &self,
        view: &View,
        unsaved: &[Vec<Value>],
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Vec<Vec<Record>>, Fault> {
        let calls: Vec<_> = unsaved.iter().map(|values| vec![self.duplicates_request(view, values)]).collect();
        let replies = self.send(&calls, Load::Read, limits, took).await.map_err(|outcome| match outcome {
            Outcome::NotAttempted(fault) => fault,
            Outcome::Unknown { cause, .. } => Fault::Transient(cause),
            _ => unreadable_reply(),
        })?;
        let ids = replies.iter().map(|reply| self.duplicate_ids(view, reply)).collect::<Result<Vec<_>, _>>()?;
        // Which columns a reply holds is not documented, so the matches are read as usual.
        let mut found = self.search(view, View::BY_ID, &ids.concat(), limits, took).await?.into_iter();
        Ok(ids.iter().map(|ids| found.by_ref().take(ids.len()).flatten().collect()).collect())
    }

    fn duplicates_request(&self, view: &View, unsaved: &[Value]) -> Request {
        let filled = unsaved.iter().enumerate().filter(|(_, value)| !value.is_null());
        // The record travels in the URL, and no rule compares more than the start of a text.
        let shortened = |value: &Value| match value {
            Value::Text(text) => Value::Text(text.chars().take(450).collect()),
            other => other.clone(),
        };
        let changes: Vec<_> = filled.map(|(column, value)| Change { column, after: shortened(value) }).collect();
        let mut body = Vec::new();
        RecordWriter::new(view).typed(&mut body, None, &changes, None);
        let url = format!(
            "{}RetrieveDuplicates(BusinessEntity=@p1,MatchingEntityName=@p2,PagingInfo=@p3)?@p1={}&@p2='{}'&@p3={}",
            self.api.root,
            encode(&String::from_utf8_lossy(&body)),
            view.name,
            encode(r#"{"PageNumber":1,"Count":10}"#)
        );
        self.api.request(Method::GET, &url)
    }

    /// Each as a search by id.
    fn duplicate_ids(&self, view: &View, reply: &Response) -> Result<Vec<Vec<Value>>, Fault> {
        if !reply.status().is_success() {
            let error = ServerError::of(reply);
            return Err(match error.class() {
                Class::Throttled => Fault::Throttled(self.api.client.throttled_in_part(reply)),
                _ => error.fault(),
            });
        }
        let reply: serde_json::Value = serde_json::from_slice(reply.body()).map_err(|_| unreadable_reply())?;
        let records = reply["value"].as_array().ok_or_else(unreadable_reply)?.iter();
        let ids = records.map(|record| Some(vec![Value::Id(record[&view.table.id_column].as_str()?.parse().ok()?)]));
        ids.collect::<Option<_>>().ok_or_else(unreadable_reply)
    }
}
