//! JSON `$batch`.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::http::{Request, Response};
use crate::targets::json::Object;
use crate::targets::odata::{self, set_header};

pub const MOST_OPERATIONS: usize = 100;

/// Each operation's id is its place.
pub struct Operations {
    bytes: Vec<u8>,
    count: usize,
}

pub enum Part {
    Answered(Response),
    /// The batch stopped at a failure before it.
    NotReached,
    /// The reply leaves it out, and shows no reason why.
    Missing,
}

impl Operations {
    pub fn new() -> Self {
        Self { bytes: b"{\"requests\":[".to_vec(), count: 0 }
    }

    /// `url` is below the API's root. The caller adds any body to the object, and ends it.
    pub fn add(&mut self, method: Method, url: &str, headers: &[(&str, &str)]) -> Object<'_> {
        self.bytes.extend((self.count > 0).then_some(b','));
        let mut operation = Object::begin(&mut self.bytes);
        operation.member("id", &self.count.to_string());
        operation.member("method", &method.as_str());
        operation.member("url", &url);
        operation.member("headers", &headers.iter().copied().collect::<BTreeMap<_, _>>());
        self.count += 1;
        operation
    }

    /// Never isolated: a snapshot's reply shows success for operations that were rolled back.
    pub fn into_request(mut self, root: &str) -> Request {
        self.bytes.extend(b"]}");
        let mut request = odata::request(Method::POST, &format!("{root}$batch"));
        set_header(&mut request, "content-type", "application/json");
        set_header(&mut request, "prefer", "odata.continue-on-error");
        *request.body_mut() = self.bytes.into();
        request
    }
}

/// One part for each of `count` operations. None if the body is not a batch's reply.
pub fn parts(body: &Bytes, count: usize) -> Option<Vec<Part>> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        #[serde(borrow)]
        responses: Vec<Entry<'a>>,
    }
    #[derive(Deserialize)]
    struct Entry<'a> {
        id: Option<String>,
        status: u16,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        #[serde(borrow)]
        body: Option<&'a RawValue>,
    }
    let mut answers: Vec<Option<Response>> = vec![None; count];
    for entry in serde_json::from_slice::<Reply>(body).ok()?.responses {
        let mut response =
            Response::new(entry.body.map_or_else(Bytes::new, |raw| body.slice_ref(raw.get().as_bytes())));
        *response.status_mut() = StatusCode::from_u16(entry.status).ok()?;
        let wait = entry.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(RETRY_AFTER.as_str()));
        response.headers_mut().extend(wait.and_then(|(_, wait)| Some((RETRY_AFTER, wait.parse().ok()?))));
        if answers.get_mut(entry.id?.parse::<usize>().ok()?)?.replace(response).is_some() {
            return None;
        }
    }
    let last = answers.iter().rposition(Option::is_some)?;
    let has_stopped = answers[last].as_ref().is_some_and(|answer| !answer.status().is_success());
    let part = |(at, answer): (usize, Option<Response>)| match answer {
        Some(answer) => Part::Answered(answer),
        None if has_stopped && at > last => Part::NotReached,
        None => Part::Missing,
    };
    Some(answers.into_iter().enumerate().map(part).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(answers: &[(&str, u16)]) -> Option<String> {
        let responses: Vec<_> =
            answers.iter().map(|(id, status)| serde_json::json!({"id": id, "status": status})).collect();
        let body = serde_json::json!({"responses": responses}).to_string().into();
        let word = |part| match part {
            Part::Answered(answer) => answer.status().as_str().to_owned(),
            Part::NotReached => "unreached".into(),
            Part::Missing => "missing".into(),
        };
        Some(parts(&body, 3)?.into_iter().map(word).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn only_a_failure_explains_an_operation_that_is_left_out() {
        assert_eq!(read(&[("1", 400), ("0", 201)]).unwrap(), "201 400 unreached");
        assert_eq!(read(&[("0", 400), ("1", 201)]).unwrap(), "400 201 missing");
        assert_eq!(read(&[("1", 400)]).unwrap(), "missing 400 unreached");
    }

    #[test]
    fn a_reply_with_strange_ids_proves_nothing() {
        assert_eq!([read(&[("3", 201)]), read(&[("0", 201), ("0", 400)]), read(&[])], [None, None, None]);
    }
}
