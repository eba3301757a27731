//! SOAP endpoints that do nothing but check and accept, and the peer that calls them: a bare HTTP loop.

use super::arm::Arm;
use super::tally::{Reader, Tally};
use crate::vehicles::Vehicles;
use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Empty, Full};
use hyper::client::conn::http1::{self as client, SendRequest};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{Request, Response, StatusCode, body::Incoming, server::conn::http1 as server, service::service_fn};
use hyper_util::rt::TokioIo;
use soapbox_contract::SoapVersion;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Each has a port of its own. They end when this is dropped.
pub(super) struct Endpoints {
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) tally: Arc<Tally>,
    _servers: JoinSet<Result<()>>,
}

impl Endpoints {
    pub(super) async fn start(vehicles: &Vehicles, count: usize) -> Result<Self> {
        let (tally, mut addresses, mut servers) =
            (Tally::new(count, envelope(vehicles, 0).len()), Vec::new(), JoinSet::new());
        for _ in 0..count {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            addresses.push(listener.local_addr()?);
            servers.spawn(serve(listener, Arc::new(Mutex::new(tally.reader()))));
        }
        Ok(Self { addresses, tally, _servers: servers })
    }
}

async fn serve(listener: TcpListener, reader: Arc<Mutex<Reader>>) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        let (socket, reader) = (listener.accept().await?.0, Arc::clone(&reader));
        socket.set_nodelay(true)?;
        connections.spawn(async move {
            let service = service_fn(|request| accept(request, &reader));
            server::Builder::new().serve_connection(TokioIo::new(socket), service).await
        });
    }
}

async fn accept(request: Request<Incoming>, reader: &Mutex<Reader>) -> hyper::Result<Response<Empty<Bytes>>> {
    let body = request.collect().await?.to_bytes();
    reader.lock().unwrap_or_else(PoisonError::into_inner).read(&body);
    let mut response = Response::new(Empty::new());
    *response.status_mut() = StatusCode::ACCEPTED;
    Ok(response)
}

fn envelope(vehicles: &Vehicles, number: u64) -> Bytes {
    SoapVersion::V11.envelope("", &String::from_utf8_lossy(&vehicles.message(number))).into()
}

/// One open connection to each endpoint, and a loop that posts on it. No pool, timeout, log or cursor.
pub(super) struct BareLoop {
    vehicles: Arc<Vehicles>,
    endpoints: Endpoints,
    senders: Vec<SendRequest<Full<Bytes>>>,
    _connections: JoinSet<hyper::Result<()>>,
}

impl BareLoop {
    pub(super) async fn open(vehicles: Arc<Vehicles>, subscribers: usize) -> Result<Self> {
        let endpoints = Endpoints::start(&vehicles, subscribers).await?;
        let (mut senders, mut connections) = (Vec::new(), JoinSet::new());
        for address in &endpoints.addresses {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            let (sender, connection) = client::handshake(TokioIo::new(socket)).await?;
            senders.push(sender);
            connections.spawn(connection);
        }
        Ok(Self { vehicles, endpoints, senders, _connections: connections })
    }
}

async fn post_each(mut sender: SendRequest<Full<Bytes>>, bodies: Arc<[Bytes]>) -> Result<SendRequest<Full<Bytes>>> {
    let head = Request::post("/").header(HOST, "127.0.0.1").header(CONTENT_TYPE, "text/xml; charset=utf-8");
    let (head, ()) = head.header("soapaction", "\"urn:soapbox:example:vehicles/Report\"").body(())?.into_parts();
    for body in bodies.iter() {
        sender.ready().await?;
        let status = sender.send_request(Request::from_parts(head.clone(), Full::new(body.clone()))).await?.status();
        ensure!(status.is_success(), "an endpoint answered {status}");
    }
    Ok(sender)
}

impl Arm for BareLoop {
    fn name(&self) -> &'static str {
        "a bare HTTP loop"
    }

    fn tally(&self) -> &Tally {
        &self.endpoints.tally
    }

    fn deliver(&mut self, numbers: RangeInclusive<u64>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let bodies: Arc<[Bytes]> = numbers.map(|number| envelope(&self.vehicles, number)).collect();
            let loops: JoinSet<_> =
                self.senders.drain(..).map(|sender| post_each(sender, Arc::clone(&bodies))).collect();
            self.senders = loops.join_all().await.into_iter().collect::<Result<_>>()?;
            self.endpoints.tally.finished().await.map(drop)
        })
    }
}
