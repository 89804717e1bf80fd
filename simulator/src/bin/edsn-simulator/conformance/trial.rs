//! Runs one case: a hub of its own, a folder, and the client.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use edsn_schemas::{Catalogue, Party};
use edsn_simulator::{Authority, Builder, Simulator};

use super::cases::{Case, Ending, Transport};
use super::client::{Client, RETRY, TIMEOUT};
use super::verdict::{End, Verdict};
use super::{Result, requests};

const DEADLINE: Duration = Duration::from_secs(30);
/// How long a client that need not end is watched.
const WATCH: Duration = Duration::from_secs(4);
/// Where a case sets no number, a client that sends this many is not going to stop.
const MAX_REQUESTS: usize = 100;
const PFX_PASSWORD: &str = "simulator";

type Environment = Vec<(&'static str, OsString)>;

pub async fn run(case: &'static Case, command: &[OsString], catalogue: &Arc<Catalogue>) -> Result<Verdict> {
    let started = Instant::now();
    let folder = tempfile::tempdir()?;
    let (requests, state) = (folder.path().join("requests"), folder.path().join("state"));
    [&requests, &state].into_iter().try_for_each(std::fs::create_dir)?;
    let party = Party::example();
    let mut environment: Environment = vec![
        ("EDSN_MANIFEST", requests::write(case.requests, catalogue, &requests)?.to_string().into()),
        ("EDSN_REQUESTS", requests.into()),
        ("EDSN_STATE_DIR", state.into()),
        ("EDSN_SENDER", party.id.to_string().into()),
        ("EDSN_ROLE", party.role.to_string().into()),
        ("EDSN_TIMEOUT_MS", TIMEOUT.as_millis().to_string().into()),
        ("EDSN_RETRY_MS", RETRY.as_millis().to_string().into()),
    ];
    let mut hub = Simulator::builder().catalogue(catalogue.clone()).script(case.script.parse()?);
    if case.transport != Transport::Plain {
        hub = secure(hub, case.transport, folder.path(), &mut environment)?;
    }
    let hub = hub.start().await?;
    environment.push(("EDSN_URL", hub.url().into()));
    let client = Client { command, environment, log: folder.path().join("output") };

    let end = match case.kill_at {
        Some(requests) => match watch(case, &client, &hub, requests).await? {
            End::Stopped => watch(case, &client, &hub, too_many(case)).await?,
            early => early,
        },
        None => watch(case, &client, &hub, too_many(case)).await?,
    };
    Ok(Verdict::of(case, &hub.stop().await.entries, end, client.output(), started.elapsed()))
}

/// Runs the client until it ends, time runs out or `requests` have arrived.
async fn watch(case: &Case, client: &Client<'_>, hub: &Simulator, requests: u64) -> Result<End> {
    let patience = if case.ending == Ending::Any { WATCH } else { DEADLINE };
    let mut running = client.start()?;
    Ok(tokio::select! {
        biased;
        _ = hub.wait_for_requests(requests) => End::Stopped,
        status = running.exit_status() => status.map_or(End::Signal, End::Exit),
        () = tokio::time::sleep(patience) => End::StillRunning(patience),
    })
}

fn too_many(case: &Case) -> u64 {
    1 + if case.ids.is_empty() { MAX_REQUESTS } else { case.ids.len() } as u64
}

fn secure(hub: Builder, transport: Transport, folder: &Path, environment: &mut Environment) -> Result<Builder> {
    let (authority, stranger) = (Authority::generate()?, Authority::generate()?);
    let party = authority.issue_party(&Party::example().id)?;
    for (variable, name, content) in [
        ("EDSN_CA", "ca.pem", authority.identity().certificate_pem().as_bytes()),
        ("EDSN_CERT", "party.pem", party.certificate_pem().as_bytes()),
        ("EDSN_KEY", "party.key", party.key_pem().as_bytes()),
        ("EDSN_PFX", "party.p12", &party.to_pkcs12(PFX_PASSWORD)?),
    ] {
        std::fs::write(folder.join(name), content)?;
        environment.push((variable, folder.join(name).into()));
    }
    environment.push(("EDSN_PFX_PASSWORD", PFX_PASSWORD.into()));
    let signer = if transport == Transport::UntrustedHub { &stranger } else { &authority };
    Ok(hub.tls(signer.issue_server(&["127.0.0.1", "localhost"])?, authority.identity().certificate_pem()))
}
