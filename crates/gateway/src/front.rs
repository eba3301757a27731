//! How callers reach the gateway.

use axum::http::Uri;
use soapbox_protocol::{Error, ErrorCode};
use std::{str::FromStr, sync::Arc};
use tokio_rustls::rustls::ServerConfig;

/// By default, directly and without TLS.
#[derive(Debug, Clone, Default)]
pub struct Front {
    /// Makes the listener take TLS only.
    pub tls: Option<Arc<ServerConfig>>,
    /// The address of a proxy that callers go through.
    pub public_url: Option<PublicUrl>,
}

/// An `http` or `https` URL under which the gateway's routes are found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicUrl {
    /// As a browser writes it in `Origin`.
    pub(crate) origin: String,
    /// With no slash at the end.
    pub(crate) path: String,
}

impl FromStr for PublicUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse::<soapbox_platform::HttpUrl>()?;
        let uri = text.parse::<Uri>().ok().filter(|_| !text.contains(['?', '#']));
        let uri = uri.ok_or_else(|| Error::new(ErrorCode::BadRequest, "the URL must have no query or fragment"))?;
        let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
        let port = uri.port_u16().filter(|port| *port != if scheme == "https" { 443 } else { 80 });
        let origin = format!("{scheme}://{host}{}", port.map(|port| format!(":{port}")).unwrap_or_default());
        Ok(Self { origin, path: uri.path().trim_end_matches('/').to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_url_is_split_as_a_browser_would() {
        let parts = |text: &str| text.parse::<PublicUrl>().map(|url| [url.origin, url.path]).ok();
        assert_eq!(parts("HTTPS://hub.example:443/feeds/").unwrap(), ["https://hub.example", "/feeds"]);
        assert_eq!(parts("http://hub.example:8443").unwrap(), ["http://hub.example:8443", ""]);
        assert_eq!(["hub.example", "https://hub.example/?a", "https://a@hub.example"].map(parts), [None, None, None]);
    }
}
