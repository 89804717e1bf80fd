//! Why tasks are in error, in an operator's words.

use edsn_schemas::FaultCode;

use crate::model::Cause;

/// What a cause means, and its remedy.
pub fn explain(cause: Option<Cause>, fault: Option<FaultCode>) -> (String, &'static str) {
    let (what, remedy) = match (cause, fault.map(|code| code.0)) {
        (_, Some(2)) => ("a schema error", "The hub refuses the document. Correct it and send it again, or cancel it."),
        (_, Some(3 | 4)) => (
            "a security error",
            "Check that the certificate is the one registered for this party and role, \
             and that P4 has its `signature`. Then retry.",
        ),
        (Some(Cause::Fault), _) => {
            ("a fault that is not retried", "Read the fault's text. Retry once its cause is gone, or cancel.")
        }
        (Some(Cause::Http), _) => {
            ("an HTTP refusal", "Check the hub's url, the service's path and the proxy, and then retry.")
        }
        (Some(Cause::UnusableReply), _) => {
            ("an unusable reply", "Check the WSDL's version and P4's hub_certificate. A retry keeps the MessageID.")
        }
        (Some(Cause::Deadline), _) => {
            ("the not-after time has passed", "Retry what must still go out, and cancel the rest.")
        }
        (Some(Cause::Configuration), _) => {
            ("the operation is no longer loaded", "Put its WSDL back and retry, or cancel.")
        }
        (Some(Cause::Unsendable), _) => (
            "the request cannot be put together",
            "Read the error. Correct the document, or cancel and submit it anew.",
        ),
        _ => ("no answer", "Retry, or cancel."),
    };
    (fault.map_or_else(|| what.to_owned(), |code| format!("fault {code}, {what}")), remedy)
}
