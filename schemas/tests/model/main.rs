//! The element model and the catalogue, through the crate's public interface.

mod agreement;
mod folders;
mod imports;
mod json;
mod mutation;
mod round_trip;
mod samples;
mod support;
mod types;
mod wsdls;
