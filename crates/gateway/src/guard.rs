//! Keeps other sites' web pages away from a node.
//!
//! A browser on this machine reaches loopback for any page that asks. Such a request names the page's site in `Origin`
//! or, if the site has pointed its own name at 127.0.0.1, in `Host`. Under `--auth` any `Host` will do, as the page has
//! no token; but a browser adds a password that it remembers to any page's request, so `Origin` still counts.

use crate::{PublicUrl, rest::Refusal};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header, uri::Authority};
use axum::middleware::Next;
use axum::response::Response;
use soapbox_protocol::{Error, ErrorCode};
use std::{net::IpAddr, sync::Arc};

/// What a node knows of its own address.
#[derive(Debug, Default)]
pub(crate) struct Site {
    pub(crate) has_auth: bool,
    pub(crate) has_tls: bool,
    pub(crate) public_url: Option<PublicUrl>,
}

pub(crate) async fn same_site(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    site.check(request.headers())?;
    let mut response = next.run(request).await;
    // Answers quote what the caller sent, and a browser must never take that for a page. The console's pages say
    // for themselves what they need.
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static("default-src 'none'; sandbox"));
    Ok(response)
}

impl Site {
    /// The URL by which callers know this node, with no slash at the end.
    pub(crate) fn url(&self, headers: &HeaderMap) -> Result<String, Error> {
        self.public_url.as_ref().map_or_else(|| self.origin(headers), |url| Ok(format!("{}{}", url.origin, url.path)))
    }

    fn origin(&self, headers: &HeaderMap) -> Result<String, Error> {
        let host = headers.get(header::HOST).and_then(|value| Authority::try_from(value.as_bytes()).ok());
        match host.filter(|host| !host.as_str().contains('@')) {
            Some(host) if self.has_auth || is_loopback(&host) => {
                Ok(format!("{}://{host}", if self.has_tls { "https" } else { "http" }))
            }
            _ if self.has_auth => Err(Error::new(ErrorCode::BadRequest, "the request's Host is missing or unreadable")),
            _ => Err(Error::new(
                ErrorCode::Forbidden,
                "this node answers only requests whose Host is localhost or a loopback address, such as 127.0.0.1",
            )),
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Error> {
        let own = self.origin(headers)?;
        let public = self.public_url.as_ref().filter(|_| self.has_auth).map_or(&own, |url| &url.origin);
        let is_own = |origin: &HeaderValue| {
            [&own, public].iter().any(|own| origin.as_bytes().eq_ignore_ascii_case(own.as_bytes()))
        };
        if headers.get_all(header::ORIGIN).iter().all(is_own) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Forbidden, format!("this node answers no web page whose Origin is not {public}")))
    }
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    let is_own_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    is_own_address || host.eq_ignore_ascii_case("localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &'static str, origin: Option<&'static str>) -> bool {
        passes_at(&Site::default(), host, origin)
    }

    fn passes_at(site: &Site, host: &'static str, origin: Option<&'static str>) -> bool {
        let values = [(header::HOST, Some(host)), (header::ORIGIN, origin)];
        let given = values.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::from_static(value?))));
        site.check(&given.collect()).is_ok()
    }

    #[test]
    fn the_host_must_be_this_machine() {
        for host in ["127.0.0.1:8080", "127.0.0.2", "LocalHost:80", "[::1]:8080"] {
            assert!(passes(host, None), "{host}");
        }
        for host in ["", "a.example", "127.0.0.1.a.example", "localhost.a.example:80", "a.example@localhost", "0.0.0.0"]
        {
            assert!(!passes(host, None), "{host}");
        }
        assert!(Site::default().check(&HeaderMap::new()).is_err());
    }

    #[test]
    fn the_origin_must_be_this_very_port() {
        assert!(passes("localhost:8080", Some("http://localhost:8080")));
        for origin in ["null", "http://a.example", "http://localhost:3000", "http://localhost:8080.a.example"] {
            assert!(!passes("localhost:8080", Some(origin)), "{origin}");
        }
    }

    #[test]
    fn under_auth_any_host_will_do_but_not_any_origin() {
        let site = Site { has_auth: true, has_tls: false, public_url: "https://hub.example/feeds".parse().ok() };
        for origin in [None, Some("http://inner:8080"), Some("https://hub.example")] {
            assert!(passes_at(&site, "inner:8080", origin), "{origin:?}");
        }
        assert!(!passes_at(&site, "inner:8080", Some("https://a.example")));
        assert!(!passes_at(&Site { has_auth: false, ..site }, "localhost", Some("https://hub.example")));
    }
}
