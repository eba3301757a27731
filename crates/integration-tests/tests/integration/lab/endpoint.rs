//! An HTTP server that records each call and answers as a test tells it to.

use super::{bulletin, until};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Response, Uri};
use bytes::Bytes;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// One request, as it came.
#[derive(Debug, Clone)]
pub(crate) struct Call {
    /// With the query.
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Call {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

/// What to answer.
#[derive(Debug, Clone)]
pub(crate) struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    delay: Duration,
    gate: Option<CancellationToken>,
}

impl Reply {
    pub(crate) fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), delay: Duration::ZERO, gate: None }
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Makes it slow, or with `Duration::MAX` makes it hang.
    pub(crate) fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Holds it back until `gate` is cancelled.
    pub(crate) fn once(self, gate: &CancellationToken) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }
}

type Script = Box<dyn FnMut(&Call) -> Reply + Send>;

/// It answers 202 until it is told otherwise.
pub(crate) struct Endpoint {
    /// With no slash at the end.
    pub(crate) url: String,
    state: Arc<Mutex<(Vec<Call>, Script)>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Endpoint {
    pub(crate) async fn start() -> Self {
        Self::at(0).await
    }

    /// On a port from [`free_port`](super::free_port), for a subscriber that is down at first.
    pub(crate) async fn at(port: u16) -> Self {
        Self::on(([127, 0, 0, 1], port).into()).await
    }

    /// On this machine's address in a network of containers.
    pub(crate) async fn on(address: std::net::SocketAddr) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(|_: &Call| Reply::new(202, "")) as Script)));
        let shared = Arc::clone(&state);
        let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let call = Call { path: uri.to_string(), headers, body };
            let reply = {
                let (calls, script) = &mut *shared.lock().unwrap();
                calls.push(call.clone());
                script(&call)
            };
            if !reply.delay.is_zero() {
                tokio::time::sleep(reply.delay).await;
            }
            if let Some(gate) = &reply.gate {
                gate.cancelled().await;
            }
            let head = Response::builder().status(reply.status);
            let head = reply.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
            head.body(axum::body::Body::from(reply.body)).unwrap()
        };
        let routes = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        Self { url, state, _server: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())) }
    }

    /// Answers every later call with what `script` returns.
    pub(crate) fn answer(&self, script: impl FnMut(&Call) -> Reply + Send + 'static) {
        self.state.lock().unwrap().1 = Box::new(script);
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().0.clone()
    }

    /// Waits for at least `count` calls, and gives back all that have come.
    pub(crate) async fn received(&self, count: usize) -> Vec<Call> {
        until(&format!("{count} calls"), async || self.state.lock().unwrap().0.len(), |seen| *seen >= count).await;
        self.calls()
    }

    /// The number of each warning that has come, repeats included.
    pub(crate) fn bulletins(&self) -> Vec<u64> {
        self.calls().iter().map(|call| bulletin(call.text())).collect()
    }
}
