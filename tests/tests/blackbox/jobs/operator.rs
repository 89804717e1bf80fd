//! What the tests of running jobs share: short profiles, and an operator's moves.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::documents::{EAN, move_in};
use crate::support::{Hub, Job, Mock, Workspace, wait_for};

/// For profiles without an `edsn` route.
pub fn without_hub() -> Workspace {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.write("order.json", r#"{"order": 1}"#);
    workspace
}

/// The profile `orders` with these routes, each the inside of an inline table.
pub fn with_hub(script: &str, routes: &[&str]) -> (Hub, Workspace) {
    let hub = Hub::start(script);
    let workspace = Workspace::new(hub.url());
    workspace.write_profile("orders", routed(routes));
    (hub, workspace)
}

pub fn routed(routes: &[&str]) -> String {
    format!("routes = [\n{}]\n", routes.iter().map(|route| format!("{{ {route} }},\n")).collect::<String>())
}

pub fn calling(webhook: &Mock) -> String {
    format!("type = 'http', url = '{}'", webhook.url())
}

pub fn webhook(statuses: &[u16]) -> Mock {
    Mock::answering(statuses.iter().map(|status| ResponseTemplate::new(*status)).collect::<Vec<_>>())
}

pub fn idempotency_keys(webhook: &Mock) -> Vec<String> {
    webhook.requests().iter().map(|request| request.headers["idempotency-key"].to_str().unwrap().to_owned()).collect()
}

pub fn bodies(webhook: &Mock) -> Vec<String> {
    webhook.requests().into_iter().map(|request| String::from_utf8(request.body).unwrap()).collect()
}

pub trait Operator {
    /// `jobs start`, with whatever exit status.
    fn start(&self, arguments: &str) -> Job;
    fn enqueue(&self, arguments: &str) -> Job;
    fn now(&self, job: &Job) -> Job;
    /// Works off all that can move, and reads the job again.
    fn after_run(&self, job: &Job) -> Job;
    fn once_ended(&self, job: &Job) -> Job;
    /// `jobs ACTION ID`, which must be allowed. Returns the job that goes on.
    fn act(&self, action: &str, job: &Job) -> Job;
    fn refuses(&self, action: &str, id: &str, why: &str);
    fn profile(&self, name: &str) -> Value;
}

impl Operator for Workspace {
    #[track_caller]
    fn start(&self, arguments: &str) -> Job {
        self.run(&format!("jobs start --json {arguments}")).job()
    }

    #[track_caller]
    fn enqueue(&self, arguments: &str) -> Job {
        self.start(&format!("--wait 0s {arguments}"))
    }

    #[track_caller]
    fn now(&self, job: &Job) -> Job {
        self.run(&format!("jobs show --json {}", job.id())).exits(0).job()
    }

    #[track_caller]
    fn after_run(&self, job: &Job) -> Job {
        self.run("run");
        self.now(job)
    }

    #[track_caller]
    fn once_ended(&self, job: &Job) -> Job {
        wait_for("the job to end", || Some(self.now(job)).filter(|job| !job["ended_at"].is_null()))
    }

    #[track_caller]
    fn act(&self, action: &str, job: &Job) -> Job {
        self.run(&format!("jobs {action} --json {}", job.id())).exits(0).job()
    }

    #[track_caller]
    fn refuses(&self, action: &str, id: &str, why: &str) {
        self.run(&format!("{action} {id}")).exits(2).says(why);
    }

    #[track_caller]
    fn profile(&self, name: &str) -> Value {
        self.run(&format!("profiles show --json {name}")).exits(0).json_lines().remove(0)
    }
}

/// The ID of the task of the route with this number.
pub fn task_of(job: &Job, route: usize) -> &str {
    job["routes"][route - 1]["task"].as_str().unwrap()
}

/// An `edsn` route that makes a move-in of each record of an [`order`].
pub const EACH_MOVE_IN: &str = "name = 'hub', type = 'edsn', for_each = 'input.lines', template = 'each.xml'";

/// Writes `order.json`, with a record for each of these connections, and the template of [`EACH_MOVE_IN`].
pub fn order(workspace: &Workspace, eans: impl IntoIterator<Item = String>) -> &Workspace {
    let lines = Vec::from_iter(eans.into_iter().zip(0..).map(|(ean, number)| json!({ "ean": ean, "number": number })));
    let template = move_in("line-{{ item.number }}").replace(EAN, "{{ item.ean }}");
    workspace.write("order.json", json!({ "lines": lines }).to_string()).write("profiles/each.xml", template)
}
