//! `edsn-gateway serve`, judged while it runs, as the manual does it.

use rustix::process::{Pid, Signal, kill_process};

use super::in_checkout;
use crate::support::postgres::free_port;
use crate::support::{Output, PARTY, Program, Workspace, binaries, size};

/// Dropping it kills the gateway, which the script has left in the background.
struct Service {
    workspace: Workspace,
    restart: String,
    hub: String,
    api: String,
    front: String,
}

#[test]
#[ignore = "needs Python"]
fn a_running_gateway_passes_through_its_api_and_through_its_soap_front() {
    let some = |cases| if size(0, 1) == 0 { format!("--case {cases}") } else { String::new() };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let service = Service::start("http", "");
            let cases = some("rejection,fault-4,timeout-after,correlation,crash-after-reply");
            service.judge(&cases, "api_client.py", &service.api).exits(0).says("1-MoveIn.xml rejected");
        });
        scope.spawn(|| {
            let service = Service::start("http", "");
            let options = format!("--wire-only {}", some("fault-2,connection-failure,single-probe,crash"));
            service.judge(&options, "api_client.py", &format!("{} --hand-over", service.api)).exits(0);
        });
        let tls =
            format!("hub.ca = 'tls/ca.pem'\nparty.certificate = 'tls/{PARTY}.pem'\nparty.key = 'tls/{PARTY}.key'");
        let service = Service::start("https", &tls);
        let options = format!("--tls tls {}", some("rejection,content,alert-after,untrusted-hub,crash"));
        service.judge(&options, "front_client.py", &service.front).exits(0).says("1-MoveIn.xml rejected 201");
    });
}

#[test]
#[ignore = "needs Python"]
fn a_service_that_retries_for_too_long_fails_and_leaves_the_next_case_alone() {
    let service = Service::start("http", "services.MoveIn.faults = { 2 = 'retry-new-id' }");

    let output =
        service.judge("--wire-only --case fault-2,fault-3", "api_client.py", &format!("{} --hand-over", service.api));

    let verdicts = output.exits(1).json_lines();
    assert_eq!(verdicts[0]["problem"], "request 2 should not have been sent");
    assert_eq!(verdicts[1]["passed"], true, "{}", verdicts[1]);
}

impl Service {
    fn start(scheme: &str, settings: &str) -> Self {
        let [hub, api, front] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let workspace = Workspace::on_sqlite(format!("{scheme}://{hub}"));
        let retry = "retry = { first = '50ms', max = '50ms' }";
        workspace.configure(&format!(
            "listen = '{api}'\nlease = '2s'\nsoap.listen = '{front}'\nhub.timeout = '2s'\nhub.{retry}\nservices.P4.{retry}"
        ));
        if scheme == "https" {
            workspace.simulator("serve --listen 127.0.0.1:0 --tls tls").spawn().first_line();
        }
        let (script, gateway) = (in_checkout("examples/gateway_service.sh"), binaries::path("edsn-gateway"));
        let restart = format!("sh '{}' '{}'", script.display(), gateway.display());
        let service = Self { workspace, restart, hub, api, front };
        Program::new("sh", &service.workspace.configure(settings).path(""), "-c").arg(&service.restart).run().exits(0);
        service
    }

    fn judge(&self, options: &str, adapter: &str, arguments: &str) -> Output {
        let suite = format!("conformance --json --listen {} --timeout 2s --retry 50ms {options} --restart", self.hub);
        let suite = self.workspace.simulator(&suite).arg(&self.restart).arg("--").arg("python3");
        arguments.split(' ').fold(suite.arg(in_checkout("examples").join(adapter)), Program::arg).run_long()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let id = std::fs::read_to_string(self.workspace.path("gateway.pid")).unwrap_or_default();
        if let Some(id) = id.trim().parse().ok().and_then(Pid::from_raw) {
            _ = kill_process(id, Signal::KILL);
        }
    }
}
