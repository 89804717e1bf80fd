//! What a failure shows: as text, as JUnit XML and as a page.

use edsn_schemas::Element;

use super::suite;
use crate::support::{Output, Workspace, binaries};

fn breaking(workspace: &Workspace, flaw: &str, options: &str) -> Output {
    suite(workspace, options, "python3", "tests/python/rule_breaker.py").arg(flaw).run().exits(1)
}

#[test]
fn a_failure_shows_the_rule_and_both_exchanges_in_every_form() {
    let workspace = Workspace::empty();
    let options = "--case fault-3 --case reply --skip reply --junit out/junit.xml --html out/report.html";
    let silent_client = workspace.simulator(&format!("conformance {options} --")).arg(binaries::path("edsn-gateway"));

    let output = silent_client.arg("<b>&").run().exits(1);

    output.says("request 1 never came").says("retry with a new MessageID").says("2. MessageID B").says("exit status 2");
    let junit = Element::parse(workspace.read("out/junit.xml").as_bytes()).unwrap();
    assert_eq!(junit.find("testsuite").unwrap().attribute("tests"), Some("1"));
    assert!(junit.find("failure").unwrap().text.contains("<b>&"));
    let page = workspace.read("out/report.html");
    assert!(page.contains("0 of 1 passed") && page.contains("2. MessageID B") && page.contains("&lt;b&gt;&amp;"));
}

#[test]
fn a_client_that_never_connects_stops_the_suite_early() {
    let workspace = Workspace::empty();
    let suite = workspace.simulator("conformance --json --jobs 2 --junit junit.xml --");

    let output = suite.arg(binaries::path("edsn-gateway")).run().exits(1).says("the client never reached the hub");

    assert_eq!(output.json_lines().len(), 2);
    assert!(workspace.read("junit.xml").matches("<skipped").count() > 50);
}

#[test]
#[ignore = "needs Python"]
fn every_mistake_in_a_header_is_told_at_once_with_the_header() {
    let output = breaking(&Workspace::empty(), "sloppy-header", "--case header");

    assert_eq!(output.stdout.matches("<EDSNBusinessDocumentHeader").count(), 1, "{output}");
    let mistakes = [
        "MessageID is \"uuid:",
        "not a time in whole seconds",
        "Receiver/Authority is missing",
        "Receiver/ContactTypeIdentifier is \"DDM_O\", not EDSN",
        "ReceiverID is \"8719999000039\", not 8712423010208",
        "Source/Authority is missing",
        "Source/ContactTypeIdentifier is \"DDK_O\", not DDQ_O",
    ];
    mistakes.into_iter().fold(output, Output::says);
}

#[test]
#[ignore = "needs Python"]
fn changed_content_is_shown_as_a_diff_and_stays_text_on_the_page() {
    let workspace = Workspace::empty();

    let output = breaking(&workspace, "adds-field", "--case reply --html report.html");

    output.says("--- given").says("+        <Extra>");
    let page = workspace.read("report.html");
    assert!(page.contains("<ins>+        &lt;Extra&gt;") && page.contains("Request 1 and its answer"), "{page}");
    assert!(!page.contains("<script") && !page.contains("<Extra") && !page.contains(" src="), "{page}");
}
