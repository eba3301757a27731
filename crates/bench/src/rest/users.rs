//! Users of the REST API, each with a name and a connection of their own.

use super::User;
use super::entry::{BOUNDARY, Entry};
use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

pub(super) struct RestUser {
    authorization: String,
    sender: SendRequest<Full<Bytes>>,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

pub(super) async fn connect(http_url: &str, count: usize) -> Result<Vec<RestUser>> {
    let mut users = Vec::new();
    for number in 0..count {
        let socket = TcpStream::connect(http_url.trim_start_matches("http://")).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("user{number}:")));
        users.push(RestUser { authorization, sender, _connection: AbortOnDropHandle::new(tokio::spawn(connection)) });
    }
    Ok(users)
}

impl User for RestUser {
    async fn create(&mut self, entry: &Entry) -> Result<()> {
        let request = Request::put(format!("/api/v1/services/{}", entry.name))
            .header(HOST, "127.0.0.1")
            .header(AUTHORIZATION, &self.authorization)
            .header(CONTENT_TYPE, format!("multipart/form-data; boundary={BOUNDARY}"))
            .body(Full::new(entry.form.clone()))?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        ensure!(head.status.is_success(), "{}: {}", head.status, String::from_utf8_lossy(&body));
        Ok(())
    }
}
