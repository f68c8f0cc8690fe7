//! Sign-in, retry and pacing, for any service.

mod address;
mod client;
mod concurrency;
mod credential;
mod histogram;
mod identities;
mod meter;
mod pacing;
mod rate_limiter;
mod transport;

pub use address::{encode, request};
pub use client::{Client, Connection, Failure};
pub use credential::{Credential, EntraCredential, FixedToken};
pub use histogram::Histogram;
pub use meter::{Meter, Traffic};
pub use pacing::{Load, Signal, Throttle};
pub use rate_limiter::RateLimiter;
pub use transport::{Network, Transport, TransportError, carries_credentials_safely, client_builder, describe};

pub type Request = http::Request<bytes::Bytes>;
pub type Response = http::Response<bytes::Bytes>;
