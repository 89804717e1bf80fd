//! `operations` and `sample`: what the loaded WSDLs offer.

use clap::Args;
use edsn_schemas::Origin;

use crate::admin::{OperationView, SampleFormat};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::requests::table::Separator;

#[derive(Args)]
pub struct SampleArguments {
    /// An operation, as `operations` lists them
    #[arg(value_name = "OP")]
    operation: String,
    /// The service, where several have this operation
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    #[arg(long, default_value = "xml", ignore_case = true)]
    format: SampleFormat,
    /// For CSV; Dutch Excel expects a semicolon
    #[arg(long, default_value = "comma")]
    separator: Separator,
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

pub fn sample(global: &Global, arguments: &SampleArguments) -> Result<Exit> {
    let operation = Setup::optional(global)?.catalogue.operation(&arguments.operation, arguments.service.as_deref())?;
    if global.json {
        output::result(
            SampleFormat::Json.sample(&operation, arguments.separator)?.lines().map(str::trim).collect::<String>(),
        );
    } else {
        output::result(arguments.format.sample(&operation, arguments.separator)?.trim_end());
    }
    Ok(Exit::Done)
}
