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
    postgres: Option<Postgres>,
    pub urls: Arc<Mutex<Vec<String>>>,
    freezes: usize,
    database_crashes: usize,
}

impl<'a> Cluster<'a> {
    pub fn start(workspace: &'a Workspace, postgres: Option<Postgres>) -> Self {
        postgres.iter().for_each(|postgres| _ = workspace.store_at(&postgres.url()));
        let nodes = Vec::from_iter((0..NODES).map(|_| workspace.serve()));
        let urls = Arc::new(Mutex::new(nodes.iter().map(|node| node.url.clone()).collect()));
        Self { workspace, nodes, postgres, urls, freezes: 0, database_crashes: 0 }
    }

    /// Kills a gateway and starts another. Some rounds first freeze one, or crash the database.
    pub fn strike(&mut self, round: usize, random: &mut fastrand::Rng) {
        if round % 5 == 2 {
            let frozen = &self.nodes[random.usize(..NODES)].process;
            frozen.signal(Signal::STOP);
            std::thread::sleep(FREEZE);
            frozen.signal(Signal::CONT);
            self.freezes += 1;
        }
        if let Some(postgres) = self.postgres.as_mut().filter(|_| round % 10 == 4) {
            postgres.crash();
            postgres.resume("");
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
        let store = if self.postgres.is_some() { "PostgreSQL" } else { "SQLite" };
        write!(
            formatter,
            "{NODES} nodes on {store}, {} freezes, {} database crashes",
            self.freezes, self.database_crashes
        )
    }
}
