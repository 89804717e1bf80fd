//! A state file.

use std::fs;
use std::path::Path;

use edsn_simulator::{Builder, Simulator};
use serde_json::Value;

use crate::client::{Request, ask, steps};
use crate::sessions::session;

fn keeping(file: &Path) -> Builder {
    let scenario = "[[rule]]\noperation = 'MasterData'\nscript = 'fault:1, fault:5'".parse().unwrap();
    Simulator::builder().state(file).script("fault:6, ok, ok".parse().unwrap()).scenario(scenario)
}

async fn everything(simulator: &Simulator) -> Vec<Value> {
    let lines = ["ledger?bodies=true", "queues", "clock", "script", "register"].map(|name| format!("GET /_sim/{name}"));
    futures_util::future::join_all(lines.iter().map(|line| ask(simulator, line, ""))).await
}

#[tokio::test]
async fn a_hub_goes_on_where_it_was_after_a_stop_and_after_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let [stopped, killed] = ["stopped", "killed"].map(|name| folder.path().join(name));
    let first = keeping(&stopped).start().await.unwrap();
    let lost = Request::new("MoveIn");
    lost.fault(&first).await;
    Request::new("P4CollectedDataBatchRequest").reply(&first).await;
    Request::new("MoveIn").with("EANID", "871999900000000028").reply(&first).await;
    Request::new("MasterData").fault(&first).await;
    ask(&first, "POST /_sim/clock", r#"{"now": "2027-05-01T12:00:00Z"}"#).await;
    let item = r#"{"party": "8719999000015", "operation": "LossResult", "item": {"Portaal_MeteringPoint": {}}}"#;
    ask(&first, "POST /_sim/queues", item).await;
    ask(&first, "POST /_sim/script", r#"{"script": "delay:1ms"}"#).await;
    let before = everything(&first).await;
    fs::write(&killed, [fs::read(&stopped).unwrap(), b"{\"time\":\"20".into()].concat()).unwrap();
    first.stop().await;

    let mut answers = Vec::new();
    for file in [stopped, killed] {
        let again = keeping(&file).start().await.unwrap();
        assert_eq!(everything(&again).await, before);

        let replayed = lost.reply(&again).await.to_xml();
        Request::new("MasterData").fault(&again).await;
        let gains = Request::new("GainResult").reply(&again).await.remove("Portaal_Content");
        answers.push((replayed, gains));
        assert_eq!(steps(&again)[4..], ["delay:1ms", "fault:5", "ok"]);
        assert_eq!(again.totals().replays, 1);
    }
    assert_eq!(answers[0], answers[1]);
}

#[tokio::test]
async fn what_waits_for_the_clock_comes_after_a_stop_and_after_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let [stopped, killed] = ["stopped", "killed"].map(|name| folder.path().join(name));
    let scenario = "[[rule]]\nfields = { EANID = '871999900000000028' }\nscript = 'reject:201'";
    let start = |file| Simulator::builder().state(file).scenario(scenario.parse().unwrap()).start();
    let first = start(&stopped).await.unwrap();
    ask(&first, "POST /_sim/clock", r#"{"now": "2027-05-01T12:00:00Z"}"#).await;
    let batch = || Request::new("MoveInBatch").with("MutationDate", "2027-06-01");
    let rejected = || batch().with("EANID", "871999900000000028");
    for request in [batch(), rejected(), Request::new("SearchMeteringPoints"), Request::new("StartSubscriptionRequest")]
    {
        request.reply(&first).await;
    }
    for facts in [
        r#""address": null"#,
        r#""address": {"postcode": "1234AB", "house_number": 3}"#,
        r#""balance_responsible": null"#,
    ] {
        ask(&first, "POST /_sim/register", &format!(r#"{{"ean": "871999900000000011", {facts}}}"#)).await;
    }
    Request::new("GetMeteringPoint").reply(&first).await;
    let before = everything(&first).await;
    fs::copy(&stopped, &killed).unwrap();
    first.stop().await;

    for file in [&stopped, &killed] {
        let again = start(file).await.unwrap();
        assert_eq!(everything(&again).await, before);

        rejected().reply(&again).await;
        ask(&again, "POST /_sim/clock", r#"{"now": "2027-06-02"}"#).await;
        for (poll, name, count) in [
            ("MasterDataGain", "EANID", 2),
            ("RejectionResult", "EANID", 1),
            ("GetHistoricalSmartMeterReadingSeriesDifferentialRequest", "ReadingDate", 8),
        ] {
            let page = Request::new(poll).reply(&again).await;
            assert_eq!(page.descendants().filter(|one| one.name == name).count(), count, "{poll}");
        }
    }
}

#[tokio::test]
async fn sessions_come_back_at_their_address_unless_they_have_ended() {
    let folder = tempfile::tempdir().unwrap();
    let first = keeping(&folder.path().join("state")).start().await.unwrap();
    let [(kept, hub), (ended, _)] = [session(&first, "fault:3, fault:5").await, session(&first, "").await];
    Request::new("MoveIn").fault(&hub).await;
    ask(&first, &format!("DELETE /_sim/sessions/{ended}"), "").await;
    first.stop().await;

    let again = keeping(&folder.path().join("state")).start().await.unwrap();

    let listed = ask(&again, "GET /_sim/sessions", "").await;
    assert_eq!((listed["sessions"].as_array().unwrap().len(), &listed["sessions"][0]["id"]), (1, &kept.into()));
    assert_eq!(Request::new("MoveIn").fault(&hub).await.code.unwrap().0, 5);
}

#[tokio::test]
async fn a_file_that_is_in_use_or_is_no_state_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [used, other] = ["used", "other"].map(|name| folder.path().join(name));
    let _running = keeping(&used).start().await.unwrap();
    fs::write(&other, "my notes").unwrap();

    for (file, cause) in [(&used, "another simulator"), (&other, "holds no state")] {
        assert!(keeping(file).start().await.unwrap_err().to_string().contains(cause));
    }
    assert_eq!(fs::read(other).unwrap(), b"my notes");
}
