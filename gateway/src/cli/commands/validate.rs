//! `validate`: checks requests without storing them.

use clap::Args;
use serde_json::json;

use crate::admin::Validation;
use crate::cli::documents::{Documents, label};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::model::counted;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    documents: Documents,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let mut exit = Exit::Done;
    for (file, reading) in
        arguments.documents.read(&Setup::optional(global)?, |_, all, one| Validation::add(all, one))?
    {
        let file = label(&file);
        exit = exit.max(if reading.is_ok() { Exit::Done } else { Exit::Refused });
        match reading {
            Ok(validation) if global.json => {
                let Validation { service, operation, requests, rows, warnings } = validation;
                output::json(&json!({
                    "file": file, "valid": true, "service": service, "operation": operation, "requests": requests,
                    "rows": rows, "warnings": warnings,
                }));
            }
            Err(problems) if global.json => {
                output::json(&json!({ "file": file, "valid": false, "problems": problems }))
            }
            Ok(Validation { operation, requests, rows, warnings, .. }) => {
                warnings.into_iter().for_each(|warning| output::warning(warning.in_file(&file)));
                let requests = counted(requests, &format!("{operation} request"));
                output::result(match rows {
                    0 => format!("{file}: a valid {operation} request"),
                    rows => format!("{file}: {}, for {requests}", counted(rows, "valid row")),
                });
            }
            Err(problems) => problems.iter().for_each(output::error),
        }
    }
    Ok(exit)
}
