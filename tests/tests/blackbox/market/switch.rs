//! A switch of supplier from request to meter reading, for both parties.

use std::collections::HashMap;

use edsn_schemas::Header;
use edsn_simulator::{Chaos, Effect, Simulator};

use super::polling;
use crate::support::documents::{EAN, body_element, sample};
use crate::support::{Hub, OTHER_PARTY, PARTY, Workspace};

#[test]
fn under_chaos_every_later_request_carries_the_correlation_id_that_the_hub_issued() {
    let hub = Hub::with(Simulator::builder().chaos(Chaos::new(0.4, Some(3)).unwrap()));
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("hub.timeout = '1s'\nparties.old = {{ id = '{OTHER_PARTY}', role = 'DDQ_O' }}"));
    let route = |operation: &str| {
        // Nothing in these requests leads to the process, so only the job can.
        let template = sample(operation).replace(EAN, "{{ input.EANID }}").replace(PARTY, "{{ party.id }}");
        workspace.write(&format!("profiles/{operation}.xml"), template.replace("order-1", "{{ job.id }}"));
        format!("[[routes]]\ntype = 'edsn'\ntemplate = '{operation}.xml'\nfail_job = true\n")
    };
    let routes = route("MasterData") + &route("MeterReadingExchangeNotification");
    workspace.write_profile("gains", polling("GainResult", "") + &routes);
    workspace.write_profile("losses", polling("LossResult", "party = 'old'") + &routes);
    let served = workspace.serve();

    let switch = served.post("/v1/tasks?wait=1m", sample("ChangeOfSupplier")).is(200).task().is("ready");
    served.wait_for_jobs("success", 2);

    let (mut issued, mut later) = (HashMap::new(), Vec::new());
    for entry in hub.requests().iter().filter(|entry| entry.effect == Effect::TookEffect) {
        let (sender, operation) = (entry.sender.clone().unwrap(), entry.operation.clone().unwrap());
        if operation.starts_with('M') {
            assert_eq!(entry.correlation_id.as_ref(), Some(&issued[&sender]), "{entry}");
            later.push((sender.clone(), operation));
        }
        // A reply that was lost on its way is in the ledger where it was replayed.
        let replies = hub
            .requests()
            .into_iter()
            .filter(|other| other.message_id == entry.message_id && other.effect != Effect::None);
        for reply in replies
            .filter_map(|other| other.reply.clone())
            .filter(|reply| !reply.windows(6).any(|part| part == b":Fault"))
        {
            issued.extend(Header::of(&body_element(&reply)).correlation_id.map(|id| (sender.clone(), id.to_owned())));
        }
    }
    later.sort();
    let both = |party: &str| {
        ["MasterData", "MeterReadingExchangeNotification"].map(|name| (party.to_owned(), name.to_owned()))
    };
    assert_eq!(later, [both(PARTY), both(OTHER_PARTY)].concat());
    assert!(hub.requests().iter().any(|entry| entry.by_chaos));
    assert_eq!(hub.totals().violations, 0);

    let story = workspace.run(&format!("processes show {}", switch.text("process"))).exits(0).stdout;
    let places =
        ["ChangeOfSupplier", "attempt 1", "GainResult", "MasterData", "MeterReading"].map(|part| story.find(part));
    assert!(places.is_sorted() && places[0].is_some(), "{story}");
    assert!(!story.contains("LossResult"), "{story}");
}
