//! Who is calling: by HTTP Basic, a bearer token or a UsernameToken. What they may do is for the services to say.

use crate::rest::Refusal;
use crate::routes::{self, Context};
use crate::{body, failover::insist, limits};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::authorization::{Basic, Bearer};
use headers::{Authorization, HeaderMapExt};
use soapbox_platform::access::is_guessable;
use soapbox_protocol::{Client, Error, ErrorCode, Name, Token};
use std::net::{IpAddr, Ipv4Addr};
use std::time::Instant;

/// The address that a request came from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Peer(pub(crate) IpAddr);

/// Lets through only a caller who is known, and gives the handler a [`Client`] that acts as them.
pub(crate) async fn required(State(context): State<Context>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    match by_header(&context, &head).await.and_then(|client| client.ok_or_else(missing)) {
        Ok(client) => {
            head.extensions.insert(client);
            next.run(Request::from_parts(head, body)).await
        }
        Err(error) => {
            if !head.headers.contains_key(header::EXPECT) {
                body::discard(body).await;
            }
            Refusal::from(error).into_response()
        }
    }
}

/// The caller that `Authorization` names. Without that header it is `admin`, or under `--auth` nobody.
pub(crate) async fn by_header(context: &Context, head: &Parts) -> Result<Option<Client>, Error> {
    require_nats(context).await?;
    let (headers, basic) = (&head.headers, head.headers.typed_get::<Authorization<Basic>>());
    let user = basic.as_ref().map(Authorization::username).filter(|user| !user.is_empty());
    if !context.platform.has_auth() {
        // A caller who meant to be someone must not become the administrator by a slip.
        if basic.is_none() && headers.contains_key(header::AUTHORIZATION) {
            let advice = "cannot read Authorization: name the user with HTTP Basic, and any password";
            return Err(Error::new(ErrorCode::BadRequest, advice));
        }
        let user = user.unwrap_or("admin").parse().map_err(|error| routes::about("the user", &error))?;
        return Ok(Some(context.platform.client(user)));
    }
    match (&basic, headers.typed_get::<Authorization<Bearer>>()) {
        (Some(basic), _) => verify(context, head, user, basic.password().into()).await.map(Some),
        (None, Some(bearer)) => verify(context, head, None, bearer.token().into()).await.map(Some),
        (None, None) if headers.contains_key(header::AUTHORIZATION) => Err(missing()),
        (None, None) => Ok(None),
    }
}

/// Without it, a request would wait for as long as the connection is away, and the caller with it.
pub(crate) async fn require_nats(context: &Context) -> Result<(), Error> {
    let look = async || match context.platform.nats().connection_state() {
        async_nats::connection::State::Connected => Ok(()),
        _ => Err(Error::new(ErrorCode::Unavailable, "the node has lost its NATS server: try again")),
    };
    insist(&context.platform, look).await
}

/// The caller that an envelope's UsernameToken names.
pub(crate) async fn by_envelope(context: &Context, head: &Parts, envelope: &[u8]) -> Result<Client, Error> {
    let unreadable = |cause| Error::new(ErrorCode::Unauthorized, format!("cannot read a UsernameToken: {cause}"));
    let (user, password) = soapbox_contract::username_token(envelope).map_err(unreadable)?.ok_or_else(missing)?;
    verify(context, head, Some(&user), password.as_str().into()).await
}

pub(crate) async fn verify(context: &Context, head: &Parts, user: Option<&str>, token: Token) -> Result<Client, Error> {
    let address = head.extensions.get().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer: &Peer| peer.0);
    let too_many = || Error::new(ErrorCode::TooManyAttempts, "too many wrong tokens have come from this address: wait");
    // A token that a node made cannot be guessed, so it is still taken: behind a proxy all share one address, and one
    // caller's mistakes must not lock the rest out.
    let is_barred = || is_guessable(&token) && context.attempts.is_spent(address, Instant::now());
    if is_barred() {
        return Err(too_many());
    }
    let known = match user.map(str::parse::<Name>).transpose() {
        Ok(claimed) => {
            insist(&context.platform, || context.platform.users().authenticate(claimed.clone(), &token)).await?
        }
        Err(_) => None,
    };
    match known {
        // Asked again, or guesses that were sent all at once would all be judged.
        Some(_) if is_barred() => Err(too_many()),
        Some(user) => Ok(context.platform.client(user)),
        None if context.attempts.spend(address, Instant::now()) => {
            // Not the name that was given: people put tokens there by mistake.
            tracing::warn!(target: "soapbox::audit", parent: None, %address, outcome = "wrong_token", "audit");
            Err(Error::new(ErrorCode::Unauthorized, "the user or the token is wrong"))
        }
        None => Err(too_many()),
    }
}

fn missing() -> Error {
    let ways = "as the password of HTTP Basic, as a bearer token or, with SOAP, in a UsernameToken";
    Error::new(ErrorCode::Unauthorized, format!("this node needs a token: send it {ways}"))
}

/// What a refusal with this status must tell the caller beside its body.
pub(crate) fn advice(status: StatusCode) -> HeaderMap {
    HeaderMap::from_iter(match status {
        // Many SOAP stacks send a password only when they are asked so.
        StatusCode::UNAUTHORIZED => {
            Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"Soapbox\"")))
        }
        StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, limits::FAILURE_PENALTY.as_secs().into())),
        _ => None,
    })
}
