//! `?wait=`, and the answer to a submission.

use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::IntoParams;

use super::App;
use super::problem::{Answer, ProblemDetails};
use crate::error::Error;

const MAX_WAIT: Duration = Duration::from_secs(600);

#[derive(Deserialize, IntoParams)]
pub struct Wait {
    /// How long to wait for the result, such as `10s`; 10 minutes at most
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    wait: Duration,
}

impl Wait {
    /// What is waited for is stored, so a failure here is no reason to refuse.
    pub(super) async fn until<T>(&self, app: &App, end: impl Future<Output = T>) -> Option<T> {
        // Too many would leave no connection for anyone else.
        let _place = app.waiters.try_acquire().ok().filter(|_| !self.is_none())?;
        let end = tokio::time::timeout(self.wait.min(MAX_WAIT), Box::pin(end));
        app.node.stopping.run_until_cancelled(end).await?.ok()
    }

    pub(super) fn is_none(&self) -> bool {
        self.wait.is_zero()
    }
}

/// 200 with the result, or else 202. Without a `view`, the caller still learns the ID.
pub fn submitted(collection: &str, id: impl Display, view: Option<(impl Serialize, bool)>) -> Response {
    let location = [(header::LOCATION, format!("/v1/{collection}/{id}"))];
    match view {
        Some((view, true)) => (location, Json(view)).into_response(),
        Some((view, false)) => (StatusCode::ACCEPTED, location, Json(view)).into_response(),
        None => (StatusCode::ACCEPTED, location, Json(serde_json::json!({ "id": id.to_string() }))).into_response(),
    }
}

/// A key outlasts its task or job. Any other failure to read one is no reason to refuse.
pub fn unless_purged<T>(view: crate::error::Result<T>) -> Answer<Option<T>> {
    let Err(Error::NotFound { name, .. }) = view else { return Ok(view.ok()) };
    Err(ProblemDetails::new(
        StatusCode::GONE,
        format!("this key made {name}, which has finished and was purged or erased; nothing was stored"),
    ))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?)
        .map_err(|_| D::Error::custom("this is not a duration; write it like 10s"))
}
