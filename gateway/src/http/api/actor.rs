//! The operator behind a call, for the audit.

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;

use super::problem::{Answer, ProblemDetails};
use crate::admin::{Actor, Caller};

impl<S: Sync> FromRequestParts<S> for Actor {
    type Rejection = ProblemDetails;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Answer<Self> {
        let query = || url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let given = |wanted| query().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned());
        let confirmation = given("confirmation").map(|id| id.parse()).transpose();
        let confirmation = confirmation.map_err(|cause| ProblemDetails::new(StatusCode::BAD_REQUEST, cause))?;
        head.extensions
            .get::<Caller>()
            .map(|caller| caller.acting("API", given("reason")).confirming(confirmation))
            .ok_or_else(|| ProblemDetails::new(StatusCode::FORBIDDEN, "nobody is calling"))
    }
}
