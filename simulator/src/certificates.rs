//! Certificates for tests. They protect nothing: never trust their authority elsewhere.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use edsn_schemas::PartyId;
use edsn_schemas::signature::Signer;
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256, SignatureAlgorithm,
};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;

/// Apple's systems refuse a server certificate that lasts much longer.
const LIFETIME: Duration = Duration::from_secs(800 * 24 * 60 * 60);
/// Certificates start this early, for clients whose clock is behind.
const BACKDATING: Duration = Duration::from_secs(24 * 60 * 60);

/// A certificate authority that issues the hub's and the parties' test certificates.
#[derive(Debug)]
pub struct Authority {
    identity: Identity,
    issuer: Issuer<'static, KeyPair>,
}

/// A certificate with its private key.
#[derive(Clone)]
pub struct Identity {
    certificate_pem: String,
    key_pem: String,
}

/// Why a certificate or key cannot be made or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the certificate or its key cannot be used: {0}")]
pub struct CertificateError(String);

impl Authority {
    /// A new authority, with a name of its own.
    pub fn generate() -> Result<Self, CertificateError> {
        let name = format!("EDSN simulator test authority {:08x}", fastrand::u32(..));
        let mut parameters = parameters(&name, Vec::new(), SystemTime::now() + 5 * LIFETIME)?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate().map_err(unusable)?;
        let certificate_pem = parameters.self_signed(&key).map_err(unusable)?.pem();
        Self::from_identity(Identity { certificate_pem, key_pem: key.serialize_pem() })
    }

    /// An authority that was saved earlier.
    pub fn from_identity(identity: Identity) -> Result<Self, CertificateError> {
        let key = KeyPair::from_pem(&identity.key_pem).map_err(unusable)?;
        Ok(Self { issuer: Issuer::from_ca_cert_pem(&identity.certificate_pem, key).map_err(unusable)?, identity })
    }

    /// Its own certificate, which clients must trust, and its key.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// A server certificate for these host names and IP addresses.
    pub fn issue_server(&self, names: &[&str]) -> Result<Identity, CertificateError> {
        let names = names.iter().map(ToString::to_string).collect();
        let parameters = parameters("EDSN simulator", names, SystemTime::now() + LIFETIME)?;
        self.sign(parameters, ExtendedKeyUsagePurpose::ServerAuth, &PKCS_ECDSA_P256_SHA256)
    }

    /// A client certificate with the party's EAN in its subject. Its key is RSA, so it can also sign for P4.
    pub fn issue_party(&self, party: &PartyId) -> Result<Identity, CertificateError> {
        self.issue_party_until(party, SystemTime::now() + LIFETIME)
    }

    /// A party's certificate that expires at this time, which may be in the past.
    pub fn issue_party_until(&self, party: &PartyId, expiry: SystemTime) -> Result<Identity, CertificateError> {
        let parameters = parameters(party.as_str(), Vec::new(), expiry)?;
        self.sign(parameters, ExtendedKeyUsagePurpose::ClientAuth, &PKCS_RSA_SHA256)
    }

    /// The certificate with which the hub signs P4's replies.
    pub fn issue_signer(&self) -> Result<Identity, CertificateError> {
        let parameters = parameters("EDSN simulator P4", Vec::new(), SystemTime::now() + LIFETIME)?;
        self.sign(parameters, ExtendedKeyUsagePurpose::ServerAuth, &PKCS_RSA_SHA256)
    }

    fn sign(
        &self,
        mut wanted: CertificateParams,
        usage: ExtendedKeyUsagePurpose,
        kind: &'static SignatureAlgorithm,
    ) -> Result<Identity, CertificateError> {
        wanted.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        wanted.extended_key_usages = vec![usage];
        wanted.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(kind).map_err(unusable)?;
        let certificate_pem = wanted.signed_by(&key, &self.issuer).map_err(unusable)?.pem();
        Ok(Identity { certificate_pem, key_pem: key.serialize_pem() })
    }
}

impl Identity {
    /// An identity that was saved earlier.
    pub fn from_pem(certificate_pem: String, key_pem: String) -> Result<Self, CertificateError> {
        read_certificates(&certificate_pem)?;
        let identity = Self { certificate_pem, key_pem };
        identity.key()?;
        Ok(identity)
    }

    /// The certificate.
    pub fn certificate_pem(&self) -> &str {
        &self.certificate_pem
    }

    /// The private key, not encrypted.
    pub fn key_pem(&self) -> &str {
        &self.key_pem
    }

    /// Both as a PKCS#12 file, encrypted with AES.
    pub fn to_pkcs12(&self, password: &str) -> Result<Vec<u8>, CertificateError> {
        let key = PrivateKey::from_der(self.key()?.secret_der()).map_err(unusable)?;
        let chain = read_certificates(&self.certificate_pem)?;
        let chain: Vec<_> =
            chain.iter().map(|der| Certificate::from_der(der)).collect::<Result<_, _>>().map_err(unusable)?;
        let mut store = KeyStore::new();
        store.add_entry("party", KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new("party", key, chain)));
        // The usual count of iterations is slow in a debug build, and there is no secret to guard.
        store.writer(password).encryption_iterations(2048).mac_iterations(2048).write().map_err(unusable)
    }

    /// Signs P4 messages with it.
    pub fn signer(&self) -> Result<Signer, CertificateError> {
        Signer::new(&read_certificates(&self.certificate_pem)?[0], self.key()?.secret_der()).map_err(unusable)
    }

    pub(crate) fn key(&self) -> Result<PrivateKeyDer<'static>, CertificateError> {
        PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).map_err(|error| unusable(format!("PEM key: {error}")))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Identity").field("certificate_pem", &self.certificate_pem).finish_non_exhaustive()
    }
}

pub(crate) fn read_certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, CertificateError> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().map_err(unusable)?;
    if chain.is_empty() { Err(unusable("there is no PEM certificate")) } else { Ok(chain) }
}

/// Accepts the certificates that `authority_pem` issued to parties.
pub(crate) fn party_verifier(authority_pem: &str) -> Result<Arc<dyn ClientCertVerifier>, CertificateError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read_certificates(authority_pem)?);
    WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().map_err(unusable)
}

/// Named, because rustls's builders without a provider panic in a program that links two.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Empty when it cannot be read, which matches no sender.
pub(crate) fn subject(certificate: &[u8]) -> String {
    x509_parser::parse_x509_certificate(certificate).map(|(_, parsed)| parsed.subject().to_string()).unwrap_or_default()
}

pub(crate) fn unusable(cause: impl ToString) -> CertificateError {
    CertificateError(cause.to_string())
}

fn parameters(name: &str, hosts: Vec<String>, expiry: SystemTime) -> Result<CertificateParams, CertificateError> {
    // This refuses the years that a certificate cannot hold.
    jiff::Timestamp::try_from(expiry).map_err(unusable)?;
    let mut parameters = CertificateParams::new(hosts).map_err(unusable)?;
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.not_before = (expiry.min(SystemTime::now()) - BACKDATING).into();
    parameters.not_after = expiry.into();
    Ok(parameters)
}
