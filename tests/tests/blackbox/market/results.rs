//! Which connection a polled result answers, and what becomes of those without one.

use crate::support::documents::{EAN, sample};
use crate::support::{Hub, Workspace};

const POLL: &str = "P4CollectedDataBatchResultRequest";

/// Asks for one connection on each of these days, and loses the pages with the results.
fn asked_for(days: &[&str]) -> (Hub, Workspace) {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("poll.xml", sample(POLL));
    for day in days {
        workspace.write("list.csv", format!("EANID,ExternalReference,QueryDate,QueryReason\n{EAN},meter,{day},DAY\n"));
        workspace.run("send --operation P4CollectedDataBatchRequest list.csv --receiver 8719999000039").exits(0);
    }
    (hub, workspace)
}

/// The hub's own results wait at the grid operator's queue, which this does not poll.
fn bring_result(hub: &Hub, workspace: &Workspace, date: &str, reason: &str) {
    let date = if date.is_empty() { String::new() } else { format!("<QueryDate>{date}</QueryDate>") };
    let fields = format!("<EANID>{EAN}</EANID><ExternalReference>meter</ExternalReference>{date}");
    // The simulator would make up a time, and so a repeat could differ.
    let reading = "<P4Reading><ReadingDateTime>2026-03-01T00:00:00Z</ReadingDateTime></P4Reading>";
    let rest =
        format!("<QueryReason>{reason}</QueryReason><P4EnergyMeter><P4Register>{reading}</P4Register></P4EnergyMeter>");
    hub.queue_item(POLL, &format!("<P4MeteringPoint>{fields}{rest}</P4MeteringPoint>"));
    workspace.run("send poll.xml --receiver 8719999000046").exits(0);
}

fn unanswered(workspace: &Workspace) -> Vec<String> {
    workspace
        .run("tasks unanswered --json")
        .json_lines()
        .iter()
        .map(|one| one["task"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_result_answers_only_its_own_day_and_reason_however_often_it_comes() {
    let (hub, workspace) = asked_for(&["2026-03-01", "2026-03-02"]);
    let second = workspace.tasks("")[1].id();

    for (date, reason) in [("2026-03-01", "DAY"), ("2026-03-01", "DAY"), ("2026-03-02", "INT"), ("2026-03-03", "DAY")] {
        bring_result(&hub, &workspace, date, reason);
        assert_eq!(unanswered(&workspace), [&*second]);
    }

    bring_result(&hub, &workspace, "2026-03-02+01:00", "DAY");
    assert_eq!(unanswered(&workspace), [""; 0]);
}

#[test]
fn a_repeated_result_without_a_date_answers_nothing_else() {
    let (hub, workspace) = asked_for(&["2026-03-01", "2026-03-02"]);

    (0..2).for_each(|_| bring_result(&hub, &workspace, "", "DAY"));

    assert_eq!(unanswered(&workspace).len(), 1);
}

#[test]
fn unanswered_connections_outlast_retention_until_someone_checks_them() {
    let (hub, workspace) = asked_for(&["2026-03-01", "2026-03-02"]);
    bring_result(&hub, &workspace, "2026-03-01", "DAY");
    workspace.write_profile("readings", "routes = [{ type = 'edsn', operation = 'P4CollectedDataBatchRequest' }]");
    workspace.write("list.csv", workspace.read("list.csv").replace("03-02", "03-03"));
    workspace.run("jobs start readings list.csv").exits(0);
    workspace.run("status").says("nothing needs attention");

    workspace.configure("retention = { finished = '1ms' }").run("purge").says("2 tasks, 0 jobs");

    workspace.run("status").says("2 connections overdue").says(EAN);
    workspace.run(&format!("tasks check {}", unanswered(&workspace)[0])).exits(0);
    workspace.run("tasks list --format csv").says(",missing,");
    workspace.run("tasks check --unanswered --yes").says("1 task checked");
    workspace.run("purge").says("2 tasks, 1 job");
    workspace.run("status").says("nothing needs attention");
}
