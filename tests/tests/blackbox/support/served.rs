//! A running `serve`, and calls to its API.

use std::ops::Deref;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use super::{Job, Process, Program, Task, Workspace, block_on, wait_for};

pub struct Served {
    pub process: Process,
    pub url: String,
    client: Client,
}

/// Index it as the JSON that it holds.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    json: Value,
}

impl Workspace {
    /// Starts `serve` on a free port, and returns once it listens.
    #[track_caller]
    pub fn serve(&self) -> Served {
        Served::start(self.gateway("serve"))
    }

    /// Several on one store. They start together, so they also race to create it.
    pub fn serve_on(&self, nodes: usize) -> Vec<Served> {
        std::thread::scope(|scope| {
            let starting: Vec<_> = (0..nodes).map(|_| scope.spawn(|| self.serve())).collect();
            starting.into_iter().map(|node| node.join().unwrap()).collect()
        })
    }
}

impl Served {
    #[track_caller]
    pub fn start(serve: Program) -> Self {
        let process = serve.env("EDSN_GATEWAY__LISTEN", "127.0.0.1:0").spawn();
        let url = process.first_line().rsplit(' ').next().unwrap().to_owned();
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        Self {
            process,
            url,
            client: Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap(),
        }
    }

    /// The address of its SOAP front.
    pub fn front(&self) -> String {
        let line = || self.process.output().lines().nth(1).and_then(|line| Some(line.rsplit(' ').next()?.to_owned()));
        super::wait_for("the SOAP front", line)
    }

    pub fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        Answer::to(self.request(Method::POST, path).body(body.as_ref().to_vec()))
    }

    /// Posts many at once, and checks that each is stored. The IDs are in the order of the bodies.
    pub fn post_all(&self, path: &str, bodies: impl Iterator<Item = String>) -> Vec<String> {
        let posts = bodies.map(|body| Answer::read(self.request(Method::POST, path).body(body)));
        let id = |answer: Answer| answer.is(202)["id"].as_str().unwrap().to_owned();
        block_on(stream::iter(posts).buffered(32).map(id).collect())
    }

    #[track_caller]
    pub fn post_sheet(&self, query: &str, sheet: &str) -> Answer {
        let post = self.request(Method::POST, &format!("/v1/tasks?{query}")).header("content-type", "text/csv");
        Answer::to(post.body(sheet.to_owned())).is(202)
    }

    #[track_caller]
    pub fn wait_for_jobs(&self, state: &str, wanted: usize) {
        self.wait_for_count(&format!("jobs/count?state={state}"), wanted);
    }

    #[track_caller]
    pub fn wait_for_tasks(&self, state: &str, wanted: usize) {
        self.wait_for_count(&format!("tasks/count?state={state}"), wanted);
    }

    /// Waits for as long as the count keeps rising.
    #[track_caller]
    fn wait_for_count(&self, route: &str, wanted: usize) {
        let mut reached = 0;
        while reached < wanted {
            reached = wait_for(&format!("more than {reached} at {route}"), || {
                // Counting takes time from the work that is counted.
                std::thread::sleep(Duration::from_millis(100));
                Some(self.count(route)).filter(|count| *count > reached)
            });
        }
    }

    #[track_caller]
    pub fn count(&self, route: &str) -> usize {
        self.get(&format!("/v1/{route}")).is(200)["count"].as_u64().unwrap() as usize
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }
}

impl Answer {
    pub fn to(request: RequestBuilder) -> Self {
        block_on(Self::read(request))
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert!(self.status == status, "expected status {status}, got {}: {:.3000}", self.status, self.text);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "expected {text:?} in {:.3000}", self.text);
        self
    }

    pub fn job(self) -> Job {
        Job(self.json)
    }

    pub fn task(self) -> Task {
        Task(self.json)
    }

    async fn read(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }
}

impl Deref for Answer {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}
