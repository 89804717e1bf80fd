//! Rules and reply templates.

use edsn_schemas::Header;
use edsn_simulator::{Effect, Scenario, Simulator};

use crate::client::{Request, effects, steps};

const EXAMPLE: &str = include_str!("../../../examples/scenario.toml");

async fn with(scenario: &str) -> Simulator {
    Simulator::builder().scenario(scenario.parse().unwrap()).start().await.unwrap()
}

#[tokio::test]
async fn a_script_is_counted_for_each_key_and_the_first_rule_wins() {
    let simulator = with(EXAMPLE).await;
    for ean in ["011", "035", "028", "011", "035"] {
        _ = Request::new("MoveIn").with("EANID", &format!("871999900000000{ean}")).send(&simulator).await;
    }
    assert_eq!(steps(&simulator), ["reset-after", "reset-after", "reject:201", "ok", "ok"]);
}

#[tokio::test]
async fn a_request_that_matches_nothing_is_told_why() {
    let simulator = with(
        "[[rule]]\nservice = 'tmr'\nscript = 'fault:1'\n\
         [[rule]]\nsender = 8719999000022\nscript = 'fault:3'\n\
         [[rule]]\nfields = { 'Portaal_Mutation/ExternalReference' = 'a' }\nscript = 'fault:5'",
    )
    .await;
    for (field, value) in [("ExternalReference", "b"), ("ExternalReference", "a"), ("SenderID", "8719999000022")] {
        Request::new("MoveIn").with(field, value).call(&simulator).await;
    }
    assert_eq!(steps(&simulator), ["ok", "fault:5", "fault:3"]);
    let lines: Vec<_> = simulator.ledger().entries.iter().map(ToString::to_string).collect();
    assert!(lines[0].contains("matches no rule (the nearest, rule 3, wants another Portaal_Mutation/"), "{lines:?}");
    assert!(lines[2].ends_with("; rule 2"), "{lines:?}");
}

#[tokio::test]
async fn a_template_gives_a_valid_escaped_reply_that_is_replayed() {
    let simulator = with(EXAMPLE).await;
    simulator.set_script("fault:6".parse().unwrap()).await;
    let request = Request::new("MoveOut").with("ExternalReference", "<a/> & \"b\"");
    request.fault(&simulator).await;
    let reply = request.reply(&simulator).await;

    assert_eq!(request.operation.reply().validate(&reply), []);
    assert_eq!(reply.find("ExternalReference").unwrap().text, "<a/> & \"b\"");
    assert_eq!(reply.find("Dossier").unwrap().text_at(&["ID"]), Some("5001"));
    assert_eq!(Header::of(&reply).receiver, Header::of(&request.message).sender);
    assert_eq!(effects(&simulator), [Effect::TookEffect, Effect::Replayed]);
}

#[tokio::test]
async fn a_failing_template_is_a_fault_with_the_cause() {
    for (template, cause) in [
        ("\n\n{{ request.Absent }}", "line 5 of the scenario: undefined"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "fuel"),
        ("{% for a in range(99) %}{{ ('x' * 999999) | safe }}{% endfor %}", "line 3"),
        ("text", "not XML"),
        ("<Other/>", "must be <MoveInResponseEnvelope>"),
        ("<MoveInResponseEnvelope/>", "breaks the schema"),
    ] {
        let simulator = with(&format!("[[rule]]\noperation = 'MoveIn'\nreply = '''{template}'''")).await;
        let fault = Request::new("MoveIn").fault(&simulator).await;
        assert!(fault.text.contains(cause), "{fault}");
        assert!(simulator.ledger().entries[0].to_string().contains(cause));
        assert_eq!(effects(&simulator), [Effect::None]);
    }
}

#[tokio::test]
async fn a_bad_scenario_is_refused_with_its_line() {
    let simulator = with("").await;
    for (lines, line, remedy) in [
        ("", 1, "`script` or a `reply`"),
        ("scirpt = 'ok'", 2, "`script`"),
        ("script = ok", 2, "quotes"),
        ("script = '''\nok, ok\nfualt:3'''", 4, "timeout-before"),
        ("script = 'down:1s'", 2, "a step before it"),
        ("script = 'ok'\nservice = 'MovIn'", 3, "MoveIn"),
        ("script = 'ok'\noperation = 'MovIn'", 3, "MoveIn"),
        ("script = 'ok'\nsender = 12", 3, "13 digits"),
        ("script = 'ok'\nper = 'EAN'", 3, "EANID"),
        ("script = 'ok'\nper = 'Portaal_Mutation'", 3, "has a value"),
        ("script = 'ok'\n[rule.fields]\nEANID = [1]", 4, "one value"),
        ("reply = ''", 1, "`operation`"),
        ("operation = 'MoveIn'\nreply = '''\n<a>\n{{ count '''", 5, "Jinja"),
        ("operation = 'MoveIn'\nreply = '{{ reqest }}'", 3, "request, sender"),
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = format!("\u{feff}[[rule]]\n{lines}").replace('\n', line_end);
            let error =
                text.parse::<Scenario>().and_then(|scenario| simulator.set_scenario(scenario)).expect_err(lines);
            let error = error.to_string();
            assert!(error.starts_with(&format!("scenario:{line}: ")) && error.contains(remedy), "{lines}: {error}");
        }
    }
}
