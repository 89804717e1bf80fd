//! `/v1/operations` and `/v1/validate`: what the loaded WSDLs offer.

use axum::Json;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use edsn_schemas::PartyId;
use http::header;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::document::Document;
use super::lists::List;
use super::problem::Answer;
use super::{Routes, Shared};
use crate::delivery::{ReadOptions, Request};
use crate::error::{Error, Problem, Result};
use crate::gateway::Gateway;
use crate::id::Name;
use crate::operations::OperationView;
pub use crate::operations::SampleFormat;

#[derive(Deserialize, IntoParams)]
pub struct Reading {
    /// Who sends: a NAME of `[parties.NAME]`
    party: Option<Name>,
    /// The operation, where the document does not say
    operation: Option<String>,
    /// The service, where several have this request
    service: Option<String>,
    /// The EAN of the receiver in the header, such as P4's grid operator
    #[param(value_type = Option<String>)]
    receiver: Option<PartyId>,
}

#[derive(Deserialize, IntoParams)]
struct Sampling {
    /// The service, where several have this operation
    service: Option<String>,
    #[serde(default)]
    format: SampleFormat,
}

#[derive(Serialize, ToSchema)]
struct Validation {
    service: String,
    operation: String,
    warnings: Vec<Problem>,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_operations)).routes(routes!(show_sample)).routes(routes!(validate))
}

impl Reading {
    /// The request, and the name of the party that sends it.
    pub fn read(&self, gateway: &Gateway, document: &Document) -> Result<(Name, Request)> {
        let (party, settings) =
            gateway.config.party(self.party.as_ref()).map_err(|error| Error::invalid(error.0.message))?;
        let options = ReadOptions {
            receiver: self.receiver.as_ref(),
            operation: self.operation.as_deref(),
            service: self.service.as_deref(),
            ..ReadOptions::sent_by(&settings.party)
        };
        let request = document.read(|bytes| Request::read(&gateway.catalogue, bytes, &options));
        Ok((party.clone(), request.map_err(Error::Invalid)?))
    }
}

/// List what the loaded WSDLs offer
#[utoipa::path(get, path = "/v1/operations", tag = "schemas",
    responses((status = 200, description = "All of them", body = List<OperationView>)))]
async fn list_operations(app: Shared) -> Json<List<OperationView>> {
    let Gateway { config, catalogue, .. } = &*app.engine.gateway;
    let views = catalogue.services().flatten().flat_map(|service| {
        service.operations().iter().map(move |operation| OperationView::of(config, service, operation))
    });
    Json(views.collect::<Vec<_>>().into())
}

/// A valid request to start from
#[utoipa::path(get, path = "/v1/operations/{name}/sample", tag = "schemas", params(("name" = String, Path), Sampling),
    responses((status = 200, description = "The request", content((String = "application/xml"), (Object = "application/json")))))]
async fn show_sample(app: Shared, Path(name): Path<String>, sampling: Query<Sampling>) -> Answer<impl IntoResponse> {
    let operation = app.engine.gateway.catalogue.operation(&name, sampling.service.as_deref())?;
    Ok(([(header::CONTENT_TYPE, sampling.format.media_type())], sampling.format.sample(&operation)))
}

/// Check a request against its schema, storing nothing
#[utoipa::path(post, path = "/v1/validate", tag = "schemas", params(Reading),
    request_body(content((String = "application/xml"), (Object = "application/json"))),
    responses((status = 200, description = "It is valid", body = Validation)))]
async fn validate(app: Shared, reading: Query<Reading>, document: Document) -> Answer<Json<Validation>> {
    let (_, Request { operation, warnings, .. }) = reading.read(&app.engine.gateway, &document)?;
    Ok(Json(Validation { service: operation.service().into(), operation: operation.name().into(), warnings }))
}
