//! Providers that are no more than a function of each call, so that they cost every arm as little as they can.

use crate::site::Site;
use anyhow::Result;
use async_nats::{HeaderMap, Message};
use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, header::CONTENT_TYPE, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use soapbox_protocol::registry::{CreateTask, RegisterService};
use soapbox_protocol::wire::headers;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

/// Answers for as long as it is kept.
pub(super) type Running = AbortOnDropHandle<Result<()>>;

pub(super) enum Answer {
    Body(Bytes),
    Refusal,
    Silence,
}

/// A call or an undo, as it reaches a provider on NATS.
pub(super) struct Call(Message);

impl Call {
    pub(super) fn service(&self) -> &str {
        self.0.subject.rsplit('.').nth(1).unwrap_or_default()
    }

    /// `perform`, `restore` or `abort`.
    pub(super) fn verb(&self) -> &str {
        self.0.subject.rsplit('.').next().unwrap_or_default()
    }

    /// Its own key, or that of the call which it undoes.
    pub(super) fn key(&self) -> &str {
        let header = |name| headers::get(self.0.headers.as_ref(), name);
        header(headers::UNDOES).or_else(|| header(headers::IDEMPOTENCY_KEY)).unwrap_or_default()
    }

    pub(super) fn body(&self) -> &Bytes {
        &self.0.payload
    }
}

pub(super) async fn create_tasks(site: &Site, tasks: [&str; 3]) -> Result<()> {
    for task in tasks {
        site.admin.call(&CreateTask::new(task.parse()?)).await?;
    }
    Ok(())
}

/// A service on NATS that has both undos.
pub(super) fn service(name: &str, task: &str) -> Result<RegisterService> {
    let mut service = RegisterService::new(name.parse()?);
    (service.task, service.restore, service.abort) =
        (Some(task.parse()?), Some("restore".into()), Some("abort".into()));
    Ok(service)
}

/// Where one of those is called.
pub(super) fn subject(service: &str, verb: &str) -> String {
    soapbox_protocol::Prefix::default().call("admin", service, verb)
}

/// Answers for all of them, on a connection of its own.
pub(super) async fn on_nats<F: Future<Output = Answer> + Send>(
    site: &Site,
    answer: impl Fn(Call) -> F + Send + Sync + 'static,
) -> Result<Running> {
    let nats = async_nats::connect(&site.nats_url).await?;
    let calls = nats.subscribe(subject("*", "*")).await?;
    // A round trip, after which the server knows of the subscription. Nobody answers it.
    drop(nats.request(nats.new_inbox(), Bytes::new()).await);
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let (nats, answer) = (&nats, &answer);
        let serve = |call: Message| async move {
            let Some(reply) = call.reply.clone() else { return };
            // An answer that cannot be sent is a silence, which the run reports.
            drop(match answer(Call(call)).await {
                Answer::Body(body) => nats.publish(reply, body).await,
                Answer::Refusal => {
                    let mut map = HeaderMap::new();
                    map.insert(headers::SERVICE_ERROR, "refused");
                    nats.publish_with_headers(reply, map, Bytes::new()).await
                }
                Answer::Silence => Ok(()),
            });
        };
        calls.for_each_concurrent(None, serve).await;
        Ok(())
    })))
}

/// A SOAP endpoint that reads each request and gives the same `envelope`, and its URL.
pub(super) async fn on_http(envelope: Bytes) -> Result<(Running, String)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let answer = move |request: Request<Incoming>| {
        let body = Full::new(envelope.clone());
        async move {
            request.collect().await?;
            anyhow::Ok(Response::builder().header(CONTENT_TYPE, "text/xml; charset=utf-8").body(body)?)
        }
    };
    let server = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            let socket = listener.accept().await?.0;
            socket.set_nodelay(true)?;
            connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer.clone())));
        }
    });
    Ok((AbortOnDropHandle::new(server), url))
}
