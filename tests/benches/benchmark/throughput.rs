//! Messages a second: from intake to stored reply, and out of a backlog.

use std::cell::Cell;

use crate::figures::{compare, peak_megabytes, show};
use crate::gateway::{Gateway, JOBS, TASKS};
use crate::load;
use crate::nginx::Nginx;
use crate::peers::GraphileWorker;
use crate::support::postgres::Postgres;

pub const BACKLOG: usize = 30_000;

pub fn run() {
    let (hub, peak) = (&Nginx::hub(), Cell::new(0.0));
    let on_sqlite = |route| {
        let gateway = Gateway::on_sqlite(hub);
        let rate = gateway.end_to_end(route);
        peak.set(peak_megabytes(&gateway.served.process).max(peak.get()));
        rate
    };
    let on_postgres = |measure: &dyn Fn(Gateway) -> f64| {
        let database = Postgres::start();
        measure(Gateway::on(&database.url(), hub))
    };
    show(load::message().len() as f64, "bytes a message");

    let [sqlite, profile, postgres, peer, proxy] = compare(
        "/s",
        [
            ("SQLite", &|| on_sqlite(TASKS)),
            ("SQLite, through a profile", &|| on_sqlite(JOBS)),
            ("PostgreSQL", &|| on_postgres(&|gateway| gateway.end_to_end(TASKS))),
            ("graphile-worker", &|| GraphileWorker::start(hub).end_to_end()),
            ("nginx proxy", &|| load::rate(&Nginx::proxy_to(hub).url, &load::message())),
        ],
    );
    show(sqlite / peer, "x graphile-worker, on SQLite");
    show(postgres / peer, "x graphile-worker, on PostgreSQL");
    show(sqlite / proxy, "x the nginx proxy");
    show(profile / sqlite, "x the plain rate, through a profile");
    show(peak.get(), "MB at full load");

    let drain = |gateway: Gateway| gateway.drain(gateway.build_backlog(BACKLOG));
    let [sqlite, postgres, peer] = compare(
        "/s",
        [
            ("draining SQLite", &|| drain(Gateway::on_sqlite(hub))),
            ("draining PostgreSQL", &|| on_postgres(&drain)),
            ("draining graphile-worker", &|| GraphileWorker::start(hub).drain(BACKLOG)),
        ],
    );
    show(sqlite / peer, "x graphile-worker, draining SQLite");
    show(postgres / peer, "x graphile-worker, draining PostgreSQL");
}
