//! Changing a profile while the gateway runs.

use super::operator::{Operator, routed, with_hub, without_hub};
use crate::support::Workspace;

/// A profile whose jobs write the name of its version.
pub fn version(name: &str) -> String {
    routed(&[&format!("type = 'file', path = 'out/{{{{ job.id }}}}', content = '\"{name}\"'")])
}

#[track_caller]
fn version_in_force(workspace: &Workspace) -> String {
    workspace.read(&format!("out/{}", workspace.start("orders").is("success").id()))
}

#[test]
fn a_reload_applies_a_good_file_and_keeps_the_last_good_version_of_a_wrong_one() {
    let workspace = without_hub();
    let served = workspace.write_profile("orders", version("one")).serve();
    assert_eq!(version_in_force(workspace.write_profile("orders", version("two"))), "one");
    workspace.run("profiles reload").exits(0).says("loaded");
    assert_eq!(version_in_force(&workspace), "two");

    workspace.write_profile("orders", "\nroutes = 1").run("profiles reload").exits(2).says("orders.toml:2");
    assert_eq!(version_in_force(&workspace), "two");
    served.process.kill();
    let _served = workspace.serve();
    assert_eq!(version_in_force(&workspace), "two");

    std::fs::remove_file(workspace.path("profiles/orders.toml")).unwrap();
    workspace.run("profiles reload").exits(0).says("removed");
    workspace.run("jobs start orders").exits(2).says("orders");
}

#[cfg(unix)]
#[test]
fn sighup_reloads() {
    let workspace = without_hub();
    let served = workspace.write_profile("orders", "").serve();
    workspace.write_profile("orders", version("two")).write_profile("new", "");
    served.process.signal(rustix::process::Signal::HUP);
    crate::support::wait_until("the route", || workspace.profile("orders")["routes"][0].is_string());

    workspace.write_profile("orders", "routes = 1");
    served.process.signal(rustix::process::Signal::HUP);
    served.process.wait_for_log("its last good version stays in force");
    assert_eq!(version_in_force(&workspace), "two");
    workspace.start("new").is("success");
}

#[test]
fn serve_does_not_start_with_a_wrong_profile_that_has_no_good_version() {
    without_hub().write_profile("orders", "routes = 1").run("serve").exits(2).says("orders.toml:1");
}

#[test]
fn a_job_keeps_the_version_and_the_templates_that_were_current_when_it_started_to_run() {
    let (hub, workspace) = with_hub("down:10m", &[]);
    let routes = routed(&["type = 'edsn'", "type = 'file', path = 'out/{{ job.id }}', template = 'result.txt'"]);
    workspace.write_profile("orders", format!("order_by = '1'\n{routes}")).write("profiles/result.txt", "old");
    let served = workspace.configure("lease = '1s'").serve();
    let [running, queued] = [(); 2].map(|()| workspace.enqueue("orders move-in.xml"));
    workspace.wait_for_job(|job| job["state"] == "running");
    workspace.write("profiles/result.txt", "new").run("profiles reload").exits(0);
    served.process.kill();

    hub.set_script("ok");
    workspace.run("run").exits(0);
    assert_eq!([running, queued].map(|job| workspace.read(&format!("out/{}", job.id()))), ["old", "new"]);
}

#[test]
fn a_job_whose_version_no_longer_fits_the_configuration_keeps_no_other_from_running() {
    let (_hub, workspace) = with_hub("fault:4", &[]);
    let configuration = workspace.read("gateway.toml");
    workspace.configure(&format!("parties.second = {{ id = '{}', role = 'DDQ_O' }}", crate::support::OTHER_PARTY));
    workspace.write_profile("orders", routed(&["type = 'edsn', party = 'second'"]));
    let old = workspace.start("orders move-in.xml").is("error");
    workspace.act("retry", &old);

    workspace
        .write("gateway.toml", configuration)
        .write_profile("orders", format!("concurrency = 1\n{}", version("two")));
    let served = workspace.serve();
    served.process.wait_for_log("does not fit this configuration");
    assert_eq!(version_in_force(&workspace), "two");
    workspace.once_ended(&workspace.act("restart", &old)).is("success");
}
