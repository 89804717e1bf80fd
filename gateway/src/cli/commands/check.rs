//! `check`: tests everything that can be tested without sending.

use std::collections::BTreeSet;

use edsn_schemas::Origin;
use jiff::Timestamp;
use serde::Serialize;

use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::config::{Identity, Location, PartySettings, RENEWAL_NOTICE};
use crate::connectors::{CONNECTORS, probe};
use crate::error::Result;
use crate::http::acceptor;
use crate::hub::HubClient;
use crate::model::{Name, counted, time};
use crate::profiles::{Loader, read_profiles};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Error,
}

struct Report {
    json: bool,
    /// Services share most settings, and each finding is worth saying once.
    said: BTreeSet<(Level, String)>,
}

pub async fn run(global: &Global) -> Result<Exit> {
    let setup = Setup::required(global)?;
    let mut report = Report { json: global.json, said: BTreeSet::new() };
    check_schemas(&setup, &mut report);
    if setup.config.parties.is_empty() {
        setup.config.party(None)?;
    }
    for (name, party) in &setup.config.parties {
        check_party(&setup, name, party, &mut report);
    }
    let front = setup.config.soap.as_ref().map(|front| ("soap.tls", front.tls.as_ref(), front.client_ca.as_deref()));
    for (name, files, client_ca) in [("tls", setup.config.tls.as_ref(), None)].into_iter().chain(front) {
        match files.map(|files| acceptor(files, client_ca).and_then(|_| Identity::load(files))) {
            Some(Ok(identity)) => check_expiry(&identity, name, &mut report),
            Some(Err(error)) => report.add(Level::Error, error),
            None => {}
        }
    }
    match setup.config.soap.as_ref().map(|front| front.listen) {
        Some(address) if address == setup.config.listen && address.port() != 0 => {
            report.add(Level::Error, format!("soap.listen: the API has {address} already; give the front another port"))
        }
        Some(address) => report.add(Level::Ok, format!("the SOAP front: {address}")),
        None => {}
    }
    let targets_work = check_targets(&setup, &mut report).await;
    check_profiles(&setup, targets_work, &mut report).await?;
    check_store(setup, &mut report).await;
    Ok(if report.said.iter().any(|(level, _)| *level == Level::Error) { Exit::Refused } else { Exit::Done })
}

async fn check_store(setup: Setup, report: &mut Report) {
    let store = setup.config.store.clone();
    match &store {
        Location::File(file) if !file.exists() => {
            return report.add(Level::Ok, format!("store: {store} will be made on first use"));
        }
        Location::Postgres(address) if address.holds_password() => {
            report.add(Level::Warning, "store: its URL holds a password; use store_password_env or store_password_file")
        }
        _ => {}
    }
    match async { setup.open().await?.require_same_hub().await }.await {
        Ok(()) => report.add(Level::Ok, format!("store: {store}")),
        Err(error) => report.add(Level::Error, error),
    }
}

fn check_schemas(setup: &Setup, report: &mut Report) {
    let (mut bundled, mut loaded) = (0, 0);
    for service in setup.catalogue.services() {
        match service {
            Ok(service) if *service.origin() == Origin::Bundled => bundled += 1,
            Ok(_) => loaded += 1,
            Err(error) => report.add(Level::Error, error),
        }
    }
    report
        .add(Level::Ok, format!("schemas: {} from the schemas folder, {bundled} bundled", counted(loaded, "service")));
}

/// A system for tests is often not running, so that is only a warning. Returns whether all others work.
async fn check_targets(setup: &Setup, report: &mut Report) -> bool {
    let sides = setup.config.targets.iter().flat_map(|(name, target)| {
        [(name, &target.live, false)].into_iter().chain(target.test.iter().map(move |keys| (name, keys, true)))
    });
    let probes = sides.map(|(name, keys, is_for_tests)| async move {
        let mut loader = Loader::new(&setup.config, &setup.catalogue, CONNECTORS);
        (name, is_for_tests, probe(name, keys, is_for_tests, &mut loader).await)
    });
    let mut all_work = true;
    for (name, is_for_tests, outcome) in futures_util::future::join_all(probes).await {
        let (level, side) = if is_for_tests { (Level::Warning, "'s test_url") } else { (Level::Error, "") };
        all_work &= is_for_tests || outcome.is_ok();
        match outcome {
            Ok(()) => report.add(Level::Ok, format!("target {name}{side}: it can be reached")),
            Err(cause) => report.add(level, format!("target {name}{side}: {cause}")),
        }
    }
    all_work
}

async fn check_profiles(setup: &Setup, targets_work: bool, report: &mut Report) -> Result<()> {
    let profiles = read_profiles(&setup.config, &setup.catalogue, CONNECTORS)?;
    let polls = Vec::from_iter(profiles.values().flatten().flat_map(|one| &one.poll).map(|(poll, _)| poll.name()));
    for (name, profile) in &profiles {
        let Ok(profile) = profile.as_ref().map_err(|problem| report.add(Level::Error, problem)) else { continue };
        let file = setup.config.profiles.join(format!("{name}.toml"));
        profile.unpolled(&polls).for_each(|problem| report.add(Level::Error, problem.in_file(file.display())));
        let routes = counted(profile.route_labels().len(), "route");
        report.add(Level::Ok, format!("profile {name}: {} input, {routes}", profile.input_type()));
        let missing = profile.secrets.iter().filter_map(|secret| secret.reveal().err());
        missing.for_each(|cause| report.add(Level::Warning, format!("profile {name}: {cause}")));
        if targets_work {
            let causes = profile.check_at_targets().await.into_iter();
            causes.for_each(|cause| report.add(Level::Error, format!("profile {name}, {cause}")));
        }
    }
    Ok(())
}

fn check_party(setup: &Setup, name: &Name, settings: &PartySettings, report: &mut Report) {
    let party = &settings.party;
    report.add(Level::Ok, format!("party {name}: {} as {}", party.id, party.role));
    party
        .id
        .check_digit_warning()
        .into_iter()
        .for_each(|warning| report.add(Level::Warning, format!("party {name}: {warning}")));
    let mut connections = Vec::new();
    for service in setup.catalogue.service_names() {
        let service_settings = setup.config.service(service);
        let simulated = service_settings.simulated;
        let connection =
            (service_settings.url, service_settings.ca, service_settings.proxy_password, service_settings.signature);
        if service == "P4" && !simulated && connection.3.is_none() && settings.identity.is_some() {
            report.add(Level::Ok, "P4 is not signed; to use it, set `signature` under [services.P4]");
        }
        if !simulated && !connections.contains(&connection) {
            connections.push(connection);
            match HubClient::new(&setup.config, name, setup.config.service(service)) {
                Ok(client) => check_client(&client, name, report),
                Err(error) => report.add(Level::Error, error),
            }
        }
    }
}

fn check_client(client: &HubClient, name: &Name, report: &mut Report) {
    let Some(url) = &client.settings.url else { return };
    report.add(Level::Ok, format!("hub: {url}"));
    let Some(identity) = &client.identity else {
        if url.scheme() == "https" {
            report.add(Level::Warning, format!("party {name} has no certificate; the hub requires one"));
        }
        return;
    };
    if url.scheme() == "http" {
        report.add(Level::Warning, format!("{url} is not https, so no certificate is shown and nothing is encrypted"));
    }
    check_expiry(identity, &format!("party {name}"), report);
}

fn check_expiry(identity: &Identity, owner: &str, report: &mut Report) {
    let now = Timestamp::now();
    let summary = format!(
        "{owner}: the certificate of {} is valid until {}",
        identity.subject,
        time::display(identity.not_after)
    );
    match identity.check_validity(now) {
        Err(error) => report.add(Level::Error, error),
        Ok(()) if identity.not_after < time::after(now, RENEWAL_NOTICE) => {
            report.add(Level::Warning, summary + "; renew it soon")
        }
        Ok(()) => report.add(Level::Ok, summary),
    }
}

impl Report {
    fn add(&mut self, level: Level, message: impl ToString) {
        let message = message.to_string();
        if !self.said.insert((level, message.clone())) {
            return;
        }
        match level {
            _ if self.json => output::json(&serde_json::json!({ "level": level, "message": message })),
            Level::Ok => output::result(format_args!("ok: {message}")),
            Level::Warning => output::warning(message),
            Level::Error => output::error(&message),
        }
    }
}
