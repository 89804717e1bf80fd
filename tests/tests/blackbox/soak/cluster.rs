//! Three gateways and their store, and the blows that they take.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::Signal;

use crate::support::postgres::Postgres;
use crate::support::{Served, Workspace};

const NODES: usize = 3;
/// Twice the lease.
const FREEZE: Duration = Duration::from_secs(2);

pub struct Cluster<'a> {
    workspace: &'a Workspace,
    nodes: Vec<Served>,
    primary: Option<Postgres>,
    replica: Option<Postgres>,
    pub urls: Arc<Mutex<Vec<String>>>,
    rounds: usize,
    freezes: usize,
    database_crashes: usize,
}

impl<'a> Cluster<'a> {
    pub fn start(workspace: &'a Workspace, primary: Option<Postgres>, rounds: usize) -> Self {
        let replica = primary.as_ref().map(Postgres::synchronous_replica);
        primary.iter().zip(&replica).for_each(|(primary, replica)| _ = workspace.store_at(&primary.url_with(replica)));
        let nodes = Vec::from_iter((0..NODES).map(|_| workspace.serve()));
        let urls = Arc::new(Mutex::new(nodes.iter().map(|node| node.url.clone()).collect()));
        Self { workspace, nodes, primary, replica, urls, rounds, freezes: 0, database_crashes: 0 }
    }

    /// Kills a gateway and starts another. Some rounds first freeze one, or crash the database. Halfway it fails over.
    pub fn strike(&mut self, round: usize, random: &mut fastrand::Rng) {
        if round % 20 == 1 {
            let frozen = &self.nodes[random.usize(..NODES)].process;
            frozen.signal(Signal::STOP);
            std::thread::sleep(FREEZE);
            frozen.signal(Signal::CONT);
            self.freezes += 1;
        }
        if let Some(replica) = self.replica.take_if(|_| round > self.rounds / 2) {
            self.primary.iter_mut().for_each(Postgres::crash);
            self.primary = Some(replica.promote());
        } else if let Some(primary) = self.primary.as_mut().filter(|_| round % 10 == 2) {
            primary.crash();
            primary.resume("");
            self.database_crashes += 1;
        }
        let victim = random.usize(..NODES);
        self.nodes.remove(victim).process.kill();
        self.urls.lock().unwrap().remove(victim);
        let node = self.workspace.serve();
        self.urls.lock().unwrap().push(node.url.clone());
        self.nodes.push(node);
    }
}

impl fmt::Display for Cluster<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { freezes, database_crashes, .. } = self;
        match self.primary {
            Some(_) => write!(formatter, "PostgreSQL, {database_crashes} crashes, a failover, {freezes} freezes"),
            None => write!(formatter, "SQLite, {freezes} freezes"),
        }
    }
}
