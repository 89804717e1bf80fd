//! Finding a connection, and its own outcome, by command and API.

use crate::support::documents::{ean, move_in, move_ins, sample};
use crate::support::{Hub, Workspace};

/// One P4 request for two connections. The first has no result, and the second's is a rejection.
pub fn with_rejected_reading() -> (Hub, Workspace) {
    let (hub, poll) = (Hub::start(""), "P4CollectedDataBatchResultRequest");
    let workspace = Workspace::new(hub.url());
    let list = format!("EANID,ExternalReference,QueryReason\n{},meter-a,DAY\n{},Meter-B,DAY\n", ean(1), ean(2));
    let send = "send --operation P4CollectedDataBatchRequest --receiver 8719999000039";
    workspace.write("in/Week 9.csv", list).gateway(send).arg("in/Week 9.csv").run().exits(0);
    let fields = format!(
        "<EANID>{}</EANID><ExternalReference>Meter-B</ExternalReference><QueryReason>DAY</QueryReason>",
        ean(2)
    );
    let rejection = "<P4Rejection><Rejection><RejectionCode>007</RejectionCode></Rejection></P4Rejection>";
    hub.queue_item(poll, &format!("<P4MeteringPoint>{fields}{rejection}</P4MeteringPoint>"));
    workspace.write("poll.xml", sample(poll)).run("send poll.xml --receiver 8719999000046").exits(0);
    (hub, workspace)
}

#[test]
fn a_list_finds_starts_and_ends_and_an_action_only_whole_values() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace
        .write("a.xml", move_in("Örder 10"))
        .write("b.xml", move_in("Örder 100"))
        .run("send a.xml b.xml --wait 0s");
    let first = workspace.tasks("")[0].id();
    let found = |text: &str| workspace.gateway("tasks list --json --search").arg(text).run().exits(0).tasks().len();

    let short = format!("task …{}", &first[first.len() - 8..]);
    for (text, count) in [
        ("öRDER10", 1),
        ("örder 1", 2),
        ("r 100", 1),
        ("0000 0011", 2),
        ("B.XML", 1),
        (&short, 1),
        ("rde", 0),
        ("%", 0),
    ] {
        assert_eq!(found(text), count, "{text}");
    }

    workspace.run("tasks cancel --search örder1 --yes").says("0 tasks cancelled");
    workspace.run("tasks cancel --search örder10 --yes").says("1 task cancelled");
}

#[test]
fn a_search_says_so_when_it_has_too_many_matches_and_pages_through_a_common_value() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.write("all.csv", move_ins(0..2100, "A")).run("send --operation MoveIn all.csv --wait 0s").exits(3);

    workspace.run("tasks list --search 871999 --limit 1").says("type more");
    assert_eq!(workspace.run("tasks list --search ALL.csv").never_says("type more").stdout.lines().count(), 2100);
}

#[test]
fn a_job_is_found_by_its_input_its_file_and_its_tasks() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").run("jobs start orders move-in.xml").exits(0);
    workspace.write("wrong.json", format!(r#"{{"ean": "{}"}}"#, ean(7))).run("jobs start orders wrong.json").exits(1);
    workspace.configure("retention = { finished = '1y' }").run("purge").exits(0);

    for (text, state) in [("order-1001", "success"), ("move-in", "success"), (&ean(7)[12..], "error")] {
        workspace.run(&format!("jobs list --json --search {text}")).job().is(state);
    }
}

#[test]
fn a_rejection_in_a_polled_result_is_listed_counted_and_exported_for_its_connection() {
    let (hub, workspace) = with_rejected_reading();
    let point = format!("<Portaal_MeteringPoint><EANID>{}</EANID></Portaal_MeteringPoint>", ean(3));
    let rejection = "<Rejection><RejectionCode>230</RejectionCode></Rejection>";
    hub.queue_item("RejectionResult", &format!("<Portaal_Rejection>{rejection}{point}</Portaal_Rejection>"));
    workspace.write("poll.xml", sample("RejectionResult")).run("send poll.xml").exits(0);

    for format in ["text", "csv"] {
        let listed = workspace.run(&format!("tasks list --state rejected --format {format}"));
        listed.says(&ean(2)).says("007").says(&ean(3)).says("230").never_says(&ean(1));
    }
    workspace.run(&format!("tasks list --search {}", ean(1))).says("awaited").never_says(&ean(2));
    workspace.run(&format!("connection {}", ean(1))).says("awaited").says("a poll brings its result");
    let (served, batch) = (workspace.serve(), workspace.tasks("")[0].text("batch"));
    assert_eq!(served.get(&format!("/v1/connections/{}", ean(3))).is(200)["events"][0]["state"], "rejected");
    assert_eq!(served.get(&format!("/v1/batches/{batch}")).is(200)["rejected_connections"], 1);
    workspace.run(&format!("batch {batch}")).says("Week 9.csv").says("1 rejected, 1 unanswered");
}

#[test]
fn csv_for_spreadsheets_reads_back_in_and_plain_csv_is_plain() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("a.xml", move_in("00123")).run("send a.xml").exits(0);
    let export = workspace.run("tasks list --format csv --separator semicolon").stdout;
    let profile = "dictionary.read = { type = 'string', output = true }\nmapping = [{ set.read = 'input[0].reference ~ input[0].row' }]";

    let job = workspace
        .write_profile("read", profile)
        .write("back.csv", &export)
        .run("jobs start read back.csv --json")
        .job();

    assert!(export.starts_with("\u{feff}row;") && job["dictionary"]["read"] == "00123", "{export} {job:?}");
    workspace.run("tasks list --format csv").says("source,task\n").says(",00123,").never_says("\u{feff}");
}
