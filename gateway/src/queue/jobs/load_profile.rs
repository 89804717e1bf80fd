//! Puts a profile's file in force, where that is allowed.

use crate::error::Result;
use crate::model::{Change, Name, ProfileFile, ProfileStatus, ProfileVersion};
use crate::queue::command::Command;
use crate::store::Transaction;

pub struct LoadProfile {
    pub name: Name,
    /// Without one, it is the edit that was withheld, if any.
    pub file: Option<ProfileFile>,
    pub version: Option<ProfileVersion>,
    /// Ends its suspension first, so that the edit applies before the queue starts.
    pub unsuspend: bool,
}

impl Command for LoadProfile {
    type Output = (Change, ProfileStatus);

    async fn apply(&self, tx: &mut Transaction) -> Result<Self::Output> {
        let before = tx.get::<ProfileStatus>(&self.name).await?;
        let mut status = before.clone().unwrap_or_else(|| ProfileStatus::new(self.name.clone()));
        status.suspension.take_if(|_| self.unsuspend);
        let change = status.load(self.file.as_ref(), tx.now);
        if before.as_ref() != Some(&status) {
            self.version.iter().for_each(|version| tx.save(version.clone()));
            tx.save(status.clone());
        }
        Ok((change, status))
    }
}
