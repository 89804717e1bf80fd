//! `validate`: checks requests without storing them.

use clap::Args;
use serde_json::json;

use super::documents::{Documents, label};
use super::setup::Setup;
use super::{Exit, Global, output};
use crate::error::Result;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    documents: Documents,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let mut exit = Exit::Done;
    for (file, reading) in arguments.documents.read(&Setup::optional(global)?)? {
        let file = label(&file);
        exit = exit.max(if reading.is_ok() { Exit::Done } else { Exit::Refused });
        match reading {
            Ok(request) if global.json => output::json(&json!({
                "file": file,
                "valid": true,
                "service": request.operation.service(),
                "operation": request.operation.name(),
                "warnings": request.warnings,
            })),
            Err(problems) if global.json => {
                output::json(&json!({ "file": file, "valid": false, "problems": problems }))
            }
            Ok(request) => {
                request.warnings.into_iter().for_each(|warning| output::warning(warning.in_file(&file)));
                output::result(format_args!("{file}: a valid {} request", request.operation.name()));
            }
            Err(problems) => problems.iter().for_each(output::error),
        }
    }
    Ok(exit)
}
