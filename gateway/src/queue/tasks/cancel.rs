//! Cancels all tasks that a filter finds. That holds from the first commit, and the tasks follow in slices.

use super::change::ActionReport;
use super::intake::SLICE_WEIGHT;
use crate::error::Result;
use crate::model::{Intake, Process, SliceReport, TaskId, lifecycle};
use crate::queue::command::Command;
use crate::queue::writer::Writer;
use crate::store::{TaskFilter, Transaction, Wanted};

/// With sorted IDs, only those of them.
pub struct CancelAll(pub TaskFilter, pub Option<Vec<TaskId>>);

/// Its output says whether it has found any.
struct CancelSlice;

impl Command for CancelAll {
    type Output = ActionReport;

    async fn apply(&self, tx: &mut Transaction) -> Result<ActionReport> {
        let answered = tx.count_answered(&self.0).await? as usize;
        let (mut calling, mut changed, mut growing) = (tx.in_call(&self.0).await?, Vec::new(), Vec::new());
        if let Some(shown) = &self.1 {
            calling.retain(|task| shown.binary_search(&task.id).is_ok());
            for ids in shown.chunks(SLICE_WEIGHT) {
                changed.extend(tx.flag_cancel(&self.0.of_changing_conditions(), Some(ids)).await?);
            }
        } else {
            growing = tx.all::<Intake>().await?;
            for intake in &mut growing {
                intake.cancels.extend(serde_urlencoded::to_string(&self.0).ok());
                tx.save(intake.clone());
            }
            changed = tx.flag_cancel(&self.0, None).await?;
        }
        let under_way = calling.iter().map(|task| task.id).collect();
        let report =
            ActionReport { changed, gone: answered + calling.len(), under_way, growing, ..ActionReport::default() };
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
    /// Also waits for the rows of large sheets that were no tasks yet.
    pub async fn cancel_all(&self, filter: TaskFilter, shown: Option<Vec<TaskId>>) -> Result<ActionReport> {
        let mut report = self.run(CancelAll(filter, shown)).await?;
        for intake in std::mem::take(&mut report.growing) {
            self.finish_intakes(|other| other.id == intake.id).await?;
            let slices = Vec::from_iter((intake.done..intake.slices).map(|number| intake.id.slice(number)));
            let slices = self.store().get_many::<SliceReport>(&slices).await?;
            report.changed.extend(slices.into_iter().flat_map(|slice| slice.cancelled));
        }
        report.changed.sort_unstable();
        report.changed.dedup();
        Ok(report)
    }

    /// Any number of nodes may do this at once.
    pub async fn finish_cancels(&self) -> Result<()> {
        while self.run(CancelSlice).await? {}
        Ok(())
    }
}
