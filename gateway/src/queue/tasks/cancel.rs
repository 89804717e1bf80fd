//! Cancels all tasks that a filter finds. That holds from the first commit, and the tasks follow in slices.

use super::change::ActionReport;
use super::intake::SLICE_WEIGHT;
use crate::error::Result;
use crate::model::{Process, lifecycle};
use crate::queue::command::Command;
use crate::queue::writer::Writer;
use crate::store::{TaskFilter, Transaction, Wanted};

pub struct CancelAll(pub TaskFilter);

/// Its output says whether it has found any.
struct CancelSlice;

impl Command for CancelAll {
    type Output = ActionReport;

    async fn apply(&self, tx: &mut Transaction) -> Result<ActionReport> {
        let answered = tx.count_answered(&self.0).await? as usize;
        let (mut changed, calling) = tx.flag_cancel(&self.0).await?;
        changed.sort_unstable();
        let under_way = calling.iter().map(|task| task.id).collect();
        let report = ActionReport { changed, gone: answered + calling.len(), under_way, ..ActionReport::default() };
        for mut task in calling {
            lifecycle::cancel(&mut task, tx.now);
            tx.save(task);
        }
        Ok(report)
    }
}

impl Command for CancelSlice {
    type Output = bool;

    async fn apply(&self, tx: &mut Transaction) -> Result<bool> {
        let tasks = tx.flagged_tasks(SLICE_WEIGHT).await?;
        tx.load(Wanted::default().add::<Process>(tasks.iter().map(|task| task.process))).await?;
        let found_any = !tasks.is_empty();
        for mut task in tasks {
            lifecycle::cancel(&mut task, tx.now);
            tx.update_task(task).await?;
        }
        Ok(found_any)
    }
}

impl Writer {
    /// Any number of nodes may do this at once.
    pub async fn finish_cancels(&self) -> Result<()> {
        while self.run(CancelSlice).await? {}
        Ok(())
    }
}
