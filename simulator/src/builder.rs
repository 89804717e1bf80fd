//! Starting a simulator.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use edsn_schemas::Catalogue;
use jiff::Timestamp;
use tokio_rustls::TlsAcceptor;

use crate::hub::{Hub, Orders, Signing};
use crate::market::Market;
use crate::server::{self, Server, Surroundings};
use crate::sessions::{SessionSettings, Sessions};
use crate::{CertificateError, Chaos, Identity, Register, Scenario, ScenarioError, Script, Simulator};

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
    names: Vec<String>,
    state: Option<PathBuf>,
    sessions: SessionSettings,
    tls: Option<(Identity, Option<String>)>,
    signing: Option<(Identity, String)>,
}

/// Why a simulator did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}; choose another address, or port 0 for any free port")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot keep the state in {}: {cause}", file.display())]
    State { file: PathBuf, cause: io::Error },
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
}

/// What a simulator and its sessions have in common.
#[derive(Clone)]
pub(crate) struct Plan {
    catalogue: Arc<Catalogue>,
    not_idempotent: Vec<String>,
    ledger_size: usize,
    page_size: usize,
    frozen_at: Option<Timestamp>,
    register: Option<Arc<Register>>,
    names: Vec<String>,
    tls: Option<TlsAcceptor>,
    signing: Option<Arc<Signing>>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            catalogue: None,
            script: Script::default(),
            scenario: Scenario::default(),
            chaos: None,
            not_idempotent: vec!["TMR".into(), "P4".into()],
            ledger_size: Simulator::DEFAULT_LEDGER_SIZE,
            page_size: Simulator::DEFAULT_PAGE_SIZE,
            frozen_at: None,
            register: None,
            names: Vec::new(),
            state: None,
            sessions: SessionSettings { ports: 0..=0, idle: Simulator::DEFAULT_SESSION_IDLE },
            tls: None,
            signing: None,
        }
    }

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
        Self { tls: Some((server, Some(authority_pem.into()))), ..self }
    }

    /// Speaks TLS as `server`, and asks for no client certificate.
    pub fn one_way_tls(self, server: Identity) -> Self {
        Self { tls: Some((server, None)), ..self }
    }

    /// Keeps all that happens in this file, and goes on from what it holds. A script, scenario or chaos that is the
    /// same as at the last start goes on where it was.
    pub fn state(self, file: impl Into<PathBuf>) -> Self {
        Self { state: Some(file.into()), ..self }
    }

    /// Lets the page make changes under this host name too, beside `localhost` and IP addresses.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.names.push(name.into());
        self
    }

    /// Gives sessions these ports, rather than any that are free.
    pub fn session_ports(mut self, ports: RangeInclusive<u16>) -> Self {
        self.sessions.ports = ports;
        self
    }

    /// Ends a session that has had no request for this long.
    pub fn session_idle(mut self, idle: Duration) -> Self {
        self.sessions.idle = idle;
        self
    }

    /// Requires P4's requests to be signed by a party of `authority_pem`, and signs their replies as `hub`.
    pub fn signing(self, hub: Identity, authority_pem: impl Into<String>) -> Self {
        Self { signing: Some((hub, authority_pem.into())), ..self }
    }

    /// Binds the port and starts serving.
    pub async fn start(self) -> Result<Simulator, StartError> {
        let Self {
            not_idempotent, ledger_size, page_size, frozen_at, register, names, script, scenario, chaos, ..
        } = self;
        let tls = self
            .tls
            .map(|(identity, authority_pem)| server::acceptor(&identity, authority_pem.as_deref()))
            .transpose()?;
        let signing =
            self.signing.map(|(hub, authority_pem)| Signing::new(&hub, &authority_pem).map(Arc::new)).transpose()?;
        let catalogue = self.catalogue.unwrap_or_else(|| Arc::new(Catalogue::bundled()));
        scenario.check(&catalogue)?;
        let plan = Plan { catalogue, not_idempotent, ledger_size, page_size, frozen_at, register, names, tls, signing };
        let sessions = Sessions::new(plan.clone(), self.sessions, self.address.ip(), self.state.as_deref());
        let orders = Orders { script, scenario, chaos };
        let mut simulator = plan.launch(self.address, Some(orders), |_| self.state, Arc::downgrade(&sessions))?;
        simulator.sessions.insert(sessions).resume();
        Ok(simulator)
    }
}

impl Plan {
    /// Without `orders`, those of the last start stay. `state` names the file for the address that was bound.
    pub(crate) fn launch(
        &self,
        address: SocketAddr,
        orders: Option<Orders>,
        state: impl FnOnce(SocketAddr) -> Option<PathBuf>,
        sessions: Weak<Sessions>,
    ) -> Result<Simulator, StartError> {
        let Self { catalogue, not_idempotent, ledger_size, page_size, frozen_at, register, names, tls, signing } =
            self.clone();
        let unbound = |cause| StartError::Listen { address, cause };
        let socket = server::bind(address).map_err(unbound)?;
        let market = Market::new(catalogue.clone(), page_size, register, frozen_at);
        let hub = Hub::new(catalogue, not_idempotent, ledger_size, market, signing);
        let earlier = match state(socket.local_addr().map_err(unbound)?) {
            Some(file) => hub
                .keep_in(&file, orders.clone().unwrap_or_default())
                .map_err(|cause| StartError::State { file, cause })?,
            None => Orders::default(),
        };
        let Orders { script, scenario, chaos } = orders.unwrap_or_else(|| earlier.clone());
        if scenario != earlier.scenario {
            hub.set_scenario(scenario)?;
        }
        if chaos != earlier.chaos {
            hub.set_chaos(chaos);
        }
        let outage = if script == earlier.script { None } else { server::begin(&hub, script) };
        let (server, task) =
            Server::start(hub, socket, Surroundings { tls, names, sessions }, outage).map_err(unbound)?;
        Ok(Simulator::new(server, task))
    }
}
