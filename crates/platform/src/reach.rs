//! The addresses that a node may call at a user's word.

use hyper_util::client::legacy::connect::dns::{GaiResolver, Name};
use ipnet::IpNet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::{Context, Poll};
use std::{io, sync::Arc};
use tower_service::Service;

/// The rule for URLs that users give.
#[derive(Debug, Clone, Default)]
pub struct Reach {
    /// The private and loopback networks that may be called, or `None` for all of them.
    allowed: Option<Arc<[IpNet]>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Public,
    Private,
    /// Where clouds serve a machine's credentials.
    LinkLocal,
}

impl Reach {
    /// Public addresses, and others only within `allowed`. The default rule takes all but link-local ones.
    pub fn public_and(allowed: &[IpNet]) -> Self {
        Self { allowed: Some(allowed.into()) }
    }

    /// Says why an address may not be called.
    pub(crate) fn check(&self, address: IpAddr) -> Result<(), String> {
        let reached = destination(address);
        let is_allowed = self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(|net| net.contains(&reached)));
        match kind(reached) {
            Kind::LinkLocal => Err(format!("{address} is a link-local address, and those are never called")),
            Kind::Private if !is_allowed => Err(format!(
                "{address} is a private or loopback address. The operator can allow it with `serve --allow-network`"
            )),
            _ => Ok(()),
        }
    }

    /// The same for a URL's host, if that is an address. A name passes, as it is checked at each connection.
    pub(crate) fn check_host(&self, host: &str) -> Result<(), String> {
        host.trim_matches(['[', ']']).parse().map_or(Ok(()), |address| self.check(address))
    }

    /// Those of a name's addresses that may be called, or why none may.
    fn sift(&self, found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, String> {
        let (kept, refused): (Vec<_>, Vec<_>) = found.partition(|address| self.check(address.ip()).is_ok());
        if let Some(first) = refused.first().filter(|_| kept.is_empty()) {
            self.check(first.ip())?;
        }
        Ok(kept)
    }
}

/// The IPv4 address that an IPv6 one stands for, if it does: mapped, compatible, NAT64 or 6to4.
fn destination(address: IpAddr) -> IpAddr {
    let IpAddr::V6(six) = address else { return address };
    match six.segments() {
        _ if six.is_loopback() || six.is_unspecified() => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

fn kind(address: IpAddr) -> Kind {
    match address {
        IpAddr::V4(four) if four.is_link_local() => Kind::LinkLocal,
        IpAddr::V4(four) => match four.octets() {
            _ if four.is_private() || four.is_loopback() || four.is_documentation() => Kind::Private,
            // This host, carriers' shared space, protocol assignments, benchmarking, multicast and reserved.
            [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => Kind::Private,
            _ => Kind::Public,
        },
        IpAddr::V6(six) if six.is_unicast_link_local() => Kind::LinkLocal,
        IpAddr::V6(six) => match six.segments() {
            // Teredo and documentation, within the only block that is routed on the internet.
            [0x2001, 0 | 0xdb8, ..] => Kind::Private,
            [0x2000..=0x3fff, ..] => Kind::Public,
            _ => Kind::Private,
        },
    }
}

/// Hands the connector only addresses that pass, so that a name cannot change between the check and the call.
#[derive(Debug, Clone)]
pub(crate) struct Resolver(pub(crate) Reach);

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = futures_util::future::BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let (reach, found) = (self.0.clone(), GaiResolver::new().call(name));
        Box::pin(async move { Ok(reach.sift(found.await?).map_err(io::Error::other)?.into_iter()) })
    }
}

impl reqwest::dns::Resolve for Resolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let mut resolver = self.clone();
        Box::pin(async move { Ok(Box::new(resolver.call(name.as_str().parse()?).await?) as reqwest::dns::Addrs) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it passes without `--auth`, with it, and with everything on the allow-list. Nothing connects.
    fn verdicts(host: &str) -> [bool; 3] {
        let everything = ["0.0.0.0/0", "::/0"].map(|net| net.parse().unwrap());
        [Reach::default(), Reach::public_and(&[]), Reach::public_and(&everything)]
            .map(|reach| reach.check_host(host).is_ok())
    }

    #[test]
    fn link_local_is_never_called_however_it_is_written() {
        for host in ["169.254.7.7", "[fe80::7]", "[::ffff:169.254.7.7]", "[64:ff9b::a9fe:707]", "[2002:a9fe:707::1]"] {
            assert_eq!(verdicts(host), [false; 3], "{host}");
        }
    }

    #[test]
    fn under_auth_private_addresses_need_the_allow_list() {
        let four = ["127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.0.1", "100.64.0.1", "255.255.255.255"];
        let six = ["[::1]", "[::]", "[fd00::1]", "[fec0::1]", "[ff02::1]", "[::ffff:10.0.0.1]", "[::10.0.0.1]"];
        for host in four.into_iter().chain(six) {
            assert_eq!(verdicts(host), [true, false, true], "{host}");
        }
        for host in ["172.32.0.1", "100.128.0.1", "[2a00::1]", "[::ffff:172.32.0.1]", "coast.example"] {
            assert_eq!(verdicts(host), [true; 3], "{host}");
        }
    }

    #[test]
    fn a_name_keeps_only_the_addresses_that_pass() {
        let reach = Reach::public_and(&["10.1.0.0/16".parse().unwrap()]);
        let [inside, mapped, outside] =
            ["10.1.9.9:80", "[::ffff:10.1.0.1]:80", "10.2.0.1:80"].map(|a| a.parse().unwrap());
        assert_eq!(reach.sift([outside, inside, mapped].into_iter()), Ok(vec![inside, mapped]));
        assert!(reach.sift([outside].into_iter()).unwrap_err().contains("--allow-network"));
    }
}
