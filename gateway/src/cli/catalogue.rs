//! `operations` and `sample`: what the loaded WSDLs offer.

use clap::{Args, ValueEnum};
use edsn_schemas::{HEADER, Origin};
use serde_json::json;

use super::setup::Setup;
use super::{Exit, Global, output};
use crate::error::Result;
use crate::operations::OperationView;

#[derive(Args)]
pub struct SampleArguments {
    /// An operation, as `operations` lists them
    #[arg(value_name = "OP")]
    operation: String,
    /// The service, where several have this operation
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    #[arg(long, default_value = "xml", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Xml,
    Json,
}

pub fn operations(global: &Global) -> Result<Exit> {
    let Setup { config, catalogue } = Setup::optional(global)?;
    let mut rows = vec![["OPERATION", "SERVICE", "KIND", "SCHEMAS"].map(String::from)];
    for service in catalogue.services() {
        let Ok(service) = service.inspect_err(|error| output::warning(error)) else { continue };
        for view in service.operations().iter().map(|operation| OperationView::of(&config, service, operation)) {
            if global.json {
                output::json(&view);
            }
            let kind = [if view.poll { "poll" } else { "call" }, if view.idempotent { "" } else { ", not idempotent" }];
            let origin =
                if let Origin::File(file) = service.origin() { file.display().to_string() } else { "bundled".into() };
            rows.push([view.operation, view.service, kind.concat(), origin]);
        }
    }
    if !global.json {
        output::table(&rows);
    }
    Ok(Exit::Done)
}

/// The header is left out, because the gateway writes it.
pub fn sample(global: &Global, arguments: &SampleArguments) -> Result<Exit> {
    let operation = Setup::optional(global)?.catalogue.operation(&arguments.operation, arguments.service.as_deref())?;
    let shape = operation.request();
    let mut request = shape.sample();
    request.remove(HEADER);
    let tree = json!({ shape.name(): shape.to_tree(&request) });
    match arguments.format {
        _ if global.json => output::json(&tree),
        Format::Json => output::result(format_args!("{tree:#}")),
        Format::Xml => output::result(request.to_indented_xml().trim_end()),
    }
    Ok(Exit::Done)
}
