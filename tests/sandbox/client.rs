//! A bare-bones caller, so that each test spells out what goes over the wire.

use bytes::Bytes;
use http::{HeaderMap, Request};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reach_import::sandbox::{ConnectionDropped, Options, Sandbox, Unverified};
use serde_json::{Value, json};

pub const ROOT: &str = "https://sandbox.example/api/data/v9.2/";
pub const UNUSED_ID: &str = "11111111-2222-4333-8444-555555555555";
pub const COURSES: &str = "mshied_courses";
pub const CONTINUE: &str = "odata.continue-on-error";
const NOT_IN_URLS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

pub struct Api(pub Sandbox);

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub dropped: bool,
}

impl Api {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        adjust(&mut options);
        Self(Sandbox::open(options).unwrap())
    }

    pub fn supposing(adjust: impl FnOnce(&mut Unverified)) -> Self {
        Self::with(|options| adjust(&mut options.unverified))
    }

    /// `line` is a method and a path below the root. `headers` replace the usual ones.
    pub async fn send(&self, line: &str, headers: &[(&str, &str)], body: impl ToString) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{ROOT}{}", utf8_percent_encode(path, NOT_IN_URLS)))
            .body(Bytes::from(body.to_string()))
            .unwrap();
        let usual = [("authorization", "Bearer first-token"), ("content-type", "application/json")];
        for (name, value) in usual.iter().chain(headers) {
            let name = http::HeaderName::try_from(*name).unwrap();
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let (head, body) = self.0.handle(request).await.into_parts();
        let dropped = head.extensions.get::<ConnectionDropped>().is_some();
        Answer {
            dropped,
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8(body.to_vec()).unwrap(),
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send(&format!("POST {path}"), &[], body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.send(&format!("PATCH {path}"), &[], body).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.send(&format!("DELETE {path}"), &[], "").await
    }

    /// Returns the new record's path, `set(id)`.
    pub async fn create(&self, set: &str, body: Value) -> String {
        let answer = self.post(set, body).await.is(204);
        answer.header("odata-entityid")[ROOT.len()..].to_owned()
    }

    pub async fn read(&self, path: &str) -> Value {
        self.get(path).await.is(200).json()
    }

    /// A bulk action on courses, with each target's type filled in.
    pub async fn bulk(&self, action: &str, targets: impl IntoIterator<Item = Value>) -> Answer {
        let path = format!("{COURSES}/Microsoft.Dynamics.CRM.{action}Multiple");
        self.post(&path, typed("mshied_course", targets)).await
    }

    pub async fn batch(&self, parts: &[String], prefer: &str) -> Answer {
        self.batch_with(parts, ("prefer", prefer)).await
    }

    pub async fn batch_with(&self, parts: &[String], header: (&str, &str)) -> Answer {
        let headers = [("content-type", "multipart/mixed; boundary=outer"), header];
        self.send("POST $batch", &headers, multipart("outer", parts)).await
    }

    pub fn course_numbers(&self) -> Value {
        self.stored("mshied_course", "mshied_coursenumber")
    }

    /// One column of every stored record.
    pub fn stored(&self, table: &str, column: &str) -> Value {
        self.0.rows(table).iter().map(|row| row[column].clone()).collect()
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn fails(self, status: u16, code: &str) -> Self {
        let answer = self.is(status);
        assert_eq!(answer.json()["error"]["code"], code, "{}", answer.text);
        answer
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// One property of every item in a collection.
    pub fn column(&self, name: &str) -> Value {
        pluck(&self.json()["value"], name)
    }

    /// The statuses inside a batch reply.
    pub fn statuses(&self) -> Vec<u16> {
        let lines = self.text.lines().filter_map(|line| line.strip_prefix("HTTP/1.1 "));
        lines.map(|line| line[..3].parse().unwrap()).collect()
    }
}

#[track_caller]
pub fn pluck(items: &Value, name: &str) -> Value {
    let items = items.as_array().unwrap_or_else(|| panic!("not a list: {items}"));
    items.iter().map(|item| item[name].clone()).collect()
}

/// `None` if no reply comes within ten seconds.
pub async fn patiently(request: impl Future<Output = Answer>) -> Option<Answer> {
    tokio::time::timeout(std::time::Duration::from_secs(10), request).await.ok()
}

pub fn id_of(path: &str) -> &str {
    &path[path.len() - 37..path.len() - 1]
}

pub fn course(number: impl ToString) -> Value {
    json!({"mshied_coursenumber": number.to_string()})
}

pub fn course_at(number: &str) -> String {
    format!("{COURSES}(mshied_coursenumber='{number}')")
}

pub fn typed(table: &str, targets: impl IntoIterator<Item = Value>) -> Value {
    let targets = targets.into_iter().map(|mut target| {
        target["@odata.type"] = format!("Microsoft.Dynamics.CRM.{table}").into();
        target
    });
    json!({"Targets": targets.collect::<Value>()})
}

pub fn part(line: &str, body: impl ToString) -> String {
    format!(
        "Content-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n\
         {line} HTTP/1.1\r\nContent-Type: application/json\r\n\r\n{}",
        body.to_string()
    )
}

pub fn add_course(number: &str) -> String {
    part("POST /api/data/v9.2/mshied_courses", course(number))
}

pub fn change_set(parts: &[(u8, String)]) -> String {
    let parts = parts.iter().map(|(id, part)| format!("Content-ID: {id}\r\n{part}"));
    let body = multipart("inner", &parts.collect::<Vec<_>>());
    format!("Content-Type: multipart/mixed; boundary=inner\r\n\r\n{body}")
}

pub fn multipart(boundary: &str, parts: &[String]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{boundary}\r\n{part}\r\n")).collect();
    format!("{parts}--{boundary}--\r\n")
}
