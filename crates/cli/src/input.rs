//! Reading what a user names: a file, standard input or a URL.

use crate::failure::{Failure, Outcome};
use crate::limits;
use soapbox_protocol::ErrorCode;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The name that stands for standard input.
pub(crate) const STDIN: &str = "-";

/// What to call `path` in a sentence.
pub(crate) fn name(path: &Path) -> String {
    if path == STDIN { "standard input".to_owned() } else { path.display().to_string() }
}

/// The bytes of a file, or of standard input for `-`. More than `limit` of them are refused.
pub(crate) fn read(path: &Path, limit: usize) -> Outcome<Vec<u8>> {
    let bytes = if path == STDIN { bounded(io::stdin(), limit) } else { read_file(path, limit) };
    let bytes = bytes.map_err(|cause| unreadable(path, &cause))?;
    if bytes.len() > limit {
        let message = format!("{} is larger than the limit of {limit} bytes", name(path));
        return Err(Failure::new(ErrorCode::TooLarge, message));
    }
    Ok(bytes)
}

/// A file of any size that can be read more than once. What comes through a pipe is copied to a temporary one.
pub(crate) fn open(path: &Path) -> Outcome<File> {
    let copy =
        |source: &mut dyn Read| tempfile::tempfile().and_then(|mut file| io::copy(source, &mut file).map(|_| file));
    let opened = match path {
        _ if path == STDIN => copy(&mut io::stdin()),
        _ if path.is_file() => File::open(path),
        _ => File::open(path).and_then(|mut pipe| copy(&mut pipe)),
    };
    opened.map_err(|cause| unreadable(path, &cause))
}

/// Refuses a name that is not there, without reading anything.
pub(crate) fn check(path: &Path) -> Outcome {
    if path == STDIN { Ok(()) } else { path.metadata().map(drop).map_err(|cause| unreadable(path, &cause)) }
}

fn unreadable(path: &Path, cause: &io::Error) -> Failure {
    let why =
        if cause.kind() == io::ErrorKind::NotFound { "there is no such file".to_owned() } else { cause.to_string() };
    Failure::new(ErrorCode::BadRequest, format!("cannot read {}: {why}", name(path)))
}

/// A file or standard input as text, in whatever encoding it declares.
pub(crate) fn read_text(path: &Path, limit: usize) -> Outcome<String> {
    match soapbox_contract::decode(&read(path, limit)?, None) {
        Ok(text) => Ok(text.into_owned()),
        Err(rejection) => Err(Failure::new(ErrorCode::InvalidMessage, format!("{}: {rejection}", name(path)))),
    }
}

pub(crate) fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    bounded(File::open(path)?, limit)
}

/// Follows redirects, unpacks gzip, and honours the usual proxy variables.
pub(crate) fn fetch(url: &str, limit: usize) -> io::Result<Vec<u8>> {
    static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
        let roots = rustls_native_certs::load_native_certs().certs;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one TLS stack here")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())));
        let config = ureq::Agent::config_builder().tls_config(tls.build()).timeout_global(Some(limits::FETCH_TIMEOUT));
        config.user_agent(concat!("soapbox/", env!("CARGO_PKG_VERSION"))).build().into()
    });
    let response = AGENT.get(url).call().map_err(|cause| match cause {
        ureq::Error::StatusCode(status) => io::Error::other(format!("the server answered with status {status}")),
        other => other.into_io(),
    })?;
    bounded(response.into_body().into_reader(), limit)
}

/// Reads one byte past `limit` at most, which is enough to tell that there are too many.
pub(crate) fn bounded(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
