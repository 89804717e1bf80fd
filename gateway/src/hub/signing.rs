//! Signs the requests of a service, and checks its replies against pinned certificates.

use edsn_schemas::Element;
use edsn_schemas::signature::{Algorithm, SignatureError, Signer, Verifier};

use crate::config::{CredentialError, Identity, SignatureSettings, verifiers};

pub struct Signing {
    signer: Signer,
    algorithm: Algorithm,
    pinned: Vec<Verifier>,
}

impl Signing {
    pub fn new(settings: &SignatureSettings, identity: &Identity) -> Result<Self, CredentialError> {
        let pinned = verifiers(&settings.hub_certificate)?;
        Ok(Self { signer: identity.signer()?, algorithm: settings.algorithm, pinned })
    }

    pub fn envelope(&self, message: &Element) -> Result<String, SignatureError> {
        self.signer.envelope(message, self.algorithm)
    }

    pub fn check(&self, envelope: &[u8], charset: Option<&str>) -> Result<(), SignatureError> {
        let mut verdicts = self.pinned.iter().map(|key| key.verify(envelope, charset).map(drop));
        verdicts.find(|verdict| *verdict != Err(SignatureError::OtherKey)).unwrap_or(Err(SignatureError::OtherKey))
    }
}
