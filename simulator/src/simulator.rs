//! Starting, scripting and reading a simulator.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::{fmt, io};

use edsn_schemas::{Catalogue, Element, PartyId};
use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use crate::hub::{Hub, Signing};
use crate::market::Market;
use crate::server::{self, Server};
use crate::{
    CertificateError, Chaos, Identity, Ledger, QueueError, Queued, Register, Scenario, ScenarioError, Script, Totals,
};

/// A running hub, on the Tokio runtime that started it. It stops when it is dropped.
pub struct Simulator {
    url: String,
    server: Arc<Server>,
    task: JoinHandle<()>,
    stop: DropGuard,
}

/// The settings of a simulator that has not started yet.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    address: SocketAddr,
    catalogue: Option<Arc<Catalogue>>,
    script: Script,
    scenario: Scenario,
    chaos: Option<Chaos>,
    not_idempotent: Vec<String>,
    ledger_size: usize,
    page_size: usize,
    frozen_at: Option<Timestamp>,
    register: Option<Arc<Register>>,
    tls: Option<(Identity, String)>,
    signing: Option<(Identity, String)>,
}

/// Why a simulator did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}; choose another address, or port 0 for any free port")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
}

impl Simulator {
    /// How many entries the ledger keeps unless told otherwise.
    pub const DEFAULT_LEDGER_SIZE: usize = 100_000;

    /// How many items a poll gets at most unless told otherwise.
    pub const DEFAULT_PAGE_SIZE: usize = 100;

    /// Starts with the bundled services on a free local port, answering all with `ok`.
    pub async fn start() -> Result<Self, StartError> {
        Self::builder().start().await
    }

    /// The settings of [`Simulator::start`], to be changed.
    pub fn builder() -> Builder {
        Builder {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            catalogue: None,
            script: Script::default(),
            scenario: Scenario::default(),
            chaos: None,
            not_idempotent: vec!["TMR".into(), "P4".into()],
            ledger_size: Self::DEFAULT_LEDGER_SIZE,
            page_size: Self::DEFAULT_PAGE_SIZE,
            frozen_at: None,
            register: None,
            tls: None,
            signing: None,
        }
    }

    /// Where it listens, such as `http://127.0.0.1:41234`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The address and port of [`Simulator::url`].
    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// Replaces what is left of the script, a running `down` included.
    pub async fn set_script(&self, script: Script) {
        self.server.set_script(script).await;
    }

    /// Replaces the scenario, unless it names what the services lack. Its rules count from the start.
    pub fn set_scenario(&self, scenario: Scenario) -> Result<(), ScenarioError> {
        self.server.hub.set_scenario(scenario)
    }

    /// Starts chaos from its first draw, or ends it.
    pub fn set_chaos(&self, chaos: Option<Chaos>) {
        self.server.hub.set_chaos(chaos);
    }

    /// Forgets the ledger, the MessageIDs, the market and the script. The scenario and chaos start over.
    pub async fn reset(&self) {
        self.server.reset().await;
    }

    /// The requests so far. A request is in it before its client gets any answer.
    pub fn ledger(&self) -> Ledger {
        self.ledger_after(0)
    }

    /// Likewise, without the first `count`. Pass the last ledger's [`Ledger::requests`] to follow a long run.
    pub fn ledger_after(&self, count: u64) -> Ledger {
        self.server.hub.ledger_after(count).unpack()
    }

    /// The ledger's totals, without the cost of unpacking its entries.
    pub fn totals(&self) -> Totals {
        self.server.hub.totals()
    }

    /// The ledger, once this many requests have arrived. Add a time-out of your own.
    pub async fn wait_for_requests(&self, count: u64) -> Ledger {
        self.server.hub.wait_for_requests(count).await;
        self.ledger()
    }

    /// Queues an item, such as a `Portaal_MeteringPoint`, for `party` to fetch with the poll `operation`.
    ///
    /// Namespaces and order do not matter, and required parts that are missing are made up.
    /// A P4 item goes to the party's next poll of any grid operator.
    pub fn queue_item(&self, party: &PartyId, operation: &str, item: Element) -> Result<(), QueueError> {
        self.server.hub.market().queue_item(party, None, operation, item)
    }

    /// Like [`Simulator::queue_item`], for a P4 item that only a poll addressed to `receiver` gets.
    pub fn queue_item_at(
        &self,
        receiver: &PartyId,
        party: &PartyId,
        operation: &str,
        item: Element,
    ) -> Result<(), QueueError> {
        self.server.hub.market().queue_item(party, Some(receiver), operation, item)
    }

    /// The queues that hold items, by party and poll.
    pub fn queued(&self) -> Vec<Queued> {
        self.server.hub.market().queued()
    }

    /// Puts the market back as it started. The ledger and the script stay.
    pub fn reset_market(&self) {
        self.server.hub.market().reset();
    }

    /// Closes the port, lets answers that are on their way finish and returns the final ledger.
    pub async fn stop(self) -> Ledger {
        drop(self.stop);
        // It fails only when the runtime is shutting down, which closes everything too.
        _ = self.task.await;
        self.server.hub.ledger_after(0).unpack()
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Simulator").field("url", &self.url).finish_non_exhaustive()
    }
}

impl Builder {
    /// Listens here. Port 0 is any free port.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// Serves these services rather than the bundled ones.
    pub fn catalogue(self, catalogue: Arc<Catalogue>) -> Self {
        Self { catalogue: Some(catalogue), ..self }
    }

    /// Follows this script.
    pub fn script(self, script: Script) -> Self {
        Self { script, ..self }
    }

    /// Follows these rules where the script has no step left.
    pub fn scenario(self, scenario: Scenario) -> Self {
        Self { scenario, ..self }
    }

    /// Draws steps where neither the script nor a rule has one.
    pub fn chaos(self, chaos: Chaos) -> Self {
        Self { chaos: Some(chaos), ..self }
    }

    /// Never replays on this service, as on TMR and P4: a repeated MessageID takes effect again.
    pub fn not_idempotent(mut self, service: impl Into<String>) -> Self {
        self.not_idempotent.push(service.into());
        self
    }

    /// Keeps this many entries. The hub forgets a MessageID along with its last entry.
    pub fn ledger_size(self, ledger_size: usize) -> Self {
        Self { ledger_size, ..self }
    }

    /// Gives a poll at most this many items, and at least one. A page also stays under 5 MB.
    pub fn page_size(self, page_size: usize) -> Self {
        Self { page_size: page_size.max(1), ..self }
    }

    /// Stops the market's clock and numbers its dossiers from a fixed start, so that each run gives the same.
    pub fn frozen_at(self, now: Timestamp) -> Self {
        Self { frozen_at: Some(now), ..self }
    }

    /// Knows only these connections, rather than making one up when it is first named.
    pub fn register(self, register: Register) -> Self {
        Self { register: Some(Arc::new(register)), ..self }
    }

    /// Speaks TLS as `server`, and requires a client certificate issued by `authority_pem`.
    pub fn tls(self, server: Identity, authority_pem: impl Into<String>) -> Self {
        Self { tls: Some((server, authority_pem.into())), ..self }
    }

    /// Requires P4's requests to be signed by a party of `authority_pem`, and signs their replies as `hub`.
    pub fn signing(self, hub: Identity, authority_pem: impl Into<String>) -> Self {
        Self { signing: Some((hub, authority_pem.into())), ..self }
    }

    /// Binds the port and starts serving.
    pub async fn start(self) -> Result<Simulator, StartError> {
        let tls = self.tls.map(|(identity, authority_pem)| server::acceptor(&identity, &authority_pem)).transpose()?;
        let catalogue = self.catalogue.unwrap_or_else(|| Arc::new(Catalogue::bundled()));
        let market = Market::new(catalogue.clone(), self.page_size, self.register, self.frozen_at);
        let signing = self.signing.map(|(hub, authority_pem)| Signing::new(&hub, &authority_pem)).transpose()?;
        let hub = Hub::new(catalogue, self.not_idempotent, self.ledger_size, market, signing);
        hub.set_scenario(self.scenario)?;
        hub.set_chaos(self.chaos);
        let outage = server::begin(&hub, self.script);
        let (server, task) = Server::start(hub, self.address, tls, outage)
            .map_err(|cause| StartError::Listen { address: self.address, cause })?;
        let stop = server.stopped.clone().drop_guard();
        Ok(Simulator { url: format!("{}://{}", server.scheme(), server.address), server, task, stop })
    }
}
