//! The settings of one service: its own section, over what EDSN says of it, over `[hub]`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use edsn_schemas::MAX_DOCUMENT_BYTES;
use edsn_simulator::Script;
use url::Url;

use super::Config;
use super::file::{ConfigFile, HttpUrl, HubSection, SignatureSettings};
use super::secret::Secret;
use super::source::ConfigError;
use crate::model::{Backoff, Pace, RetryPolicy, Target};

/// Short enough to watch a scripted time-out pass.
const SCRIPTED_TIMEOUT: Duration = Duration::from_millis(1500);
const UNSCRIPTED_TIMEOUT: Duration = Duration::from_secs(30);

static EDSN_RULES: LazyLock<ConfigFile> =
    LazyLock::new(|| toml::from_str(include_str!("edsn_rules.toml")).expect("the built-in rules are valid"));

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceSettings {
    pub url: Option<Url>,
    /// Whether the embedded simulator is the hub. It has no `url` until it is started.
    pub simulated: bool,
    /// `None` means the system's authorities.
    pub ca: Option<PathBuf>,
    pub proxy: Option<Url>,
    pub proxy_password: Option<Secret>,
    pub timeout: Duration,
    pub concurrency: usize,
    pub max_reply_bytes: usize,
    pub signature: Option<SignatureSettings>,
    pub policy: RetryPolicy,
    pub pace: Pace,
}

impl Config {
    /// For live traffic.
    pub fn service(&self, name: &str) -> ServiceSettings {
        self.service_for(name, Target::Live)
    }

    pub fn service_for(&self, name: &str, target: Target) -> ServiceSettings {
        let layers = [
            section(&self.services, name),
            section(&EDSN_RULES.services, name),
            Some(&self.hub),
            Some(&EDSN_RULES.hub),
        ];
        let layers = || layers.iter().flatten();
        let period = |key: fn(&HubSection) -> Option<super::file::Period>, seconds| {
            layers().find_map(|layer| key(layer)).map_or(Duration::from_secs(seconds), Into::into)
        };
        let first = period(|layer| layer.retry.first, 5);
        let address =
            |layer: &&HubSection| if target == Target::Test { layer.test_url.clone() } else { layer.url.clone() };
        let settings = ServiceSettings {
            url: layers().find_map(address).map(|url| url.0),
            simulated: false,
            ca: layers().find_map(|layer| layer.ca.as_deref()).map(|ca| self.source.path(ca)),
            proxy: layers().find_map(|layer| layer.proxy.clone()).map(|url| url.0),
            proxy_password: layers().find_map(|layer| layer.proxy_password_env.clone()).map(Secret::Variable),
            timeout: period(|layer| layer.timeout, 120),
            concurrency: layers().find_map(|layer| layer.concurrency).map_or(16, |count| count.get().into()),
            max_reply_bytes: layers()
                .find_map(|layer| layer.max_reply_bytes)
                .map_or(MAX_DOCUMENT_BYTES, |limit| limit.0),
            signature: layers().find_map(|layer| layer.signature.clone()).map(|signature| SignatureSettings {
                hub_certificate: self.source.path(&signature.hub_certificate),
                ..signature
            }),
            pace: Pace {
                party: self.hub.rate,
                service: section(&self.services, name).and_then(|own| own.rate),
                closed: layers()
                    .find_map(|layer| layer.closed.clone())
                    .filter(|_| target == Target::Live)
                    .unwrap_or_default(),
            },
            policy: RetryPolicy {
                idempotent: layers().find_map(|layer| layer.idempotent).unwrap_or(true),
                faults: layers().rev().flat_map(|layer| &layer.faults).map(|(key, action)| (key.0, *action)).collect(),
                backoff: Backoff { first, max: period(|layer| layer.retry.max, 300).max(first) },
                replay_window: period(|layer| layer.replay_window, 24 * 3600),
            },
        };
        let mut settings = match &self.simulation {
            Some(script) if *script != Script::default() => settings.simulated(SCRIPTED_TIMEOUT),
            None if target == Target::Live || settings.url.is_some() => settings,
            _ => settings.simulated(UNSCRIPTED_TIMEOUT),
        };
        if self.rehearsal.is_some() {
            // One at a time and without pauses, so that the script's steps meet the same requests.
            (settings.concurrency, settings.policy.backoff) =
                (1, Backoff { first: Duration::ZERO, max: Duration::ZERO });
        }
        settings
    }

    /// Whether an operation is known to change nothing.
    pub fn only_reads(&self, service: &str, operation: &str) -> bool {
        let layers = [&self.services, &EDSN_RULES.services];
        let reads = layers.into_iter().find_map(|sections| section(sections, service)?.reads.as_ref());
        reads.is_some_and(|reads| reads.iter().any(|name| name.eq_ignore_ascii_case(operation)))
    }

    /// The host and port that a service's live traffic goes to.
    pub fn hub_address(&self, service: &str) -> Option<String> {
        let own = section(&self.services, service).and_then(|own| own.url.as_ref());
        let HttpUrl(url) = own.or(self.hub.url.as_ref()).filter(|_| self.simulation.is_none())?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    }

    pub fn missing_url(&self) -> ConfigError {
        self.source.error(&["hub"], "the hub's address is not set; add url = \"https://...\" under [hub]")
    }
}

impl ServiceSettings {
    /// The same rules, against a simulator and at a pace that can be watched.
    fn simulated(mut self, timeout: Duration) -> Self {
        self.policy.backoff = Backoff { first: Duration::from_millis(100), max: Duration::from_secs(1) };
        self.pace = Pace::default();
        Self { url: None, simulated: true, ca: None, proxy: None, signature: None, timeout, ..self }
    }
}

fn section<'a>(sections: &'a BTreeMap<String, HubSection>, service: &str) -> Option<&'a HubSection> {
    sections.iter().find(|(name, _)| name.eq_ignore_ascii_case(service)).map(|(_, section)| section)
}
