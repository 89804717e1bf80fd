//! The operator behind a call, for the audit.

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;

use super::problem::{Answer, ProblemDetails};
use crate::admin::{Actor, Caller};

impl<S: Sync> FromRequestParts<S> for Actor {
    type Rejection = ProblemDetails;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Answer<Self> {
        let mut query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let reason = query.find(|(name, _)| name == "reason").map(|(_, reason)| reason.into_owned());
        head.extensions
            .get::<Caller>()
            .map(|caller| caller.acting("API", reason))
            .ok_or_else(|| ProblemDetails::new(StatusCode::FORBIDDEN, "nobody is calling"))
    }
}
