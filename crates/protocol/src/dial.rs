//! Opening a connection to NATS.

use crate::{Client, Error, ErrorCode, wire::limits};
use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use backon::{ExponentialBuilder, Retryable};
use percent_encoding::percent_decode_str;
use std::error::Error as _;
use std::io::{self, ErrorKind};

#[doc(hidden)]
impl Client {
    /// Opens a connection, with an error that says what to do and shows no password.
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
        let pauses = ExponentialBuilder::new().with_min_delay(limits::SIGN_IN_PAUSE).with_jitter();
        let sign_in = || options.clone().connect(servers.as_slice());
        sign_in.retry(pauses.with_max_times(limits::SIGN_IN_TRIES - 1)).when(may_be_reload).await.map_err(|cause| {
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
}

/// A server that reloads its users turns away whoever has connected and not yet signed in. By how far they had got, that
/// looks like a wrong token, a failed handshake or a broken connection.
fn may_be_reload(cause: &ConnectError) -> bool {
    match cause.kind() {
        ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Tls => true,
        ConnectErrorKind::Io => !matches!(
            cause.source().and_then(|source| source.downcast_ref()).map(io::Error::kind),
            Some(ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable)
        ),
        _ => false,
    }
}
