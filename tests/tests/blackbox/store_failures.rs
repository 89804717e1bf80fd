//! A store that goes away and comes back.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::documents::move_in;
use crate::support::postgres::{Postgres, new_schema};
use crate::support::{Answer, Hub, Served, Workspace, wait_for, wait_until};

#[test]
fn a_full_disk_refuses_intake_and_needs_no_restart() {
    let hub = Hub::start("delay:1s");
    let workspace = Workspace::on_sqlite(hub.url());
    let served = Served::start(workspace.gateway_after("trap '' XFSZ", "serve"));
    rides_out(&hub, &workspace, &served, |full| served.process.limit_file_size(full.then_some(1000)));
}

#[test]
fn status_names_a_full_disk_with_or_without_a_running_gateway() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    let served = Served::start(workspace.gateway_after("trap '' XFSZ", "serve"));
    served.process.limit_file_size(Some(1000));
    served.post("/v1/tasks", move_in("refused")).is(503);

    served.get("/v1/status").is(200).says("cannot be written").says("disk");
    served.process.kill();
    std::fs::remove_file(workspace.path("gateway.db-failure")).unwrap();
    workspace.gateway_after("trap '' XFSZ; ulimit -f 70", "status").run().says("cannot be written").says("disk");
}

#[test]
#[ignore = "starts PostgreSQL"]
fn an_unreachable_database_refuses_intake_and_needs_no_restart() {
    let (hub, mut postgres) = (Hub::start("delay:1s"), Postgres::start());
    let workspace = Workspace::on_sqlite(hub.url());
    let served = workspace.store_at(&postgres.url()).serve();
    rides_out(&hub, &workspace, &served, |away| if away { postgres.crash() } else { postgres.resume("") });
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn work_is_not_stranded_when_the_answer_to_its_commit_is_lost() {
    let (hub, url) = (Hub::start(""), new_schema());
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.store_at(&url).run("send move-in.xml --wait 0s").exits(3);
    let _served =
        workspace.store_at(&url.replace(&server, &losing_commit(server.clone(), "in-flight", Loss::Answer))).serve();
    let task = workspace.wait_for_task(|task| task["state"] == "ready").is("ready");
    assert_eq!((task.outcomes(), hub.id_pattern()), (vec!["reply"], "A".into()));
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_command_says_that_nothing_was_stored_only_when_it_knows() {
    for (command, mark, list) in [("send", "order-1001", "tasks"), ("jobs start orders", "queued", "jobs")] {
        for (loss, status, stored) in [(Loss::Answer, 0, 1), (Loss::Commit, 2, 0), (Loss::Server, 3, 1)] {
            let (hub, url) = (Hub::start(""), new_schema());
            let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
            let workspace = Workspace::on_sqlite(hub.url());
            workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").store_at(&url).run("run").exits(0);
            workspace.store_at(&url.replace(&server, &losing_commit(server.clone(), mark, loss)));

            let output = workspace.run(&format!("{command} move-in.xml")).exits(status);

            let found = workspace.store_at(&url).run(&format!("{list} list --json")).json_lines();
            assert_eq!(found.len(), stored);
            found.iter().fold(output, |output, one| output.says(one["id"].as_str().unwrap()));
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn the_api_names_what_may_have_been_stored() {
    let (workspace, url) = (Workspace::on_sqlite("http://127.0.0.1:1"), new_schema());
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let served =
        workspace.store_at(&url.replace(&server, &losing_commit(server.clone(), "unsure", Loss::Server))).serve();

    let answer = served.post("/v1/tasks", move_in("unsure")).is(503);

    answer.says(&workspace.store_at(&url).task().id());
}

/// The store fails while a call is on its way, so that reply has to wait for it.
fn rides_out(hub: &Hub, workspace: &Workspace, served: &Served, mut set_failing: impl FnMut(bool)) {
    let post = |reference: &str| -> Answer { served.post(&format!("/v1/tasks?key={reference}"), move_in(reference)) };
    let first = post("first").is(202).task().id();
    hub.wait_for_requests(1);
    set_failing(true);
    assert!(post("second").is(503).says("the store cannot be used now").headers.contains_key("retry-after"));
    served.get("/readyz").is(503);
    served.get("/healthz").is(200);
    workspace.run("status").says("the store cannot be used now");

    set_failing(false);
    let second = wait_for("intake", || Some(post("second")).filter(|answer| answer.status != 503)).task().id();
    wait_until("both replies", || workspace.tasks("--state ready").len() == 2);
    assert_eq!(workspace.tasks("").into_iter().map(|task| task.is("ready").id()).collect::<Vec<_>>(), [first, second]);
    assert_eq!(hub.effects(), 2);
    served.get("/readyz").is(200);
    workspace.run("status").says("nothing needs attention");
}

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    /// The commit does not arrive.
    Commit,
    /// It arrives, and its answer does not.
    Answer,
    /// Likewise, and the server cannot be reached afterwards.
    Server,
}

/// A proxy that hangs up at the commit of the first transaction that holds `mark`.
fn losing_commit(server: String, mark: &'static str, loss: Loss) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, has_lost) = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicBool::new(false)));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            if loss == Loss::Server && has_lost.load(Ordering::Relaxed) {
                continue;
            }
            let (mut upstream, has_lost) = (TcpStream::connect(&server).unwrap(), has_lost.clone());
            let (mut answers, mut back) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
            std::thread::spawn(move || {
                let (mut buffer, mut is_marked) = ([0; 65_536], false);
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    let text = String::from_utf8_lossy(&buffer[..length]);
                    is_marked |= text.contains(mark);
                    if is_marked && text.contains("COMMIT") && !has_lost.swap(true, Ordering::Relaxed) {
                        _ = client.shutdown(Shutdown::Both);
                        if loss == Loss::Commit {
                            break;
                        }
                    }
                    _ = upstream.write_all(&buffer[..length]);
                }
                _ = upstream.shutdown(Shutdown::Write);
            });
        }
    });
    address
}

#[test]
fn a_time_on_a_schedule_is_kept_while_the_disk_is_full() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    workspace.write_profile("clock", "input = { type = 'schedule', cron = '* * * * * *' }");
    let served = Served::start(workspace.gateway_after("trap '' XFSZ", "serve"));
    served.wait_for_jobs("success", 1);
    served.process.limit_file_size(Some(100_000));
    served.process.wait_for_log("its input fails");
    let (stored, failing) = (served.count("jobs/count"), jiff::Timestamp::now());
    served.process.limit_file_size(None);
    served.wait_for_jobs("success", stored + 1);
    let source = workspace.jobs("")[stored]["source"].as_str().unwrap().replace("schedule ", "");
    assert!(source.parse::<jiff::Timestamp>().unwrap() < failing, "{source}");
}
