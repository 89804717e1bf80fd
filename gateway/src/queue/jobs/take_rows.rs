//! Stores many rows of a database as jobs, in their order, together with what their input must remember.

use crate::error::{Error, Result};
use crate::model::{KnownHub, Name, NewJob, ProfileStatus, TakenRow};
use crate::queue::command::Command;
use crate::store::{Transaction, Wanted};

pub struct TakeRows {
    pub profile: Name,
    pub changes: Vec<RowChange>,
    pub jobs: Vec<NewJob>,
}

/// A row's note as it was read, and as it must become. It was judged against a database, which the writer cannot see.
pub struct RowChange {
    pub before: Option<TakenRow>,
    pub after: Option<TakenRow>,
}

impl Command for TakeRows {
    type Output = ();

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<ProfileStatus>([&self.profile]).add::<KnownHub>([KnownHub::ID]);
        wanted.add::<TakenRow>(self.changes.iter().map(RowChange::key));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        for change in &self.changes {
            match (tx.get(change.key()).await? == change.before, &change.after) {
                (false, _) => return Err(Error::Contested),
                (true, Some(row)) => tx.save(row.clone()),
                (true, None) => tx.delete::<TakenRow>(change.key()),
            }
        }
        if !self.jobs.is_empty() {
            tx.require_same_hub().await?;
            tx.note_hub(KnownHub::JOBS).await?;
            let status = tx.require::<ProfileStatus>(&self.profile).await?;
            status.require_active()?;
            status.require_running(tx.now)?;
            self.jobs.iter().for_each(|new| _ = tx.admit_job(new, &status));
        }
        Ok(())
    }
}

impl RowChange {
    fn key(&self) -> &str {
        self.before.as_ref().or(self.after.as_ref()).map_or("", |row| &row.key)
    }
}
