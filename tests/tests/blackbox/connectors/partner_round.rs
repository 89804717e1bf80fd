//! A partner's whole round.

use std::collections::BTreeSet;
use std::fs;

use super::openssh::OpenSsh;
use super::{PASSWORD, serve, wait_for_problem};
use crate::support::documents::{ean, move_ins};
use crate::support::{Hub, Workspace};

const PROFILE: &str = "
input = { type = 'sftp', target = 'partner', path = 'in', cron = '* * * * * *', settle = '50ms' }
routes = [
    { name = 'hub', type = 'edsn', operation = 'MoveIn' },
    { type = 'sftp', target = 'partner', path = 'out/results.xlsx', content = 'routes.hub.sheet' },
]";

#[test]
#[ignore = "needs OpenSSH, nss_wrapper at TEST_NSS_WRAPPER, and Python with openpyxl"]
fn a_workbook_becomes_move_ins_and_the_results_go_back_despite_a_restart_and_kills() {
    let (mut server, hub) = (OpenSsh::start(), Hub::start("reject:201, ok*9, timeout-after, delay:20ms*40"));
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("lease = '2s'\nhub.concurrency = 1\n[targets.partner]\n{}", server.keys()));
    server.folder.write_workbook("moves.xlsx", &move_ins(0..40, "Dijkstra"));
    fs::rename(server.folder.path("moves.xlsx"), server.folder.path("home/in/moves.xlsx")).unwrap();
    let first = serve(workspace.write_profile("orders", PROFILE), PASSWORD);

    hub.wait_for_requests(11);
    first.process.kill();
    server.stop();
    let second = serve(&workspace, PASSWORD);
    wait_for_problem(&second, "cannot connect");
    second.process.wait_for_log("route 2 will try again");
    second.process.kill();
    server.resume();
    serve(&workspace, PASSWORD).wait_for_jobs("success", 1);

    assert_eq!((hub.effects(), BTreeSet::from_iter(hub.references()).len()), (39, 40));
    assert_eq!((workspace.jobs("").len(), server.folder.names("home/in").len()), (1, 0));
    assert_eq!(server.folder.names("home/out"), ["results.xlsx"]);
    let rows = server.folder.read_workbook("home/out/results.xlsx");
    assert_eq!(rows.len(), 41);
    for (number, row) in rows[1..].iter().enumerate() {
        let state = if number == 0 { "rejected" } else { "ready" };
        assert!(row.contains(&ean(number)) && row.contains(&state.to_owned()), "{row:?}");
    }
}
