//! What a valid document would send.

use serde::Serialize;
use utoipa::ToSchema;

use crate::delivery::Request;
use crate::error::Problem;

#[derive(Serialize, ToSchema)]
pub struct Validation {
    pub service: String,
    pub operation: String,
    pub requests: usize,
    /// Zero unless it is a sheet.
    pub rows: usize,
    pub warnings: Vec<Problem>,
}

impl Validation {
    /// A document has at least one request.
    pub fn of(requests: &[Request]) -> Self {
        let mut warnings: Vec<_> = requests.iter().flat_map(|request| request.warnings.clone()).collect();
        warnings.dedup();
        Self {
            service: requests[0].operation.service().into(),
            operation: requests[0].operation.name().into(),
            requests: requests.len(),
            rows: requests.iter().map(|request| request.rows.len()).sum(),
            warnings,
        }
    }
}
