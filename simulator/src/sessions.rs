//! Sessions: hubs of their own, each on its own port, so that even `down` concerns one alone.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::builder::Plan;
use crate::hub::Orders;
use crate::{Simulator, StartError};

/// Each takes a file descriptor, and many systems allow 1,024.
const MAX_SESSIONS: usize = 500;

pub(crate) struct Sessions {
    plan: Plan,
    settings: SessionSettings,
    ip: IpAddr,
    /// Holds a state file for each, called `ID.PORT`.
    folder: Option<PathBuf>,
    running: Mutex<BTreeMap<String, Simulator>>,
}

#[derive(Clone, Debug)]
pub(crate) struct SessionSettings {
    /// `0..=0` is any free port.
    pub ports: RangeInclusive<u16>,
    pub idle: Duration,
}

impl Sessions {
    pub(crate) fn new(plan: Plan, settings: SessionSettings, ip: IpAddr, state: Option<&Path>) -> Arc<Self> {
        let folder = state.map(|file| file.with_added_extension("sessions"));
        Arc::new(Self { plan, settings, ip, folder, running: Mutex::default() })
    }

    /// Starts those that the folder has kept.
    pub(crate) fn resume(self: &Arc<Self>) {
        for file in self.folder.iter().flat_map(std::fs::read_dir).flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let Some((id, Ok(port))) = name.split_once('.').map(|(id, port)| (id, port.parse())) else { continue };
            _ = self.launch(id, port, None).inspect_err(|error| tracing::warn!("session {id} cannot go on: {error}"));
        }
    }

    /// Returns its ID and its port.
    pub(crate) fn start(self: &Arc<Self>, orders: &Orders) -> Result<(String, u16), String> {
        let taken = Vec::from_iter(self.list().into_iter().map(|(_, port)| port));
        let remedy = "DELETE one that is done, or wait until one has idled for long enough";
        if taken.len() >= MAX_SESSIONS {
            return Err(format!("there are {MAX_SESSIONS} sessions already; {remedy}"));
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        let mut ports = Vec::from_iter(self.settings.ports.clone().filter(|port| !taken.contains(port)));
        // A client of an ended session should not soon find another there.
        fastrand::shuffle(&mut ports);
        for port in ports {
            match self.launch(&id, port, Some(orders.clone())) {
                Err(StartError::Listen { .. }) if port != 0 => {}
                launched => return launched.map(|port| (id, port)).map_err(|error| error.to_string()),
            }
        }
        Err(format!("no port of --session-ports is free; widen that, {remedy}"))
    }

    pub(crate) fn list(&self) -> Vec<(String, u16)> {
        self.running.lock().iter().map(|(id, session)| (id.clone(), session.address().port())).collect()
    }

    /// Returns whether there was one, once its port is closed.
    pub(crate) async fn end(&self, id: &str) -> bool {
        let Some(session) = self.running.lock().remove(id) else { return false };
        session.server.hub.delete_state_file();
        session.server.close_port().await;
        true
    }

    pub(crate) async fn stop(&self) {
        let all = std::mem::take(&mut *self.running.lock());
        futures_util::future::join_all(all.into_values().map(Simulator::close)).await;
    }

    fn launch(self: &Arc<Self>, id: &str, port: u16, orders: Option<Orders>) -> Result<u16, StartError> {
        let _span = tracing::info_span!(parent: None, "session", id = &id[..id.floor_char_boundary(8)]).entered();
        let state = |address: SocketAddr| {
            let folder = self.folder.as_ref()?;
            // If this fails, opening the file says why.
            _ = std::fs::create_dir_all(folder);
            Some(folder.join(format!("{id}.{}", address.port())))
        };
        let session = self.plan.launch((self.ip, port).into(), orders, state, Arc::downgrade(self))?;
        let (port, stopped) = (session.address().port(), session.server.stopped.clone());
        self.running.lock().insert(id.to_owned(), session);
        tokio::spawn(stopped.run_until_cancelled_owned(end_when_idle(Arc::downgrade(self), id.to_owned())));
        Ok(port)
    }
}

async fn end_when_idle(sessions: Weak<Sessions>, id: String) -> Option<()> {
    loop {
        let all = sessions.upgrade()?;
        let left = all.settings.idle.saturating_sub(all.running.lock().get(&id)?.server.idle_for());
        if left.is_zero() {
            tracing::info!("session {id} has idled, and ends");
            return all.end(&id).await.then_some(());
        }
        drop(all);
        tokio::time::sleep(left).await;
    }
}
