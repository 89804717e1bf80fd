//! The keys of `gateway.toml`. All are optional here, because the environment may supply them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use edsn_schemas::signature::Algorithm;
use edsn_schemas::{FaultCode, MAX_DOCUMENT_BYTES, PartyId, Role};
use serde::Deserialize;
use url::Url;

use super::soap::SoapSection;
use super::target::TargetSection;
use crate::model::{ClosedHours, FaultAction, Name, Rate};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigFile {
    pub store: Option<String>,
    pub store_password_env: Option<String>,
    pub store_password_file: Option<PathBuf>,
    pub schemas: Option<PathBuf>,
    pub profiles: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub time_zone: Option<String>,
    pub handle_responses_without_dependencies_as_error: bool,
    pub tls: Option<IdentitySection>,
    pub soap: Option<SoapSection>,
    pub retention: RetentionSection,
    pub lease: Option<Period>,
    pub stop_grace: Option<Period>,
    pub party: Option<PartySection>,
    pub parties: BTreeMap<Name, PartySection>,
    pub hub: HubSection,
    pub services: BTreeMap<String, HubSection>,
    pub targets: BTreeMap<Name, TargetSection>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PartySection {
    pub id: Option<PartyId>,
    pub role: Option<Role>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub password_env: Option<String>,
    pub password_file: Option<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct IdentitySection {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub password_env: Option<String>,
    pub password_file: Option<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RetentionSection {
    pub finished: Option<Period>,
    pub keys: Option<Period>,
}

/// `[hub]`, or a `[services.NAME]` that overrides it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct HubSection {
    pub url: Option<HttpUrl>,
    pub test_url: Option<HttpUrl>,
    pub ca: Option<PathBuf>,
    pub proxy: Option<ProxyUrl>,
    pub proxy_password_env: Option<String>,
    pub timeout: Option<Period>,
    pub retry: RetrySection,
    pub concurrency: Option<NonZeroU16>,
    pub rate: Option<Rate>,
    pub closed: Option<ClosedHours>,
    pub replay_window: Option<Period>,
    pub max_reply_bytes: Option<ReplyLimit>,
    pub idempotent: Option<bool>,
    pub faults: BTreeMap<FaultKey, FaultAction>,
    pub polls: Option<Vec<String>>,
    pub reads: Option<Vec<String>>,
    pub path: Option<UrlPath>,
    pub wsdl: Option<PathBuf>,
    pub signature: Option<SignatureSettings>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureSettings {
    #[serde(default)]
    pub algorithm: Algorithm,
    /// Holds each certificate with which replies may be signed.
    #[serde(default)]
    pub hub_certificate: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RetrySection {
    pub first: Option<Period>,
    pub max: Option<Period>,
}

/// A duration above zero and up to a hundred years, such as `30s`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period(Duration);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HttpUrl(pub Url);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ProxyUrl(pub Url);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct UrlPath(pub String);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct FaultKey(pub FaultCode);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "usize")]
pub(super) struct ReplyLimit(pub usize);

impl TryFrom<usize> for ReplyLimit {
    type Error = String;

    fn try_from(bytes: usize) -> Result<Self, String> {
        let advice = || format!("no document over 16 MiB can be read; give a number from 1 to {MAX_DOCUMENT_BYTES}");
        (1..=MAX_DOCUMENT_BYTES).contains(&bytes).then_some(Self(bytes)).ok_or_else(advice)
    }
}

impl PartySection {
    /// Serde cannot flatten one section into another and still refuse unknown keys.
    pub fn identity(&self) -> IdentitySection {
        let Self { certificate, key, password_env, password_file, .. } = self.clone();
        IdentitySection { certificate, key, password_env, password_file }
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let sensible = |duration: &Duration| !duration.is_zero() && duration.as_secs() < 100 * 366 * 86_400;
        let duration = humantime::parse_duration(&text).ok().filter(sensible);
        duration
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a duration above zero; write it like \"30s\" or \"5m\""))
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        humantime::format_duration(period.0).to_string()
    }
}

impl From<Period> for Duration {
    fn from(period: Period) -> Self {
        period.0
    }
}

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match Url::parse(&text) {
            Ok(url) if url.password().is_some() => {
                Err("a URL may not hold a password; secrets come from the environment")
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err("this is not a URL; write it like \"https://host:port\""),
        }
    }
}

impl TryFrom<String> for ProxyUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let HttpUrl(url) = text.try_into()?;
        (url.scheme() == "http")
            .then_some(Self(url))
            .ok_or("a proxy is reached over plain HTTP; write \"http://host:port\"")
    }
}

impl TryFrom<String> for UrlPath {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = text.starts_with('/') && text.parse::<http::uri::PathAndQuery>().is_ok();
        valid.then_some(Self(text)).ok_or("this is not a URL's path; start it with / and write a space as %20")
    }
}

impl TryFrom<String> for FaultKey {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}
