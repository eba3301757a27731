//! The arms over SOAP. Messages and notices go through the gateway and the broker; fetches and polls go straight to
//! the provider, on the HTTP client that the broker uses.
//!
//! That client keeps connections by address. A provider listens on a port for each subscriber, so each has a kept
//! connection of its own, just as the broker has to each endpoint.

use super::arm::{Parties, Publisher, Route, Stage};
use super::desk::{Desk, Work};
use super::ledger::Ledger;
use super::network::{Network, Pace};
use super::polling::{Counter, Polling};
use super::topic::Topic;
use super::{Architecture, Feed, Load, limits};
use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Request, Response, StatusCode, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use soapbox_contract::{Bundle, SoapVersion};
use soapbox_platform::{HttpClient, HttpUrl};
use soapbox_protocol::broker::{AddPublisher, AddSubscriber, Format, Mode};
use soapbox_protocol::wire::headers;
use std::{collections::HashMap, sync::Arc};
use tokio::{net::TcpListener, task::JoinSet};

const NOTICES: &str = include_str!("notice.wsdl");
const FETCH: &str = "<Fetch xmlns=\"urn:soapbox:bench\">";

pub(super) async fn open(
    stage: Stage<'_>,
    feed: &Feed,
    architecture: Architecture,
    parties: &mut Parties,
) -> Result<Route> {
    let Stage { settings, load, .. } = stage;
    // The broker's hybrid mode needs the SDK, so here it is the provider that chooses by size.
    let is_fetched = match architecture {
        Architecture::Polling | Architecture::Pull => true,
        Architecture::Push => false,
        Architecture::Hybrid => load.bytes > settings.pull_above,
    };
    let soap = feed.interface.soap_version();
    let office = |_| Office { desk: Arc::default(), pace: Pace::of(settings.provider_time), soap };
    let offices: Vec<_> = (0..load.publishers).map(office).collect();
    let mut fetchers = vec![HashMap::new(); load.subscribers];
    for (publisher, office) in offices.iter().enumerate().filter(|_| is_fetched) {
        for subscriber in load.audience(publisher) {
            let url = listen(&mut parties.network, office.clone()).await?;
            fetchers[subscriber].insert(publisher, Caller::new(stage.http, &url, soap, "urn:soapbox:bench/Fetch")?);
        }
    }
    if architecture != Architecture::Polling {
        return open_topic(stage, feed, is_fetched, offices, fetchers, parties).await;
    }
    let mut polling = Polling::new(settings);
    for (subscriber, fetchers) in fetchers.into_iter().enumerate() {
        fetchers.into_iter().for_each(|(publisher, caller)| polling.add(subscriber, publisher, caller));
    }
    parties.publishers.extend(offices.into_iter().map(|office| Box::new(office.desk) as Box<dyn Publisher>));
    Ok(Route::Polls(polling))
}

/// `fetchers` has each subscriber's ways to the providers.
async fn open_topic(
    Stage { site, http, load, .. }: Stage<'_>,
    feed: &Feed,
    is_fetched: bool,
    offices: Vec<Office>,
    fetchers: Vec<HashMap<usize, Caller>>,
    parties: &mut Parties,
) -> Result<Route> {
    let (admin, interface, soap) = (&site.admin, &feed.interface, feed.interface.soap_version());
    let (topic, action) = match is_fetched {
        true => (Topic::create(admin, &Bundle::from_text("notice.wsdl", NOTICES), None, Mode::Push).await?, ""),
        false => {
            (Topic::create(admin, &feed.bundle, Some(interface.selector()), Mode::Push).await?, interface.action())
        }
    };
    for (index, fetchers) in fetchers.into_iter().enumerate() {
        let endpoint = Arc::new(Endpoint { index, fetchers, ledger: Arc::clone(&parties.ledger) });
        let mut request = AddSubscriber::new(topic.name.clone(), Load::subscriber_name(index).parse()?);
        request.settings.url = Some(listen(&mut parties.network, endpoint).await?);
        request.settings.format = Some(if soap == SoapVersion::V12 { Format::Soap12 } else { Format::Soap11 });
        admin.call(&request).await?;
    }
    let gateway = parties.network.link_to(site.http_url.trim_start_matches("http://").to_owned()).await?;
    for (index, office) in offices.into_iter().enumerate() {
        let name = load.publisher_name(index);
        admin.call(&AddPublisher::new(topic.name.clone(), name.parse()?)).await?;
        let mut gateway = Caller::new(http, &format!("http://{gateway}/soap/{}", topic.name), soap, action)?;
        gateway.headers.insert(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(name + ":")).try_into()?);
        parties.publishers.push(Box::new(Poster { gateway, office, is_fetched }));
    }
    Ok(Route::Broker(Box::new(topic)))
}

/// Calls one SOAP service.
#[derive(Clone)]
struct Caller {
    http: HttpClient,
    url: HttpUrl,
    soap: SoapVersion,
    headers: HeaderMap,
}

impl Caller {
    fn new(http: &HttpClient, url: &str, soap: SoapVersion, action: &str) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, soap.content_type(action).try_into()?)]);
        if let Some(action) = soap.soap_action(action) {
            headers.insert("soapaction", action.try_into()?);
        }
        Ok(Self { http: http.clone(), url: url.parse()?, soap, headers })
    }

    async fn post(&self, headers: HeaderMap, body: Bytes) -> Result<Bytes> {
        let reply = self.http.post(&self.url, headers, body, limits::PATIENCE).await.map_err(|cause| anyhow!(cause))?;
        let reason = || soapbox_contract::fault_reason(None, &reply.body).unwrap_or_default();
        ensure!(reply.status.is_success(), "HTTP {} {}", reply.status, reason());
        Ok(reply.body.into())
    }

    async fn fetch(&self, number: u64) -> Result<Bytes> {
        self.post(self.headers.clone(), self.soap.envelope("", &format!("{FETCH}{number}</Fetch>")).into()).await
    }
}

impl Counter for Caller {
    fn ask(&mut self, number: u64) -> BoxFuture<'_, Result<Bytes>> {
        Box::pin(self.fetch(number))
    }
}

/// A provider that posts to the gateway: its message, or a notice of it.
struct Poster {
    gateway: Caller,
    office: Office,
    is_fetched: bool,
}

impl Publisher for Poster {
    fn publish(&self, number: u64, mut body: Bytes) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Office { desk, pace, soap } = &self.office;
            if self.is_fetched {
                desk.put(number, body);
                body = soap.envelope("", &format!("<Notice xmlns=\"urn:soapbox:bench\">{number}</Notice>")).into();
            }
            let mut headers = self.gateway.headers.clone();
            headers.insert("idempotency-key", number.into());
            Pace::spend(pace.as_ref()).await;
            desk.note_call(body.len());
            self.gateway.post(headers, body).await.map(drop)
        })
    }

    fn work(&self) -> Work {
        self.office.desk.work()
    }
}

trait Service: Clone + Send + Sync + 'static {
    /// The type and the body of the reply, if it has one.
    fn answer(&self, head: &HeaderMap, body: Bytes) -> impl Future<Output = Result<Option<(String, Bytes)>>> + Send;
}

/// A provider, to those who fetch from it.
#[derive(Clone)]
struct Office {
    desk: Arc<Desk>,
    pace: Option<Pace>,
    soap: SoapVersion,
}

impl Service for Office {
    async fn answer(&self, _: &HeaderMap, body: Bytes) -> Result<Option<(String, Bytes)>> {
        let number =
            str::from_utf8(&body)?.split_once(FETCH).and_then(|(_, rest)| rest.split('<').next()?.parse().ok());
        let answer = self.desk.answer(number, Bytes::clone);
        // After the look at the desk, which is where a provider on NATS is slowed too.
        Pace::spend(self.pace.as_ref()).await;
        Ok((!answer.is_empty()).then(|| (self.soap.content_type(""), answer)))
    }
}

/// A subscriber. Its reply is its acknowledgement, so with a notice it fetches first.
struct Endpoint {
    index: usize,
    /// By publisher. There are none where messages are pushed.
    fetchers: HashMap<usize, Caller>,
    ledger: Arc<Ledger>,
}

impl Service for Arc<Endpoint> {
    async fn answer(&self, head: &HeaderMap, mut body: Bytes) -> Result<Option<(String, Bytes)>> {
        let header = |name| head.get(name).and_then(|value: &HeaderValue| value.to_str().ok()).unwrap_or_default();
        let (publisher, number) = (self.ledger.publisher(header(headers::PUBLISHER)), header(headers::ID).parse().ok());
        if let Some(provider) = publisher.and_then(|publisher| self.fetchers.get(&publisher)) {
            body = provider.fetch(number.context("the notice has no id")?).await?;
        }
        self.ledger.receive(self.index, publisher, number, &body);
        Ok(None)
    }
}

/// Serves on a port of its own, and gives back the URL at which that is one link away.
async fn listen(network: &mut Network, service: impl Service) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = network.link_to(listener.local_addr()?.to_string()).await?;
    network.spawn(async move {
        // A connection that breaks is noticed by its caller.
        let mut connections = JoinSet::new();
        loop {
            let (socket, service) = (listener.accept().await?.0, service.clone());
            socket.set_nodelay(true)?;
            connections.spawn(async move {
                let service = service_fn(|request| respond(&service, request));
                http1::Builder::new().serve_connection(TokioIo::new(socket), service).await
            });
        }
    });
    Ok(format!("http://{address}/"))
}

async fn respond(service: &impl Service, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    Ok(match service.answer(&head.headers, body.collect().await?.to_bytes()).await? {
        Some((content_type, body)) => Response::builder().header(CONTENT_TYPE, content_type).body(Full::new(body))?,
        None => Response::builder().status(StatusCode::ACCEPTED).body(Full::default())?,
    })
}
