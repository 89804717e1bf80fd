//! Attachments, up and down.

use std::sync::Arc;

use edsn_schemas::Catalogue;
use edsn_simulator::Simulator;
use reqwest::Method;
use wiremock::ResponseTemplate;

use crate::support::documents::{MOVE_IN, body_element, reply};
use crate::support::{Answer, Hub, Mock, Workspace, heavy_turn, official_schemas};

#[test]
#[ignore = "needs EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
fn fifty_megabytes_go_up_and_come_down_identical_despite_lost_replies() {
    let _turn = heavy_turn();
    let catalogue = Arc::new(Catalogue::load(&official_schemas()).unwrap());
    let hub =
        Hub::with(Simulator::builder().catalogue(catalogue).script("reset-after, ok, ok, truncate".parse().unwrap()));
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("schemas = '{}'", official_schemas().display()));
    let sample = |operation| workspace.run(&format!("sample {operation}")).exits(0).stdout;
    let mut content = vec![0; 50_000_000];
    fastrand::Rng::with_seed(1).fill(&mut content);

    workspace.write("meter standen.bin", &content).write("up.xml", sample("FileUploadNotification"));
    workspace.gateway("send up.xml --attach").arg("meter standen.bin").run().exits(0);
    let listed = workspace.write("list.xml", sample("FileListQuery")).run("send list.xml --json").exits(0).task();
    let file =
        &listed["reply"]["FileListResponseEnvelope"]["FileListResponseContent"]["FileListResponse_EDSNFileDetails"][0];
    assert_eq!([&file["FileName"], &file["FileSize"]], ["meter standen.bin", "50000000"]);
    workspace.write("down.xml", sample("FileDownloadRequest").replace("1001", file["FileID"].as_str().unwrap()));
    workspace.run("send down.xml --save-attachments in").exits(0);

    assert!(std::fs::read(workspace.path("in/meter standen.bin")).unwrap() == content);
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AABCC", 3));
}

#[test]
fn a_multipart_reply_is_read_for_any_service_and_its_file_stays_in_its_folder() {
    let body = format!(
        "--B\r\nContent-Type: text/xml\r\n\r\n{}\r\n--B\r\nContent-ID: <../note.txt>\r\n\r\nhello\r\n--B--",
        reply("MoveIn")
    );
    let mock = Mock::answering([
        ResponseTemplate::new(200).set_body_raw(body, "multipart/related; type=\"text/xml\"; boundary=B")
    ]);
    let workspace = Workspace::new(mock.url());
    let task = workspace.run("send move-in.xml --json --save-attachments in").exits(0).task().is("ready");
    assert_eq!(workspace.read("in/_note.txt"), "hello");
    workspace.write("in/_note.txt", "mine").run(&format!("tasks show {} --save-attachments in", task.id())).exits(0);
    assert_eq!(workspace.read("in/_note.txt"), "mine");
    let served = workspace.serve();
    assert_eq!(served.get(&format!("/v1/tasks/{}/attachments/1", task.id())).is(200).text, "hello");
    served.get(&format!("/v1/tasks/{}/attachments/0", task.id())).is(404);
}

#[test]
fn a_file_posted_with_a_request_is_listed_in_its_manifest_and_counts_for_its_key() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    let post = |content: &str| {
        let form = format!(
            "--B\r\nContent-Disposition: form-data; name=\"request\"\r\n\r\n{MOVE_IN}\r\n\
                            --B\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.csv\"\r\n\r\n{content}\r\n--B--\r\n"
        );
        Answer::to(
            served
                .request(Method::POST, "/v1/tasks?wait=1m&key=k")
                .header("Content-Type", "multipart/form-data; boundary=B")
                .body(form),
        )
    };
    assert_eq!(post("one").is(200)["attachments"][0]["name"], "a.csv");
    post("one").is(200);
    post("two").is(409);
    assert_eq!(hub.id_pattern(), "A");
    assert_eq!(body_element(&hub.requests()[0].request).find("UniformResourceIdentifier").unwrap().text, "a.csv");
}
