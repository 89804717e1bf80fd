//! Errors as RFC 9457 has them.

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use crate::error::Error;
use crate::model::{JobId, Problem};

const MEDIA_TYPE: &str = "application/problem+json";

pub type Answer<T> = Result<T, ProblemDetails>;

#[derive(Debug, Serialize, ToSchema)]
pub struct ProblemDetails {
    /// Always `about:blank`: the status says what kind of problem it is.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// The cause and the remedy.
    detail: String,
    /// Each thing that is wrong in the input, with its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    errors: Vec<Problem>,
    /// The failed job that keeps the refused input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobId>,
}

/// The `detail` of a response, for a front that shows it otherwise.
#[derive(Clone)]
pub struct Explanation(pub String);

impl ProblemDetails {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let (title, detail) = (status.canonical_reason().unwrap_or_default(), detail.to_string());
        Self { kind: "about:blank", title, status: status.as_u16(), detail, errors: Vec::new(), job: None }
    }
}

/// The router's own refusals are plain text or empty.
pub async fn from_plain_refusal(response: Response) -> Response {
    let is_ours = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == MEDIA_TYPE || kind.as_bytes().starts_with(b"text/html"));
    if is_ours || !response.status().is_client_error() {
        return response;
    }
    let (head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let text = if text.is_empty() { "there is no such route".into() } else { String::from_utf8_lossy(&text) };
    ProblemDetails::new(head.status, format_args!("{text:.500}; see /openapi.json")).into_response()
}

/// Any route can answer with a problem.
pub fn describe(description: &mut OpenApi) {
    let content = Content::new(Some(Ref::from_schema_name(ProblemDetails::name())));
    let response = ResponseBuilder::new().description("A refusal or failure").content(MEDIA_TYPE, content).build();
    for operation in description.paths.paths.values_mut().flat_map(|item| [&mut item.get, &mut item.post]).flatten() {
        operation.responses.responses.insert("default".into(), response.clone().into());
    }
}

impl<E: Into<Error>> From<E> for ProblemDetails {
    fn from(error: E) -> Self {
        let error = error.into();
        let details = Self::new(error.status(), &error);
        if let Error::Invalid(errors) = error { Self { errors, ..details } } else { details }
    }
}

impl IntoResponse for ProblemDetails {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let (media_type, detail) = (HeaderValue::from_static(MEDIA_TYPE), Extension(Explanation(self.detail.clone())));
        (status, challenge, [(header::CONTENT_TYPE, media_type)], retry_after, detail, Json(self)).into_response()
    }
}
