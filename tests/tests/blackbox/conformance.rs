//! The conformance suite: clients that should pass do, and each case catches the breach of its rule.

use std::path::Path;

use edsn_schemas::Element;

use crate::support::{Program, Workspace, heavy_turn};

/// Each flaw of `rule_breaker.py`, with the cases that must catch it.
const FLAWS: &[(&str, &str)] = &[
    ("reply=new", "reply"),
    ("rejection=done", "rejection"),
    ("impatient", "slow-reply"),
    ("one-id", "own-ids"),
    ("upper-case-id", "header"),
    ("unquoted-action", "addressing"),
    ("no-certificate", "mutual-tls"),
    ("trusts-anyone", "untrusted-hub"),
    ("refused=stop", "connection-failure"),
    ("refused=new", "doubt-through-outage"),
    ("timeout=new", "timeout-before,timeout-after,timeout-poll,fault-3-then-timeout"),
    ("fault-1=same", "fault-1"),
    ("fault-2=new", "fault-2"),
    ("fault-3=same", "fault-3,timeout-then-fault-3"),
    ("fault-4=new", "fault-4,fault-3-then-fault-4"),
    ("fault-5=same", "fault-5"),
    ("fault-6=new", "fault-6,timeout-then-fault-6"),
    ("fault-99=new", "unknown-fault"),
    ("three-attempts", "many-faults"),
    ("idempotent-TMR", "tmr-timeout,tmr-fault-6,tmr-reset,crash-tmr"),
    ("idempotent-P4", "p4-timeout"),
    ("one-fault-table", "p4-fault-37,p4-fault-3"),
    ("no-correlation", "correlation"),
    ("shared-correlation", "correlation-apart"),
    ("correlation-once", "correlation-in-retry"),
    ("oldest-correlation", "correlation-newest"),
    ("restamps", "same-bytes"),
    ("broken=new", "reset-before,reset-after,truncated-reply"),
    ("per-read-timeout", "endless-reply"),
    ("http-200=done", "page-under-200"),
    ("http-408=stop", "http-408"),
    ("http-429=stop", "http-429"),
    ("http-5xx=new", "http-5xx"),
    ("http-302=same", "redirect"),
    ("http-404=same", "http-404"),
    ("no-wait", "backoff"),
    ("keeps-connection", "fresh-connection"),
    ("stops-all", "failure-stays-alone"),
    ("all-at-once", "single-probe"),
    ("forgets-id", "crash"),
    ("forgets-finished", "crash-after-reply"),
];

#[cfg(unix)]
#[test]
fn the_gateway_passes_every_case() {
    let _turn = heavy_turn();
    let workspace = Workspace::empty();
    let suite = suite(&workspace, "--json", "sh", "examples/gateway_client.sh");
    assert!(suite.arg(crate::support::binaries::path("edsn-gateway")).run_long().exits(0).json_lines().len() >= 30);
}

#[test]
#[ignore = "needs Python with zeep"]
fn the_zeep_client_passes_what_edsn_requires() {
    let _turn = heavy_turn();
    suite(&Workspace::empty(), "--required", "python3", "examples/zeep_client.py").run_long().exits(0);
}

#[test]
#[ignore = "needs Python"]
fn the_rule_breaker_passes_while_it_breaks_nothing() {
    let _turn = heavy_turn();
    suite(&Workspace::empty(), "", "python3", "tests/python/rule_breaker.py").run_long().exits(0);
}

#[test]
#[ignore = "needs Python"]
fn every_case_fails_a_client_that_breaks_only_its_rule() {
    let _turn = heavy_turn();
    let workspace = Workspace::empty();
    for listed in workspace.simulator("conformance --list --json").run().exits(0).json_lines() {
        assert!(
            FLAWS.iter().any(|(_, cases)| cases.split(',').any(|case| listed["case"] == case)),
            "no flaw for {listed}"
        );
    }
    let catch = |(flaw, cases): &(&str, &str)| {
        let suite = suite(&workspace, &format!("--json --case {cases}"), "python3", "tests/python/rule_breaker.py");
        for verdict in suite.arg(flaw).run().exits(1).json_lines() {
            assert_eq!(verdict["passed"], false, "{flaw}: {verdict}");
            assert_eq!(verdict["output"], serde_json::json!([]), "{flaw} crashed the client: {verdict}");
        }
    };
    std::thread::scope(|scope| FLAWS.chunks(15).for_each(|flaws| _ = scope.spawn(|| flaws.iter().for_each(catch))));
}

#[test]
fn a_failure_shows_the_rule_and_both_exchanges_also_in_junit() {
    let workspace = Workspace::empty();
    let silent_client = crate::support::binaries::path("edsn-gateway");
    let suite = workspace.simulator("conformance --case fault-3 --case reply --skip reply --junit out/junit.xml --");
    let output = suite.arg(silent_client).arg("<&>").run().exits(1);
    output.says("request 1 never came").says("retry with a new MessageID").says("2. MessageID B").says("exit status 2");

    let junit = Element::parse(workspace.read("out/junit.xml").as_bytes()).unwrap();
    assert_eq!(junit.find("testsuite").unwrap().attribute("tests"), Some("1"));
    assert!(junit.find("failure").unwrap().text.contains("<&>"));
}

#[test]
fn a_wrong_case_or_command_is_refused() {
    let workspace = Workspace::empty();
    workspace.simulator("conformance --case falt-3 -- true").run().exits(2).says("did you mean fault-3?");
    workspace.simulator("conformance -- no-such-program").run().exits(2).says("cannot run no-such-program");
}

fn suite(workspace: &Workspace, options: &str, interpreter: &str, client: &str) -> Program {
    let client = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(client);
    workspace.simulator(&format!("conformance {options} -- {interpreter}")).arg(client)
}

#[test]
fn a_named_case_that_required_leaves_out_is_refused() {
    Workspace::empty()
        .simulator("conformance --required --case crash -- true")
        .run()
        .exits(2)
        .says("leave out --required");
}
