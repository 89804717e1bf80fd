//! Mutual TLS.

use std::sync::Arc;

use rustls::server::WebPkiClientVerifier;
use rustls::{ServerConfig, ServerConnection};
use tokio_rustls::TlsAcceptor;

use crate::certificates::{party_verifier, provider, read_certificates, subject, unusable};
use crate::{CertificateError, Identity};

/// Presents `identity`, and lets in only clients with a certificate from `authority_pem`, if there is one.
pub(crate) fn acceptor(identity: &Identity, authority_pem: Option<&str>) -> Result<TlsAcceptor, CertificateError> {
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .with_client_cert_verifier(
            authority_pem.map_or_else(|| Ok(WebPkiClientVerifier::no_client_auth()), party_verifier)?,
        )
        .with_single_cert(read_certificates(identity.certificate_pem())?, identity.key()?)
        .map_err(unusable)?;
    Ok(Arc::new(config).into())
}

pub(super) fn client_subject(connection: &ServerConnection) -> Option<String> {
    connection.peer_certificates()?.first().map(|certificate| subject(certificate))
}

/// rustls has no call for this, but it answers a record that it cannot decipher with a fatal alert.
pub(super) fn fatal_alert(mut connection: ServerConnection) -> Vec<u8> {
    let (record, mut alert) = ([&[23, 3, 3, 0, 40][..], &[0; 40]].concat(), Vec::new());
    _ = connection.read_tls(&mut &record[..]);
    _ = connection.process_new_packets();
    _ = connection.write_tls(&mut alert);
    alert
}
