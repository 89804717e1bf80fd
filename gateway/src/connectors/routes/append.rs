//! Adds content to a file exactly once. What is about to be written is stored first, so that after a crash whoever
//! comes next can finish it.

use bytes::Bytes;

use crate::connectors::file_server::unless_refused;
use crate::model::{Appended, Appending, digest};
use crate::profiles::{Call, Failure};
use crate::queue::NoteAppend;

/// A file that no other route writes to now.
pub trait Appendable {
    /// Zero if it is not there.
    async fn size(&mut self) -> Result<u64, Failure>;
    async fn read_from(&mut self, offset: u64, size: u64) -> Result<Vec<u8>, Failure>;
    /// Returns once the bytes are durable.
    async fn add(&mut self, bytes: Bytes) -> Result<(), Failure>;
}

/// `name` is the same for every route that may reach this file.
pub async fn append(
    file: &mut impl Appendable,
    name: &str,
    header: Option<String>,
    call: &Call,
) -> Result<(), Failure> {
    let (store, key) = (call.writer.store(), digest(name.as_bytes()));
    let note = |done, next| call.writer.run(NoteAppend { file: key.clone(), done, next });
    if let Some(unfinished) = store.get::<Appending>(&key).await? {
        let size = file.size().await?;
        let tail = if size > unfinished.offset { file.read_from(unfinished.offset, size).await? } else { Vec::new() };
        let rest = unfinished.rest(&tail);
        if let Some(rest) = rest.clone() {
            file.add(rest).await?;
        }
        note(rest.map(|_| unfinished.mark), None).await?;
    }
    let mark = call.place.clone();
    if store.get::<Appended>(&mark).await?.is_some() {
        return Ok(());
    }
    let offset = file.size().await?;
    // A file that may only be written cannot be looked at.
    let last = if offset > 0 && call.payload.is_text() {
        unless_refused(file.read_from(offset - 1, offset).await)?
    } else {
        None
    };
    let line_break = last.filter(|last| last != b"\n").map(|_| "\n");
    let bytes = call.payload.as_addition(header.as_deref().filter(|_| offset == 0).or(line_break));
    note(None, Some(Appending { file: key.clone(), mark: mark.clone(), offset, bytes: bytes.clone() })).await?;
    file.add(bytes).await?;
    Ok(note(Some(mark), None).await?)
}
