//! Records how far adding to a file has come.

use crate::error::Result;
use crate::model::{Appended, Appending};
use crate::queue::command::Command;
use crate::store::Transaction;

/// Takes the place of what was noted for this file.
pub struct NoteAppend {
    pub file: String,
    /// The mark of what is now whole in it.
    pub done: Option<String>,
    pub next: Option<Appending>,
}

impl Command for NoteAppend {
    type Output = ();

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        self.done.iter().for_each(|mark| tx.save(Appended { mark: mark.clone() }));
        match &self.next {
            Some(next) => tx.save(next.clone()),
            None => tx.delete::<Appending>(&self.file),
        }
        Ok(())
    }
}
