//! The conformance suite: clients that should pass do, and others do not.

mod flaws;
mod reports;
#[cfg(unix)]
mod services;

use std::path::{Path, PathBuf};

use crate::support::{Program, Workspace, heavy_turn, official_schemas};

#[cfg(unix)]
#[test]
fn the_gateway_passes_every_case() {
    let (_turn, workspace) = (heavy_turn(), Workspace::empty());
    let suite = suite(&workspace, "--json --attachments --jobs 6", "sh", "examples/gateway_client.sh");
    let verdicts = suite.arg(crate::support::binaries::path("edsn-gateway")).run_long().exits(0).json_lines();

    assert_eq!(verdicts.len(), edsn_simulator::conformance::CASES.len());
    let rejection = verdicts.iter().find(|verdict| verdict["case"] == "rejection").unwrap();
    assert_eq!(rejection["observed"][1], "reported: 1-MoveIn.xml rejected");
}

#[cfg(unix)]
#[test]
#[ignore = "needs EDSN's schemas"]
fn the_gateway_passes_on_the_official_schemas() {
    let (workspace, schemas) = (Workspace::empty(), official_schemas());
    let options = format!("--json --case content,header-each-service,attachments --schemas {}", schemas.display());
    let suite = suite(&workspace, &options, "sh", "examples/gateway_client.sh");

    let output = suite.arg(crate::support::binaries::path("edsn-gateway")).run_long().exits(0);

    output.says("reported: 1-FileUploadNotification.xml accepted");
}

#[test]
#[ignore = "needs Python with zeep"]
fn the_zeep_client_passes_what_edsn_requires() {
    let (_turn, workspace) = (heavy_turn(), Workspace::empty());
    let output = suite(&workspace, "--required --json", "python3", "examples/zeep_client.py").run_long().exits(0);
    output.says("reported: 1-MoveIn.xml rejected 201").says("reported: 1-MoveIn.xml error 4");
}

#[test]
#[ignore = "needs Python"]
fn the_rule_breaker_passes_while_it_breaks_nothing() {
    let _turn = heavy_turn();
    suite(&Workspace::empty(), "--attachments --jobs 8", "python3", "tests/python/rule_breaker.py").run_long().exits(0);
}

#[test]
#[ignore = "needs Python"]
fn a_client_that_reports_no_outcomes_is_judged_by_its_exit_status() {
    let workspace = Workspace::empty();
    let suite = suite(&workspace, "--json --case rejection,fault-4", "python3", "tests/python/rule_breaker.py");
    suite.arg("reports-nothing").run().exits(0).never_says("reported");
}

#[test]
fn wrong_options_are_refused_with_the_remedy() {
    let workspace = Workspace::empty();
    for (options, remedy) in [
        ("--case falt-3 -- true", "did you mean fault-3?"),
        ("-- no-such-program", "cannot run no-such-program"),
        ("--required --case crash -- true", "leave out --required"),
        ("--timeout 2 -- true", "a time with a unit"),
        ("--schemas no-such-folder -- true", "no-such-folder"),
        ("--wire-only -- true", "--listen"),
        ("--listen 127.0.0.1:0 --case crash -- true", "needs --restart"),
        ("--listen 127.0.0.1:0 --case mutual-tls -- true", "needs --tls"),
    ] {
        workspace.simulator(&format!("conformance {options}")).run().exits(2).says(remedy).never_says("pass ");
    }
}

fn suite(workspace: &Workspace, options: &str, interpreter: &str, client: &str) -> Program {
    workspace.simulator(&format!("conformance {options} -- {interpreter}")).arg(in_checkout(client))
}

fn in_checkout(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file)
}
