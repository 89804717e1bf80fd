//! Changes to tasks and their processes, gathered into one commit.
//!
//! The rules of correlation live here: which process a message joins, when two merge, and which
//! task of a process goes next.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::lifecycle;
use crate::id::{Name, ProcessId, TaskId};
use crate::store::{
    Changes, Correlation, Lane, Phase, PolledItem, Process, ProcessKey, Store, StoreError, Stored, Task, TaskState,
    Wakeup,
};

type Result<T> = std::result::Result<T, StoreError>;

/// A process remembers this many CorrelationIDs; each task also keeps its own.
const CORRELATIONS_KEPT: usize = 20;

pub struct Draft<'a> {
    pub store: &'a Store,
    pub changes: Changes,
    pub now: Timestamp,
    /// `None` for a key that is known to be free.
    keys: HashMap<String, Option<ProcessId>>,
    /// Every process here is saved, which guards what was decided from it.
    processes: BTreeMap<ProcessId, Stored<Process>>,
    tasks: BTreeMap<TaskId, Stored<Task>>,
    members: HashMap<ProcessId, BTreeSet<TaskId>>,
    items: Vec<Stored<PolledItem>>,
    /// Processes in which another task may now have its turn.
    stirred: BTreeSet<ProcessId>,
}

/// The task that `task` waits behind in its process, if any.
pub async fn blocker(store: &Store, task: &Task) -> Result<Option<Task>> {
    let first = store.process_queue(task.process, 1).await?.pop();
    Ok(first.map(Stored::into_inner).filter(|first| first.id != task.id))
}

impl<'a> Draft<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            changes: Changes::default(),
            now: Timestamp::now(),
            keys: HashMap::new(),
            processes: BTreeMap::new(),
            tasks: BTreeMap::new(),
            members: HashMap::new(),
            items: Vec::new(),
            stirred: BTreeSet::new(),
        }
    }

    /// Looks up many keys at once, ahead of their use.
    pub async fn load_keys(&mut self, keys: &[String]) -> Result<()> {
        let unknown: Vec<_> = keys.iter().filter(|key| !self.keys.contains_key(*key)).collect();
        let found = self.store.get_many::<ProcessKey>(&unknown).await?;
        self.keys.extend(unknown.into_iter().map(|key| (key.clone(), None)));
        self.keys.extend(found.into_iter().map(|found| (found.key.clone(), Some(found.process))));
        Ok(())
    }

    /// Puts a new task at the end of its process: the named one, else the one that its keys
    /// lead to, else its own. With a name, the first key is that name's.
    pub async fn admit(&mut self, task: Task, name: Option<&Name>, keys: &[String]) -> Result<()> {
        let deciding = if name.is_some() { &keys[..1] } else { keys };
        let known = self.process_known_by(deciding).await?;
        let id = known.unwrap_or_else(|| self.start_process(task.process, &task.lane, name));
        self.admit_to(id, task, keys).await
    }

    /// Puts a new task at the end of this process.
    pub async fn admit_to(&mut self, id: ProcessId, mut task: Task, keys: &[String]) -> Result<()> {
        let id = self.survivor(id).await?;
        task.process = self.link(id, keys).await?;
        let process = self.process(task.process).await?;
        task.position = task.position.max(process.last_position + 1);
        process.last_position = task.position;
        process.unfinished_tasks += 1;
        if process.unfinished_tasks > 1 {
            task.phase = Phase::InLine;
            self.stirred.extend(task.job.is_some().then_some(task.process));
        }
        self.put(Stored::new(task));
        Ok(())
    }

    /// Takes a task that was unfinished and has changed in a way that may let another go.
    pub async fn update(&mut self, task: Stored<Task>) -> Result<()> {
        let process = self.process(task.process).await?;
        process.unfinished_tasks = process.unfinished_tasks.saturating_sub((!task.is_unfinished()).into());
        self.stirred.insert(task.process);
        if let Some(job) = task.job.clone().filter(|_| task.state() != TaskState::Pending) {
            self.changes.insert(Wakeup::new(job, task.batch, self.now));
        }
        self.put(task);
        Ok(())
    }

    pub fn add_item(&mut self, item: PolledItem) {
        self.items.push(Stored::new(item));
    }

    pub async fn retry(&mut self, mut task: Stored<Task>) -> Result<()> {
        lifecycle::retry(&mut task, self.now);
        self.update(task).await
    }

    pub async fn cancel(&mut self, mut task: Stored<Task>) -> Result<()> {
        lifecycle::cancel(&mut task, self.now);
        self.update(task).await
    }

    /// Tasks as this draft has them, oldest first.
    pub async fn tasks(&self, ids: &[TaskId]) -> Result<Vec<Stored<Task>>> {
        let mut tasks = self.store.get_many::<Task>(ids).await?;
        tasks.retain(|task| !self.tasks.contains_key(&task.id));
        tasks.extend(ids.iter().filter_map(|id| self.tasks.get(id)).cloned());
        tasks.sort_by_key(|task| task.id);
        Ok(tasks)
    }

    /// Whether it is this due task's turn in its process.
    pub async fn may_start(&mut self, task: &Task, process: &Stored<Process>) -> Result<bool> {
        if process.unfinished_tasks <= 1 {
            return Ok(true);
        }
        self.adopt(process.clone());
        Ok(self.next_in_line(task.process).await?.is_some_and(|next| next.id == task.id))
    }

    /// Takes a process that was read earlier. If it has changed since, the commit conflicts.
    pub fn adopt(&mut self, process: Stored<Process>) {
        self.processes.insert(process.id, process);
    }

    /// The only task here, if it is new and has its process to itself.
    pub fn lone_new_task(&self) -> Option<&Task> {
        let task = self.tasks.values().next().filter(|task| task.is_new() && task.due_at().is_some())?;
        let is_alone = self.tasks.len() == 1 && self.processes.len() == 1 && self.items.is_empty();
        (is_alone && self.processes.get(&task.process)?.unfinished_tasks == 1).then_some(task)
    }

    /// Leaves it to the caller to save the task of [`Self::lone_new_task`] and its process.
    pub fn into_lone_task(mut self) -> (Changes, Stored<Task>, Stored<Process>) {
        let ((_, task), (_, process)) = self.tasks.pop_first().zip(self.processes.pop_first()).expect("it has one");
        (self.changes, task, process)
    }

    pub async fn process_known_by(&mut self, keys: &[String]) -> Result<Option<ProcessId>> {
        self.load_keys(keys).await?;
        match keys.iter().find_map(|key| self.keys[key]) {
            Some(id) => Ok(Some(self.survivor(id).await?)),
            None => Ok(None),
        }
    }

    /// Makes a process known by `keys`, merging it with those that already are. Returns the
    /// process that remains.
    pub async fn link(&mut self, mut id: ProcessId, keys: &[String]) -> Result<ProcessId> {
        self.load_keys(keys).await?;
        for key in keys {
            match self.keys[key] {
                Some(other) => {
                    let other = self.survivor(other).await?;
                    id = self.merge(id, other).await?;
                }
                None => {
                    self.keys.insert(key.clone(), Some(id));
                    self.changes.insert(ProcessKey { key: key.clone(), process: id });
                }
            }
        }
        Ok(id)
    }

    /// The newest CorrelationID from the hub wins.
    pub async fn correlate(&mut self, id: ProcessId, correlation_id: &str, task: TaskId) -> Result<()> {
        let correlation = Correlation { correlation_id: correlation_id.to_owned(), received_at: self.now, task };
        let process = self.process(id).await?;
        process.correlations.push(correlation);
        keep_latest_changes(&mut process.correlations);
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        for id in std::mem::take(&mut self.stirred) {
            let id = self.survivor(id).await?;
            if let Some(mut next) = self.next_in_line(id).await?.filter(|next| next.phase == Phase::InLine) {
                lifecycle::move_to(&mut next, Phase::Due(self.now), self.now);
                self.put(next);
            }
        }
        for mut item in std::mem::take(&mut self.items) {
            item.process = self.survivor(item.process).await?;
            self.changes.save(&mut item);
        }
        self.processes.values_mut().for_each(|process| self.changes.save(process));
        self.tasks.values_mut().for_each(|task| self.changes.save(task));
        self.store.commit(self.changes).await
    }

    fn put(&mut self, task: Stored<Task>) {
        self.members.entry(task.process).or_default().insert(task.id);
        self.tasks.insert(task.id, task);
    }

    pub fn start_process(&mut self, id: ProcessId, lane: &Lane, name: Option<&Name>) -> ProcessId {
        let process = Process {
            id,
            target: lane.target,
            party: lane.party.clone(),
            name: name.cloned(),
            created_at: self.now,
            correlations: Vec::new(),
            unfinished_tasks: 0,
            last_position: 0,
            merged_into: None,
        };
        self.processes.insert(process.id, Stored::new(process));
        id
    }

    async fn process(&mut self, id: ProcessId) -> Result<&mut Stored<Process>> {
        Ok(match self.processes.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.store.require(id).await?),
        })
    }

    pub async fn survivor(&mut self, mut id: ProcessId) -> Result<ProcessId> {
        while let Some(older) = self.process(id).await?.merged_into {
            id = older;
        }
        Ok(id)
    }

    /// Two that callers named stay apart, and then `own` is returned.
    async fn merge(&mut self, own: ProcessId, other: ProcessId) -> Result<ProcessId> {
        if own == other || (self.process(own).await?.name.is_some() && self.process(other).await?.name.is_some()) {
            return Ok(own);
        }
        let (older, younger) = (own.min(other), own.max(other));
        let absorbed = self.process(younger).await?;
        absorbed.merged_into = Some(older);
        let absorbed = Process::clone(absorbed);
        let process = self.process(older).await?;
        process.name = process.name.take().or(absorbed.name);
        process.unfinished_tasks += absorbed.unfinished_tasks;
        process.last_position = process.last_position.max(absorbed.last_position);
        process.correlations.extend(absorbed.correlations);
        process.correlations.sort_by_key(|correlation| correlation.received_at);
        keep_latest_changes(&mut process.correlations);

        for task in self.store.process_tasks(younger).await? {
            if !self.tasks.contains_key(&task.id) {
                self.put(task);
            }
        }
        self.items.extend(self.store.process_items(younger).await?);
        let moved = self.members.remove(&younger).unwrap_or_default();
        for id in &moved {
            self.tasks.entry(*id).and_modify(|task| task.process = older);
        }
        self.members.entry(older).or_default().extend(moved);
        self.stirred.insert(older);
        Ok(older)
    }

    /// The oldest unfinished task, unless one of the process is in an attempt.
    async fn next_in_line(&mut self, id: ProcessId) -> Result<Option<Stored<Task>>> {
        if self.process(id).await?.unfinished_tasks == 0 {
            return Ok(None);
        }
        let drafted: Vec<_> = self.members.get(&id).into_iter().flatten().map(|task| &self.tasks[task]).collect();
        let mut stored = self.store.process_queue(id, drafted.len() + 1).await?;
        stored.extend(self.store.process_in_flight(id).await?);
        stored.retain(|task| !self.tasks.contains_key(&task.id));
        let unfinished = || drafted.iter().copied().chain(&stored).filter(|task| task.is_unfinished());
        if unfinished().any(|task| task.owner().is_some()) {
            return Ok(None);
        }
        let first = unfinished().min_by_key(|task| (task.position, task.id));
        let failed = first.filter(|first| first.phase == Phase::Error);
        let Some((job, batch)) = failed.and_then(|task| Some((task.job.as_ref()?, task.batch))) else {
            return Ok(first.cloned());
        };
        // A job's own later tasks pass its task in error, since they are how it handles that.
        let mut queue = self.store.batch_queue(batch, id).await?;
        queue.retain(|task| !self.tasks.contains_key(&task.id));
        let passes = |task: &&Stored<Task>| task.is_waiting() && task.job.as_ref().is_some_and(|own| own.id == job.id);
        Ok(drafted
            .iter()
            .copied()
            .chain(&queue)
            .filter(passes)
            .min_by_key(|task| (task.position, task.id))
            .or(first)
            .cloned())
    }
}

fn keep_latest_changes(correlations: &mut Vec<Correlation>) {
    correlations.dedup_by(|later, earlier| later.correlation_id == earlier.correlation_id);
    correlations.drain(..correlations.len().saturating_sub(CORRELATIONS_KEPT));
}
