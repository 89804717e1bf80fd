//! EDSN's message formats: the service catalogue, validation, the business header, faults,
//! rejections, signatures and attachments. This crate opens no socket and decides nothing about delivery.
//!
//! ```
//! use edsn_schemas::Catalogue;
//!
//! let catalogue = Catalogue::bundled();
//! let move_in = catalogue.operation("MoveIn", None)?;
//! let mut request = move_in.request().sample();
//! request.ensure(&["Portaal_Content", "Portaal_MeteringPoint", "EANID"]).text = "123".into();
//!
//! let violations = move_in.request().validate(&request);
//! assert!(violations[0].path.ends_with("EANID"));
//! # Ok::<(), edsn_schemas::LookupError>(())
//! ```

mod catalogue;
mod charset;
mod ean;
mod fault;
mod header;
mod json;
mod model;
mod package;
mod page;
mod party;
mod rejection;
pub mod signature;
pub mod soap;
mod spelling;
mod xml;

pub use catalogue::{Catalogue, LookupError, Operation, Origin, Service};
pub use charset::Charset;
pub use ean::{check_digit_warnings, refuse_rounded_ean, rounded_eans, with_check_digit};
pub use fault::{Fault, FaultCode};
pub use header::{HEADER, Header, MessageId, Stamp};
pub use json::decode_json;
pub use model::{Field, SchemaError, Shape, Violation, read_moment, respell_number};
pub use package::{Attachment, MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Package, PackageError};
pub use page::page_items;
pub use party::{Party, PartyId, Role};
pub use rejection::Rejection;
pub use spelling::nearest;
pub use xml::{Attribute, Element, MAX_DOCUMENT_BYTES, SyntaxError, decode_text, forbidden_character};
