//! Whom a node lets in, and the checks that it makes of that as it starts.

use crate::{Nats, PublicUrl, ports::Port};
use ipnet::IpNet;
use soapbox_platform::{Platform, Reach, access::new_token};
use soapbox_protocol::{Error, ErrorCode, Name, Token};
use std::{net::SocketAddr, path::PathBuf};

/// By default a node trusts every caller, and listens on loopback only.
#[derive(Debug, Clone, Default)]
pub struct Security {
    /// Callers must show a token, and may do only what they have the right to.
    pub auth: bool,
    /// The token of `admin`, if there is no admin yet. By default one is made.
    pub first_token: Option<Token>,
    /// The password of the NATS user `soapbox.node`. For an embedded server, one is made by default.
    pub node_password: Option<Token>,
    /// Makes both listeners take TLS only.
    pub tls: Option<TlsFiles>,
    /// A PEM file of the authorities that vouch for an existing NATS server.
    pub nats_ca: Option<PathBuf>,
    /// A credentials file for that server.
    pub nats_creds: Option<PathBuf>,
    /// PEM files of a client certificate for it, and of that certificate's key.
    pub nats_identity: Option<(PathBuf, PathBuf)>,
    /// How callers reach HTTP, if through a proxy.
    pub public_url: Option<PublicUrl>,
    /// The private networks that users' URLs may lead to, under `auth`.
    pub allowed_networks: Vec<IpNet>,
}

/// PEM files.
#[derive(Debug, Clone)]
pub struct TlsFiles {
    /// The node's certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Security {
    pub(crate) fn check_addresses(&self, http: SocketAddr, nats: &Nats) -> Result<(), Error> {
        let embedded = if let Nats::Embedded { listen, .. } = nats { Some((Port::NATS, *listen)) } else { None };
        for (port, address) in [(Port::HTTP, http)].into_iter().chain(embedded) {
            if !self.auth {
                port.check(address)?;
            } else if self.tls.is_none() && !address.ip().is_loopback() {
                tracing::warn!(%address, "tokens will cross the network in the clear: give --tls-cert and --tls-key");
            }
        }
        Ok(())
    }

    pub(crate) fn reach(&self) -> Reach {
        if self.auth { Reach::public_and(&self.allowed_networks) } else { Reach::default() }
    }

    /// An existing NATS server decides who may speak under which name, so the two must agree.
    pub(crate) async fn check_existing_server(&self, platform: &Platform) -> Result<(), Error> {
        let asks = platform.nats().server_info().auth_required;
        if self.auth && !asks {
            let advice = "Load what `soapbox user nats-permissions` prints, or keep everybody else away from it";
            tracing::warn!(
                "this NATS server asks for no password, so whoever reaches it may act as any user. {advice}"
            );
        }
        if !self.auth && asks && !platform.users().names().await?.is_empty() {
            let why = "this site has users, and a node that answered them would take each for an admin. Add --auth";
            return Err(Error::new(ErrorCode::Conflict, why));
        }
        Ok(())
    }

    /// Makes `admin` if no user is an admin. Gives back their token if it is one that the operator does not have.
    pub(crate) async fn ensure_admin(&self, platform: &Platform) -> Result<Option<Token>, Error> {
        if !self.auth {
            return Ok(None);
        }
        let (users, admin) = (platform.users(), "admin".parse::<Name>()?);
        let known = users.describe(users.names().await?).await?;
        if known.iter().any(|user| user.admin) {
            if let Some(token) = &self.first_token
                && users.authenticate(None, token).await?.is_none()
            {
                tracing::warn!("SOAPBOX_TOKEN is nobody's token: only the first start with --auth takes it");
            }
            return Ok(None);
        }
        let token = self.first_token.clone().map_or_else(new_token, Ok)?;
        let made = if known.iter().any(|user| user.name == admin) {
            users.replace_token(&admin, token.clone(), false).await?;
            users.set_admin(&admin, true).await
        } else {
            users.add(&admin, true, token.clone()).await
        };
        match made {
            // Another node, starting at the same time, was first.
            Err(error) if error.code == ErrorCode::Conflict => Ok(None),
            made => made.map(|_| self.first_token.is_none().then_some(token)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_auth_opens_an_address_beyond_loopback() {
        let [near, far] = ["127.0.0.1:1", "0.0.0.0:1"].map(|address| address.parse().unwrap());
        for (http, listen) in [(near, far), (far, near)] {
            let nats = Nats::Embedded { listen, data_dir: PathBuf::new() };
            let check = |auth| Security { auth, ..Security::default() }.check_addresses(http, &nats);
            assert!(check(false).unwrap_err().message.contains("--auth") && check(true).is_ok());
        }
    }
}
