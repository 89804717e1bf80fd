//! A gateway under load.

use std::time::Duration;

use crate::figures::seconds;
use crate::load;
use crate::nginx::Nginx;
use crate::support::{Served, Workspace};

pub const TASKS: &str = "/v1/tasks";
pub const JOBS: &str = "/v1/profiles/orders/jobs";

pub struct Gateway {
    pub served: Served,
    workspace: Workspace,
}

impl Gateway {
    pub fn on_sqlite(hub: &Nginx) -> Self {
        Self::on("gateway.db", hub)
    }

    pub fn on(store: &str, hub: &Nginx) -> Self {
        let workspace = Workspace::on_sqlite(&hub.url);
        workspace.store_at(store).configure("hub.concurrency = 200");
        workspace.write_profile("orders", "concurrency = 100\nroutes = [{ type = 'edsn' }]");
        Self { served: workspace.serve(), workspace }
    }

    /// Messages a second, from the first POST to the last stored reply.
    pub fn end_to_end(&self, route: &str) -> f64 {
        let (before, mut acknowledged) = (self.served.count("tasks/count"), 0);
        let time = seconds(|| {
            acknowledged = self.post(route);
            self.wait_for_the_end();
        });
        self.require_ready(before + acknowledged);
        acknowledged as f64 / time
    }

    /// Returns how many tasks it stored.
    pub fn build_backlog(&self, at_least: usize) -> usize {
        self.served.post("/v1/services/pause?service=MoveIn", "").is(200);
        let mut stored = 0;
        while stored < at_least {
            stored += self.post(TASKS);
        }
        stored
    }

    /// Messages a second.
    pub fn drain(&self, backlog: usize) -> f64 {
        let time = seconds(|| {
            self.served.post("/v1/services/resume?service=MoveIn", "").is(200);
            self.wait_for_the_end();
        });
        self.require_ready(backlog);
        backlog as f64 / time
    }

    /// All of a SQLite store, indexes and free pages too.
    pub fn kilobytes_per_task(&self) -> f64 {
        let store = rusqlite::Connection::open(self.workspace.path("gateway.db")).unwrap();
        let size = "SELECT 1e-3 * page_count * page_size / (SELECT count(*) FROM tasks) \
                    FROM pragma_page_count, pragma_page_size";
        store.query_row(size, [], |row| row.get(0)).unwrap()
    }

    fn post(&self, route: &str) -> usize {
        load::post(&format!("{}{route}", self.served.url), &load::message())
    }

    fn wait_for_the_end(&self) {
        for unfinished in ["jobs?state=queued", "tasks?state=pending", "jobs?state=running"] {
            while self.served.get(&format!("/v1/{unfinished}&limit=1")).is(200)["items"][0].is_object() {
                std::thread::sleep(Duration::from_millis(25));
            }
        }
    }

    fn require_ready(&self, acknowledged: usize) {
        let count = |what| self.served.count(what);
        assert!(count("tasks/count") >= acknowledged);
        assert_eq!(count("tasks/count"), count("tasks/count?state=ready"));
        assert_eq!(count("jobs/count"), count("jobs/count?state=success"));
        let first = self.served.get("/v1/tasks?limit=2");
        let first = &first["items"];
        assert!(first[0]["warnings"][0].is_null() && first[0]["process"] != first[1]["process"], "{first}");
    }
}
