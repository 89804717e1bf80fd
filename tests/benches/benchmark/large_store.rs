//! A million tasks: first all pending, and then all finished.

use crate::figures::{compare, headline, peak_megabytes, seconds, setting, show};
use crate::gateway::{Gateway, TASKS};
use crate::nginx::Nginx;
use crate::support::documents::EAN;
use crate::throughput::BACKLOG;

pub fn run() {
    let hub = &Nginx::hub();
    let (large, small) = (Gateway::on_sqlite(hub), Gateway::on_sqlite(hub));
    let small_drain = small.drain(small.build_backlog(BACKLOG));
    show(peak_megabytes(&small.served.process), "MB with a small backlog");
    drop(small);

    let backlog = large.build_backlog(setting("BENCH_STORED", 1_000_000, BACKLOG));
    show(backlog as f64, "tasks pending");
    let pending = time_pages(&large);
    show(large.drain(backlog) / small_drain, "x the rate of draining a small backlog");
    let search = format!("{:.0} ms", time_pages(&large).max(pending));
    headline(&format!("A search that matches all of {backlog} tasks, first page"), search, "100 ms");
    show(large.kilobytes_per_task(), "KB a task, with the pages that the backlog has left free");

    let [full, empty] = compare(
        "/s",
        [("full store", &|| large.end_to_end(TASKS)), ("empty store", &|| Gateway::on_sqlite(hub).end_to_end(TASKS))],
    );
    show(full / empty, "x the empty store's rate");
    show(peak_megabytes(&large.served.process), "MB at most");
}

/// Returns the time of the search that matches all.
fn time_pages(gateway: &Gateway) -> f64 {
    let first = gateway.served.get("/v1/tasks?limit=1");
    let reference = first["items"][0]["reference"].as_str().unwrap();
    let page = |path: &str, text: &str| seconds(|| _ = gateway.served.get(path).is(200).says(text)) * 1e3;
    let [.., all] = compare(
        "ms",
        [
            ("overview", &|| page("/", "MoveIn")),
            ("list", &|| page("/tasks", "task_")),
            ("list of errors", &|| page("/tasks?state=error", "Tasks")),
            ("search for one task", &|| page(&format!("/search?q={reference}"), "task_")),
            ("search by the end of a reference", &|| page(&format!("/search?q={}", &reference[5..]), "task_")),
            ("search by the start of all references", &|| page(&format!("/search?q={}", &reference[..4]), "task_")),
            ("search for the EAN of all", &|| page(&format!("/search?q={EAN}"), "task_")),
        ],
    );
    all
}
