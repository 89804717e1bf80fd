//! OAuth 2, signatures and client certificates on the `http` route.

use std::fs;

use edsn_simulator::Authority;

use super::office::{HOOK_SECRET, Office};
use super::{PASSWORD, serve, without_hub};
use crate::support::{PARTY, Workspace, wait_until};

const JOBS: &str = "/v1/profiles/orders/jobs?wait=1m";

fn calling(office: &Office, keys: &str) -> Workspace {
    let workspace = without_hub();
    let route = "type = 'http', target = 'office', path = 'orders'";
    let settings = format!("[targets.office]\n{}{keys}", office.keys());
    workspace
        .configure(&settings)
        .write_profile("orders", format!("routes = [{{ {route} }}, {{ {route}, content = 'routes[1].reply' }}]"));
    workspace
}

#[test]
#[ignore = "needs Python with Authlib, Flask and standardwebhooks"]
fn one_token_serves_all_calls_is_renewed_once_on_a_401_and_is_kept_nowhere() {
    let mut office = Office::start("3600");
    let workspace = calling(&office, "");
    let served = serve(&workspace, PASSWORD);
    served.post_all("/v1/profiles/orders/jobs", (0..10).map(|number| format!("[\"é{number}\"]")));
    served.wait_for_jobs("success", 10);
    assert_eq!((office.noted("path").len(), office.noted("token").len()), (20, 1));

    office.stop();
    office.resume();
    let job = served.post(JOBS, "{}").job().has_routes("success success");

    assert_eq!((office.noted("refused").len(), office.noted("token").len()), (1, 2));
    let shown = workspace.run(&format!("jobs show {} --json", job.id())).exits(0).stdout;
    assert!(office.noted("body").last().unwrap().contains("Bearer ***"));
    let files = workspace.names("").into_iter().filter(|name| name.starts_with("gateway.db"));
    let stored: String =
        files.map(|name| String::from_utf8_lossy(&fs::read(workspace.path(&name)).unwrap()).into_owned()).collect();
    for secret in office.noted("token").iter().map(String::as_str).chain([PASSWORD, HOOK_SECRET]) {
        assert!([&shown, &stored, &served.process.log()].iter().all(|text| !text.contains(secret)));
    }
}

#[test]
#[ignore = "needs Python with Authlib, Flask and standardwebhooks"]
fn a_token_that_expires_during_retries_is_renewed() {
    let office = Office::start("2");
    office.folder.write("busy", "");
    let workspace = calling(&office, "");
    workspace.configure("targets.office.oauth2.client_auth = 'post'");
    let served = serve(&workspace, PASSWORD);

    served.post("/v1/profiles/orders/jobs", "{}").is(202);
    wait_until("a second token", || office.noted("token").len() >= 2);
    fs::remove_file(office.folder.path("busy")).unwrap();

    workspace.wait_for_job(|job| job["state"] == "success").has_routes("success success");
}

#[test]
#[ignore = "needs Python with Authlib, Flask and standardwebhooks"]
fn either_of_two_secrets_verifies_and_another_does_not() {
    let office = Office::start("3600");
    let workspace = calling(&office, "");
    let served = serve(&workspace, PASSWORD);
    for (secret, routes, text) in [
        (format!("whsec_b3RoZXI= {HOOK_SECRET}\r\n"), "success success", ""),
        ("whsec_b3RoZXI=".into(), "error error", "HTTP 400"),
        ("not base64!".into(), "error error", "openssl rand"),
    ] {
        office.folder.write("hook-secret", secret);
        served.post(JOBS, "{}").says(text).job().has_routes(routes);
    }
}

#[test]
#[ignore = "needs Python with Authlib, Flask and standardwebhooks"]
fn a_client_certificate_is_shown_and_renewed_without_a_restart() {
    let mut office = Office::start("3600 tls");
    let workspace = calling(&office, "ca = 'ca.pem'\ncertificate = 'office.p12'\npassword_env = 'PASSWORD'");
    let (trusted, stranger) = (Authority::generate().unwrap(), Authority::generate().unwrap());
    let issue = |by: &Authority| by.issue_party(&PARTY.parse().unwrap()).unwrap().to_pkcs12(PASSWORD).unwrap();
    workspace.write("ca.pem", office.folder.read("ca.pem")).write("office.p12", issue(&stranger));
    office.folder.write("ca.pem", trusted.identity().certificate_pem());
    office.stop();
    office.resume();
    workspace.gateway("check").env("PASSWORD", PASSWORD).run().exits(2).says("target office");
    let served = serve(&workspace, PASSWORD);
    served.post("/v1/profiles/orders/jobs", "{}").is(202);
    served.process.wait_for_log("will try again");

    workspace.write("office.p12", issue(&trusted));

    workspace.wait_for_job(|job| job["state"] == "success").has_routes("success success");
}
