//! Accepting connections, and ending them politely.

use crate::{Front, guard::Site, limits, routes, sign_in::Peer};
use axum::{Router, serve::Listener};
use hyper::service::{Service, service_fn};
use hyper::{Request, body::Incoming, server::conn::http1};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use soapbox_contract::Limits;
use soapbox_platform::Platform;
use std::pin::pin;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// A running HTTP server. Dropping it cuts every connection.
#[derive(Debug)]
pub struct Gateway {
    stopping: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Gateway {
    /// Serves on `listener`, which must be on loopback if the platform takes callers' names on trust.
    pub fn start(listener: TcpListener, platform: Platform, limits: Limits, front: Front) -> Self {
        let site = Site { has_auth: platform.has_auth(), has_tls: front.tls.is_some(), public_url: front.public_url };
        let (routes, tls) = (routes::routes(platform, limits, site), front.tls.map(TlsAcceptor::from));
        let stopping = CancellationToken::new();
        let task = tokio::spawn(accept(listener, tls, routes, stopping.clone()));
        Self { stopping, task: AbortOnDropHandle::new(task) }
    }

    /// Takes no more requests, and gives those in hand two seconds.
    pub async fn stop(self) {
        self.stopping.cancel();
        if tokio::time::timeout(limits::STOP_TIMEOUT, self.task).await.is_err() {
            tracing::warn!("cut off HTTP requests that had not finished");
        }
    }
}

async fn accept(mut listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router, stopping: CancellationToken) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = stopping.cancelled() => break,
            Some(ended) = connections.join_next() => {
                if let Err(cause) = ended {
                    tracing::error!(%cause, "a fault in Soapbox ended an HTTP connection");
                }
            }
            // Unlike the listener's own, this one waits and tries again when the process is out of files.
            (stream, from) = Listener::accept(&mut listener), if connections.len() < limits::CONNECTIONS => {
                connections.spawn(greet(stream, Peer(from.ip()), tls.clone(), routes.clone(), stopping.clone()));
            }
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn greet(stream: TcpStream, peer: Peer, tls: Option<TlsAcceptor>, routes: Router, stopping: CancellationToken) {
    // It fails only on a connection that is closed already.
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return converse(stream, peer, routes, stopping).await };
    match stopping.run_until_cancelled(tokio::time::timeout(limits::HANDSHAKE_TIMEOUT, tls.accept(stream))).await {
        Some(Ok(Ok(stream))) => converse(stream, peer, routes, stopping).await,
        Some(Ok(Err(cause))) => tracing::debug!(%cause, "a TLS handshake failed"),
        _ => tracing::debug!("a TLS handshake did not end"),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    peer: Peer,
    routes: Router,
    stopping: CancellationToken,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    // Header names have no case, but some SOAP stacks look them up as if they had.
    http.title_case_headers(true).timer(TokioTimer::new()).header_read_timeout(limits::HEAD_TIMEOUT);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    let outcome = match stopping.run_until_cancelled(connection.as_mut()).await {
        Some(outcome) => outcome,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(cause) = outcome {
        tracing::debug!(%cause, "an HTTP connection ended early");
    }
}
