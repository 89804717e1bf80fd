//! Attachments on their way into and out of the store.

use std::fmt::Display;

use edsn_schemas::Attachment;

use crate::store::{BodyId, Changes, Store, StoreError, StoredFile};

/// `message` is the body that the files belong to.
pub fn store(changes: &mut Changes, message: impl Display, files: &[Attachment]) -> Vec<StoredFile> {
    let store = |(file, number): (&Attachment, usize)| {
        let body = BodyId::new(&message, number);
        changes.add_body(&body, file.bytes.clone());
        StoredFile { content_id: file.id.clone(), media_type: file.media_type.clone(), size: file.bytes.len(), body }
    };
    files.iter().zip(1..).map(store).collect()
}

pub async fn load(store: &Store, files: &[StoredFile]) -> Result<Vec<Attachment>, StoreError> {
    let mut loaded = Vec::new();
    for StoredFile { content_id, media_type, body, .. } in files {
        loaded.push(Attachment {
            id: content_id.clone(),
            media_type: media_type.clone(),
            bytes: store.body(body).await?,
        });
    }
    Ok(loaded)
}
