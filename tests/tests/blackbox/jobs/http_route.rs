//! The `http` route.

use std::time::Duration;

use serde_json::json;
use wiremock::{Request, ResponseTemplate};

use super::bench::{Bench, assert_holds, routes};
use crate::support::Mock;

fn hook(mock: &Mock, path: &str, keys: &str) -> String {
    format!("type = 'http', url = '{}{path}'{keys}", mock.url())
}

fn answering<const N: usize>(statuses: [u16; N]) -> Mock {
    Mock::answering(statuses.map(ResponseTemplate::new))
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers[name].to_str().unwrap()
}

#[test]
fn it_sends_the_content_and_keeps_the_answer() {
    let (bench, mock) = (Bench::new(), Mock::with(ResponseTemplate::new(201).set_body_string("<r><id>7</id></r>")));
    let second = ", method = 'put', content = '[routes[1].status, routes[1].reply.id]', headers.Content-Type = 'a/b'";
    bench.start(&routes(&[hook(&mock, "/a", ""), hook(&mock, "/b", second)]), "<a/>").has_routes("success success");
    let requests = mock.requests();
    let summary = |request: &Request| {
        let Request { method, url, body, .. } = request;
        format!("{method} {} {} {}", url.path(), header(request, "content-type"), str::from_utf8(body).unwrap())
    };
    assert_eq!(
        requests.iter().map(summary).collect::<Vec<_>>(),
        ["POST /a application/xml <a/>", "PUT /b a/b [201,\"7\"]"]
    );
    assert_ne!(header(&requests[0], "idempotency-key"), header(&requests[1], "idempotency-key"));
}

#[test]
fn passing_failures_are_retried_with_the_same_key_and_content() {
    let bench = Bench::new();
    for status in [408, 429, 503] {
        let mock = answering([status, 200]);
        let profile = routes(&[&hook(&mock, "/", ", content = 'now'"), "GOOD, on_error = 1"]);
        bench.start(&profile, "{}").has_routes("success skipped");
        let [first, second] = &mock.requests()[..] else { panic!("expected two requests for {status}") };
        assert_eq!((header(first, "idempotency-key"), &first.body), (header(second, "idempotency-key"), &second.body));
    }
}

#[test]
fn a_passing_failure_is_an_error_after_retry_for() {
    let silent = Mock::with(ResponseTemplate::new(200).set_delay(Duration::from_secs(3600)));
    for (mock, keys, cause) in [(answering([500]), "", "HTTP 500"), (silent, ", timeout = '100ms'", "no answer")] {
        let profile = routes(&[&hook(&mock, "/", &format!(", retry_for = '1s'{keys}")), "GOOD, on_error = 1"]);
        let job = Bench::new().start(&profile, "{}").has_routes("error success");
        assert_holds(&job["routes"][0]["error"], cause);
        assert_holds(&job["routes"][0]["error"], "gave up after 1s");
    }
}

#[test]
fn other_failures_are_final_and_a_redirect_is_not_followed() {
    let (bench, other) = (Bench::new(), answering([200]));
    for status in [307, 400, 404] {
        let mock = Mock::with(ResponseTemplate::new(status).insert_header("location", other.url()));
        assert_eq!(bench.start(&routes(&[hook(&mock, "/", "")]), "{}").is("error")["routes"][0]["status"], status);
        assert_eq!((mock.requests().len(), other.requests().len()), (1, 0));
    }
}

#[test]
fn secrets_reach_the_server_and_not_the_log() {
    let (bench, mock) =
        (Bench::new(), Mock::answering([503, 401].map(|status| ResponseTemplate::new(status).set_body_string("hush"))));
    let headers = ", headers = { Authorization = { env = 'TOKEN' }, X-Key = { file = 'key' } }";
    let profile = routes(&[hook(&mock, "/?key=hush", headers), hook(&mock, "/hush/{{ input.absent }}", "")]);
    bench.write_profile("main", profile).write("key", "hush-2\r\n").write("input", r#"{"a": "hush"}"#);
    let start = bench.gateway("jobs start main input --json").env("TOKEN", "hush-1").env("EDSN_LOG", "trace");
    let output = start.run().never_says("hush-");
    assert!(output.stderr.contains("HTTP 401") && !output.stderr.contains("hush"), "{output}");
    let request = &mock.requests()[1];
    assert_eq!((header(request, "authorization"), header(request, "x-key")), ("hush-1", "hush-2"));

    bench.run("check").exits(0).says("TOKEN is not set");
    assert_holds(&bench.run("jobs start main input --json").job()["error"], "TOKEN is not set");
}

#[test]
fn input_cannot_change_the_host_the_path_or_the_headers() {
    let (bench, mock, other) = (Bench::new(), answering([200]), answering([200]));
    let elsewhere = other.url().replace("http://", "");
    let start = |path, keys, value: &str| bench.start(&routes(&[hook(&mock, path, keys)]), &json!(value).to_string());
    for value in [format!("@{elsewhere}/"), format!("//{elsewhere}"), "../a?b=c&d#e %2e".into()] {
        start("/in/{{ input }}?a={{ input | urlencode }}&{{ {\"b\": input} | urlencode }}", "", &value).is("success");
        let url = mock.requests().pop().unwrap().url;
        assert_eq!(url.path_segments().unwrap().count(), 2, "{url}");
        assert_eq!(url.query_pairs().map(|(_, value)| value).collect::<Vec<_>>(), [&*value, &*value]);
        start("/{{ input | safe }}", "", &value).is("success");
    }
    assert_holds(&start("/in/{{ input }}/a", "", "..")["error"], "only dots");
    assert_holds(&start("/", ", headers.X-A = '{{ input }}'", "a\r\nX-B: b")["error"], "line break");
    assert_eq!((mock.requests().len(), other.requests().len()), (6, 0));
}
