//! An operation of the catalogue as users see it.

use edsn_schemas::{Operation, Origin, Service};
use serde::Serialize;
use utoipa::ToSchema;

use crate::config::Config;

#[derive(Debug, Serialize, ToSchema)]
pub struct OperationView {
    pub service: String,
    pub operation: String,
    /// The request's body element.
    pub request: String,
    pub namespace: String,
    pub path: String,
    pub soap_action: String,
    pub poll: bool,
    pub idempotent: bool,
    /// `None` for a bundled service.
    pub wsdl: Option<String>,
}

impl OperationView {
    pub fn of(config: &Config, service: &Service, operation: &Operation) -> Self {
        let settings = config.service(service.name());
        Self {
            service: service.name().to_owned(),
            operation: operation.name().to_owned(),
            request: operation.request().name().to_owned(),
            namespace: operation.request().namespace().to_owned(),
            path: operation.path().to_owned(),
            soap_action: operation.soap_action().to_owned(),
            poll: operation.is_poll(),
            idempotent: settings.policy.idempotent,
            wsdl: if let Origin::File(file) = service.origin() { Some(file.display().to_string()) } else { None },
        }
    }
}
