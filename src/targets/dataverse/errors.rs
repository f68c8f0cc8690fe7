//! The one place that decides what an error from Dataverse means.

use serde_json::Value as Json;

use crate::http::{Response, Signal, Throttle};
use crate::model::Fault;
pub use crate::targets::class::Class;

const TOO_MANY_AT_ONCE: u32 = 0x8007_2326;
const TOO_MANY_REQUESTS: u32 = 0x8007_2322;
const TOO_MUCH_TIME: u32 = 0x8007_2321;
const THROTTLED: [u32; 3] = [TOO_MUCH_TIME, TOO_MANY_REQUESTS, TOO_MANY_AT_ONCE];
const MISSING_PRIVILEGE: u32 = 0x8004_0220;
const NOT_A_MEMBER: u32 = 0x8007_2560;
const USER_DISABLED: u32 = 0x8004_0225;
const NO_ROLES: u32 = 0x8004_2f09;
const SQL_ERROR: u32 = 0x8004_4150;
const SQL_TIMEOUT: u32 = 0x8004_4151;
const CONCURRENT_OPERATION: u32 = 0x8004_8105;
/// A deadlock, and the errors of a table's first parallel use. Each rolls the call back.
const PASSING_SQL_NUMBERS: [&str; 4] = ["1205", "3732", "2766", "2812"];
/// A duplicate key or id, a stale ETag, and a record that is gone.
const STALE_READ: [u32; 5] = [0x8006_0892, 0x8004_0237, 0x8006_0882, 0x8004_0217, 0x8006_0891];
/// A payload or path that the server cannot place. Values are checked first, so a column may have been dropped.
const UNKNOWN_PROPERTY: [u32; 3] = [0x8004_8d19, 0x8006_0888, 0];
/// A plug-in's verdict and a duplicate detection hit, which may both come as HTTP 500.
const VERDICTS: [u32; 2] = [0x8004_0265, 0x8004_0333];

#[derive(Debug, PartialEq)]
pub struct ServerError {
    pub status: u16,
    pub code: Option<u32>,
    /// May quote values. None when the body is not one of Dataverse's errors.
    pub message: Option<String>,
    /// The body began as JSON, and ended too soon.
    pub is_cut_off: bool,
}

impl ServerError {
    /// Reads both the usual shape and the flat one of batch errors.
    pub fn of(response: &Response) -> Self {
        let body = serde_json::from_slice::<Json>(response.body());
        let is_cut_off = body.as_ref().is_err_and(|error| error.is_eof()) && !response.body().is_empty();
        let body = body.unwrap_or_default();
        let (code, message) = match body.get("error") {
            Some(error) => (&error["code"], &error["message"]),
            None => (&body["ErrorCode"], &body["Message"]),
        };
        let code =
            code.as_str().and_then(|code| u32::from_str_radix(code.to_ascii_lowercase().strip_prefix("0x")?, 16).ok());
        // A stack trace may follow the first line.
        let message = message
            .as_str()
            .map(|text| text.split("\n   at ").next().unwrap_or(text).trim().chars().take(1000).collect());
        Self { status: response.status().as_u16(), code, message, is_cut_off }
    }

    pub fn class(&self) -> Class {
        let code = self.code.unwrap_or(0);
        let sql_number = || {
            self.message
                .as_deref()?
                .rsplit_once("Sql Number:")?
                .1
                .split(|c: char| !c.is_ascii_digit())
                .find(|part| !part.is_empty())
        };
        match (self.status, code) {
            (429, _) => Class::Throttled,
            _ if THROTTLED.contains(&code) => Class::Throttled,
            (401, _) => Class::Expired,
            _ if self.is_cut_off => Class::Unsure { suspect: false },
            (400, _) if self.message.is_none() => Class::Unsure { suspect: true },
            (403, 0 | MISSING_PRIVILEGE | NOT_A_MEMBER | USER_DISABLED | NO_ROLES) | (300..=399, _) => Class::Denied,
            (_, CONCURRENT_OPERATION) => Class::Busy,
            (_, SQL_ERROR) if sql_number().is_some_and(|number| PASSING_SQL_NUMBERS.contains(&number)) => Class::Busy,
            _ if VERDICTS.contains(&code) => Class::Rejected,
            _ if STALE_READ.contains(&code) => Class::Conflict,
            (503, _) => Class::Unsure { suspect: false },
            (..300 | 408 | 413 | 500.., _) | (_, SQL_TIMEOUT) => Class::Unsure { suspect: true },
            (404 | 412, _) => Class::Conflict,
            _ if self.message.is_none() => Class::Denied,
            _ if UNKNOWN_PROPERTY.contains(&code) => Class::Conflict,
            _ => Class::Rejected,
        }
    }

    /// A gateway's page in place of the reply says nothing of whether a write landed, whatever its status.
    pub fn class_of_write(&self) -> Class {
        match self.class() {
            Class::Denied | Class::Conflict if self.message.is_none() && self.status >= 400 => {
                Class::Unsure { suspect: true }
            }
            class => class,
        }
    }

    /// Safe to log.
    pub fn summary(&self) -> String {
        match self.code.filter(|code| *code != 0) {
            Some(code) => format!("HTTP {}, {code:#010x}", self.status),
            None => format!("HTTP {}", self.status),
        }
    }

    pub fn words(&self) -> String {
        match &self.message {
            Some(message) => format!("{} ({})", message.trim_end_matches('.'), self.summary()),
            None => self.summary(),
        }
    }

    /// What this means when no record is to blame.
    pub fn fault(&self) -> Fault {
        let remedy = match (self.class(), self.status, self.code) {
            (Class::Busy | Class::Unsure { .. } | Class::Throttled | Class::Expired, ..) => {
                return Fault::Transient(format!("Dataverse answered {}", self.summary()));
            }
            (.., Some(NOT_A_MEMBER)) => "Register the identity as an application user of the environment.",
            (_, 403, Some(_)) => "Give the application user a security role with that privilege.",
            _ if self.message.is_none() => "Check that DataverseUrl is the environment's own address.",
            _ => "If a table or column was changed, mend the template.",
        };
        Fault::Permanent(format!("Dataverse refused the import: {}. {remedy}", self.words()))
    }
}

/// The service protection limit that an error code, as the service spells it, stands for.
pub fn limit_named(code: &str) -> Option<&'static str> {
    let names = THROTTLED.iter().zip(["execution-time limit", "request limit", "limit on concurrent requests"]);
    names.into_iter().find(|(known, _)| format!("{known:#010x}") == code).map(|(_, name)| name)
}

pub fn is_multipart(response: &Response) -> bool {
    response.headers().get(http::header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
}

pub fn signal_of(response: &Response) -> Signal {
    let hint = response
        .headers()
        .get("x-ms-dop-hint")
        .and_then(|hint| hint.to_str().ok()?.parse().ok())
        .filter(|hint| (1..10_000).contains(hint));
    // A batch that stops takes its failing part's status, and may have written the parts before it.
    if response.status().is_success() || is_multipart(response) {
        return Signal::Answered { hint };
    }
    let error = ServerError::of(response);
    match error.class() {
        Class::Throttled => Signal::Throttled(match error.code {
            Some(TOO_MANY_AT_ONCE) => Throttle::TooManyAtOnce,
            Some(TOO_MANY_REQUESTS | TOO_MUCH_TIME) => Throttle::OneServer,
            _ => Throttle::Everywhere,
        }),
        Class::Expired => Signal::Expired,
        Class::Denied if error.status == 403 && error.message.is_some() => Signal::Denied(error.fault().to_string()),
        Class::Busy | Class::Unsure { .. } => Signal::Strained,
        Class::Denied | Class::Conflict | Class::Rejected => Signal::Answered { hint },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(status: u16, body: &str) -> Class {
        ServerError::of(&http::Response::builder().status(status).body(body.to_owned().into()).unwrap()).class()
    }

    fn coded(status: u16, code: &str, message: &str) -> Class {
        class(status, &serde_json::json!({"error": {"code": code, "message": message}}).to_string())
    }

    #[test]
    fn the_code_counts_before_the_status() {
        assert_eq!(coded(500, "0x80040333", "duplicate"), Class::Rejected);
        assert_eq!(coded(400, "0X80060892", "duplicate key"), Class::Conflict);
        assert_eq!(coded(403, "0x80048306", "no access to this record"), Class::Rejected);
        assert_eq!(coded(403, "0x80040220", "missing prvCreateContact"), Class::Denied);
        assert_eq!(class(400, r#"{"Message": "limit", "ErrorCode": "0x80072322"}"#), Class::Throttled);
    }

    #[test]
    fn only_some_sql_errors_are_known_to_roll_back() {
        assert_eq!(coded(500, "0x80044150", "Generic SQL error. Sql Number: 1205"), Class::Busy);
        assert_eq!(coded(500, "0x80044150", "Generic SQL error. Sql Number: 12050"), Class::Unsure { suspect: true });
    }

    #[test]
    fn only_dataverse_itself_can_reject_a_record() {
        assert_eq!(class(400, "<html>Bad request</html>"), Class::Unsure { suspect: true });
        assert_eq!(class(403, r#"{"error": {"code": "0x8004"#), Class::Unsure { suspect: false });
        assert_eq!(class(405, "<html>Not allowed</html>"), Class::Denied);
        assert_eq!(class(503, "<html>Down</html>"), Class::Unsure { suspect: false });
    }
}
