//! Keeps web pages away from a node that trusts whoever can reach it.
//!
//! A browser on this machine reaches loopback for any page that asks. Such a request names the page's site in `Origin`
//! or, if the site has pointed its own name at 127.0.0.1, in `Host`.

use crate::rest::Refusal;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, header, uri::Authority};
use axum::middleware::Next;
use axum::response::Response;
use soapbox_protocol::{Error, ErrorCode};
use std::net::IpAddr;

pub(crate) async fn same_site(request: Request, next: Next) -> Result<Response, Refusal> {
    check(request.headers())?;
    let mut response = next.run(request).await;
    // Answers quote what the caller sent, and a browser must never take that for a page.
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'; sandbox"));
    Ok(response)
}

/// The host and port by which the caller knows this node.
pub(crate) fn host(headers: &HeaderMap) -> Result<Authority, Error> {
    let host = headers.get(header::HOST).and_then(|value| Authority::try_from(value.as_bytes()).ok());
    host.filter(is_loopback).ok_or_else(|| {
        let advice = "this node answers only requests whose Host is localhost or a loopback address, such as 127.0.0.1";
        Error::new(ErrorCode::Forbidden, advice)
    })
}

fn check(headers: &HeaderMap) -> Result<(), Error> {
    let own = format!("http://{}", host(headers)?);
    if headers.get_all(header::ORIGIN).iter().all(|origin| origin.as_bytes().eq_ignore_ascii_case(own.as_bytes())) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::Forbidden, format!("this node answers no web page whose Origin is not {own}")))
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    let is_own_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    !authority.as_str().contains('@') && (is_own_address || host.eq_ignore_ascii_case("localhost"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &'static str, origin: Option<&'static str>) -> bool {
        let values = [(header::HOST, Some(host)), (header::ORIGIN, origin)];
        let given = values.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::from_static(value?))));
        check(&given.collect()).is_ok()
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
        assert!(check(&HeaderMap::new()).is_err());
    }

    #[test]
    fn the_origin_must_be_this_very_port() {
        assert!(passes("localhost:8080", Some("http://localhost:8080")));
        for origin in ["null", "http://a.example", "http://localhost:3000", "http://localhost:8080.a.example"] {
            assert!(!passes("localhost:8080", Some(origin)), "{origin}");
        }
    }
}
