//! Mutual TLS.

use std::sync::Arc;

use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use tokio_rustls::TlsAcceptor;

use crate::certificates::{read_certificates, unusable};
use crate::{CertificateError, Identity};

/// Presents `identity`, and lets in only clients with a certificate from `authority_pem`.
pub(crate) fn acceptor(identity: &Identity, authority_pem: &str) -> Result<TlsAcceptor, CertificateError> {
    // Named, because the builders without a provider panic in a program that links two.
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read_certificates(authority_pem)?);
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .with_client_cert_verifier(verifier.map_err(unusable)?)
        .with_single_cert(read_certificates(identity.certificate_pem())?, identity.key()?)
        .map_err(unusable)?;
    Ok(Arc::new(config).into())
}

/// Empty when it cannot be read, which matches no sender.
pub(super) fn client_subject(connection: &ServerConnection) -> String {
    let certificate = connection.peer_certificates().and_then(<[_]>::first);
    let parsed = certificate.and_then(|der| x509_parser::parse_x509_certificate(der).ok());
    parsed.map(|(_, certificate)| certificate.subject().to_string()).unwrap_or_default()
}
