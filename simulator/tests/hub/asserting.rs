//! Asking the ledger.

use serde_json::json;

use crate::client::{Request, ask, http, simulator};

const EANS: [&str; 2] = ["871999900000000011", "871999900000000028"];

#[tokio::test]
async fn entries_are_found_by_ean_field_and_violation() {
    let simulator = simulator("").await;
    Request::new("MoveIn").with("EANID", EANS[0]).with("ExternalReference", "a:b=c").reply(&simulator).await;
    Request { path: "/wrong".into(), ..Request::new("MoveIn").with("EANID", EANS[1]) }.reply(&simulator).await;
    Request::new("GainResult").reply(&simulator).await;

    for (query, numbers) in [
        (format!("ean={}", EANS[1]), vec![2, 3]),
        (format!("field=EANID:{}", EANS[1]), vec![2]),
        (format!("field=Portaal_Mutation/ExternalReference=a:b=c&field=EANID:{}", EANS[0]), vec![1]),
        (format!("field=ExternalReference:a:b=c&field=EANID:{}", EANS[1]), vec![]),
        ("violation=true".into(), vec![2]),
        ("violation=false".into(), vec![1, 3]),
        ("violation=wrong_path".into(), vec![2]),
        ("violation=other_content".into(), vec![]),
    ] {
        let page = ask(&simulator, &format!("GET /_sim/ledger?{query}"), "").await;
        assert_eq!(
            Vec::from_iter(page["entries"].as_array().unwrap().iter().map(|entry| entry["number"].as_i64().unwrap())),
            numbers,
            "{query}"
        );
    }
}

#[tokio::test]
async fn bodies_come_as_trees_in_which_what_may_repeat_is_a_list() {
    let simulator = simulator("ok, ok, fault:3, http:502").await;
    for operation in ["MoveIn", "GainResult", "MoveIn", "MoveIn"] {
        Request::new(operation).send(&simulator).await.unwrap();
    }

    let entries = &ask(&simulator, "GET /_sim/ledger?bodies=tree", "").await["entries"];

    let ean = &entries[0]["request"]["MoveInRequestEnvelope"]["Portaal_Content"]["Portaal_MeteringPoint"]["EANID"];
    assert_eq!(json!([ean]), entries[0]["eans"]);
    assert_eq!(
        entries[1]["reply"]["GainResultResponseEnvelope"]["Portaal_Content"]["Portaal_MeteringPoint"][0]["EANID"],
        *ean
    );
    assert_eq!(
        (&entries[2]["reply"]["Fault"]["detail"]["SOAPFault"]["ErrorCode"], &entries[3]["reply"]),
        (&json!("3"), &json!(null))
    );
}

#[tokio::test]
async fn a_caller_can_wait_for_a_count_of_matches() {
    let simulator = simulator("").await;
    let send = async {
        for operation in ["MoveIn", "GainResult", "MoveIn"] {
            Request::new(operation).send(&simulator).await.unwrap();
        }
    };

    let (page, ()) = tokio::join!(ask(&simulator, "GET /_sim/ledger?operation=MoveIn&count=2&wait=1m", ""), send);
    let late = http(&simulator, "GET /_sim/ledger?operation=MoveIn&count=3&wait=10ms", "", "").await;

    assert_eq!(page["entries"][1]["number"], 3);
    assert!(late.starts_with("HTTP/1.1 408") && late.contains("2 of the 3"), "{late}");
}
