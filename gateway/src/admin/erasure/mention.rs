//! Whether stored bytes name a connection.

use std::io::{Cursor, Read};

use crate::model::Ean;

/// Above what a workbook may unpack to.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Default)]
pub struct Mention {
    pub names_it: bool,
    pub names_others: bool,
}

impl Mention {
    /// In text of any encoding, also inside a workbook or another zip file.
    pub fn of(ean: &Ean, bytes: &[u8]) -> Self {
        let mut mention = Self::in_text(ean, bytes);
        if let Some(mut archive) =
            bytes.starts_with(b"PK").then(|| zip::ZipArchive::new(Cursor::new(bytes)).ok()).flatten()
        {
            let (mut room, mut part) = (MAX_UNPACKED_BYTES, Vec::new());
            for index in 0..archive.len() {
                part.clear();
                // What did unpack still counts.
                _ = archive.by_index(index).map(|file| file.take(room).read_to_end(&mut part));
                room -= part.len() as u64;
                mention.add(Self::in_text(ean, &part));
            }
        }
        mention
    }

    pub fn add(&mut self, other: Self) {
        (self.names_it, self.names_others) = (self.names_it || other.names_it, self.names_others || other.names_others);
    }

    fn in_text(ean: &Ean, bytes: &[u8]) -> Self {
        let is_other =
            |run: &[u8]| run.iter().filter(|byte| **byte != 0).count() == Ean::DIGITS && !ean.is_in_text(run);
        let names_it = ean.is_in_text(bytes);
        Self {
            names_it,
            names_others: names_it && bytes.split(|byte| !byte.is_ascii_digit() && *byte != 0).any(is_other),
        }
    }
}
