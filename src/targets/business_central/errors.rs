//! The one place that decides what an error from Business Central means.

use serde_json::Value as Json;

use super::AT_ONCE;
use crate::http::{Response, Signal, Throttle};
use crate::model::Fault;
pub use crate::targets::class::Class;

pub struct ServerError {
    pub status: u16,
    /// Empty when the body is not one of Business Central's errors.
    code: String,
    /// May quote values.
    message: String,
}

pub fn unreadable_reply() -> Fault {
    Fault::Transient("the reply was not one of Business Central's".into())
}

impl ServerError {
    pub fn of(response: &Response) -> Self {
        let body = serde_json::from_slice::<Json>(response.body()).unwrap_or_default();
        let member = |name: &str| body["error"][name].as_str().unwrap_or_default();
        let message = member("message").split("CorrelationId:").next().unwrap_or_default();
        Self {
            status: response.status().as_u16(),
            code: member("code")
                .chars()
                .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
                .take(80)
                .collect(),
            message: message.trim().trim_end_matches('.').chars().take(1000).collect(),
        }
    }

    /// The code counts before the status, since an `Internal_` error is often the record's own fault.
    pub fn class(&self) -> Class {
        match (self.status, self.code.as_str()) {
            (429, _) => Class::Throttled,
            (401, _) => Class::Expired,
            (408 | 413 | 504, _) => Class::Unsure { suspect: true },
            (300..=399 | 403 | 405, _) | (_, "Internal_CompanyNotFound") => Class::Denied,
            (_, "Request_EntityChanged" | "Internal_EntityWithSameKeyExists" | "Internal_RecordNotFound") => {
                Class::Conflict
            }
            (502 | 503, _) | (_, "Internal_TenantUnavailable") => Class::Unsure { suspect: false },
            (400..500, "Internal_ServerError") => Class::Busy,
            (_, code) if code.starts_with("Application_") || code == "Internal_InvalidTableRelation" => Class::Rejected,
            (..300 | 500.., _) | (400, "") => Class::Unsure { suspect: true },
            (_, "") => Class::Denied,
            (404 | 409, _) => Class::Conflict,
            _ => Class::Rejected,
        }
    }

    /// An error without Business Central's code or words, which says nothing of whether a write landed.
    pub fn is_gateways(&self) -> bool {
        self.status >= 400 && self.code.is_empty() && self.message.is_empty()
    }

    /// Whether a query failed over one of its filter's values.
    pub fn is_about_a_value(&self) -> bool {
        ["Application_FilterErrorException", "Application_StringExceededLength"].contains(&self.code.as_str())
    }

    /// Safe to log.
    fn summary(&self) -> String {
        format!("HTTP {} {}", self.status, self.code).trim_end().into()
    }

    pub fn cause(&self) -> String {
        format!("Business Central answered {}", self.summary())
    }

    pub fn words(&self) -> String {
        if self.message.is_empty() { self.summary() } else { format!("{} ({})", self.message, self.summary()) }
    }

    /// What this means when no record is to blame.
    pub fn fault(&self) -> Fault {
        let remedy = match (self.class(), self.status) {
            (Class::Busy | Class::Unsure { .. } | Class::Throttled | Class::Expired, _) => {
                return Fault::Transient(self.cause());
            }
            (_, 403) => "Give the application a permission set that allows it.",
            (_, 300..=399 | 404) => "Check BusinessCentralUrl, and company and api under [target].",
            _ => "If the API was changed, mend the template.",
        };
        Fault::Permanent(format!("Business Central refused the import: {}. {remedy}", self.words()))
    }
}

pub fn signal_of(response: &Response) -> Signal {
    let answered = Signal::Answered { hint: Some(AT_ONCE) };
    if response.status().is_success() {
        return answered;
    }
    let error = ServerError::of(response);
    match error.class() {
        Class::Throttled => Signal::Throttled(Throttle::Everywhere),
        Class::Expired => Signal::Expired,
        Class::Denied if error.status == 403 && !error.is_gateways() => Signal::Denied(error.fault().to_string()),
        Class::Busy | Class::Unsure { .. } => Signal::Strained,
        Class::Denied | Class::Conflict | Class::Rejected => answered,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(status: u16, code: &str) -> Class {
        ServerError { status, code: code.into(), message: String::new() }.class()
    }

    #[test]
    fn an_internal_error_is_not_retried_for_its_prefix() {
        assert_eq!(class(500, "Internal_InvalidTableRelation"), Class::Rejected);
        assert_eq!(class(500, "Application_DialogException"), Class::Rejected);
        assert_eq!(class(400, "Internal_EntityWithSameKeyExists"), Class::Conflict);
        assert_eq!(class(500, "Internal_ServerError"), Class::Unsure { suspect: true });
        assert_eq!(class(404, "Internal_CompanyNotFound"), Class::Denied);
    }

    #[test]
    fn only_business_central_itself_can_reject_a_record() {
        assert_eq!(class(400, "Unknown"), Class::Rejected);
        assert_eq!(class(400, ""), Class::Unsure { suspect: true });
        assert_eq!(class(404, ""), Class::Denied);
    }
}
