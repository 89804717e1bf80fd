//! `polls` in gateway.toml.

use std::sync::Arc;

use edsn_simulator::Simulator;

use super::polling;
use crate::support::documents::ean;
use crate::support::{Hub, Workspace};

fn polls(workspace: &Workspace) -> Vec<String> {
    let listed = workspace.run("operations --json").exits(0).json_lines();
    listed.iter().filter(|one| one["poll"] == true).map(|one| one["operation"].as_str().unwrap().into()).collect()
}

#[test]
fn a_services_list_replaces_its_built_in_one() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let before = polls(&workspace);

    workspace.configure("services.lossgainrejectupdate.polls = ['gainresultrequestenvelope', 'LossResult']");

    let after = polls(&workspace);
    assert!(before.iter().filter(|name| !after.contains(name)).eq(["RejectionResult", "UpdateResult"]), "{after:?}");
}

#[test]
fn a_wrong_list_is_refused_with_its_place_and_the_remedy() {
    for (settings, remedy) in [
        ("services.MoveIn.polls = ['GainResult']", "GainResult in the service MoveIn; use one of: MoveIn"),
        ("hub.polls = []", "belongs under [services.NAME]"),
    ] {
        let workspace = Workspace::new("http://127.0.0.1:1");
        workspace.configure(settings).run("check").exits(2).says("gateway.toml:").says(remedy);
    }
}

#[test]
fn a_poll_that_needs_a_connection_is_refused_as_an_input() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.configure("services.MasterData.polls = ['MasterData']").write_profile("all", polling("MasterData", ""));
    workspace.run("check").exits(2).says("all.toml:3").says("EANID");
}

/// A search's reply has its items in a wrapper, beside a count.
#[test]
fn an_own_poll_is_drained_through_a_lost_page() {
    let mut catalogue = edsn_schemas::Catalogue::bundled();
    catalogue.set_polls("SearchMeteringPointsMP", &["SearchMeteringPoints"]).unwrap();
    let script = "reset-after, fault:3".parse().unwrap();
    let hub = Hub::with(Simulator::builder().catalogue(Arc::new(catalogue)).page_size(2).script(script));
    for ean in (0..3).map(ean) {
        let item = format!("<Portaal_MeteringPoint><EANID>{ean}</EANID></Portaal_MeteringPoint>");
        hub.queue_item("SearchMeteringPoints", &item);
    }
    let workspace = Workspace::new(hub.url());
    workspace.configure("services.SearchMeteringPointsMP.polls = ['SearchMeteringPoints']");

    let served = workspace.write_profile("own", polling("SearchMeteringPoints", "")).serve();

    hub.wait_for_requests(7);
    served.wait_for_jobs("success", 3);
    let mut sources = Vec::from_iter(workspace.jobs("").iter().map(|job| job["source"].as_str().unwrap().to_owned()));
    sources.sort();
    assert_eq!(sources, [0, 1, 2].map(|number| format!("SearchMeteringPoints {}", ean(number))));
}
