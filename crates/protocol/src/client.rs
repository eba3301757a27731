//! A typed client for a node's operations.

use crate::broker::{Publication, Receipt};
use crate::standing::Standing;
use crate::wire::{self, chunks, headers, limits, subjects};
use crate::{Credentials, Error, ErrorCode, Listing, Name, Operation};
use async_nats::{ConnectErrorKind, ConnectOptions, HeaderMap, ServerAddr};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use std::time::Duration;

/// Calls a node as one user. Clones share the connection.
#[derive(Debug, Clone)]
pub struct Client {
    nats: async_nats::Client,
    user: Name,
    timeout: Duration,
    /// Nothing is known of a connection that somebody else has made.
    standing: Option<Standing>,
}

impl Client {
    /// Connects to the NATS server at `url`, or to one of several given with commas. The connection mends itself.
    pub async fn connect(url: &str, user: Name) -> Result<Self, Error> {
        Self::connect_with(url, user, &Credentials::default()).await
    }

    /// The same, for a node that runs with `--auth` or TLS.
    pub async fn connect_with(url: &str, user: Name, credentials: &Credentials) -> Result<Self, Error> {
        let options = credentials.apply(&user, ConnectOptions::new().name(format!("soapbox client {user}")))?;
        let (standing, options) = Standing::follow(&user, options);
        let nats = Self::dial(url, options.custom_inbox_prefix(subjects::inbox(&user))).await?;
        Ok(Self { standing: Some(standing), ..Self::new(nats, user) })
    }

    /// Opens a connection, with an error that says what to do and shows no password.
    #[doc(hidden)]
    pub async fn dial(url: &str, mut options: ConnectOptions) -> Result<async_nats::Client, Error> {
        let servers = url.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
        let servers = servers.map_err(|cause| {
            Error::new(ErrorCode::BadRequest, format!("the NATS URL should look like nats://127.0.0.1:4222: {cause}"))
        })?;
        // The library reads a user and password in a URL, but does not send them.
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let in_url = servers.iter().find_map(|server| Some((server.username()?, server.password())));
        let suspects = match in_url {
            Some(_) => "the user and the password in the URL",
            None => "the user and the token (--as and --token, or SOAPBOX_USER and SOAPBOX_TOKEN)",
        };
        options = match in_url {
            Some((user, Some(password))) => options.user_and_password(decode(user), decode(password)),
            Some((token, None)) => options.token(decode(token)),
            None => options,
        };
        let places: Vec<_> = servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
        options.connect(servers).await.map_err(|cause| {
            let places = places.join(", ");
            if cause.kind() == ConnectErrorKind::AuthorizationViolation {
                let text = format!("NATS at {places} refuses the sign-in. Check {suspects}");
                return Error::new(ErrorCode::Unauthorized, text);
            }
            if cause.kind() == ConnectErrorKind::Tls || cause.to_string().contains("certificate") {
                let advice = if cause.to_string().contains("CaUsedAsEndEntity") {
                    "The server shows an authority's certificate. Give it one made with basicConstraints=CA:FALSE"
                } else {
                    "Use a name that the server's certificate has, and name its authority with --tls-ca"
                };
                return Error::new(ErrorCode::BadRequest, format!("no TLS with NATS at {places}: {cause}. {advice}"));
            }
            let advice = "Start a node with `soapbox serve`, or give the URL of a running one (--nats-url, NATS_URL)";
            Error::new(ErrorCode::Unavailable, format!("cannot reach NATS at {places}: {cause}. {advice}"))
        })
    }

    /// Uses a connection of your own. Under `--auth` its inbox prefix must be `_INBOX.USER`.
    pub fn new(nats: async_nats::Client, user: Name) -> Self {
        Self { nats, user, timeout: limits::CALL_TIMEOUT, standing: None }
    }

    /// The same connection, calling as another user.
    #[must_use]
    pub fn as_user(&self, user: Name) -> Self {
        Self { user, ..self.clone() }
    }

    /// The same connection, waiting this long for each answer instead of 30 seconds.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// Whom it calls as.
    pub fn user(&self) -> &Name {
        &self.user
    }

    /// The connection.
    #[doc(hidden)]
    pub fn nats(&self) -> &async_nats::Client {
        &self.nats
    }

    /// Performs one operation.
    pub async fn call<O: Operation>(&self, request: &O) -> Result<O::Reply, Error> {
        let subject = subjects::api(&self.user, O::SERVICE, O::VERB);
        wire::from_json(&self.request(subject, HeaderMap::new(), wire::to_json(request)?).await?)
    }

    /// Fetches every page of a list.
    pub async fn list<L: Listing>(&self, mut request: L) -> Result<Vec<L::Item>, Error> {
        let mut items = Vec::new();
        loop {
            let page = self.call(&request).await?;
            items.extend(page.items);
            match page.next {
                Some(name) => request.continue_after(name),
                None => return Ok(items),
            }
        }
    }

    /// Publishes one message, with no retry. The provider SDK retries, and is much faster with many.
    pub async fn publish(&self, topic: &Name, publication: Publication) -> Result<Receipt, Error> {
        let map = headers::of_publication(&publication);
        wire::from_json(&self.request(subjects::publish(&self.user, topic), map, publication.body).await?)
    }

    /// Sends any request to a node. Either body may be larger than a NATS payload.
    #[doc(hidden)]
    pub async fn request(&self, subject: String, headers: HeaderMap, body: Bytes) -> Result<Bytes, Error> {
        tokio::select! {
            biased;
            reply = chunks::request(&self.nats, subject, headers, body, self.timeout) => reply,
            refusal = self.turned_away() => Err(refusal),
        }
    }

    /// Waits until NATS no longer lets this connection act as its user, which is usually for ever.
    #[doc(hidden)]
    pub async fn turned_away(&self) -> Error {
        match &self.standing {
            Some(standing) => standing.lost().await,
            None => std::future::pending().await,
        }
    }
}
