//! Messages a second: from intake to stored reply, and out of a backlog.

use std::cell::Cell;

use crate::figures::{compare, headline, peak_megabytes, show};
use crate::gateway::{Gateway, JOBS, TASKS};
use crate::load;
use crate::nginx::Nginx;
use crate::peers::Peer;
use crate::support::postgres::Postgres;

pub const BACKLOG: usize = 30_000;

pub fn run() {
    let (hub, peak, disk) = (&Nginx::hub(), Cell::new(0.0), Cell::new(0.0));
    let on_sqlite = |route| {
        let gateway = Gateway::on_sqlite(hub);
        let rate = gateway.end_to_end(route);
        peak.set(peak_megabytes(&gateway.served.process).max(peak.get()));
        if route == TASKS {
            disk.set(gateway.kilobytes_per_task());
        }
        rate
    };
    let on_postgres = |measure: &dyn Fn(Gateway) -> f64| {
        let database = Postgres::start();
        measure(Gateway::on(&database.url(), hub))
    };
    show(load::message().len() as f64, "bytes a message");

    let [sqlite, profile, postgres, bullmq, graphile, proxy] = compare(
        "/s",
        [
            ("SQLite", &|| on_sqlite(TASKS)),
            ("SQLite, through a profile", &|| on_sqlite(JOBS)),
            ("PostgreSQL", &|| on_postgres(&|gateway| gateway.end_to_end(TASKS))),
            ("BullMQ", &|| Peer::bullmq(hub).end_to_end()),
            ("graphile-worker", &|| Peer::graphile_worker(hub).end_to_end()),
            ("nginx proxy", &|| load::rate(&Nginx::proxy_to(hub).url, &load::message())),
        ],
    );
    show(sqlite / graphile, "x graphile-worker, on SQLite");
    show(postgres / graphile, "x graphile-worker, on PostgreSQL");
    show(peak.get(), "MB at full load");
    headline("Intake to stored reply, SQLite, against BullMQ", format!("{:.2}x", sqlite / bullmq), "3.5x");
    headline("The same, against an nginx proxy", format!("{:.3}", sqlite / proxy), "0.16");
    let through_profile = profile / sqlite;

    let drain = |gateway: Gateway| gateway.drain(gateway.build_backlog(BACKLOG));
    let [sqlite, postgres, bullmq, graphile] = compare(
        "/s",
        [
            ("draining SQLite", &|| drain(Gateway::on_sqlite(hub))),
            ("draining PostgreSQL", &|| on_postgres(&drain)),
            ("draining BullMQ", &|| Peer::bullmq(hub).drain(BACKLOG)),
            ("draining graphile-worker", &|| Peer::graphile_worker(hub).drain(BACKLOG)),
        ],
    );
    headline("Draining a backlog, SQLite, against BullMQ", format!("{:.2}x", sqlite / bullmq), "2.5x");
    let both = format!("{:.2}x; {:.2}x", sqlite / graphile, postgres / graphile);
    headline("Draining against graphile-worker, SQLite; PostgreSQL", both, "1.6x; 1.1x");
    headline("Through a profile, against our plain rate", format!("{through_profile:.2}"), "0.75");
    headline("Disk for a finished move-in", format!("{:.2} KB", disk.get()), "3 KB");
}
