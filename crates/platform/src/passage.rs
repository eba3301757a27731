//! The way to one partner, where that is not the usual one: whom to trust, who to be, and what to go through.

use crate::reach::{Reach, Resolver};
use crate::{HttpUrl, limits};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use soapbox_protocol::{Error, ErrorCode};
use std::sync::{Arc, LazyLock};

/// By default: the system's authorities, no certificate of our own, and no proxy.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Passage<'a> {
    /// The authorities to trust in place of the system's, in PEM.
    pub ca: Option<&'a str>,
    /// A client certificate with its chain, and its key, in PEM.
    pub identity: Option<(&'a str, &'a str)>,
    /// The URL of an HTTP proxy, which may hold a user and a password.
    pub proxy: Option<&'a str>,
}

impl Passage<'_> {
    pub(crate) fn tls(&self) -> Result<ClientConfig, Error> {
        static SYSTEM: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        });
        let mut roots = RootCertStore::empty();
        for authority in self.ca.map(|pem| certificates("--ca", pem)).transpose()?.into_iter().flatten() {
            roots.add(authority).map_err(|cause| refuse("--ca", cause))?;
        }
        let roots = if roots.is_empty() { Arc::clone(&SYSTEM) } else { Arc::new(roots) };
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the other provider needs a C toolchain"
        )]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::new(ErrorCode::Internal, cause))?
            .with_root_certificates(roots);
        let Some((chain, key)) = self.identity else { return Ok(builder.with_no_client_auth()) };
        // The library's error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes());
        let key = key.map_err(|_| refuse("--client-key", "it holds no private key in PEM, or an encrypted one"))?;
        let identified = builder.with_client_auth_cert(certificates("--client-cert", chain)?, key);
        identified.map_err(|cause| refuse("--client-key", format!("it does not go with the certificate: {cause}")))
    }

    /// The proxy's URL without its user and password.
    pub fn bare_proxy(&self) -> Result<Option<HttpUrl>, Error> {
        let Some(text) = self.proxy else { return Ok(None) };
        let mut url = reqwest::Url::parse(text).map_err(|_| refuse("--proxy", "write it as http://host:port"))?;
        let _ = (url.set_username(""), url.set_password(None));
        url.as_str().parse().map(Some).map_err(|cause| refuse("--proxy", cause))
    }

    /// A client that goes through the proxy, if there is one: with CONNECT for `https`, and by the whole URL for `http`.
    pub(crate) fn proxied(
        &self,
        tls: &ClientConfig,
        reach: &Reach,
    ) -> Result<Option<(HttpUrl, reqwest::Client)>, Error> {
        let (Some(url), Some(bare)) = (self.proxy, self.bare_proxy()?) else { return Ok(None) };
        let unusable = |cause: reqwest::Error| refuse("--proxy", cause.without_url());
        let builder = reqwest::Client::builder().proxy(reqwest::Proxy::all(url).map_err(unusable)?);
        let builder = builder.tls_backend_preconfigured(tls.clone()).dns_resolver(Resolver(reach.clone()));
        let builder = builder.redirect(reqwest::redirect::Policy::none()).http1_only().http1_title_case_headers();
        Ok(Some((bare, builder.pool_idle_timeout(limits::IDLE_CONNECTION).build().map_err(unusable)?)))
    }
}

fn certificates(flag: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let read = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    read.ok().filter(|all| !all.is_empty()).ok_or_else(|| refuse(flag, "it holds no certificate in PEM"))
}

fn refuse(flag: &str, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::BadRequest, format!("{flag}: {why}"))
}
