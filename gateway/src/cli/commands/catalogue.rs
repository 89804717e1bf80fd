//! `operations` and `sample`: what the loaded WSDLs offer.

use std::io::{IsTerminal, Write, stdout};

use clap::Args;
use edsn_schemas::Origin;

use crate::admin::{OperationView, SampleFormat};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::{Error, Result};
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
    for service in catalogue.services().flatten() {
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
    let errors: Vec<_> = catalogue.services().filter_map(|service| service.err()).collect();
    errors.iter().for_each(output::error);
    Ok(if errors.is_empty() { Exit::Done } else { Exit::Refused })
}

pub fn sample(global: &Global, arguments: &SampleArguments) -> Result<Exit> {
    let operation = Setup::optional(global)?.catalogue.operation(&arguments.operation, arguments.service.as_deref())?;
    let format = if global.json { SampleFormat::Json } else { arguments.format };
    let sample = format.sample(&operation, arguments.separator)?;
    match (format, String::from_utf8_lossy(&sample)) {
        (SampleFormat::Xlsx, _) if stdout().is_terminal() => {
            return Err(Error::invalid("a workbook is no text; add `> sample.xlsx`"));
        }
        (SampleFormat::Xlsx, _) => stdout().write_all(&sample).map_err(Error::io("print the workbook"))?,
        (_, text) if global.json => output::result(text.lines().map(str::trim).collect::<String>()),
        (_, text) => output::result(text.trim_end()),
    }
    Ok(Exit::Done)
}
