//! Documents, sheets and attachments become valid requests.

mod formats;
mod request;
mod sheet;
pub mod table;

pub use formats::dropped_header;
pub use request::ReadOptions;
pub use sheet::{MAX_PROBLEMS, Packing, SheetCells, is_sheet, read_requests, sample_sheet};
