//! Mutual TLS.

use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};
use tokio_rustls::TlsAcceptor;

use crate::certificates::{party_verifier, provider, read_certificates, subject, unusable};
use crate::{CertificateError, Identity};

/// Presents `identity`, and lets in only clients with a certificate from `authority_pem`.
pub(crate) fn acceptor(identity: &Identity, authority_pem: &str) -> Result<TlsAcceptor, CertificateError> {
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .with_client_cert_verifier(party_verifier(authority_pem)?)
        .with_single_cert(read_certificates(identity.certificate_pem())?, identity.key()?)
        .map_err(unusable)?;
    Ok(Arc::new(config).into())
}

pub(super) fn client_subject(connection: &ServerConnection) -> String {
    connection.peer_certificates().and_then(<[_]>::first).map(|certificate| subject(certificate)).unwrap_or_default()
}
