//! OAuth 2 client credentials (RFC 6749, 4.4). A token lives only in memory.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use super::server::{read_body, unreachable_cause};
use crate::config::{ClientAuth, HttpUrl, OAuth2Keys, Secret, is_loopback};
use crate::hub::retry_after;
use crate::model::Problem;
use crate::profiles::{At, Failure, Loader};

/// A token is renewed this long before it expires, or halfway if that is later.
const MARGIN: Duration = Duration::from_secs(60);
/// For a token whose server does not say.
const USUAL_LIFETIME: Duration = Duration::from_secs(3600);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct OAuth2 {
    token_url: Url,
    client_id: String,
    secret: Secret,
    client_auth: ClientAuth,
    fields: Vec<(&'static str, String)>,
    /// Shared by all routes with these settings. Calls wait here for one renewal, rather than each ask.
    token: SharedToken,
}

type SharedToken = Arc<Mutex<Option<Token>>>;

struct Token {
    text: String,
    asked: Instant,
    fresh_for: Duration,
}

impl OAuth2 {
    pub fn parse(given: At<OAuth2Keys>, loader: &mut Loader) -> Result<Self, Problem> {
        static TOKENS: LazyLock<parking_lot::Mutex<HashMap<String, SharedToken>>> = LazyLock::new(Default::default);
        let keys = given.value.clone();
        let (Some(url), Some(client_id), Some(secret)) =
            (keys.token_url, keys.client_id, loader.secret(keys.secret_env, keys.secret_file))
        else {
            return Err(given.problem("it needs token_url, client_id, and secret_env or secret_file"));
        };
        let HttpUrl(token_url) = url.try_into().map_err(|cause| given.problem(format!("token_url: {cause}")))?;
        if token_url.scheme() != "https" && !is_loopback(&token_url) {
            return Err(given.problem("the secret would cross the network in the clear; give an https:// token_url"));
        }
        let fields = [
            ("grant_type", Some("client_credentials".into())),
            ("scope", keys.scope),
            ("audience", keys.audience),
            ("resource", keys.resource),
        ];
        Ok(Self {
            token_url,
            client_id,
            secret,
            client_auth: keys.client_auth,
            fields: fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            token: TOKENS.lock().entry(format!("{:?}", given.value)).or_default().clone(),
        })
    }

    /// `refused` is one that has just had a 401.
    pub async fn token(&self, client: &Client, refused: Option<&str>) -> Result<String, Failure> {
        let mut held = self.token.lock().await;
        match &*held {
            Some(token) if token.asked.elapsed() < token.fresh_for && Some(&*token.text) != refused => {
                Ok(token.text.clone())
            }
            _ => Ok(held.insert(self.fetch(client).await?).text.clone()),
        }
    }

    async fn fetch(&self, client: &Client) -> Result<Token, Failure> {
        let (server, asked) =
            (format!("the token server {}", self.token_url.origin().ascii_serialization()), Instant::now());
        let response = self.request(client).map_err(Failure::Final)?.send().await;
        let response = response.map_err(|error| Failure::passing(unreachable_cause(&server, &error)))?;
        let status = response.status();
        let failure = Failure::of_status(&server, status, false, retry_after(response.headers()));
        let body = read_body(response).await;
        let answer: Value = body.as_ref().and_then(|body| serde_json::from_slice(body).ok()).unwrap_or_default();
        match (failure, answer["access_token"].as_str()) {
            (Some(passing @ Failure::Passing { .. }), _) => Err(passing),
            (None, Some(text)) if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()) => {
                // Some servers give the number as text.
                let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
                let lifetime = seconds.map_or(USUAL_LIFETIME, Duration::from_secs);
                Ok(Token { text: text.into(), asked, fresh_for: lifetime - MARGIN.min(lifetime / 2) })
            }
            (None, _) if body.is_none() => Err(Failure::passing(format!("the answer of {server} broke off"))),
            _ => Err(Failure::Final(format!("{server} gave no token (HTTP {status}); {}", remedy(&answer["error"])))),
        }
    }

    fn request(&self, client: &Client) -> Result<RequestBuilder, String> {
        let (secret, mut fields) = (self.secret.reveal()?, self.fields.clone());
        let mut request = client.post(self.token_url.clone()).header("Accept", "application/json");
        match self.client_auth {
            ClientAuth::Basic => {
                let [id, secret] = [&self.client_id, &secret].map(|text| utf8_percent_encode(text, RESERVED));
                request = request.basic_auth(id, Some(secret));
            }
            ClientAuth::Post => fields.extend([("client_id", self.client_id.clone()), ("client_secret", secret)]),
        }
        let form = serde_urlencoded::to_string(fields).map_err(|error| error.to_string())?;
        Ok(request.header("Content-Type", "application/x-www-form-urlencoded").body(form))
    }
}

/// The server's own description is left out, since it may quote the secret.
fn remedy(code: &Value) -> &'static str {
    match code.as_str().unwrap_or_default() {
        "invalid_client" => {
            "it says invalid_client, so check client_id and the secret under oauth2, or try client_auth = \"post\""
        }
        "invalid_scope" => "it says invalid_scope, so check `scope` under oauth2",
        "unauthorized_client" | "unsupported_grant_type" => "have it allow client credentials for this client_id",
        _ => "check token_url, client_id, the secret and `scope` under oauth2",
    }
}
