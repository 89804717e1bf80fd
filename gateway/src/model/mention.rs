//! Whether stored bytes name a connection.

use std::io::{Cursor, Read};
use std::str::FromStr;

use super::digest::digest;

/// Above what a workbook may unpack to.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const EAN_DIGITS: usize = 18;

/// That of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ean(String);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mention {
    pub names_it: bool,
    pub names_others: bool,
}

impl Ean {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What may stay on record.
    pub fn shortened(&self) -> String {
        format!("…{}", &self.0[EAN_DIGITS - 4..])
    }

    /// In text of any encoding, also inside a workbook or another zip file.
    pub fn mention_in(&self, bytes: &[u8]) -> Mention {
        let mut mention = self.mention_in_text(bytes);
        if let Some(mut archive) =
            bytes.starts_with(b"PK").then(|| zip::ZipArchive::new(Cursor::new(bytes)).ok()).flatten()
        {
            let (mut room, mut part) = (MAX_UNPACKED_BYTES, Vec::new());
            for index in 0..archive.len() {
                part.clear();
                // What did unpack still counts.
                _ = archive.by_index(index).map(|file| file.take(room).read_to_end(&mut part));
                room -= part.len() as u64;
                mention.add(self.mention_in_text(&part));
            }
        }
        mention
    }

    pub fn is_in(&self, record: &impl serde::Serialize) -> bool {
        self.mention_in_text(&serde_json::to_vec(record).unwrap_or_default()).names_it
    }

    /// UTF-16 has a zero beside each digit.
    fn mention_in_text(&self, bytes: &[u8]) -> Mention {
        let mut mention = Mention::default();
        for run in bytes.split(|byte| !byte.is_ascii_digit() && *byte != 0).filter(|run| run.len() >= EAN_DIGITS) {
            let digits = Vec::from_iter(run.iter().copied().filter(|byte| *byte != 0));
            let names_it = memchr::memmem::find(&digits, self.0.as_bytes()).is_some();
            mention.add(Mention { names_it, names_others: !names_it && digits.len() == EAN_DIGITS });
        }
        mention
    }
}

impl Mention {
    pub fn add(&mut self, other: Self) {
        (self.names_it, self.names_others) = (self.names_it || other.names_it, self.names_others || other.names_others);
    }
}

impl FromStr for Ean {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits: String = text.split_whitespace().collect();
        let is_ean = digits.len() == EAN_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_ean
            .then_some(Self(digits))
            .ok_or_else(|| format!("{text:.40} is not the EAN of a connection; give all 18 digits"))
    }
}

/// Under this name a caller's key goes on preventing a double, once its work has been erased.
pub fn erased_key(key: &str) -> String {
    format!("erased {}", digest(key.as_bytes()))
}
