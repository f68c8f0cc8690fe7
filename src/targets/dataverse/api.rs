//! Requests to the Web API, with the headers that all of them carry.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::{CONTENT_TYPE, HeaderValue};
use serde_json::Value as Json;

use super::errors::ServerError;
use crate::http::{Client, Request};
use crate::model::{Fault, Limits};
use crate::targets::odata::{self, set_header};
use crate::template::TargetOptions;

pub struct Api {
    pub client: Client,
    /// Ends with a slash.
    pub root: String,
    pub options: TargetOptions,
}

pub fn unreadable_reply() -> Fault {
    Fault::Transient("the reply was not one of Dataverse's".into())
}

impl Api {
    pub fn request(&self, method: Method, url: &str) -> Request {
        let mut request = odata::request(method, url);
        set_header(&mut request, "odata-version", "4.0");
        set_header(&mut request, "odata-maxversion", "4.0");
        request
    }

    pub fn write_request(&self, method: Method, address: &str, body: Bytes) -> Request {
        let mut request = self.request(method, &format!("{}{address}", self.root));
        *request.body_mut() = body;
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json; charset=utf-8"));
        if self.options.bypass_plugins {
            set_header(&mut request, "mscrm.bypassbusinesslogicexecution", "CustomSync,CustomAsync");
        }
        if self.options.bypass_flows {
            set_header(&mut request, "mscrm.suppresscallbackregistrationexpanderjob", "true");
        }
        request
    }

    /// None when Dataverse says that there is no such thing.
    pub async fn json(&self, address: &str, limits: Limits) -> Result<Option<Json>, Fault> {
        let mut request = self.request(Method::GET, &format!("{}{address}", self.root));
        // A column that was added a moment ago is otherwise missing from cached metadata.
        set_header(&mut request, "consistency", "Strong");
        let reply = odata::fetch(&self.client, &request, limits, &mut Duration::default()).await?;
        if reply.status().is_success() {
            return serde_json::from_slice(reply.body()).map(Some).map_err(|_| unreadable_reply());
        }
        match ServerError::of(&reply) {
            ServerError { status: 404, message: Some(_), .. } => Ok(None),
            error => Err(error.fault()),
        }
    }
}

/// The items of a collection. One that does not exist has none.
pub fn items_of(page: Option<Json>) -> Result<Vec<Json>, Fault> {
    match page.map(|mut page| page.get_mut("value").map(Json::take)) {
        Some(Some(Json::Array(items))) => Ok(items),
        Some(_) => Err(unreadable_reply()),
        None => Ok(Vec::new()),
    }
}
