//! Each case catches the breach of its rule.

use std::sync::Mutex;

use super::suite;
use crate::support::{Workspace, heavy_turn};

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
    ("alert=new", "alert-after"),
    ("ignores-retry-after", "retry-after"),
    ("malformed=same", "malformed-reply"),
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

/// Flaws that leave the MessageIDs right, each with a case and what that must say.
const SUBTLE_FLAWS: &[(&str, &str, &str)] = &[
    ("dates-today", "reply", "differs from 1-MoveIn.xml in MutationDate"),
    ("drops-field", "fault-4", "in Initials"),
    ("edits-in-retry", "fault-3", "request 2: it differs from 1-MoveIn.xml in CityName"),
    ("always-first", "own-ids", "2-MoveIn.xml never arrived"),
    ("backwards", "correlation-newest", "overtook 2-MoveOut.xml"),
    ("other-sender", "reply", "SenderID is \"8719999000022\""),
    ("ascii-only", "content", "in Surname"),
    ("swaps-connections", "content", "differs from 2-P4"),
    ("doubles-connections", "content", "differs from 2-P4"),
    ("drops-files", "attachments", "the attachment scan.bin is missing"),
    ("files-as-text", "attachments", "readings.csv has other bytes"),
    ("role-xyz", "header", "Source/ContactTypeIdentifier is \"XYZ\", not DDQ_O"),
    ("role-in-retry", "header-in-retry", "requests 2, 3: Source/ContactTypeIdentifier"),
    ("no-zone-on-TMR", "header-each-service", "request 3: CreationTimestamp"),
    ("only-knocks", "untrusted-hub", "never began a TLS handshake"),
    ("ignores-tls", "untrusted-hub", "trusted the hub"),
    ("crashes", "rejection", "uncaught exception"),
    ("raises", "fault-4", "uncaught exception"),
    ("dies", "fault-4", "also fails when the hub accepts all"),
    ("dies-on-failure", "rejection", "here it reported none"),
    ("all-errors", "rejection", "reported as \"error\", and its outcome is \"rejected 201\""),
    ("wrong-code", "fault-4", "its outcome is \"error 4\""),
    ("other-words", "reply", "write a request's file name, and accepted, rejected or error"),
    ("reports-failures", "failure-stays-alone", "2-MoveIn.xml was reported not at all"),
];

#[test]
#[ignore = "needs Python"]
fn every_case_fails_a_client_that_breaks_only_its_rule() {
    let (_turn, workspace) = (heavy_turn(), Workspace::empty());
    let flaws = || FLAWS.iter().map(|(flaw, cases)| (*flaw, *cases, "")).chain(SUBTLE_FLAWS.iter().copied());
    for listed in workspace.simulator("conformance --list --attachments --json").run().exits(0).json_lines() {
        assert!(
            flaws().any(|(_, cases, _)| cases.split(',').any(|case| listed["case"] == case)),
            "no flaw for {listed}"
        );
    }
    let catch = |(flaw, cases, problem): (&str, &str, &str)| {
        let options = format!("--json --timeout 1s --case {cases}");
        let output = suite(&workspace, &options, "python3", "tests/python/rule_breaker.py").arg(flaw).run().exits(1);
        assert_eq!(output.json_lines().len(), cases.split(',').count(), "{output}");
        for verdict in output.json_lines() {
            assert!(verdict["problem"].as_str().is_some_and(|said| said.contains(problem)), "{flaw}: {verdict}");
            assert!(!problem.is_empty() || verdict["output"] == serde_json::json!([]), "{flaw} crashed: {verdict}");
        }
    };
    // The slow ones come late in the first list, so start there.
    let waiting = Mutex::new(flaws().rev().cycle().skip(SUBTLE_FLAWS.len()).take(flaws().count()));
    let next = || waiting.lock().unwrap().next();
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| std::iter::from_fn(next).for_each(catch))));
}

#[cfg(unix)]
#[test]
fn a_command_that_does_nothing_passes_no_case() {
    let workspace = Workspace::empty();
    let count = workspace.simulator("conformance --list").run().stdout.lines().count();
    for command in ["true", "false"] {
        // All start at once, so the early stop leaves none out.
        let suite = workspace.simulator(&format!("conformance --json --jobs {count} -- {command}"));
        let verdicts = suite.run().exits(1).json_lines();
        assert_eq!(verdicts.iter().filter(|verdict| verdict["passed"] == false).count(), count);
    }
}
