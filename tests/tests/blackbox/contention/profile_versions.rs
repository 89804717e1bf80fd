//! The version of a profile that was loaded last stays in force.

use std::fs;

use super::JOBS;
use crate::support::{Workspace, wait_until};

fn answering(version: &str) -> String {
    format!(
        "dictionary.version = {{ type = 'string', output = true }}\nmapping = [{{ set = {{ version = \"'{version}'\" }} }}]"
    )
}

#[test]
fn a_node_with_the_old_file_does_not_put_it_back_when_a_suspension_ends() {
    for is_changed_while_suspended in [false, true] {
        let (stale, changed) = (Workspace::new("http://127.0.0.1:1"), Workspace::empty());
        let store = format!("'{}'", stale.path("gateway.db").display());
        changed.write(
            "gateway.toml",
            fs::read_to_string(stale.path("gateway.toml")).unwrap().replace("'gateway.db'", &store),
        );
        let [stale, other] =
            [&stale, &changed].map(|workspace| workspace.write_profile("orders", answering("old")).serve());
        let suspend = || other.post("/v1/profiles/orders/suspend?until=3s", "").is(200);

        is_changed_while_suspended.then(suspend);
        changed.write_profile("orders", answering("new"));
        changed.run("profiles reload").exits(0);
        (!is_changed_while_suspended).then(suspend);
        other.process.stop_with(rustix::process::Signal::TERM);

        wait_until("the suspension to end", || stale.get("/v1/profiles/orders")["suspended"] == false);
        assert_eq!(stale.post(&format!("{JOBS}?wait=1m"), "{}").job()["dictionary"]["version"], "new");
    }
}
