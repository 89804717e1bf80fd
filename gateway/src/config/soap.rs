//! `[soap]`: the SOAP front.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::file::{IdentitySection, Period};
use super::source::{ConfigError, Source};
use super::{IdentityFiles, listener_identity};

#[derive(Clone)]
pub struct SoapFront {
    pub listen: SocketAddr,
    pub wait: Duration,
    pub tls: Option<IdentityFiles>,
    /// With it, a client needs a certificate from this authority that names its sender.
    pub client_ca: Option<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SoapSection {
    listen: Option<SocketAddr>,
    wait: Option<Period>,
    tls: Option<IdentitySection>,
    client_ca: Option<PathBuf>,
}

impl SoapSection {
    /// `shared` is the API's certificate, which serves where clients must show theirs and the front has none.
    pub(super) fn resolve(self, source: &Source, shared: Option<&IdentityFiles>) -> Result<SoapFront, ConfigError> {
        let listen = self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 8601).into());
        let own = self.tls.map(|section| listener_identity(source, &["soap", "tls"], &section)).transpose()?;
        let tls = own.or(shared.filter(|_| self.client_ca.is_some()).cloned());
        if !listen.ip().is_loopback() && (tls.is_none() || self.client_ca.is_none()) {
            let advice = "anyone on the network could send as your party; add `tls` and `client_ca`, or use 127.0.0.1";
            return Err(source.error(&["soap", "listen"], advice));
        }
        if self.client_ca.is_some() && tls.is_none() {
            return Err(source.error(&["soap", "client_ca"], "a client shows its certificate over TLS; add `tls`"));
        }
        let wait = self.wait.map_or(Duration::from_secs(50), Into::into);
        Ok(SoapFront { listen, wait, tls, client_ca: self.client_ca.map(|file| source.path(&file)) })
    }
}
