//! Blob storage. Its URLs carry their own signature, so they get no token, and are never shown or stored.

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::api::{Api, unreadable_reply};
use crate::http::{self as shared, Load, Request, Response, carries_credentials_safely};
use crate::model::{Fault, Limits};

const MOST_UPLOAD_URLS: usize = 3;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Writable {
    blob_url: String,
}

fn fault(status: StatusCode) -> Fault {
    match status.as_u16() {
        // A signature that has expired is replaced on the next attempt.
        status @ (403 | 408 | 429 | 500.. | ..300) => Fault::Transient(format!("blob storage answered HTTP {status}")),
        status => Fault::Permanent(format!("The blob storage of Finance and Operations answered HTTP {status}.")),
    }
}

/// A gateway's page must pass neither for a stored package nor for an error file.
fn is_page(response: &Response) -> bool {
    response.headers().get(http::header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}

impl Api {
    /// Returns the package's signed URL.
    pub async fn upload(&self, name: &str, package: Bytes, limits: Limits) -> Result<String, Fault> {
        for turn in 1..=MOST_UPLOAD_URLS {
            let parameters = json!({"uniqueFileName": format!("{name}-{turn}.zip")});
            let text: String = self.act("GetAzureWriteUrl", parameters, Load::Read, limits).await?;
            let Writable { blob_url } = serde_json::from_str(&text).map_err(|_| unreadable_reply())?;
            let mut request = self.signed(Method::PUT, &blob_url)?;
            request.headers_mut().insert("x-ms-blob-type", HeaderValue::from_static("BlockBlob"));
            *request.body_mut() = package.clone();
            let reply = self.transfer(request, limits).await?;
            match reply.status() {
                StatusCode::FORBIDDEN => continue,
                status if status.is_success() && !is_page(&reply) => return Ok(blob_url),
                status => return Err(fault(status)),
            }
        }
        Err(fault(StatusCode::FORBIDDEN))
    }

    pub async fn download(&self, url: &str, limits: Limits) -> Result<Bytes, Fault> {
        let reply = self.transfer(self.signed(Method::GET, url)?, limits).await?;
        if reply.status() == StatusCode::OK && !is_page(&reply) {
            Ok(reply.into_body())
        } else {
            Err(fault(reply.status()))
        }
    }

    /// Plain HTTP will do only for an environment that is itself on this computer.
    fn signed(&self, method: Method, url: &str) -> Result<Request, Fault> {
        let is_safe = |url: &Url| {
            url.scheme() == "https" || (carries_credentials_safely(url) && self.connection.url.scheme() == "http")
        };
        let url = Url::parse(url).ok().filter(is_safe).ok_or_else(|| {
            Fault::Permanent("Finance and Operations named a storage address without HTTPS, which was not used.".into())
        })?;
        Ok(shared::request(method, url.as_str()))
    }

    async fn transfer(&self, request: Request, limits: Limits) -> Result<Response, Fault> {
        let sending = self.connection.transport.send(request);
        // A large package may need all the time there is.
        match tokio::time::timeout(self.clock.until(limits.finish_by), sending).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error)) => {
                let cause = error.cause();
                Err(Fault::Transient(format!("blob storage could not be reached: {cause}")))
            }
            Err(_) => Err(Fault::Transient("a transfer with blob storage did not fit into SafeWindowSeconds".into())),
        }
    }
}
