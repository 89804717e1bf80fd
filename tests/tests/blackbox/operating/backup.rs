//! Backups under load, and stores restored from them.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::documents::move_in;
use crate::support::{Hub, Workspace};

#[test]
fn a_backup_under_load_restores_paused_and_marked_and_delivers_when_resumed() {
    let hub = Hub::start("ok*5, delay:300ms*10000");
    let workspace = Workspace::new(hub.url());
    let profile = "routes = [{ type = 'edsn' }]";
    let served = workspace.configure("lease = '1s'\nhub.concurrency = 2").write_profile("orders", profile).serve();
    served.post("/v1/tasks?wait=1m", move_in("finished")).is(200);
    workspace.run("profiles suspend orders").exits(0);
    served.post("/v1/profiles/orders/jobs", move_in("job")).is(202);
    let acknowledged = served.post_all("/v1/tasks", (0..40).map(|number| move_in(&format!("early-{number}"))));
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let load = (0..200).take_while(|_| !is_done.load(Ordering::Relaxed));
        scope
            .spawn(|| load.for_each(|number| _ = served.post("/v1/tasks", move_in(&format!("load-{number}"))).is(202)));
        workspace.run("backup copy.db").exits(0);
        is_done.store(true, Ordering::Relaxed);
    });
    workspace.run("backup copy.db").exits(2).says("exists");
    workspace.run("restore copy.db").exits(2);
    served.process.kill();

    let hub = Hub::start("");
    let restored = Workspace::new(hub.url());
    restored.write_profile("orders", profile).write("copy.db", std::fs::read(workspace.path("copy.db")).unwrap());
    restored.gateway("tasks list").env("EDSN_GATEWAY__STORE", "copy.db").run().exits(2).says("is a backup");
    restored.run("restore move-in.xml").exits(2).says("is not a backup");
    restored.run("restore copy.db").exits(0).says("paused");
    restored.run("run").exits(2).says("hub moved");
    restored.run("hub moved").exits(0);
    restored.run("audit").says("written").never_says("not ended");
    restored.run("profiles unsuspend orders").exits(0);
    let tasks = restored.tasks("");
    assert!(acknowledged.iter().all(|id| tasks.iter().any(|task| task.id() == *id)));
    assert!(tasks.iter().all(|task| task["possible_duplicate"] == (task["state"] == "pending")));
    let pending = restored.tasks("--state pending").len();
    restored.run("run").exits(3).says("paused");
    restored.run("services resume MoveIn").exits(2).says("resume them all");
    assert!(pending > 0 && hub.requests().is_empty() && restored.jobs("--state queued").len() == 1);

    restored.run("services resume").exits(0);
    restored.run("run").exits(0);
    assert_eq!([hub.effects(), restored.tasks("--marked --state ready").len()], [pending + 1; 2]);
}
