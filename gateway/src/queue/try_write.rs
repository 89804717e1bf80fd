//! Finds out whether the store takes work.

use super::command::Command;
use crate::error::Result;
use crate::model::{Body, BodyId};
use crate::store::Transaction;

/// Writes as much as some requests would, and keeps none of it. A lease's few bytes may still fit where those do not.
pub struct TryWrite;

impl Command for TryWrite {
    type Output = ();

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        let (id, mut bytes) = (BodyId::new("trial", 0), vec![0; 64 << 10]);
        fastrand::fill(&mut bytes);
        tx.save(Body { id: id.clone(), bytes: bytes.into() });
        tx.flush().await?;
        tx.delete::<Body>(id);
        Ok(())
    }
}
