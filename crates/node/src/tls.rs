//! The node's certificate, which both of its listeners show.

use crate::TlsFiles;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme};
use soapbox_protocol::{Error, ErrorCode};
use std::{fmt::Display, path::Path, sync::Arc};

/// A certificate with its key, as they were when the node started.
pub(crate) struct Identity {
    pub(crate) certificate_pem: String,
    pub(crate) key_pem: String,
    pub(crate) server: Arc<ServerConfig>,
    /// For the node's connection to its own NATS server.
    pub(crate) own_client: ClientConfig,
}

impl Identity {
    pub(crate) fn read(files: &TlsFiles) -> Result<Self, Error> {
        let bad_certificate = |why: &dyn Display| unusable("--tls-cert", &files.certificate, why);
        let bad_key = |why: &dyn Display| unusable("--tls-key", &files.key, why);
        let certificate_pem = text(&files.certificate).map_err(|why| bad_certificate(&why))?;
        let key_pem = text(&files.key).map_err(|why| bad_key(&why))?;
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificate_pem.as_bytes()).collect();
        let chain = chain.map_err(|cause| bad_certificate(&cause))?;
        let leaf = chain.first().cloned().ok_or_else(|| bad_certificate(&"it holds no certificate in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes());
        let key = key.map_err(|_| bad_key(&"it holds no unencrypted private key in PEM"))?;

        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the other provider needs a C toolchain"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let internal = |cause| Error::new(ErrorCode::Internal, cause);
        let server = ServerConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions();
        let server = server.map_err(internal)?.with_no_client_auth().with_single_cert(chain, key);
        let server = server.map_err(|cause| bad_key(&format!("it does not go with the certificate: {cause}")))?;
        let client = ClientConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions();
        let client = client.map_err(internal)?.dangerous();
        let own_client =
            client.with_custom_certificate_verifier(Arc::new(Pinned { leaf, provider })).with_no_client_auth();
        Ok(Self { certificate_pem, key_pem, server: Arc::new(server), own_client })
    }
}

fn text(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
    Ok(soapbox_contract::decode(&bytes, None).map_err(|_| "it is not in PEM")?.into_owned())
}

fn unusable(flag: &str, path: &Path, why: &dyn Display) -> Error {
    Error::new(ErrorCode::BadRequest, format!("{flag} {}: {why}", path.display()))
}

/// Trusts the holder of exactly one certificate. It names the node as partners know it, not the address used here.
#[derive(Debug)]
struct Pinned {
    leaf: CertificateDer<'static>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if *shown == self.leaf {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
