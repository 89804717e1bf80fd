//! A report as one page that needs no other file, for someone who did not run the suite.

use std::path::Path;

use humantime::format_duration;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::report::printable;
use super::{Basis, Report, Verdict};

impl Report {
    /// A whole HTML document, without scripts.
    pub fn html(&self) -> String {
        let failures = || self.verdicts.iter().filter(|verdict| !verdict.passed);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "EDSN conformance report" }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    h1 { "EDSN conformance report" }
                    (self.overview())
                    @if failures().next().is_some() {
                        h2 { "Failures" }
                        p { "Requests are numbered as they reached the hub. Letters stand for MessageIDs." }
                        @for verdict in failures() { (failure(verdict)) }
                    }
                    h2 { "All cases" }
                    (self.table())
                }
            }
        };
        page.into_string()
    }

    /// Of the command only the program is named, since its arguments may hold secrets.
    fn overview(&self) -> Markup {
        let suite = &self.suite;
        let program = Path::new(&suite.program).file_name().unwrap_or_default().display();
        html! {
            div.scores {
                @for (basis, meaning) in [(Basis::Required, "required by EDSN's rules"), (Basis::Hardening, "hardening, where those are silent")] {
                    @let (passed, judged) = self.score(basis);
                    @if judged > 0 {
                        div.pass[passed == judged].fail[passed < judged] { b { (passed) " of " (judged) " passed" } (meaning) }
                    }
                }
                @if !self.unjudged.is_empty() { div { b { (self.unjudged.len()) " not judged" } "see the list of all cases" } }
            }
            dl {
                dt { "Client" }
                dd {
                    @match &suite.service {
                        Some(service) if service.wire_only => { "A running service, judged on the wire only" }
                        Some(_) => { "A running service" }
                        None => { "A command, run with " code { (program) } }
                    }
                }
                dt { "Settings" }
                dd {
                    "Time-out " (format_duration(suite.timing.timeout)) ", wait " (format_duration(suite.timing.retry)) ", "
                    @if suite.schemas.is_some() { "the user's schemas" } @else { "the bundled schemas" }
                }
                dt { "Run" }
                dd {
                    (self.started.strftime("%F %R UTC")) ", by edsn-simulator " (env!("CARGO_PKG_VERSION"))
                    ". The hub was a simulator, and this is no certification by EDSN."
                }
            }
        }
    }

    fn table(&self) -> Markup {
        html! {
            table {
                tr { th { "Result" } th { "Case" } th { "Basis" } th { "Rule" } }
                @for verdict in &self.verdicts {
                    tr {
                        @if verdict.passed {
                            td.pass { "pass" } td { (verdict.case) }
                        } @else {
                            td.fail { b { "FAIL" } } td { a href={ "#" (verdict.case) } { (verdict.case) } }
                        }
                        td { (verdict.basis) } td { (verdict.rule) }
                    }
                }
                @for one in &self.unjudged {
                    tr { td { "not judged" } td { (one.case.name) } td { (one.case.basis) } td { (one.case.rule) " (" (one.why) ")" } }
                }
            }
        }
    }
}

fn failure(verdict: &Verdict) -> Markup {
    let lines = |lines: &[String]| html! { pre { (printable(&lines.join("\n"))) } };
    html! {
        section id=(verdict.case) {
            h3 { (verdict.case) " " small { (verdict.basis) } }
            p { (verdict.rule) "." }
            ul {
                @for problem in &verdict.problems {
                    li {
                        span.fail { (printable(&problem.to_string())) }
                        @if let Some(body) = &problem.body { pre { (printable(body)) } }
                        @if let Some(text) = &problem.diff { (diff(text)) }
                    }
                }
            }
            dl {
                dt { "The hub" } dd { pre { @if verdict.script.is_empty() { "ok" } @else { (verdict.script) } } }
                @if !verdict.expected.is_empty() { dt { "Expected" } dd { (lines(&verdict.expected)) } }
                dt { "Observed" } dd { (lines(&verdict.observed)) }
                @if !verdict.output.is_empty() { dt { "Output" } dd { (lines(&verdict.output)) } }
            }
            @for (index, (request, answer)) in verdict.bodies.iter().enumerate() {
                details {
                    summary { "Request " (index + 1) " and its answer" }
                    pre { (printable(request)) }
                    pre { (printable(answer.as_deref().unwrap_or("No answer"))) }
                }
            }
        }
    }
}

fn diff(text: &str) -> Markup {
    html! {
        pre {
            @for line in printable(text).lines() {
                @if line.starts_with('-') { del { (line) } } @else if line.starts_with('+') { ins { (line) } } @else { (line) }
                "\n"
            }
        }
    }
}
