//! The addresses that a node may listen on.

use soapbox_protocol::{Error, ErrorCode};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use tokio::net::TcpListener;

/// One of the two things that a node listens for.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    protocol: &'static str,
    flag: &'static str,
    /// What else can be done when the port is taken.
    alternative: &'static str,
}

impl Port {
    pub(crate) const HTTP: Self = Self { protocol: "HTTP", flag: "--http", alternative: "" };
    pub(crate) const NATS: Self = Self {
        protocol: "NATS",
        flag: "--nats-listen",
        alternative: ". If it is a NATS server with JetStream, --nats-url makes the node use it",
    };

    /// Refuses an address that another machine could reach.
    pub(crate) fn check(self, address: SocketAddr) -> Result<(), Error> {
        if address.ip().is_loopback() {
            return Ok(());
        }
        let Self { protocol, flag, .. } = self;
        let message = format!(
            "will not listen for {protocol} on {address}: without --auth a node takes every caller's name on trust, so \
             it listens on loopback only. Add --auth, or use {flag} 127.0.0.1:{}",
            address.port()
        );
        Err(Error::new(ErrorCode::BadRequest, message))
    }

    pub(crate) async fn bind(self, address: SocketAddr) -> Result<TcpListener, Error> {
        let Self { protocol, flag, alternative } = self;
        TcpListener::bind(address).await.map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => Error::new(
                ErrorCode::Conflict,
                format!(
                    "cannot listen for {protocol} on {address}: the port is in use. Stop the program that has it, or \
                     choose another with {flag} (port 0 takes a free one){alternative}"
                ),
            ),
            _ => Error::new(
                ErrorCode::BadRequest,
                format!("cannot listen for {protocol} on {address}: {cause}. Choose another address with {flag}"),
            ),
        })
    }
}

/// Where a program on this machine reaches a listener, which may be on every address.
pub(crate) fn nearby(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
