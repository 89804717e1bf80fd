//! The configuration: `gateway.toml` and the environment, resolved into settings.

mod credentials;
mod file;
mod location;
mod postgres;
mod secret;
mod server_certificate;
mod service;
mod soap;
mod source;
mod target;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use credentials::{CredentialError, Identity, RENEWAL_NOTICE, client_config, client_verifier, verifiers};
use edsn_schemas::{Catalogue, Party};
use edsn_simulator::Script;
use file::{ConfigFile, HubSection, IdentitySection, PartySection, RetentionSection};
pub use file::{HttpUrl, Period, SignatureSettings};
use jiff::tz::TimeZone;
pub use location::Location;
pub use postgres::{PostgresAddress, postgres_cause};
pub use secret::Secret;
pub use server_certificate::{causes, certificate_flaw, tls_error};
pub use service::ServiceSettings;
pub use soap::SoapFront;
use source::Source;
pub use source::{ConfigError, line_at, toml_problem};
pub use target::OneOrMore;
pub use target::{ClientAuth, HeaderSource, OAuth2Keys, SignKeys, Target, is_loopback};

use crate::model::{Name, time};

/// The commented configuration that `init` writes.
pub const TEMPLATE: &str = include_str!("gateway.toml");
pub const DEFAULT_FILE: &str = "gateway.toml";

const KEYS_KEPT_FOR: Duration = Duration::from_secs(2 * 366 * 86_400);

pub struct Config {
    pub store: Location,
    pub lease: Duration,
    pub stop_grace: Duration,
    pub parties: BTreeMap<Name, PartySettings>,
    pub profiles: PathBuf,
    pub targets: BTreeMap<Name, Target>,
    pub listen: SocketAddr,
    pub time_zone: TimeZone,
    /// The listener's certificate.
    pub tls: Option<IdentityFiles>,
    pub soap: Option<SoapFront>,
    /// `None` keeps everything.
    pub retention: Option<Retention>,
    pub handle_responses_without_dependencies_as_error: bool,
    /// With `--simulate`: the script of the simulator that takes the place of the hub.
    pub simulation: Option<Script>,
    /// While a profile is tried out: the time that it starts at. The simulator is then the same in each run.
    pub rehearsal: Option<jiff::Timestamp>,
    source: Source,
    pub schemas: Option<PathBuf>,
    hub: HubSection,
    services: BTreeMap<String, HubSection>,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// For tasks and jobs, with their messages.
    pub finished: Duration,
    /// For keys, processes with their CorrelationIDs, and the record of operators' actions.
    pub keys: Duration,
}

#[derive(Clone, Debug)]
pub struct PartySettings {
    pub party: Party,
    pub identity: Option<IdentityFiles>,
}

/// A PKCS#12 file, or a PEM certificate with its key in the same or another file.
#[derive(Clone, Debug)]
pub struct IdentityFiles {
    pub certificate: PathBuf,
    pub key: Option<PathBuf>,
    pub password: Option<Secret>,
}

impl Config {
    /// Reads `path`, or else `./gateway.toml` if there is one, and then the environment.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        Self::resolve(Source::read(path)?, std::env::vars_os())
    }

    /// Refuses when there is neither a file nor a setting in the environment.
    pub fn require_present(&self) -> Result<(), ConfigError> {
        self.source.require_present()
    }

    /// Paths are relative to the configuration's file.
    pub fn path(&self, path: &Path) -> PathBuf {
        self.source.path(path)
    }

    /// The bundled services, with the schemas folder over them.
    pub fn catalogue(&self) -> Result<Catalogue, ConfigError> {
        let loaded = self.schemas.as_deref().map(Catalogue::load).transpose();
        let mut catalogue =
            loaded.map_err(|error| self.source.error(&["schemas"], error))?.unwrap_or_else(Catalogue::bundled);
        for (name, section) in &self.services {
            let known = catalogue.service_names().find(|known| known.eq_ignore_ascii_case(name)).map(str::to_owned);
            match (known, &section.wsdl) {
                (Some(known), Some(wsdl)) => catalogue
                    .choose(&known, &self.source.path(wsdl))
                    .map_err(|error| self.source.error(&["services", name, "wsdl"], error))?,
                (Some(_), None) => {}
                (None, _) => {
                    _ = catalogue.service(name).map_err(|error| self.source.error(&["services", name], error))?
                }
            }
            if let Some(path) = &section.path {
                catalogue
                    .set_path(name, &path.0)
                    .map_err(|error| self.source.error(&["services", name, "path"], error))?;
            }
            if let Some(polls) = &section.polls {
                catalogue
                    .set_polls(name, polls)
                    .map_err(|error| self.source.error(&["services", name, "polls"], error))?;
            }
            for operation in section.reads.iter().flatten() {
                let found = catalogue.operation(operation, Some(name));
                found.map_err(|error| self.source.error(&["services", name, "reads"], error))?;
            }
        }
        Ok(catalogue)
    }

    /// The party of this name or EAN. Without either, `[party]` or the only one there is.
    pub fn party(&self, wanted: Option<&Name>) -> Result<(&Name, &PartySettings), ConfigError> {
        let only = |matches: &dyn Fn(&PartySettings) -> bool| {
            let mut found = self.parties.iter().filter(|(_, settings)| matches(settings));
            found.next().filter(|_| found.next().is_none())
        };
        let found = match wanted {
            Some(name) => {
                self.parties.get_key_value(name).or_else(|| only(&|one| one.party.id.as_str() == name.as_str()))
            }
            None => self.parties.get_key_value(&Name::default_party()).or_else(|| only(&|_| true)),
        };
        found.ok_or_else(|| {
            let known = self.parties.keys().map(Name::as_str).collect::<Vec<_>>().join(", ");
            let cause = match wanted {
                _ if known.is_empty() => "there is no party; add [party] with your id and role".to_owned(),
                Some(name) => format!("there is no party {name}; use one of: {known}"),
                None => format!("there is no [party]; name one of: {known}"),
            };
            self.source.error(&[], cause)
        })
    }

    /// Gives commands that send nothing real a sender when none is configured.
    pub fn assume_example_party(&mut self) {
        if self.parties.is_empty() {
            self.parties.insert(Name::default_party(), PartySettings { party: Party::example(), identity: None });
        }
    }

    fn resolve(mut source: Source, environment: impl source::Environment) -> Result<Self, ConfigError> {
        let file: ConfigFile = source.parse(environment)?;
        for (key, given) in [
            ("path", file.hub.path.is_some()),
            ("wsdl", file.hub.wsdl.is_some()),
            ("polls", file.hub.polls.is_some()),
            ("reads", file.hub.reads.is_some()),
        ] {
            if given {
                return Err(source.error(&["hub", key], "this key belongs under [services.NAME]"));
            }
        }
        for (name, section) in
            file.services.iter().map(|(name, own)| (vec!["services", name], own)).chain([(vec!["hub"], &file.hub)])
        {
            if section.signature.as_ref().is_some_and(|signature| signature.hub_certificate == Path::new("")) {
                let advice = "replies could not be checked; add hub_certificate = \"FILE\"";
                return Err(source.error(&[&name[..], &["signature"]].concat(), advice));
            }
        }
        let sections = || file.services.values().chain([&file.hub]);
        if sections().any(|one| one.test_url.is_some() && sections().any(|other| other.url == one.test_url)) {
            return Err(
                source.error(&["hub", "test_url"], "test jobs would reach the real hub; give another address, or none")
            );
        }
        let mut parties = BTreeMap::new();
        if let Some(section) = &file.party {
            parties.insert(Name::default_party(), party_settings(&source, &["party"], section)?);
        }
        for (name, section) in &file.parties {
            let place = ["parties", name.as_str()];
            if parties.insert(name.clone(), party_settings(&source, &place, section)?).is_some() {
                return Err(source.error(&place, "[party] already has this name; choose another"));
            }
        }
        let time_zone = time::zone(file.time_zone.as_deref().unwrap_or(time::MARKET_ZONE)).ok_or_else(|| {
            source.error(&["time_zone"], "this zone is unknown; use a name such as Europe/Amsterdam or UTC")
        })?;
        let tls = file.tls.as_ref().map(|section| listener_identity(&source, &["tls"], section)).transpose()?;
        let store = store_location(&source, &file)?;
        let target =
            |(name, section): (Name, target::TargetSection)| Ok((name.clone(), section.resolve(&name, &source)?));
        Ok(Self {
            store,
            targets: file.targets.into_iter().map(target).collect::<Result<_, ConfigError>>()?,
            time_zone,
            soap: file.soap.map(|section| section.resolve(&source, tls.as_ref())).transpose()?,
            tls,
            retention: retention(&source, &file.retention)?,
            lease: file.lease.map_or(Duration::from_secs(10), Into::into),
            stop_grace: file.stop_grace.map_or(Duration::from_secs(10), Into::into),
            parties,
            profiles: source.path(file.profiles.as_deref().unwrap_or(Path::new("profiles"))),
            listen: file.listen.unwrap_or((Ipv4Addr::LOCALHOST, 8600).into()),
            handle_responses_without_dependencies_as_error: file.handle_responses_without_dependencies_as_error,
            simulation: None,
            rehearsal: None,
            schemas: file.schemas.map(|folder| source.path(&folder)),
            hub: file.hub,
            services: file.services,
            source,
        })
    }
}

fn store_location(source: &Source, file: &ConfigFile) -> Result<Location, ConfigError> {
    let given = file.store.as_deref().unwrap_or("gateway.db");
    if !given.contains("://") {
        return Ok(Location::File(source.path(Path::new(given))));
    }
    let password_file = file.store_password_file.as_deref().map(|file| source.path(file));
    let password = Secret::from_keys(file.store_password_env.clone(), password_file);
    let address = PostgresAddress::parse(given, password, |path| source.path(path));
    Ok(Location::Postgres(address.map_err(|cause| source.error(&["store"], cause))?.into()))
}

fn retention(source: &Source, section: &RetentionSection) -> Result<Option<Retention>, ConfigError> {
    let finished = section.finished.map(Duration::from);
    let keys = section.keys.map_or(finished.unwrap_or_default().max(KEYS_KEPT_FOR), Into::into);
    if section.keys.is_some() && finished.is_none_or(|finished| finished > keys) {
        return Err(source.error(&["retention"], "keys must outlast finished work; set `finished` to a shorter time"));
    }
    Ok(finished.map(|finished| Retention { finished, keys }))
}

fn listener_identity(source: &Source, place: &[&str], section: &IdentitySection) -> Result<IdentityFiles, ConfigError> {
    identity_files(source, place, section)?.ok_or_else(|| source.error(place, "add certificate = \"FILE\""))
}

fn party_settings(source: &Source, place: &[&str], section: &PartySection) -> Result<PartySettings, ConfigError> {
    let (Some(id), Some(role)) = (section.id.clone(), section.role.clone()) else {
        return Err(source.error(place, "a party needs an id (its EAN) and a role, such as \"DDQ_O\""));
    };
    Ok(PartySettings { party: Party { id, role }, identity: identity_files(source, place, &section.identity())? })
}

fn identity_files(
    source: &Source,
    place: &[&str],
    section: &IdentitySection,
) -> Result<Option<IdentityFiles>, ConfigError> {
    let path = |file: &Option<PathBuf>| file.as_deref().map(|file| source.path(file));
    let (key, password) =
        (path(&section.key), Secret::from_keys(section.password_env.clone(), path(&section.password_file)));
    match path(&section.certificate) {
        None if key.is_some() || password.is_some() => {
            Err(source.error(place, "there is a key or password but no certificate; add certificate = \"FILE\""))
        }
        certificate => Ok(certificate.map(|certificate| IdentityFiles { certificate, key, password })),
    }
}

#[cfg(test)]
impl Config {
    pub fn from_text(text: &str, environment: &[(&str, &str)]) -> Result<Self, ConfigError> {
        let environment = environment.iter().map(|(name, value)| (name.into(), value.into()));
        Self::resolve(Source::new("conf/gateway.toml".into(), Some(text.into())), environment)
    }
}

#[cfg(test)]
mod tests {
    use edsn_schemas::FaultCode;

    use super::*;
    use crate::model::FaultAction;

    fn refusal(text: &str, environment: &[(&str, &str)]) -> String {
        Config::from_text(text, environment).and_then(|config| config.catalogue()).unwrap_err().to_string()
    }

    #[test]
    fn the_commented_defaults_are_the_real_ones() {
        let defaults =
            TEMPLATE.lines().map(|line| line.strip_prefix("# ").filter(|_| line.ends_with("default")).unwrap_or(line));
        let explicit = Config::from_text(&defaults.collect::<Vec<_>>().join("\n"), &[]).unwrap();
        let implicit = Config::from_text(TEMPLATE, &[]).unwrap();
        assert!(explicit.hub.timeout.is_some() && implicit.hub.timeout.is_none());
        assert_eq!(explicit.service("MoveIn"), implicit.service("MoveIn"));
        assert_eq!(
            (explicit.store, explicit.lease, explicit.stop_grace, explicit.listen),
            (implicit.store, implicit.lease, implicit.stop_grace, implicit.listen)
        );
    }

    #[test]
    fn a_service_overrides_its_own_defaults_which_override_the_hub() {
        let text = "[hub]\nretry = { first = '1s' }\n[services.p4]\nfaults = { 1 = 'retry-same-id' }";
        let config = Config::from_text(text, &[]).unwrap();
        let p4 = config.service("P4");
        assert_eq!(p4.policy.faults[&FaultCode(1)], FaultAction::RetrySameId);
        assert_eq!(p4.policy.faults[&FaultCode(3)], FaultAction::Error);
        assert_eq!((p4.policy.idempotent, p4.policy.backoff.first.as_secs()), (false, 300));
        assert_eq!(config.service("MoveIn").policy.backoff.first.as_secs(), 1);
    }

    #[test]
    fn the_environment_sets_text_numbers_and_services() {
        let environment = [
            ("EDSN_GATEWAY__PARTY__ID", "8719999000015"),
            ("EDSN_GATEWAY__PARTY__ROLE", "ddq_o"),
            ("EDSN_GATEWAY__SERVICES__MOVEIN__CONCURRENCY", "3"),
        ];
        let config = Config::from_text("[services.MoveIn]\ntimeout = '7s'", &environment).unwrap();
        assert_eq!(config.party(None).unwrap().1.party, Party::example());
        assert_eq!((config.service("MoveIn").concurrency, config.service("MoveIn").timeout.as_secs()), (3, 7));
    }

    #[test]
    fn errors_point_at_their_line_or_variable() {
        assert!(refusal("[hub]\ntimout = '1s'", &[]).starts_with("conf/gateway.toml:2: unknown field `timout`"));
        assert!(refusal("\n\n[services.MoveInn]", &[]).starts_with("conf/gateway.toml:3: services.MoveInn: "));
        assert!(refusal("", &[("EDSN_GATEWAY__HUB__TIMEOUT", "soon")]).starts_with("EDSN_GATEWAY__HUB__TIMEOUT: "));
        assert!(!refusal("[hub]\nurl = 'https://me:secret@hub'", &[]).contains("me:secret"));
    }
}
