//! The multipart bodies of `$batch`.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use xxhash_rust::xxh3::Xxh3;

use crate::http::{Request, Response};

/// The content type and the body. A call of several requests becomes a change set.
pub fn encode(calls: &[Vec<Request>]) -> (HeaderValue, Bytes) {
    // No body can hold a hash of itself.
    let mut hash = Xxh3::new();
    calls.iter().flatten().for_each(|request| hash.update(request.body()));
    let boundary = format!("batch_{:032x}", hash.digest128());
    let (mut body, mut content_ids) = (Vec::new(), 1..);
    for (number, call) in calls.iter().enumerate() {
        if let [only] = &call[..] {
            append_part(&mut body, &boundary, "", only);
            continue;
        }
        let inner = format!("changeset_{number}_{boundary}");
        body.extend(format!("--{boundary}\r\nContent-Type: multipart/mixed; boundary={inner}\r\n\r\n").bytes());
        for (request, id) in call.iter().zip(&mut content_ids) {
            append_part(&mut body, &inner, &format!("Content-ID: {id}\r\n"), request);
        }
        body.extend(format!("--{inner}--\r\n").bytes());
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (format!("multipart/mixed; boundary={boundary}").try_into().expect("plain ASCII"), body.into())
}

/// Each part repeats its own headers, since it may not inherit any.
fn append_part(body: &mut Vec<u8>, boundary: &str, content_id: &str, request: &Request) {
    let mime = "Content-Type: application/http\r\nContent-Transfer-Encoding: binary";
    let (method, path) = (request.method(), request.uri().path_and_query().map_or("", |path| path.as_str()));
    body.extend(format!("--{boundary}\r\n{mime}\r\n{content_id}\r\n{method} {path} HTTP/1.1\r\n").bytes());
    for (name, value) in request.headers() {
        body.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    body.extend([b"\r\n", &request.body()[..], b"\r\n"].concat());
}

/// The replies in order, or None when the body is not a whole list of them. A change set's last stands for it.
pub fn decode(response: &Response) -> Option<Vec<Response>> {
    let content_type = response.headers().get(CONTENT_TYPE)?.as_bytes();
    let message = [b"Content-Type: ", content_type, b"\r\n\r\n", response.body()].concat();
    let parts = mailparse::parse_mail(&message).ok()?.subparts;
    parts.iter().map(|part| reply(&part.subparts.last().unwrap_or(part).get_body_raw().ok()?)).collect()
}

fn reply(bytes: &[u8]) -> Option<Response> {
    // The blank line after the headers of an empty reply doubles as the start of the next boundary.
    let bytes = [bytes, b"\r\n\r\n"].concat();
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(length) = parsed.parse(&bytes).ok()? else { return None };
    let builder = http::Response::builder().status(parsed.code?);
    let builder = parsed.headers.iter().fold(builder, |builder, header| builder.header(header.name, header.value));
    builder.body(Bytes::copy_from_slice(bytes[length..].trim_ascii())).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BODY: &str = "--b1\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n\
        HTTP/1.1 204 No Content\r\nOData-Version: 4.0\r\n\r\n\r\n\
        --b1\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n\
        HTTP/1.1 429 Unknown Status Code\r\nRetry-After: 7\r\n\r\n{\"Message\":\"Zoë\"}\r\n--b1--\r\n";

    fn decoded(body: &[u8]) -> Option<Vec<Response>> {
        let response = http::Response::builder().header(CONTENT_TYPE, "multipart/mixed; boundary=b1");
        decode(&response.body(Bytes::copy_from_slice(body)).unwrap())
    }

    #[test]
    fn each_part_keeps_its_status_headers_and_body() {
        let parts = decoded(BODY.as_bytes()).unwrap();
        assert_eq!(parts.iter().map(|part| part.status().as_u16()).collect::<Vec<_>>(), [204, 429]);
        assert_eq!(parts[1].headers()["retry-after"], "7");
        assert_eq!(parts[1].body(), "{\"Message\":\"Zoë\"}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn a_cut_body_never_shows_a_status_that_was_not_sent(length in 0..BODY.len()) {
            for (part, status) in decoded(&BODY.as_bytes()[..length]).unwrap_or_default().iter().zip([204, 429]) {
                prop_assert_eq!(part.status().as_u16(), status);
            }
        }
    }
}
