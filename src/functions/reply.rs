//! The forms that replies take: JSON, refusals and downloads.

use std::fs::File;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio_util::io::ReaderStream;

use super::envelope::EnvelopeError;
use crate::jobs::SubmitError;
use crate::settings::SettingError;
use crate::store::StoreError;
use crate::template::{Problem, TemplateError};

pub const PANICKED: &str = "reach-import met a fault in its own code; its log says where";

/// Reach promises flows that no reply is larger.
const MOST_JSON_BYTES: usize = 10_000_000;
const SHORT_TEXT_BYTES: usize = 4_000;
const SHORT_LIST: usize = 100;

/// A reply that would be too large keeps the start of each text and list.
pub fn json(status: StatusCode, mut value: Value) -> Response {
    let mut text = value.to_string();
    if text.len() > MOST_JSON_BYTES {
        shorten(&mut value);
        text = value.to_string();
    }
    (status, [(header::CONTENT_TYPE, "application/json")], text).into_response()
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > SHORT_TEXT_BYTES => {
            text.replace_range(text.floor_char_boundary(SHORT_TEXT_BYTES).., "…");
        }
        Value::Array(items) => {
            items.truncate(SHORT_LIST);
            items.iter_mut().for_each(shorten);
        }
        Value::Object(members) => members.values_mut().for_each(shorten),
        _ => {}
    }
}

/// `name` may be any text.
pub fn download(file: File, name: &str, content_type: &'static str) -> Result<Response, Refusal> {
    let headers = [
        (header::CONTENT_TYPE, content_type.to_owned()),
        (header::CONTENT_LENGTH, file.metadata()?.len().to_string()),
        (header::CONTENT_DISPOSITION, attachment(name)),
    ];
    let blocks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 16);
    Ok((headers, Body::from_stream(blocks)).into_response())
}

fn attachment(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || " .-_()".contains(letter);
    let plain: String = name.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    let exact = utf8_percent_encode(name, NON_ALPHANUMERIC);
    format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")
}

/// Replies hold student data and signed links, so nothing may keep, guess at or run them.
pub fn guarded(mut response: Response) -> Response {
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Why a call was not carried out. The message of a 5xx is logged, so it must hold no cell value.
#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    message: String,
    problems: Vec<Problem>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), problems: Vec::new() }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("The call failed: {cause}."))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::error!(status = self.status.as_u16(), cause = ?self.message, "a call failed");
        }
        let mut body = json!({"message": self.message});
        if !self.problems.is_empty() {
            body["problems"] =
                self.problems.iter().map(|problem| json!({"line": problem.line, "message": problem.message})).collect();
        }
        json(self.status, body)
    }
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unreadable(_) => Self::internal(error),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("The call is safe to repeat, but {error}.")),
        }
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::internal(format!("a temporary file: {error}"))
    }
}

impl From<TemplateError> for Refusal {
    fn from(error: TemplateError) -> Self {
        Self { message: error.to_string(), problems: error.0, status: StatusCode::BAD_REQUEST }
    }
}

impl From<SubmitError> for Refusal {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Template(error) => error.into(),
            SubmitError::Setting(error) => error.into(),
            SubmitError::Store(error) => error.into(),
            SubmitError::File(_) => Self::bad_request(error),
            SubmitError::Conflict(_) => Self::new(
                StatusCode::CONFLICT,
                format!("{error} A call with another dryRun, limit or full needs an id of its own too."),
            ),
        }
    }
}

impl From<EnvelopeError> for Refusal {
    fn from(error: EnvelopeError) -> Self {
        Self::bad_request(error)
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_huge_reply_is_shortened_and_keeps_its_counts() {
        let value = json!({"rows": 7, "message": "é".repeat(6_000_000), "warnings": vec!["\0".repeat(5_000); 500]});
        let body = axum::body::to_bytes(json(StatusCode::OK, value).into_body(), MOST_JSON_BYTES).await.unwrap();
        let value: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(value["rows"], 7);
        assert!(value["message"].as_str().unwrap().ends_with("éé…"));
    }

    #[test]
    fn a_file_name_cannot_leave_its_parameter() {
        assert_eq!(
            attachment("é\"; a=\r\n.csv"),
            "attachment; filename=\"___ a___.csv\"; filename*=UTF-8''%C3%A9%22%3B%20a%3D%0D%0A%2Ecsv"
        );
    }
}
