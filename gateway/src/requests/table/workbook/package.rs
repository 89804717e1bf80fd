//! Looks at a workbook's zip file before any of it is parsed.

use std::io::{Cursor, Read};

use memchr::memmem;
use zip::ZipArchive;

pub const NOT_A_WORKBOOK: &str =
    "this is not an XLSX workbook; save it as one, or as CSV with a name that ends in .csv";
const ZIP: &[u8] = b"PK\x03\x04";
/// Both `.xls` and a workbook with a password are such a file.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";
const MAX_UNPACKED_BYTES: u64 = 160 << 20;
/// A cell holds 32,767 characters.
const MAX_RUN_BYTES: u64 = 1 << 20;

/// Also the kinds that are not read, so that they are refused by their name.
pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP) || bytes.starts_with(COMPOUND_FILE)
}

/// Unpacks every part and keeps none, since the sizes that a zip file declares may be untrue.
pub fn check(bytes: &[u8]) -> Result<(), String> {
    if bytes.starts_with(COMPOUND_FILE) {
        let stream = Vec::from_iter("EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes));
        return Err(match memmem::find(bytes, &stream) {
            Some(_) => "the workbook is encrypted; save it without a password".into(),
            None => other_kind("an Excel 97-2003 file (.xls)"),
        });
    }
    let (mut zip, mut room) = (ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?, MAX_UNPACKED_BYTES);
    if zip.index_for_name("content.xml").is_some() {
        return Err(other_kind("an OpenDocument file (.ods)"));
    } else if zip.index_for_name("xl/workbook.bin").is_some() {
        return Err(other_kind("a binary workbook (.xlsb)"));
    } else if zip.index_for_name("_rels/.rels").is_none() {
        return Err("this is a zip file but no workbook; unpack it first".into());
    }
    for index in 0..zip.len() {
        let part = zip.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        let size = if part.size() > room { None } else { Some(Size::of(part.take(room + 1)).map_err(damaged)?) };
        let size = size.filter(|size| size.bytes <= room).ok_or_else(|| {
            format!("unpacked, the workbook is over the limit of {} MiB; split it", MAX_UNPACKED_BYTES >> 20)
        })?;
        size.require_fit(&name)?;
        room -= size.bytes;
    }
    Ok(())
}

pub fn damaged(cause: impl ToString) -> String {
    format!("the workbook is damaged or not whole ({:.200}); save or copy it again", cause.to_string())
}

fn other_kind(kind: &str) -> String {
    format!("this is {kind}; save it as .xlsx")
}

#[derive(Default)]
struct Size {
    bytes: u64,
    tags: u64,
    /// From one tag's start to the next.
    longest_run: u64,
}

impl Size {
    fn of(mut part: impl Read) -> std::io::Result<Self> {
        let (mut size, mut last_tag, mut buffer) = (Self::default(), 0, [0; 16 << 10]);
        while let count @ 1.. = part.read(&mut buffer)? {
            for tag in memchr::memchr_iter(b'<', &buffer[..count]).map(|at| size.bytes + at as u64) {
                (size.tags, size.longest_run, last_tag) = (size.tags + 1, size.longest_run.max(tag - last_tag), tag);
            }
            size.bytes += count as u64;
        }
        Ok(size)
    }

    /// The shared texts and the styles are held in memory whole, and each style copies its font and number format.
    fn require_fit(&self, name: &str) -> Result<(), String> {
        let excess = if name.ends_with("sharedstrings.xml") && (self.bytes > 64 << 20 || self.tags > 6_000_000) {
            "1.5 million different texts, or 64 MiB of them; split it"
        } else if name.ends_with("styles.xml") && self.tags * self.longest_run.max(1000) > 300_000_000 {
            "65,000 styles; copy its values to a new workbook"
        } else if name.ends_with(".xml") && self.longest_run > MAX_RUN_BYTES {
            "1 MiB in one cell; shorten that"
        } else {
            return Ok(());
        };
        Err(format!("the workbook is over the limit of {excess}"))
    }
}
