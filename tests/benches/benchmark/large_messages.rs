//! A signed P4 result of 5 MB, and one of 500 KB.

use edsn_schemas::Element;
use edsn_schemas::signature::Algorithm;
use edsn_simulator::Simulator;

use crate::figures::{compare, peak_megabytes, seconds, show};
use crate::support::documents::{body_element, ean, sample};
use crate::support::{Mock, Tls};

const POLL: &str = "P4CollectedDataBatchResultRequest";
const RECEIVER: &str = "8719999000039";

pub fn run() {
    let tls = Tls::signing(Simulator::builder());
    let signer = tls.authority.issue_signer().unwrap();
    let sign = |page: &Element| signer.signer().unwrap().envelope(page, Algorithm::RsaSha1).unwrap();
    let one = page_of_one(&tls);
    let pages = [5_000_000, 500_000].map(|bytes| sign(&repeated(&one, bytes)));
    tls.write_identity("p4", &signer);

    let peak = std::cell::Cell::new(0.0);
    let poll = |page: &str| {
        let hub = Mock::answering([Mock::xml(200, page.to_owned())]);
        tls.workspace.configure(&format!("hub.url = '{}'", hub.url())).run("hub moved").exits(0);
        let served = tls.workspace.serve();
        let path = format!("/v1/tasks?wait=60s&receiver={RECEIVER}");
        let time =
            seconds(|| assert!(served.post(&path, sample(POLL)).is(200).task().is("ready")["warnings"][0].is_null()));
        peak.set(peak_megabytes(&served.process).max(peak.get()));
        time * 1e3
    };
    let [large, small] = compare("ms", [("5 MB", &|| poll(&pages[0])), ("500 KB", &|| poll(&pages[1]))]);
    show(large / pages[0].len() as f64 / (small / pages[1].len() as f64), "x the cost of a byte at 500 KB");
    show(peak.get(), "MB at most");
}

/// The simulator's result for one connection: a day of quarter-hour readings.
fn page_of_one(Tls { hub, workspace, .. }: &Tls) -> Element {
    workspace
        .write("list.csv", format!("EANID,ExternalReference,QueryReason\n{},meter,INT", ean(0)))
        .write("poll.xml", sample(POLL));
    workspace.run(&format!("send --operation P4CollectedDataBatchRequest list.csv --receiver {RECEIVER}")).exits(0);
    workspace.run(&format!("send poll.xml --receiver {RECEIVER}")).exits(0);
    body_element(hub.requests()[1].reply.as_ref().unwrap())
}

fn repeated(page: &Element, bytes: usize) -> Element {
    let (count, mut page) = (bytes / page.to_xml().len(), page.clone());
    let items = &mut page.ensure(&["P4Content"]).children;
    *items = vec![items[0].clone(); count];
    items.iter_mut().enumerate().for_each(|(number, item)| item.ensure(&["EANID"]).text = ean(number));
    page
}
