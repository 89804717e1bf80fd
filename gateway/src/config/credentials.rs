//! A party's certificate and key, and the authorities that a server's certificate must come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use edsn_schemas::signature::{Signer, Verifier};
use jiff::Timestamp;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use super::IdentityFiles;
use crate::model::time;

/// How long before its expiry a certificate gets a warning.
pub const RENEWAL_NOTICE: std::time::Duration = std::time::Duration::from_secs(30 * 86_400);

#[derive(Clone, Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("{}: {cause}", file.display())]
    File { file: PathBuf, cause: String },
    #[error("{0}")]
    Secret(String),
}

pub struct Identity {
    pub file: PathBuf,
    pub subject: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub key: Arc<CertifiedKey>,
    secret: PrivateKeyDer<'static>,
}

impl Identity {
    pub fn load(files: &IdentityFiles) -> Result<Self, CredentialError> {
        let file = &files.certificate;
        let bytes = read(file)?;
        let (chain, secret) = match &files.key {
            Some(key_file) => (certificates(file, &bytes)?, pem_key(key_file, &read(key_file)?)?),
            None if is_der(&bytes) => pkcs12(files, &bytes)?,
            None => (certificates(file, &bytes)?, pem_key(file, &bytes)?),
        };
        let key = certified(file, chain, &secret)?;
        let leaf = key.end_entity_cert().map_err(|error| wrong(file, error))?;
        let (_, leaf) = x509_parser::parse_x509_certificate(leaf).map_err(|error| wrong(file, error))?;
        let time =
            |time: x509_parser::time::ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        let (subject, validity) = (leaf.subject().to_string(), leaf.validity().clone());
        let (not_before, not_after) = (time(validity.not_before), time(validity.not_after));
        Ok(Self { file: file.clone(), subject, not_before, not_after, key: Arc::new(key), secret })
    }

    pub fn signer(&self) -> Result<Signer, CredentialError> {
        Signer::new(&self.key.cert[0], self.secret.secret_der()).map_err(|error| wrong(&self.file, error))
    }

    pub fn check_validity(&self, now: Timestamp) -> Result<(), CredentialError> {
        if now > self.not_after {
            let cause = format!(
                "the certificate expired on {}; replace this file with the renewed one",
                time::display(self.not_after)
            );
            return Err(wrong(&self.file, cause));
        }
        if now < self.not_before {
            let cause =
                format!("the certificate is not valid until {}; use the current one", time::display(self.not_before));
            return Err(wrong(&self.file, cause));
        }
        Ok(())
    }
}

/// One for each certificate in the file.
pub fn verifiers(file: &Path) -> Result<Vec<Verifier>, CredentialError> {
    certificates(file, &read(file)?)?.iter().map(|one| Verifier::new(one).map_err(|error| wrong(file, error))).collect()
}

pub fn client_verifier(ca: &Path) -> Result<Arc<dyn ClientCertVerifier>, CredentialError> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    WebPkiClientVerifier::builder_with_provider(roots(Some(ca))?.into(), provider)
        .build()
        .map_err(|error| wrong(ca, error))
}

pub fn client_config(ca: Option<&Path>, identity: Option<&Identity>) -> Result<ClientConfig, CredentialError> {
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_root_certificates(roots(ca)?);
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.key.clone()))),
        None => builder.with_no_client_auth(),
    })
}

fn roots(ca: Option<&Path>) -> Result<RootCertStore, CredentialError> {
    let mut roots = RootCertStore::empty();
    match ca {
        Some(ca) => certificates(ca, &read(ca)?)?
            .into_iter()
            .try_for_each(|one| roots.add(one))
            .map_err(|error| wrong(ca, error))?,
        None => _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
    }
    Ok(roots)
}

/// A chain may list the authority first, so the key says which certificate is the party's own.
fn certified(
    file: &Path,
    mut chain: Vec<CertificateDer<'static>>,
    key: &PrivateKeyDer,
) -> Result<CertifiedKey, CredentialError> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    for index in 0..chain.len() {
        chain.swap(0, index);
        match CertifiedKey::from_der(chain.clone(), key.clone_key(), &provider) {
            Ok(certified) => return Ok(certified),
            Err(rustls::Error::InconsistentKeys(_)) => {}
            Err(rustls::Error::InvalidCertificate(error)) => {
                return Err(wrong(
                    file,
                    format!("the certificate cannot be used ({error}); it must be X.509 version 3"),
                ));
            }
            Err(error) => {
                return Err(wrong(file, format!("the key cannot be used ({error}); RSA needs 2048 bits or more")));
            }
        }
    }
    Err(wrong(file, "the private key belongs to another certificate; use the matching pair"))
}

fn pkcs12(
    files: &IdentityFiles,
    bytes: &[u8],
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), CredentialError> {
    let file = &files.certificate;
    let password = files.password.as_ref().map(|password| password.reveal()).transpose();
    let password = password.map_err(|cause| wrong(file, format!("there is no password for it: {cause}")))?;
    let store = KeyStore::from_pkcs12(bytes, password.as_deref().unwrap_or_default(), Pkcs12ImportPolicy::Strict);
    let store = store.map_err(|error| match error {
        p12_keystore::error::Error::MacError(_) if password.is_none() => {
            wrong(file, "it needs a password; set password_env to the variable that holds it")
        }
        p12_keystore::error::Error::MacError(_) => {
            wrong(file, "the password is wrong; check the variable or file that holds it")
        }
        other => wrong(
            file,
            format!("it cannot be read as PKCS#12 ({other}); export it again with AES encryption, or as PEM"),
        ),
    })?;
    let (_, entry) = store
        .private_key_chain()
        .ok_or_else(|| wrong(file, "it holds no certificate with a private key; export both"))?;
    let chain = entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
    Ok((chain, PrivatePkcs8KeyDer::from(entry.key().as_der().to_vec()).into()))
}

fn certificates(file: &Path, bytes: &[u8]) -> Result<Vec<CertificateDer<'static>>, CredentialError> {
    if is_der(bytes) {
        return Ok(vec![bytes.to_vec().into()]);
    }
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem_text(file, bytes)?.as_bytes()).collect();
    found
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or_else(|| wrong(file, "it holds no certificate; one starts with BEGIN CERTIFICATE"))
}

fn pem_key(file: &Path, bytes: &[u8]) -> Result<PrivateKeyDer<'static>, CredentialError> {
    let text = pem_text(file, bytes)?;
    if text.contains("ENCRYPTED") {
        return Err(wrong(
            file,
            "an encrypted PEM key is not supported; use PKCS#12, or decrypt it with `openssl pkey`",
        ));
    }
    PrivateKeyDer::from_pem_slice(text.as_bytes())
        .map_err(|_| wrong(file, "it holds no private key; set `key` to the PEM file that does"))
}

fn pem_text<'a>(file: &Path, bytes: &'a [u8]) -> Result<std::borrow::Cow<'a, str>, CredentialError> {
    edsn_schemas::decode_text(bytes).map_err(|_| wrong(file, "it is not a PEM file"))
}

/// Binary certificates and PKCS#12 files both open with a long ASN.1 sequence.
fn is_der(bytes: &[u8]) -> bool {
    matches!(bytes, [0x30, 0x80..=0x84, ..])
}

fn read(file: &Path) -> Result<Vec<u8>, CredentialError> {
    std::fs::read(file).map_err(|error| wrong(file, format!("{error}; check its path in the configuration")))
}

fn wrong(file: &Path, cause: impl ToString) -> CredentialError {
    CredentialError::File { file: file.to_owned(), cause: cause.to_string() }
}
