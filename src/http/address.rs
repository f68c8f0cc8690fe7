//! Requests' addresses.

use http::{Method, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Request;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// For one part of a path or a query.
pub fn encode(text: &str) -> String {
    let mut encoded = String::with_capacity(text.len() + 16);
    encoded.extend(utf8_percent_encode(text, RESERVED));
    encoded
}

/// An address that is not a URL leaves the request without a host, which the client refuses.
pub fn request(method: Method, url: &str) -> Request {
    let mut request = Request::default();
    (*request.method_mut(), *request.uri_mut()) = (method, url.parse::<Uri>().unwrap_or_default());
    request
}
