//! The inputs and routes that reach outside, against real servers on loopback.

mod activemq;
mod amqp_edges;
mod brokers;
mod contract;
mod ftp;
mod office;
mod openssh;
mod partner_round;
mod proftpd;
mod rabbitmq;
mod sftp;
mod sql;
mod targets;
mod web;

use edsn_simulator::Authority;

use crate::support::{Served, Workspace, wait_for};

const PASSWORD: &str = "s3cr:t word";

/// Where `.ci/run` has put a server.
fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} must name the server's folder; see .ci/run"))
}

/// A workspace whose variable `PASSWORD` holds this one.
fn serve(workspace: &Workspace, password: &str) -> Served {
    Served::start(workspace.gateway("serve").env("PASSWORD", password).env("EDSN_LOG", "trace"))
}

fn without_hub() -> Workspace {
    Workspace::new("http://127.0.0.1:1")
}

/// Waits until the input of the profile `orders` reports a problem with this text.
#[track_caller]
fn wait_for_problem(served: &Served, part: &str) -> String {
    let problem = || served.get("/v1/profiles/orders")["input_problem"].as_str().map(str::to_owned);
    wait_for(part, || problem().filter(|problem| problem.contains(part)))
}

/// Writes `ca.pem`, and `server.pem`, `server.key` and `server.p12` for 127.0.0.1.
fn write_certificates(folder: &Workspace) {
    let authority = Authority::generate().unwrap();
    let server = authority.issue_server(&["127.0.0.1"]).unwrap();
    folder
        .write("ca.pem", authority.identity().certificate_pem())
        .write("server.p12", server.to_pkcs12("server").unwrap());
    folder.write("server.pem", server.certificate_pem()).write("server.key", server.key_pem());
}
