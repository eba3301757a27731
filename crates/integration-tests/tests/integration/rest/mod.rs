//! Every operation under `/api/v1`.

mod bench;
mod document;
mod journeys;
mod refusals;
mod uploads;

use crate::lab::*;
use serde_json::Value;

/// A part of a form: its name, the name of its file if it is one, and its content.
type Part<'a> = (&'a str, Option<&'a str>, &'a [u8]);

impl Node {
    /// `line` is a method and what follows `/api/v1`. The body has no label.
    fn api(&self, line: &str, body: impl Into<Vec<u8>>) -> Request {
        let (method, path) = line.split_once(' ').unwrap();
        Request::new(method, &self.url(&format!("/api/v1{path}")), body.into())
    }

    fn api_json(&self, line: &str, body: Value) -> Request {
        self.api(line, body.to_string()).header("Content-Type", "application/json")
    }

    fn api_form(&self, line: &str, parts: &[Part<'_>]) -> Request {
        let mut body = Vec::new();
        for (name, file, content) in parts {
            let file = file.map(|file| format!("; filename=\"{file}\"")).unwrap_or_default();
            body.extend(format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n").bytes());
            body.extend([content, b"\r\n".as_slice()].concat());
        }
        body.extend(b"--cut--\r\n");
        self.api(line, body).header("Content-Type", "multipart/form-data; boundary=cut")
    }

    /// The answer to a request with no body, which must succeed.
    async fn ask(&self, line: &str) -> Value {
        self.api(line, "").send().await.with_status(200).json()
    }
}

/// A file in `examples`.
fn sample(path: &str) -> Vec<u8> {
    std::fs::read(example(&format!("../{path}"))).unwrap()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}
