//! The listener's certificate, which is renewed by replacing its file.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::config::{CredentialError, Identity, IdentityFiles, client_verifier};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Renewing {
    files: IdentityFiles,
    loaded: Mutex<(Instant, Arc<CertifiedKey>)>,
}

/// With `client_ca`, only clients with a certificate from there get in.
pub fn acceptor(files: &IdentityFiles, client_ca: Option<&Path>) -> Result<TlsAcceptor, CredentialError> {
    let renewing = Renewing { files: files.clone(), loaded: Mutex::new((Instant::now(), Identity::load(files)?.key)) };
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions");
    let verifier = client_ca.map_or_else(|| Ok(WebPkiClientVerifier::no_client_auth()), client_verifier)?;
    Ok(Arc::new(config.with_client_cert_verifier(verifier).with_cert_resolver(Arc::new(renewing))).into())
}

impl ResolvesServerCert for Renewing {
    /// While the files cannot be used, as halfway through replacing a pair, the last good one serves.
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        let (checked, key) = &mut *self.loaded.lock();
        if checked.elapsed() >= CHECK_INTERVAL {
            *checked = Instant::now();
            match Identity::load(&self.files) {
                Ok(identity) => *key = identity.key,
                Err(error) => tracing::warn!("{error}"),
            }
        }
        Some(key.clone())
    }
}
