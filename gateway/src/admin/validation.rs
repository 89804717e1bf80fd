//! What a valid document would send.

use serde::Serialize;
use utoipa::ToSchema;

use crate::model::{Problem, Request};

#[derive(Default, Serialize, ToSchema)]
pub struct Validation {
    pub service: String,
    pub operation: String,
    pub requests: usize,
    /// Zero unless it is a sheet.
    pub rows: usize,
    pub warnings: Vec<Problem>,
}

impl Validation {
    pub fn add(&mut self, Request { service, operation, rows, warnings, .. }: Request) {
        (self.service, self.operation) = (service, operation);
        (self.requests, self.rows) = (self.requests + 1, self.rows + rows.len());
        for warning in warnings {
            self.warnings.extend((self.warnings.last() != Some(&warning)).then_some(warning));
        }
    }
}
