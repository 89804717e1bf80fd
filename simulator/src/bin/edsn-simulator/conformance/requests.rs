//! The documents that a client is asked to send.

use std::path::Path;

use edsn_schemas::{Catalogue, Element, HEADER, with_check_digit};
use serde_json::{Value, json};

use super::Result;

/// Requests with the same `process` share their EAN and ExternalReference.
#[derive(Clone, Copy)]
pub struct Request {
    pub operation: &'static str,
    pub process: u8,
}

/// Writes the documents into `folder`, and returns their manifest.
pub fn write(requests: &[Request], catalogue: &Catalogue, folder: &Path) -> Result<Value> {
    let write_one = |(request, number): (&Request, u32)| -> Result<Value> {
        let operation = catalogue.operation(request.operation, None)?;
        let mut document = operation.request().sample();
        document.remove(HEADER);
        assign_to_process(&mut document, request.process);
        let file = format!("{number}-{}.xml", request.operation);
        std::fs::write(folder.join(&file), document.to_indented_xml())?;
        Ok(json!({
            "file": file,
            "service": operation.service(),
            "operation": operation.name(),
            "path": operation.path(),
            "soap_action": operation.soap_action(),
        }))
    };
    requests.iter().zip(1..).map(write_one).collect()
}

fn assign_to_process(element: &mut Element, process: u8) {
    match element.name.as_str() {
        "EANID" => element.text = with_check_digit(&format!("8719999{process:010}")),
        "ExternalReference" => element.text = format!("order-{process}"),
        _ => element.children.iter_mut().for_each(|child| assign_to_process(child, process)),
    }
}
