//! Repeats a call, at one gateway after another, until it is answered.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

const MAX_TRIES: usize = 3000;

pub struct Caller {
    urls: Arc<Mutex<Vec<String>>>,
    client: Client,
}

impl Caller {
    pub fn new(urls: Arc<Mutex<Vec<String>>>) -> Self {
        Self { urls, client: Client::builder().no_proxy().timeout(Duration::from_secs(20)).build().unwrap() }
    }

    pub async fn post(&self, path: &str) -> Value {
        self.call(Method::POST, path, |request| request).await
    }

    pub async fn call(&self, method: Method, path: &str, fill: impl Fn(RequestBuilder) -> RequestBuilder) -> Value {
        for _ in 0..MAX_TRIES {
            let url =
                self.urls.lock().map(|urls| format!("{}/v1/{path}", urls[fastrand::usize(..urls.len())])).unwrap();
            if let Ok(response) = fill(self.client.request(method.clone(), url)).send().await
                && let status @ (..=502 | 504..) = response.status().as_u16()
                && let Ok(body) = response.text().await
            {
                // 410: an earlier try was stored, and has been purged already.
                assert!(matches!(status, 200 | 202 | 410), "{path}: {status}: {body}");
                return body.parse().unwrap();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("no gateway answered {path}");
    }
}
