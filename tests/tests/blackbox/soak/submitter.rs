//! A back office that repeats each submission, under its key, until some gateway acknowledges it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::Client;
use serde_json::Value;
use tokio::sync::watch;

use crate::support::block_on;
use crate::support::documents::move_in;

const AT_ONCE: usize = 32;
const MAX_TRIES: usize = 3000;

pub struct Submitter {
    messages: usize,
    allowed: watch::Sender<usize>,
    urls: Arc<Mutex<Vec<String>>>,
    client: Client,
}

impl Submitter {
    pub fn new(messages: usize, urls: Arc<Mutex<Vec<String>>>) -> Self {
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(5)).build().unwrap();
        Self { messages, allowed: watch::Sender::new(0), urls, client }
    }

    pub fn allow(&self, messages: usize) {
        self.allowed.send_replace(messages);
    }

    /// The ID of each message's task or job. A message's reference is its number.
    pub fn run(&self) -> Vec<String> {
        block_on(stream::iter(0..self.messages).map(|number| self.submit(number)).buffered(AT_ONCE).collect())
    }

    async fn submit(&self, number: usize) -> String {
        let mut allowed = self.allowed.subscribe();
        let turn = tokio::time::timeout(Duration::from_secs(300), allowed.wait_for(|allowed| number < *allowed)).await;
        drop(turn.expect("the run has stalled"));
        let path = ["/v1/tasks", "/v1/profiles/orders/jobs"][number % 2];
        for tries in 0..MAX_TRIES {
            let url = self.urls.lock().map(|urls| format!("{}{path}", urls[(number + tries) % urls.len()])).unwrap();
            let request = self.client.post(url).header("Idempotency-Key", number).body(move_in(&number.to_string()));
            if let Ok(response) = request.send().await
                && let status @ (..=502 | 504..) = response.status().as_u16()
                && let Ok(body) = response.text().await
            {
                assert!(matches!(status, 200 | 202), "{status}: {body}");
                return body.parse::<Value>().unwrap()["id"].as_str().unwrap().to_owned();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("no gateway took message {number}");
    }
}
