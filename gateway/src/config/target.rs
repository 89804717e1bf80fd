//! `[targets.NAME]`: a back-office system's address and credentials, which inputs and routes take as their own keys.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toml::Table;
use url::Url;

use super::file::Period;
use super::source::{ConfigError, Source};
use crate::model::Name;

pub struct Target {
    pub live: Table,
    /// The same keys, with `test_url` as the `url`.
    pub test: Option<Table>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TargetSection {
    url: Option<String>,
    #[serde(skip_serializing)]
    test_url: Option<String>,
    timeout: Option<Period>,
    ca: Option<PathBuf>,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    host_key: Option<OneOrMore>,
    known_hosts: Option<PathBuf>,
    proxy: Option<String>,
    headers: Option<BTreeMap<String, HeaderSource>>,
    oauth2: Option<OAuth2Keys>,
    sign: Option<SignKeys>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth2Keys {
    pub token_url: Option<String>,
    pub client_id: Option<String>,
    pub secret_env: Option<String>,
    pub secret_file: Option<PathBuf>,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub resource: Option<String>,
    pub client_auth: ClientAuth,
}

/// Where a token request carries the client's secret.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    #[default]
    Basic,
    Post,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignKeys {
    pub secret_env: Option<String>,
    pub secret_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a header is text, { env = \"NAME\" } or { file = \"PATH\" }")]
pub enum HeaderSource {
    Text(String),
    Variable { env: String },
    File { file: PathBuf },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "give a text, or a list of texts")]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl TargetSection {
    pub(super) fn resolve(self, name: &Name, source: &Source) -> Result<Target, ConfigError> {
        let refusal = |keys: &[&str], cause: &str| source.error(&[&["targets", name.as_str()], keys].concat(), cause);
        let url = self.url.as_deref().ok_or_else(|| refusal(&[], "a target needs an address; add url = \"...\""))?;
        if self.test_url.as_deref().is_some_and(|test| test.trim_end_matches('/') == url.trim_end_matches('/')) {
            return Err(refusal(&["test_url"], "test jobs would reach the real system; give another address, or none"));
        }
        let keys = |section: &Self| Table::try_from(section).map_err(|error| refusal(&[], &error.to_string()));
        let test = self.test_url.clone().map(|url| keys(&Self { url: Some(url), ..self.clone() })).transpose()?;
        Ok(Target { live: keys(&self)?, test })
    }
}

/// Whether a URL of any scheme names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
