//! Scripting and reading a simulator.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::{Element, PartyId};
use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use crate::server::Server;
use crate::sessions::Sessions;
use crate::{
    Builder, Chaos, Ean, Facts, Ledger, QueueError, Queued, RegisterError, Registered, Scenario, ScenarioError, Script,
    StartError, Totals,
};

/// A running hub, on the Tokio runtime that started it. It stops when it is dropped.
pub struct Simulator {
    url: String,
    pub(crate) server: Arc<Server>,
    /// A session has none of its own.
    pub(crate) sessions: Option<Arc<Sessions>>,
    task: JoinHandle<()>,
    stop: DropGuard,
}

impl Simulator {
    /// How many entries the ledger keeps unless told otherwise.
    pub const DEFAULT_LEDGER_SIZE: usize = 100_000;

    /// How many items a poll gets at most unless told otherwise.
    pub const DEFAULT_PAGE_SIZE: usize = 100;

    /// How long a session lasts without a request unless told otherwise.
    pub const DEFAULT_SESSION_IDLE: Duration = Duration::from_secs(30 * 60);

    /// Starts with the bundled services on a free local port, answering all with `ok`.
    pub async fn start() -> Result<Self, StartError> {
        Self::builder().start().await
    }

    /// The settings of [`Simulator::start`], to be changed.
    pub fn builder() -> Builder {
        Builder::new()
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

    /// Sets the market's clock, which then stands still. From now on a change takes effect on its date.
    pub fn set_clock(&self, now: Timestamp) {
        self.server.hub.set_clock(now);
    }

    /// Forgets the ledger, the MessageIDs, the market, its clock and the script. The scenario and chaos start over.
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
        self.server.hub.queue_item(party, None, operation, item)
    }

    /// Like [`Simulator::queue_item`], for a P4 item that only a poll addressed to `receiver` gets.
    pub fn queue_item_at(
        &self,
        receiver: &PartyId,
        party: &PartyId,
        operation: &str,
        item: Element,
    ) -> Result<(), QueueError> {
        self.server.hub.queue_item(party, Some(receiver), operation, item)
    }

    /// The queues that hold items, by party and poll.
    pub fn queued(&self) -> Vec<Queued> {
        self.server.hub.market().queued()
    }

    /// A connection as the register has it today.
    pub fn connection(&self, ean: Ean) -> Option<Registered> {
        self.server.hub.market().registered(ean)
    }

    /// At most `limit` connections in the order of their EANs, from the first or after this one.
    pub fn connections(&self, after: Option<Ean>, limit: usize) -> Vec<Registered> {
        self.server.hub.market().registered_after(after, limit)
    }

    /// Adds a connection to the register, or changes one and queues a MasterDataUpdate for its supplier.
    pub fn set_connection(&self, facts: &Facts) -> Result<(), RegisterError> {
        self.server.hub.set_facts(facts)
    }

    /// Puts the market back as it started. The ledger and the script stay.
    pub fn reset_market(&self) {
        self.server.hub.reset_market();
    }

    /// Closes the port, lets answers that are on their way finish and returns the final ledger.
    pub async fn stop(self) -> Ledger {
        let server = self.server.clone();
        if let Some(sessions) = &self.sessions {
            sessions.stop().await;
        }
        self.close().await;
        server.hub.ledger_after(0).unpack()
    }

    pub(crate) fn new(server: Arc<Server>, task: JoinHandle<()>) -> Self {
        let (url, stop) = (format!("{}://{}", server.scheme(), server.address), server.stopped.clone().drop_guard());
        Self { url, server, sessions: None, task, stop }
    }

    pub(crate) async fn close(self) {
        drop(self.stop);
        // It fails only when the runtime is shutting down, which closes everything too.
        _ = self.task.await;
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Simulator").field("url", &self.url).finish_non_exhaustive()
    }
}
