//! The settings of one service: its own section, over what EDSN says of it, over `[hub]`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use edsn_schemas::{FaultCode, MAX_DOCUMENT_BYTES};
use edsn_simulator::Script;
use serde::Deserialize;
use url::Url;

use super::file::{ConfigFile, HubSection};
use super::{Config, ConfigError, SignatureSettings};
use crate::secret::Secret;
use crate::store::Target;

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
    /// `None` means the WSDL's.
    pub path: Option<String>,
    /// `None` means the system's authorities.
    pub ca: Option<PathBuf>,
    pub proxy: Option<Url>,
    pub proxy_password: Option<Secret>,
    pub timeout: Duration,
    pub concurrency: usize,
    pub max_reply_bytes: usize,
    pub signature: Option<SignatureSettings>,
    pub policy: RetryPolicy,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RetryPolicy {
    /// Whether the hub answers a MessageID that it has processed with the stored reply.
    pub idempotent: bool,
    pub faults: BTreeMap<FaultCode, FaultAction>,
    pub backoff: Backoff,
    /// How long the hub is trusted to remember a MessageID.
    pub replay_window: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultAction {
    RetryNewId,
    RetrySameId,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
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
            path: layers().find_map(|layer| layer.path.clone()).map(|path| path.0),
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
            policy: RetryPolicy {
                idempotent: layers().find_map(|layer| layer.idempotent).unwrap_or(true),
                faults: layers().rev().flat_map(|layer| &layer.faults).map(|(key, action)| (key.0, *action)).collect(),
                backoff: Backoff { first, max: period(|layer| layer.retry.max, 300).max(first) },
                replay_window: period(|layer| layer.replay_window, 24 * 3600),
            },
        };
        match &self.simulation {
            Some(script) if *script != Script::default() => settings.simulated(SCRIPTED_TIMEOUT),
            None if target == Target::Live || settings.url.is_some() => settings,
            _ => settings.simulated(UNSCRIPTED_TIMEOUT),
        }
    }

    pub fn missing_url(&self) -> ConfigError {
        self.source.error(&["hub"], "the hub's address is not set; add url = \"https://...\" under [hub]")
    }
}

impl ServiceSettings {
    /// The same rules, against a simulator and at a pace that can be watched.
    fn simulated(mut self, timeout: Duration) -> Self {
        self.policy.backoff = Backoff { first: Duration::from_millis(100), max: Duration::from_secs(1) };
        Self { url: None, simulated: true, path: None, ca: None, proxy: None, signature: None, timeout, ..self }
    }
}

impl Backoff {
    /// The wait after the `failures`-th failure: doubling, with `jitter` from 0 to 1, and always
    /// between `first` and `max`.
    pub fn delay(self, failures: u32, jitter: f64) -> Duration {
        let longest = self.first.mul_f64(1.5).saturating_mul(1 << failures.saturating_sub(1).min(31)).min(self.max);
        longest.mul_f64((2.0 + jitter) / 3.0).clamp(self.first, self.max)
    }
}

fn section<'a>(sections: &'a BTreeMap<String, HubSection>, service: &str) -> Option<&'a HubSection> {
    sections.iter().find(|(name, _)| name.eq_ignore_ascii_case(service)).map(|(_, section)| section)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_with_jitter_up_to_its_cap() {
        let backoff = Backoff { first: Duration::from_secs(10), max: Duration::from_secs(300) };
        let range = |failures| [0.0, 1.0].map(|jitter| backoff.delay(failures, jitter).as_secs_f64().round());
        assert_eq!([range(1), range(2), range(3), range(u32::MAX)], [[10., 15.], [20., 30.], [40., 60.], [200., 300.]]);
    }
}
