//! The keys by which a server is known. No other is ever trusted.

use std::path::PathBuf;

use russh::client::Handler;
use russh::keys::known_hosts::known_host_keys_path;
use russh::keys::ssh_key::Fingerprint;
use russh::keys::{Algorithm, HashAlg, PublicKey, PublicKeyOrCertificate, parse_public_key_base64};

use crate::config::OneOrMore;
use crate::connectors::endpoint::Endpoint;
use crate::model::Problem;
use crate::profiles::{Loader, Section};

pub struct HostKeys {
    pinned: Vec<Pin>,
    known_hosts: Option<PathBuf>,
}

#[derive(Clone)]
enum Pin {
    Key(PublicKey),
    Fingerprint(Fingerprint),
}

/// Judges the server of one connection.
pub struct Verifier(Vec<Pin>);

#[derive(Debug)]
pub enum Refusal {
    Stranger(Box<PublicKey>),
    Protocol(russh::Error),
}

impl HostKeys {
    pub fn parse(section: &mut Section, loader: &Loader) -> Result<Self, Problem> {
        let mut pinned = Vec::new();
        if let Some(given) = section.take::<OneOrMore>("host_key")? {
            let advice = "this is no host key; write it like \"ssh-ed25519 AAAA...\", or leave it out and let \
                          the refusal print it";
            let lines = match &given.value {
                OneOrMore::One(line) => std::slice::from_ref(line),
                OneOrMore::More(lines) => lines,
            };
            for line in lines {
                pinned.push(line.split_whitespace().find_map(Pin::read).ok_or_else(|| given.problem(advice))?);
            }
        }
        Ok(Self { pinned, known_hosts: section.get::<PathBuf>("known_hosts")?.map(|file| loader.path(file)) })
    }

    /// The file is read each time, so that adding a line needs no restart.
    pub fn verifier(&self, endpoint: &Endpoint) -> Result<Verifier, String> {
        let Some(file) = &self.known_hosts else { return Ok(Verifier(self.pinned.clone())) };
        let listed = known_host_keys_path(endpoint.host(), endpoint.port, file)
            .map_err(|error| format!("{}: this host's line cannot be read ({error}); correct it", file.display()))?;
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let revoked = text.lines().filter(|line| line.starts_with("@revoked")).flat_map(str::split_whitespace);
        let revoked: Vec<_> = revoked.filter_map(Pin::read).collect();
        let trusted = listed.into_iter().map(|(_, key)| key).filter(|key| !revoked.iter().any(|pin| pin.fits(key)));
        Ok(Verifier(trusted.map(Pin::Key).chain(self.pinned.clone()).collect()))
    }

    /// Ends with the line to add.
    pub fn advice(&self, endpoint: &Endpoint, key: &PublicKey, knows_others: bool) -> String {
        let (fingerprint, key) = (key.fingerprint(HashAlg::Sha256), key.to_openssh().unwrap_or_default());
        let what = if knows_others { "has changed, so this may be another server" } else { "is not known" };
        let addition = match (&self.known_hosts, endpoint.host(), endpoint.port) {
            (None, ..) => format!("beside its url: host_key = \"{}\"", key.trim()),
            (Some(file), host, 22) => format!("to {}: {host} {}", file.display(), key.trim()),
            (Some(file), host, port) => format!("to {}: [{host}]:{port} {}", file.display(), key.trim()),
        };
        format!("its host key {what}; ask its owner whether {fingerprint} is right, and then add this line {addition}")
    }
}

impl Verifier {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A server has a key of each kind, and shows the first that is asked for.
    pub fn knows_kind(&self, kind: &Algorithm) -> bool {
        let is_kind = |own: Algorithm| own == *kind || (own.is_rsa() && kind.clone().is_rsa());
        self.0.iter().any(|pin| matches!(pin, Pin::Key(key) if is_kind(key.algorithm())))
    }
}

impl Handler for Verifier {
    type Error = Refusal;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Refusal> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        if self.0.iter().any(|pin| pin.fits(key)) { Ok(true) } else { Err(Refusal::Stranger(key.clone().into())) }
    }
}

impl From<russh::Error> for Refusal {
    fn from(error: russh::Error) -> Self {
        Self::Protocol(error)
    }
}

impl Pin {
    fn read(word: &str) -> Option<Self> {
        word.parse().ok().map(Self::Fingerprint).or_else(|| parse_public_key_base64(word).ok().map(Self::Key))
    }

    fn fits(&self, key: &PublicKey) -> bool {
        match self {
            Self::Key(own) => own.key_data() == key.key_data(),
            Self::Fingerprint(own) => *own == key.fingerprint(own.algorithm()),
        }
    }
}
