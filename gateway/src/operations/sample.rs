//! A valid request to start from.

use edsn_schemas::{HEADER, Operation};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

#[derive(Clone, Copy, Default, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SampleFormat {
    #[default]
    Xml,
    Json,
}

impl SampleFormat {
    /// The header is left out, because the gateway writes it.
    pub fn sample(self, operation: &Operation) -> String {
        let shape = operation.request();
        let mut request = shape.sample();
        request.remove(HEADER);
        match self {
            Self::Xml => request.to_indented_xml(),
            Self::Json => format!("{:#}\n", json!({ shape.name(): shape.to_tree(&request) })),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Xml => "application/xml",
            Self::Json => "application/json",
        }
    }
}
