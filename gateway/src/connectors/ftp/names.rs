//! Carries names to and from a server byte for byte. FTP does not say which encoding they are in.

use std::io;

use crate::model::FileName;

/// In a session's text, a byte outside ASCII stands this far into a private range of Unicode.
const OFFSET: u32 = 0xf700;

#[derive(Debug)]
pub struct Verbatim;

impl suppaftp::Encoding for Verbatim {
    fn decode(&self, bytes: &[u8]) -> String {
        let stand_in = |byte: &u8| char::from_u32(u32::from(*byte) + if byte.is_ascii() { 0 } else { OFFSET });
        bytes.iter().filter_map(stand_in).collect()
    }

    fn encode(&self, text: &str) -> io::Result<Vec<u8>> {
        Ok(name_of(text).0)
    }
}

pub fn text_of(name: &FileName) -> String {
    suppaftp::Encoding::decode(&Verbatim, &name.0)
}

/// The profile's own text becomes UTF-8.
pub fn name_of(text: &str) -> FileName {
    let bytes = |character: char| match u32::from(character).checked_sub(OFFSET).map(u8::try_from) {
        Some(Ok(byte)) if !byte.is_ascii() => vec![byte],
        _ => character.to_string().into_bytes(),
    };
    FileName(text.chars().flat_map(bytes).collect())
}
