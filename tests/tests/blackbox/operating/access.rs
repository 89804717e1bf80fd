//! Tokens, logins and the listener's TLS.

use edsn_simulator::Authority;
use reqwest::{Certificate, Client, Method};

use super::token;
use crate::support::{Answer, Hub, Served, Workspace, block_on, wait_until};

#[test]
fn every_route_but_the_health_checks_refuses_a_missing_or_too_weak_token() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    let description = served.get("/openapi.json").is(200);
    let tokens = ["submit", "read", "operate"].map(|role| (role, token(&workspace, role, role)));
    let documented = description["paths"].as_object().unwrap().iter();
    let documented = documented
        .flat_map(|(path, item)| item.as_object().unwrap().keys().map(move |method| (method.as_str(), path.as_str())));
    let others = [
        ("get", "/openapi.json"),
        ("get", "/"),
        ("get", "/tasks/{id}"),
        ("get", "/search"),
        ("get", "/audit"),
        ("post", "/act"),
    ];

    let mut walked = 0;
    for (method, path) in documented.chain(others) {
        let address = path.replace("{id}", "x").replace("{name}", "x").replace("{number}", "1");
        let request = || served.request(method.to_uppercase().parse().unwrap(), &address);
        if ["/healthz", "/readyz"].contains(&path) {
            Answer::to(request()).is(200);
            continue;
        }
        let submits = ["/v1/tasks", "/v1/validate", "/v1/profiles/{name}/jobs"].contains(&path);
        let needed = if method == "get" {
            "read"
        } else if submits {
            "submit"
        } else {
            "operate"
        };
        assert_eq!(
            [Answer::to(request()).status, Answer::to(request().bearer_auth("edsn_guess")).status],
            [401; 2],
            "{method} {path}"
        );
        for (role, token) in &tokens {
            let status = Answer::to(request().bearer_auth(token)).status;
            assert_eq!(status == 403, ![needed, "operate"].contains(role), "{method} {path} as {role}: {status}");
            assert!(status != 401 && status < 500, "{method} {path} as {role}: {status}");
        }
        walked += 1;
    }
    assert!(walked > 45, "{walked}");
}

#[test]
fn a_token_is_stored_hashed_and_revoking_it_ends_its_login() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    let (reader, submitter) = (token(&workspace, "ann", "read,submit"), token(&workspace, "erp", "submit"));
    workspace.run("tokens add ann --role operate").exits(2).says("revoke");
    assert!(!String::from_utf8_lossy(&std::fs::read(workspace.path("gateway.db")).unwrap()).contains(&reader));
    let served = workspace.serve();
    let log_in = |token: &str| {
        served
            .request(Method::POST, "/login")
            .header("Content-Type", "application/x-www-form-urlencoded")
            .body(format!("token={token}&back=//other.example"))
    };
    Answer::to(log_in(&submitter)).is(401);
    Answer::to(log_in(&reader).header("Origin", "https://other.example")).is(403);
    let entered = Answer::to(log_in(&reader)).is(303);
    let cookie = entered.headers["set-cookie"].to_str().unwrap();
    assert!(entered.headers["location"] == "/" && cookie.contains("HttpOnly") && !cookie.contains(&reader));

    let with_cookie = |method| served.request(method, "/v1/tasks").header("Cookie", cookie.split(';').next().unwrap());
    Answer::to(with_cookie(Method::GET).header("Host", "gateway.example")).is(200);
    Answer::to(with_cookie(Method::POST).header("Sec-Fetch-Site", "same-site")).is(403);
    workspace.run("tokens revoke ann").exits(0);
    Answer::to(with_cookie(Method::GET)).is(401);
    workspace.run("tokens list").says("erp").never_says("ann").never_says(&submitter);
}

#[test]
fn access_that_was_closed_stays_closed_until_someone_opens_it() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    workspace.run("backup open.backup").exits(0);
    let reader = token(&workspace, "ann", "read");
    workspace.run("backup closed.backup").exits(0);
    workspace.run("tokens open").exits(2).says("revoke every token");

    workspace.run("tokens revoke ann").exits(0).says("tokens open");

    for backup in ["open", "closed"] {
        workspace.serve().post("/v1/services/pause", "").is(401);
        workspace.store_at(&format!("{backup}.db")).run(&format!("restore {backup}.backup")).exits(0);
        let served = workspace.serve();
        Answer::to(served.request(Method::GET, "/v1/tasks").bearer_auth(&reader)).is(401);
    }
    workspace.run("tokens open").exits(0);
    workspace.serve().get("/v1/tasks").is(200);
}

#[test]
fn the_listener_speaks_tls_and_takes_a_renewed_certificate_without_a_restart() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let issue = || {
        let authority = Authority::generate().unwrap();
        let server = authority.issue_server(&["127.0.0.1"]).unwrap();
        workspace.write("server.pem", format!("{}{}", server.certificate_pem(), server.key_pem()));
        Certificate::from_pem(authority.identity().certificate_pem().as_bytes()).unwrap()
    };
    let first = issue();
    let served = Served::start(workspace.configure("tls.certificate = 'server.pem'").gateway("serve"));
    let is_trusted_under = |authority: &Certificate| {
        let client = Client::builder().no_proxy().tls_certs_only([authority.clone()]).build().unwrap();
        block_on(async { client.get(format!("{}/healthz", served.url)).send().await }).is_ok()
    };
    assert!(served.url.starts_with("https://") && is_trusted_under(&first));
    let second = issue();
    wait_until("the renewed certificate", || is_trusted_under(&second));
    assert!(!is_trusted_under(&first));
}
