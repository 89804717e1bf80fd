//! `edsn-simulator serve`.

use std::error::Error;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Party, PartyId};
use edsn_simulator::{Builder, Chaos, Register, Scenario, Script, Simulator};

use crate::tls_folder::{Demands, TlsFolder};

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on; port 0 is any free port
    #[arg(long, default_value = "127.0.0.1:8700", value_name = "IP:PORT")]
    listen: SocketAddr,
    /// A folder of WSDLs and XSDs, added over the bundled ones
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// A service's path, in place of its WSDL's (repeatable)
    #[arg(long, value_name = "SERVICE=PATH", value_parser = path)]
    path: Vec<(String, String)>,
    /// A service's operations that take a page off a queue (repeatable)
    #[arg(long, value_name = "SERVICE=OPERATION,...", value_parser = for_service)]
    polls: Vec<(String, String)>,
    /// What happens to each request, such as "timeout-after, fault:3*2, ok"
    #[arg(long)]
    script: Option<Script>,
    /// A TOML file of rules, each with a script or a reply for the requests that it matches
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// The share of requests, from 0 to 1, that meet a failure which a correct client survives
    #[arg(long, value_name = "RATE")]
    chaos: Option<f64>,
    /// Repeats the chaos of an earlier run; without it, one is picked and logged
    #[arg(long, value_name = "N", requires = "chaos")]
    seed: Option<u64>,
    /// A TOML file of connections; without it they are made up on first use
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// How many items a poll gets at most
    #[arg(long, value_name = "N", default_value_t = Simulator::DEFAULT_PAGE_SIZE)]
    page_size: usize,
    /// Require mutual TLS and signatures on P4, with the test certificates in this folder; missing ones are created
    #[arg(long, value_name = "DIR", group = "certificates")]
    tls: Option<PathBuf>,
    /// Require signatures on P4 without TLS, with the test certificates in this folder
    #[arg(long, value_name = "DIR", group = "certificates")]
    signatures: Option<PathBuf>,
    /// With --tls: let P4 do without signatures
    #[arg(long, requires = "tls")]
    no_signatures: bool,
    /// With --tls: ask for no client certificate
    #[arg(long, requires = "tls")]
    no_client_certificates: bool,
    /// Also create a client certificate for this party (repeatable)
    #[arg(long, value_name = "EAN", requires = "certificates")]
    party: Vec<PartyId>,
    /// A host name under which it is reached, for its page and a new certificate (repeatable)
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Keep ledger, MessageIDs, market, clock, script and sessions in this file, across restarts
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// The ports for sessions, such as 8701-8799; without it, any that are free
    #[arg(long, value_name = "FIRST-LAST", value_parser = ports)]
    session_ports: Option<RangeInclusive<u16>>,
    /// How long a session lasts without a request [default: 30m]
    #[arg(long, value_name = "TIME")]
    session_idle: Option<humantime::Duration>,
    /// A service that, like TMR and P4, never replays a reply (repeatable)
    #[arg(long, value_name = "SERVICE")]
    not_idempotent: Vec<String>,
    /// How many requests are remembered
    #[arg(long, value_name = "N", default_value_t = Simulator::DEFAULT_LEDGER_SIZE)]
    ledger_size: usize,
}

pub async fn run(options: Options) -> Result<(), Box<dyn Error>> {
    let mut catalogue = options.schemas.as_deref().map_or_else(|| Ok(Catalogue::bundled()), Catalogue::load)?;
    for (service, path) in &options.path {
        catalogue.set_path(service, path)?;
    }
    for (service, polls) in &options.polls {
        catalogue.set_polls(service, &Vec::from_iter(polls.split_terminator(',').map(str::trim)))?;
    }
    let catalogue = Arc::new(catalogue);
    let mut builder = Simulator::builder().listen(options.listen).catalogue(catalogue.clone());
    for service in &options.not_idempotent {
        builder = builder.not_idempotent(catalogue.service(service)?.name());
    }
    if let Some(path) = &options.scenario {
        builder = builder.scenario(Scenario::load(path)?);
    }
    if let Some(rate) = options.chaos {
        builder = builder.chaos(Chaos::new(rate, options.seed)?);
    }
    builder = builder.page_size(options.page_size);
    if let Some(file) = &options.market {
        builder = builder.register(Register::load(file)?);
    }
    builder = options.host.iter().fold(builder, Builder::host);
    builder = options.state.iter().fold(builder, Builder::state);
    builder = options.session_ports.clone().into_iter().fold(builder, Builder::session_ports);
    builder = options.session_idle.map(Into::into).into_iter().fold(builder, Builder::session_idle);
    let mut advice = None;
    if let Some(path) = options.tls.as_ref().or(options.signatures.as_ref()) {
        let folder = TlsFolder::open(path)?;
        let example = Party::example().id;
        options.party.iter().chain([&example]).try_for_each(|party| folder.provide_party(party))?;
        let demands = Demands {
            tls: options.tls.is_some(),
            certificate: options.tls.is_some() && !options.no_client_certificates,
            signature: !options.no_signatures,
        };
        let server = folder.server(options.listen.ip(), &options.host)?;
        if demands.certificate {
            builder = builder.tls(server, folder.authority_pem());
        } else if demands.tls {
            builder = builder.one_way_tls(server);
        }
        if demands.signature {
            builder = builder.signing(folder.signer()?, folder.authority_pem());
        }
        advice = Some(folder.advice(options.party.first().unwrap_or(&example), demands));
    }
    let stop_signal = stop_signal()?;
    let simulator = builder.ledger_size(options.ledger_size).script(options.script.unwrap_or_default()).start().await?;
    writeln!(io::stdout(), "{}", simulator.url())?;
    if let Some(advice) = advice {
        writeln!(io::stderr(), "{advice}")?;
    }
    report_services(&catalogue);

    stop_signal.await;
    let ledger = simulator.stop().await;
    let (requests, effects, evicted) = (ledger.requests(), ledger.totals.effects, ledger.evicted);
    tracing::info!("stopped; requests: {requests}, evicted: {evicted}, effects: {effects}");
    Ok(())
}

fn for_service(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(service, value)| (service.into(), value.into())).ok_or("start it with a service and =")
}

fn path(text: &str) -> Result<(String, String), &'static str> {
    let is_path = |path: &str| path.starts_with('/') && path.parse::<http::uri::PathAndQuery>().is_ok();
    for_service(text).ok().filter(|(_, path)| is_path(path)).ok_or("write it like MoveIn=/b2b/batch/MoveIn")
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let range = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range
        .filter(|range| !range.is_empty() && *range.start() > 0)
        .ok_or("write the first and last port, as in 8701-8799")
}

fn report_services(catalogue: &Catalogue) {
    let usable = catalogue.services().filter_map(|service| service.inspect_err(|error| tracing::warn!("{error}")).ok());
    let names: Vec<_> = usable.map(|service| service.name()).collect();
    tracing::info!("serving {}", names.join(", "));
}

/// Listens from the moment of the call, so a signal right after the URL is printed is not fatal.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
