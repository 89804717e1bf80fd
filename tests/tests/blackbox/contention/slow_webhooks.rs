//! Waiting for a server holds up only the calls to that server.

use std::time::Duration;

use wiremock::ResponseTemplate;

use super::{JOBS, with_one_node_and_three};
use crate::support::documents::move_in;
use crate::support::{Hub, Mock, Workspace};

#[test]
fn jobs_reach_the_hub_while_their_webhook_hangs() {
    with_one_node_and_three(|nodes| {
        let (hub, hanging) =
            (Hub::start(""), Mock::with(ResponseTemplate::new(200).set_delay(Duration::from_secs(3600))));
        let workspace = Workspace::new(hub.url());
        let webhook = format!("{{ type = 'http', url = '{}', timeout = '1h' }}", hanging.url());
        let nodes =
            workspace.write_profile("orders", format!("routes = [{{ type = 'edsn' }}, {webhook}]")).serve_on(nodes);

        nodes[0].post_all(JOBS, (0..1000).map(|number| move_in(&number.to_string())));

        nodes[0].wait_for_tasks("ready", 1000);
        assert!(hanging.requests().len() <= 32 * nodes.len());
    });
}
