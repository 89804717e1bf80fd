//! The rules of correlation: which process a message joins, when two merge, and which task of a process goes next.

use crate::model::{Phase, PolledItem, Process, ProcessId, ProcessKey, Task};
use crate::store::{StoreError, Transaction, Wanted};

type Result<T> = std::result::Result<T, StoreError>;

impl Transaction {
    /// Reads many keys and their processes at once, ahead of their use.
    pub async fn load_processes(&mut self, keys: impl Iterator<Item = String>) -> Result<()> {
        let known = self.get_many::<ProcessKey>(&keys.collect::<Vec<_>>()).await?;
        self.load(Wanted::default().add::<Process>(known.iter().map(|key| key.process))).await
    }

    /// The process itself, or the one that it has merged into. `None` once that is purged.
    pub async fn survivor(&mut self, id: ProcessId) -> Result<Option<Process>> {
        let mut process = self.get::<Process>(id).await?;
        while let Some(older) = process.as_ref().and_then(|process| process.merged_into) {
            process = self.get(older).await?;
        }
        Ok(process)
    }

    pub async fn process_known_by(&mut self, keys: &[String]) -> Result<Option<Process>> {
        for key in keys {
            if let Some(known) = self.get::<ProcessKey>(key).await?
                && let Some(process) = self.survivor(known.process).await?
            {
                return Ok(Some(process));
            }
        }
        Ok(None)
    }

    /// Puts a new task at the end of a process.
    pub async fn admit(&mut self, mut task: Task, process: Process, keys: &[String]) -> Result<()> {
        let mut process = self.link(process, keys).await?;
        (task.process, task.sequence) = (process.id, self.number());
        if task.is_unfinished() {
            process.unfinished_tasks += 1;
            task.phase = if process.unfinished_tasks > 1 { Phase::InLine } else { task.phase };
        }
        self.save(process);
        self.save(task);
        Ok(())
    }

    /// Saves a task whose state may have changed.
    pub async fn update_task(&mut self, task: Task) -> Result<()> {
        let was_unfinished = self.peek::<Task>(task.id).is_some_and(Task::is_unfinished);
        if was_unfinished && !task.is_unfinished() {
            self.leave_process(task.process).await?;
        }
        self.save(task);
        Ok(())
    }

    pub async fn leave_process(&mut self, id: impl ToString) -> Result<()> {
        if let Some(process) = self.readable::<Process>(&[id]).await?.pop() {
            self.save(Process { unfinished_tasks: process.unfinished_tasks.saturating_sub(1), ..process });
        }
        Ok(())
    }

    /// Makes a process known by `keys`, merging it with those that already are. Returns the one that remains.
    pub async fn link(&mut self, mut process: Process, keys: &[String]) -> Result<Process> {
        process.used_at = self.now;
        self.save(process.clone());
        for key in keys {
            match self.process_known_by(std::slice::from_ref(key)).await? {
                // Two that callers named stay apart.
                Some(other) if other.id == process.id || (other.name.is_some() && process.name.is_some()) => {}
                Some(other) if other.id < process.id => process = self.merge(other, process).await?,
                Some(other) => process = self.merge(process, other).await?,
                None => self.save(ProcessKey { key: key.clone(), process: process.id, correlation_id: None }),
            }
        }
        Ok(process)
    }

    /// In each process, makes the task that goes next the only one that is due. None is while one is in a call.
    pub async fn give_turns(&mut self, processes: &[ProcessId]) -> Result<()> {
        let mut open = self.readable::<Process>(processes).await?;
        open.retain(|process| process.unfinished_tasks > 0);
        let mut fronts = self.fronts::<Task>(&open.iter().map(|process| process.id).collect::<Vec<_>>()).await?;
        fronts.sort_by_key(|task| (task.process, task.sequence, task.id));
        for tasks in fronts.chunk_by(|one, other| one.process == other.process) {
            let next = match (&tasks[0].phase, &tasks[0].job) {
                _ if tasks.iter().any(|task| task.owner().is_some()) => None,
                // A job's own later tasks pass its task in error, since they are how it handles that.
                (Phase::Error, Some(job)) => self.first_task_of(job.id, tasks[0].process).await?,
                _ => Some(tasks[0].clone()),
            };
            let is_next = |task: &Task| next.as_ref().is_some_and(|next| next.id == task.id);
            let passed = tasks.iter().filter(|task| task.due_at().is_some() && !is_next(task));
            let released = next.iter().filter(|next| next.phase == Phase::InLine);
            for (task, phase) in passed.map(|task| (task, Phase::InLine)).chain(released.zip([Phase::Due(self.now)])) {
                self.save(Task { phase, updated_at: self.now, ..task.clone() });
            }
        }
        Ok(())
    }

    async fn merge(&mut self, mut older: Process, younger: Process) -> Result<Process> {
        for task in self.of_process::<Task>(younger.id).await? {
            self.save(Task { process: older.id, ..task });
        }
        for item in self.of_process::<PolledItem>(younger.id).await? {
            self.save(PolledItem { process: older.id, ..item });
        }
        self.save(Process { merged_into: Some(older.id), ..younger.clone() });
        older.absorb(younger);
        older.used_at = self.now;
        self.save(older.clone());
        Ok(older)
    }
}
