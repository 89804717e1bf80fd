//! The `ftp` route and input: pyftpdlib for logins, and vsftpd for FTPS.

use std::fs;

use super::{PASSWORD, serve, wait_for_problem, without_hub, write_certificates};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace, wait_until};

/// Serves the workspace's folder `remote`.
pub fn pyftpdlib(workspace: &Workspace, port: u16) -> Process {
    fs::create_dir_all(workspace.path("remote")).unwrap();
    let arguments = format!("-m pyftpdlib -i 127.0.0.1 -p {port} -w -d remote -u office -P");
    Program::new("python3", &workspace.path(""), &arguments).arg(PASSWORD).spawn().listening_on(port)
}

pub fn login(port: u16) -> String {
    format!("type = 'ftp'\nurl = 'ftp://office@127.0.0.1:{port}'\npassword_env = 'PASSWORD'\n")
}

#[test]
#[ignore = "needs Python with pyftpdlib"]
fn jobs_wait_out_the_servers_maintenance_in_a_suspended_profile() {
    let (workspace, port) = (without_hub(), free_port());
    let server = pyftpdlib(&workspace, port);
    let route =
        format!("[[routes]]\n{}path = 'in/new/{{{{ input.name }}}}'\nretry_for = '0s'\noverwrite = true", login(port));
    let served = serve(workspace.write_profile("orders", route), PASSWORD);
    let order =
        |number: usize| format!(r#"{{"name": "{number:03}", "padding": "{}"}}"#, "é\\r\\n".repeat(number * 200));
    served.post("/v1/profiles/orders/jobs?wait=1m", order(0)).is(200).job().is("success");

    workspace.run("profiles suspend orders").exits(0);
    server.kill();
    served.post_all("/v1/profiles/orders/jobs", (0..100).map(order));
    let _server = pyftpdlib(&workspace, port);
    workspace.run("profiles unsuspend orders").exits(0);
    served.wait_for_jobs("success", 101);
    assert_eq!(workspace.names("remote/in/new").len(), 100);
    (0..100).for_each(|number| assert!(workspace.read(&format!("remote/in/new/{number:03}")) == order(number)));

    served.post("/v1/profiles/orders/jobs?wait=1m", r#"{"name": "../../x"}"#).is(200).job().is("error");
    assert!(!served.process.log().contains(PASSWORD));
}

#[test]
#[ignore = "needs Python with pyftpdlib"]
fn a_route_retries_a_server_that_is_away_and_fails_at_once_on_a_wrong_password() {
    let (workspace, port) = (without_hub(), free_port());
    let served = serve(workspace.write_profile("orders", format!("[[routes]]\n{}path = 'out'", login(port))), PASSWORD);
    served.post("/v1/profiles/orders/jobs", "{}").is(202);
    served.process.wait_for_log("will try again");
    let _server = pyftpdlib(&workspace, port);
    served.wait_for_jobs("success", 1);
    served.process.kill();
    let served = serve(&workspace, "wrong-secret");
    let answer =
        served.post("/v1/profiles/orders/jobs?wait=1m", "{}").is(200).says("cannot log in: the server answered 530");
    assert!(!answer.text.contains("wrong-secret") && !served.process.log().contains("wrong-secret"));
}

#[test]
#[ignore = "needs Python with pyftpdlib"]
fn the_input_fetches_nothing_while_suspended_and_moves_what_it_has_stored() {
    let (workspace, port) = (without_hub(), free_port());
    let input =
        format!("[input]\n{}path = 'out'\nmove_to = 'done'\ncron = '* * * * * *'\nsettle = '50ms'", login(port));
    workspace
        .write_profile("orders", input)
        .write_profile("clock", "input = { type = 'schedule', cron = '* * * * * *' }");
    let served = serve(&workspace, PASSWORD);
    wait_for_problem(&served, "cannot connect");
    workspace.run("profiles suspend orders").exits(0);
    let wait_for_ticks = |count| served.wait_for_jobs("success", served.count("jobs/count?profile=clock") + count);
    wait_for_ticks(2);

    workspace
        .write("remote/out/a.json", "[1]")
        .write("remote/out/b één.csv", "a;b\n1;2")
        .write("remote/out/broken.xml", "<a>");
    workspace
        .write("remote/out/c.part", "")
        .write("remote/out/done/a.json", "earlier")
        .write("remote/out/huge", vec![b' '; 17 << 20]);
    let server = pyftpdlib(&workspace, port);
    wait_for_ticks(2);
    assert!(!server.log().contains("logged in") && workspace.jobs("--profile orders").is_empty());

    workspace.run("profiles unsuspend orders").exits(0);
    wait_until("the files to be moved", || workspace.names("remote/out") == ["c.part", "done", "refused"]);
    assert_eq!(
        (workspace.names("remote/out/done").len(), workspace.read("remote/out/done/a.json")),
        (4, "earlier".into())
    );
    wait_until("the jobs", || workspace.jobs("--profile orders --state success").len() == 2);
    let failed: Vec<_> = workspace.jobs("--state error").iter().map(|job| job["source"].clone()).collect();
    assert_eq!(failed, ["huge", "broken.xml"]);
    wait_until("its health", || served.get("/v1/profiles/orders")["input_problem"].is_null());
}

#[test]
#[ignore = "needs vsftpd"]
fn ftps_works_both_ways_with_two_nodes_and_only_with_a_verified_server() {
    let (workspace, remote, port) = (without_hub(), Workspace::empty(), free_port());
    write_certificates(&remote);
    Program::give_to_server(&remote.path(""));
    let home = remote.path("").display().to_string();
    let switches = "listen run_as_launching_user anonymous_enable write_enable anon_upload_enable anon_mkdir_write_enable \
                    anon_other_write_enable ssl_enable allow_anon_ssl force_anon_data_ssl force_anon_logins_ssl require_ssl_reuse";
    let settings = format!(
        "{}listen_address=127.0.0.1\nlisten_port={port}\nanon_root={home}\nanon_umask=022\nseccomp_sandbox=NO\n\
         rsa_cert_file={home}server.pem\nrsa_private_key_file={home}server.key\n",
        switches.split_whitespace().map(|name| format!("{name}=YES\n")).collect::<String>()
    );
    Program::give_to_server(&remote.write("vsftpd.conf", settings).path("vsftpd.conf"));
    let _server = Program::new("/usr/sbin/vsftpd", &remote.path(""), &format!("{home}vsftpd.conf"))
        .unprivileged()
        .spawn()
        .listening_on(port);

    let server = format!("type = 'ftp'\nurl = 'ftps://127.0.0.1:{port}'\n");
    let route = format!("[[routes]]\n{server}path = 'box/{{{{ job.id }}}}'\nretry_for = '0s'\n");
    workspace
        .write("ca.pem", remote.read("ca.pem"))
        .write_profile("out", format!("{route}ca = 'ca.pem'"))
        .write_profile("unverified", route);
    workspace.write_profile(
        "orders",
        format!("[input]\n{server}ca = 'ca.pem'\npath = 'box'\ncron = '* * * * * *'\nsettle = '50ms'"),
    );
    let nodes = [workspace.serve(), workspace.serve()];
    nodes[0].post("/v1/profiles/unverified/jobs?wait=1m", "{}").is(200).says("UnknownIssuer").job().is("error");
    nodes[0].post_all("/v1/profiles/out/jobs", (0..20).map(|number| format!("[{number}]")));
    nodes[0].wait_for_jobs("success", 40);
    wait_until("the files to be taken", || remote.names("box").is_empty());
    assert_eq!(nodes[0].count("jobs/count?profile=orders"), 20);
}

#[test]
fn a_password_in_the_url_is_refused_without_being_repeated() {
    let route = "[[routes]]\ntype = 'ftp'\nurl = 'ftps://me:hunter2@127.0.0.1'\npath = 'x'";
    without_hub()
        .write_profile("orders", route)
        .run("check")
        .exits(2)
        .says("orders.toml:3")
        .says("password_env")
        .never_says("hunter2");
}

#[test]
#[ignore = "needs Python with pyftpdlib"]
fn on_a_server_without_file_times_the_same_file_dropped_again_is_a_new_job() {
    let (workspace, port) = (without_hub(), free_port());
    let input = format!("[input]\n{}cron = '* * * * * *'\nsettle = '50ms'", login(port));
    workspace.write_profile("orders", input).write("remote/a.json", "[1]");
    let script = "import runpy, pyftpdlib.handlers as h; del h.FTPHandler.proto_cmds['MDTM']; \
        runpy.run_module('pyftpdlib', run_name='__main__')";
    let arguments = format!("server.py -i 127.0.0.1 -p {port} -w -d remote -u office -P");
    let _server = Program::new("python3", &workspace.write("server.py", script).path(""), &arguments)
        .arg(PASSWORD)
        .spawn()
        .listening_on(port);
    let served = serve(&workspace, PASSWORD);
    wait_until("the file to be taken", || workspace.names("remote").is_empty());
    workspace.write("remote/a.json", "[1]");
    served.wait_for_jobs("success", 2);
}

#[test]
#[ignore = "needs Python with pyftpdlib"]
fn jobs_on_two_nodes_append_each_line_once_also_after_a_kill() {
    let (workspace, port) = (without_hub(), free_port());
    let _server = pyftpdlib(&workspace, port);
    let keys =
        "path = 'day/all.csv'\nappend = true\nheader = 'number'\nfor_each = 'input'\ncontent = 'item'\ntimeout = '2s'";
    workspace.write_profile("orders", format!("[[routes]]\n{}{keys}", login(port))).configure("lease = '1s'");
    let (killed, other) = (serve(&workspace, PASSWORD), serve(&workspace, PASSWORD));
    let lines = || {
        Vec::from_iter(
            fs::read_to_string(workspace.path("remote/day/all.csv")).unwrap_or_default().lines().map(str::to_owned),
        )
    };

    killed.post_all(
        "/v1/profiles/orders/jobs",
        (0..6).map(|job| format!("{:?}", Vec::from_iter(job * 10..job * 10 + 10))),
    );
    wait_until("some lines", || lines().len() > 10);
    killed.process.kill();

    other.wait_for_jobs("success", 6);
    let mut numbers = Vec::from_iter(lines()[1..].iter().map(|line| line.parse::<usize>().unwrap()));
    numbers.sort();
    assert_eq!((&*lines()[0], numbers), ("number", Vec::from_iter(0..60)));
}
