//! Reaching PostgreSQL, and moving there.

use edsn_simulator::Authority;

use crate::support::postgres::{Postgres, new_schema, sql};
use crate::support::{Hub, Program, Workspace};

#[test]
#[ignore = "starts PostgreSQL"]
fn the_server_is_verified_and_the_password_stays_secret() {
    let (mut postgres, authority) = (Postgres::start(), Authority::generate().unwrap());
    let (workspace, url) = (Workspace::on_sqlite("http://127.0.0.1:1"), postgres.url());
    workspace.write("ca.pem", authority.identity().certificate_pem());
    workspace.write("other.pem", Authority::generate().unwrap().identity().certificate_pem());
    workspace.store_at(&format!("{url}?sslmode=require")).run("check").exits(2).says("does not support TLS");

    sql(&url, "ALTER USER postgres PASSWORD 'geheim'");
    postgres.require_tls_and_password(&authority);
    workspace.configure("store_password_env = 'PASSWORD'");
    let check = |ca, password| {
        workspace
            .store_at(&format!("{url}?sslrootcert={ca}"))
            .gateway("check")
            .env("PASSWORD", password)
            .run()
            .never_says(password)
    };
    check("ca.pem", "geheim").exits(0).says("store: postgres://127.0.0.1");
    check("ca.pem", "verkeerd").exits(2).says("password authentication failed");
    check("other.pem", "geheim").exits(2).says("certificate");
}

#[test]
#[ignore = "starts PostgreSQL, and needs openssl"]
fn a_certificate_made_as_postgresqls_manual_shows_gets_its_flaw_and_a_remedy_that_works() {
    let mut postgres = Postgres::start();
    let (workspace, data) = (Workspace::on_sqlite("http://127.0.0.1:1"), postgres.folder.path().join("data"));
    workspace.store_at(&format!(
        "{}?sslrootcert={}/root.crt",
        postgres.url().replace("127.0.0.1", "localhost"),
        data.display()
    ));
    let mut check_with = |steps: &[&str]| {
        postgres.crash();
        steps.iter().for_each(|step| _ = Program::new("sh", &data, "-c").arg(step).unprivileged().run().exits(0));
        postgres.resume("-c ssl=on");
        workspace.run("check").never_says("disk")
    };
    let (key, trust) = ("-new -nodes -keyout server.key -subj /CN=localhost", "cp server.crt root.crt");
    let own = format!("openssl req -x509 {key} -out server.crt");
    let not_ca = format!("{own} -addext basicConstraints=CA:FALSE");

    check_with(&[&own, trust]).exits(2).says("CA:TRUE").says("-addext");
    check_with(&[&not_ca, trust]).exits(2).says("has no subjectAltName");
    check_with(&[&format!("{not_ca} -addext subjectAltName=DNS:localhost"), trust]).exits(0);
    check_with(&[
        "openssl req -x509 -new -nodes -keyout root.key -out root.crt -subj /CN=root",
        &format!("openssl req {key} | openssl x509 -req -CA root.crt -CAkey root.key -CAcreateserial -out server.crt"),
    ])
    .exits(2)
    .says("no subjectAltName");
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_host_that_accepts_connections_and_is_frozen_is_passed_over() {
    let (hub, frozen) = (Hub::start(""), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let hosts = format!("@{},127.0.0.1:1,", frozen.local_addr().unwrap());
    let workspace = Workspace::on_sqlite(hub.url());

    workspace.store_at(&new_schema().replacen('@', &hosts, 1)).run("send move-in.xml").exits(0);

    assert_eq!(hub.effects(), 1);
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_newer_or_foreign_database_is_refused() {
    let (workspace, newer, foreign) = (Workspace::on_sqlite("http://127.0.0.1:1"), new_schema(), new_schema());
    workspace.store_at(&newer).run("tasks list").exits(0);
    sql(&newer, "INSERT INTO edsn_format VALUES (9999)");
    workspace.run("send move-in.xml").exits(2).says("format version 9999");
    sql(&foreign, "CREATE TABLE jobs (title text)");
    workspace.store_at(&foreign).run("send move-in.xml").exits(2).says("another program");
    assert_eq!(sql(&foreign, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"), "jobs\n");
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_store_moves_whole_and_only_once() {
    let hub = Hub::start("ok, fault:6, fault:4");
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.write_move_ins("in", 3).write_profile("orders", "routes = [{ type = 'edsn' }]");
    workspace.run("send in/000.xml --key k").exits(0);
    workspace.run("jobs start orders in/001.xml").exits(1);
    workspace.run("profiles suspend orders").exits(0);
    workspace.run("jobs start orders in/002.xml").exits(3);
    let lists = || {
        ["tasks", "jobs", "processes", "profiles"].map(|all| workspace.run(&format!("{all} list --json")).json_lines())
    };
    let before = lists();

    let (served, url, used) = (workspace.serve(), new_schema(), new_schema());
    workspace.run("migrate gateway.db").exits(2).says("postgres://");
    workspace.store_at(&url).run("migrate gateway.db").exits(2).says("in use");
    served.process.kill();
    workspace.store_at(&used).run("send move-in.xml --wait 0s").exits(3);
    workspace.run("migrate gateway.db").exits(2).says("already holds");
    workspace.store_at("gateway.db").run("tasks list").exits(0);

    workspace.store_at(&url).run("migrate gateway.db").exits(0).says("2 tasks and 2 jobs");
    assert_eq!(lists(), before);
    workspace.run("send in/000.xml --key k").exits(0).says("not stored again");
    workspace.run("tasks retry --fault 4 --yes").exits(0);
    workspace.run("run");
    workspace.run("profiles unsuspend orders").exits(0);
    workspace.run("run").exits(0);
    assert_eq!((hub.id_pattern().as_str(), workspace.jobs("--state success").len()), ("ABBBC", 2));

    workspace.store_at(&new_schema()).run("migrate gateway.db").exits(2).says("was moved");
    workspace.store_at("gateway.db").run("run").exits(2).says("was moved");
}

#[test]
fn a_wrong_url_is_refused_without_being_repeated() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    for url in [
        "mysql://me:geheim@127.0.0.1/edsn",
        "postgres://me:geheim@127.0.0.1:x/edsn",
        "postgres://me:geheim@127.0.0.1:1/edsn",
    ] {
        workspace.store_at(url).run("tasks list").exits(2).says("postgres://").never_says("geheim");
    }
}
