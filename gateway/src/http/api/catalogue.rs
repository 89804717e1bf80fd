//! `/v1/operations` and `/v1/validate`: what the loaded WSDLs offer.

use std::convert::Infallible;
use std::num::NonZeroUsize;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::response::IntoResponse;
use edsn_schemas::{Charset, PartyId};
use http::header;
use http::request::Parts;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::document::Document;
use super::lists::List;
use super::problem::Answer;
use super::{Routes, Shared};
use crate::admin::{OperationView, SampleFormat, Validation};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{Name, Request};
use crate::requests::table::Separator;
use crate::requests::{Packing, ReadOptions, read_requests};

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
    /// For a sheet: the most connections in one request of P4 or a Batch service
    #[param(value_type = Option<usize>, minimum = 1)]
    batch_size: Option<NonZeroUsize>,
    /// For a sheet: the column that gives each row's receiver
    group_by: Option<String>,
    /// The body's encoding, such as `windows-1252`; by default the charset of its `Content-Type`
    #[param(value_type = Option<String>)]
    encoding: Option<Charset>,
    /// The sheet to read, in a workbook with several
    sheet: Option<String>,
}

/// Apart from [`Reading`], since `Query` takes no parameter twice.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Ignoring {
    /// For a sheet: a column to leave out, such as one with remarks (repeatable)
    #[param(required = false)]
    ignore_column: Vec<String>,
}

#[derive(Deserialize, IntoParams)]
struct Sampling {
    /// The service, where several have this operation
    service: Option<String>,
    #[serde(default)]
    format: SampleFormat,
    /// For CSV
    #[serde(default)]
    separator: Separator,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_operations)).routes(routes!(show_sample)).routes(routes!(validate))
}

impl<S: Sync> FromRequestParts<S> for Ignoring {
    type Rejection = Infallible;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let given = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        Ok(Self {
            ignore_column: given.filter(|(name, _)| name == "ignore_column").map(|(_, value)| value.into()).collect(),
        })
    }
}

impl Reading {
    /// Gives `take` the requests, and returns the name of the party that sends them.
    pub fn read(
        &self,
        gateway: &Gateway,
        document: &Document,
        ignoring: Ignoring,
        mut take: impl FnMut(Request),
    ) -> Result<Name> {
        let (party, settings) =
            gateway.config.party(self.party.as_ref()).map_err(|error| Error::invalid(error.0.message))?;
        let options = ReadOptions {
            receiver: self.receiver.as_ref(),
            operation: self.operation.as_deref(),
            service: self.service.as_deref(),
            charset: self.encoding.or(document.charset),
            sheet: self.sheet.as_deref(),
            attachments: &document.attachments,
            ..ReadOptions::sent_by(&settings.party)
        };
        let packing =
            Packing { batch_size: self.batch_size, group_by: self.group_by.clone(), ignored: ignoring.ignore_column };
        let read = document
            .read(|bytes| read_requests(&gateway.catalogue, bytes, document.format, &options, &packing, &mut take));
        read.map(|()| party.clone()).map_err(Error::Invalid)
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
    responses((status = 200, description = "The request", content((String = "application/xml"), (Object = "application/json"), (String = "text/csv"), (String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet")))))]
async fn show_sample(app: Shared, Path(name): Path<String>, sampling: Query<Sampling>) -> Answer<impl IntoResponse> {
    let operation = app.engine.gateway.catalogue.operation(&name, sampling.service.as_deref())?;
    Ok((
        [(header::CONTENT_TYPE, sampling.format.media_type())],
        sampling.format.sample(&operation, sampling.separator)?,
    ))
}

/// Check a request against its schema, storing nothing
#[utoipa::path(post, path = "/v1/validate", tag = "schemas", params(Reading, Ignoring),
    request_body(content((String = "application/xml"), (Object = "application/json"), (String = "text/csv"), (String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"))),
    responses((status = 200, description = "It is valid", body = Validation)))]
async fn validate(
    app: Shared,
    reading: Query<Reading>,
    ignoring: Ignoring,
    document: Document,
) -> Answer<Json<Validation>> {
    let mut validation = Validation::default();
    reading.read(&app.engine.gateway, &document, ignoring, |request| validation.add(request))?;
    Ok(Json(validation))
}
