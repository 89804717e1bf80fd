//! P4's signatures: those of requests are checked, and replies get one.

use std::sync::Arc;

use edsn_schemas::Package;
use edsn_schemas::signature::{Algorithm, Signer, Verifier};
use rustls::pki_types::UnixTime;
use rustls::server::danger::ClientCertVerifier;

use crate::certificates::{party_verifier, subject};
use crate::{CertificateError, Identity};

pub(crate) struct Signing {
    pub(super) signer: Signer,
    parties: Arc<dyn ClientCertVerifier>,
}

impl Signing {
    pub(crate) fn new(hub: &Identity, authority_pem: &str) -> Result<Self, CertificateError> {
        Ok(Self { signer: hub.signer()?, parties: party_verifier(authority_pem)? })
    }

    /// How the request was signed, and the subject of its `token`.
    pub(super) fn check(&self, request: &Package, token: &[u8]) -> Result<(Algorithm, String), String> {
        let trusted = self.parties.verify_client_cert(&token.into(), &[], UnixTime::now());
        trusted.map_err(|error| format!("its signer is not a party of this hub ({error})"))?;
        let verified = Verifier::new(token).and_then(|key| key.verify(&request.envelope, request.charset.as_deref()));
        Ok((verified.map_err(|error| error.to_string())?, subject(token)))
    }
}
