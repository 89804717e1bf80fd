//! A lane's places for attempts. The lane fills them from its queue; when that is empty, intake may take one.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::finding::Finding;
use super::hub::HubClient;
use crate::error::{Error, Result};
use crate::id::TaskId;

pub struct Slots {
    concurrency: usize,
    state: Mutex<State>,
    ended: mpsc::UnboundedSender<Ended>,
}

/// The place of one attempt. When it is dropped, the lane hears how that went, and frees it.
pub struct Slot {
    pub client: Arc<HubClient>,
    slots: Arc<Slots>,
    task: TaskId,
    result: Result<Option<Finding>>,
}

pub struct Ended {
    pub task: TaskId,
    /// `None` when no call was made.
    pub result: Result<Option<Finding>>,
}

/// Why an attempt has its slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Due,
    Probe,
    HeadStart,
}

#[derive(Default)]
struct State {
    taken: HashMap<TaskId, Occasion>,
    /// Set while nothing waits and nothing is wrong.
    open_to_intake: Option<Arc<HubClient>>,
}

impl Slots {
    pub fn new(concurrency: usize) -> (Arc<Self>, mpsc::UnboundedReceiver<Ended>) {
        let (ended, ends) = mpsc::unbounded_channel();
        (Arc::new(Self { concurrency, state: Mutex::default(), ended }), ends)
    }

    /// In an outage there is one slot. A call from before it does not count: that may hang for minutes.
    pub fn take(self: &Arc<Self>, task: TaskId, client: &Arc<HubClient>, occasion: Occasion) -> Option<Slot> {
        let taken = &mut self.state.lock().taken;
        let is_probing = occasion == Occasion::Probe && taken.values().any(|other| *other == occasion);
        (!is_probing && taken.len() < self.concurrency).then(|| {
            taken.insert(task, occasion);
            Slot { client: client.clone(), slots: self.clone(), task, result: Ok(None) }
        })
    }

    pub fn free(&self, task: TaskId) -> Option<Occasion> {
        self.state.lock().taken.remove(&task)
    }

    pub fn tasks(&self) -> Vec<TaskId> {
        self.state.lock().taken.keys().copied().collect()
    }

    pub fn has(&self, task: TaskId) -> bool {
        self.state.lock().taken.contains_key(&task)
    }

    pub fn are_all_free(&self) -> bool {
        self.state.lock().taken.is_empty()
    }

    pub fn client_for_intake(&self) -> Option<Arc<HubClient>> {
        self.state.lock().open_to_intake.clone()
    }

    pub fn set_client_for_intake(&self, client: Option<Arc<HubClient>>) {
        self.state.lock().open_to_intake = client;
    }
}

impl Slot {
    pub fn end(mut self, result: Result<Option<Finding>>) {
        self.result = result;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut result = std::mem::replace(&mut self.result, Ok(None));
        if std::thread::panicking() {
            result = Err(Error::NotAllowed("its attempt panicked".into()));
        }
        _ = self.slots.ended.send(Ended { task: self.task, result });
    }
}
