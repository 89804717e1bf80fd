//! The loop that applies commands. Those that queue up during one commit share the next.
//!
//! After a group's commands, it lets the next in each line go, and claims work for the lanes that have room. So a
//! task that need not wait is accepted and claimed in one commit, by the same rules as any other.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::command::{ChangeRecord, Command, Order};
use super::endings::Endings;
use super::follow_up::Consequences;
use crate::config::{Config, Location};
use crate::error::{Error, Result};
use crate::model::QueueLane;
use crate::store::{Record, Store, StoreError, Transaction, Wanted};

/// The most commands that share one sync.
const MAX_GROUP: usize = 1000;
/// How soon work that another process stored is noticed.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Writer(Arc<Running>);

/// Does the work of some lanes in this process.
pub trait Workers: Send + Sync {
    /// A claim for as much as the lane has room for, if it is theirs.
    fn claim(self: Arc<Self>, lane: &QueueLane) -> Option<Order>;
}

struct Running {
    messages: Option<mpsc::UnboundedSender<Message>>,
    thread: Option<JoinHandle<()>>,
    shared: Arc<Shared>,
}

struct Shared {
    store: Store,
    endings: Endings,
    workers: Mutex<Vec<Arc<dyn Workers>>>,
}

enum Message {
    Order(Order),
    Look(QueueLane),
}

impl Writer {
    pub async fn open(location: &Location, config: Arc<Config>) -> Result<Self> {
        Self::with_clock(location, config, Timestamp::now).await
    }

    pub async fn with_clock(
        location: &Location,
        config: Arc<Config>,
        clock: impl Fn() -> Timestamp + Send + 'static,
    ) -> Result<Self> {
        let (store, tx) = Store::open(location, config).await?;
        let shared = Arc::new(Shared { store, endings: Endings::default(), workers: Mutex::default() });
        let ((messages, inbox), own) = (mpsc::unbounded_channel(), shared.clone());
        // A thread of its own, because SQLite blocks, and because no busy caller may hold up a transaction.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::io("start the store's writer"))?;
        let thread = std::thread::spawn(move || runtime.block_on(own.write(tx, inbox, clock)));
        Ok(Self(Arc::new(Running { messages: Some(messages), thread: Some(thread), shared })))
    }

    pub fn store(&self) -> &Store {
        &self.0.shared.store
    }

    pub fn endings(&self) -> &Endings {
        &self.0.shared.endings
    }

    /// Returns once it is synced to disk. After [`Error::InDoubt`] it may be stored too.
    /// It is applied also if the caller stops waiting.
    pub async fn run<C: Command>(&self, command: C) -> Result<C::Output> {
        self.run_shared(Arc::new(command)).await
    }

    /// For what exists only in memory, and so is worth waiting for the store to come back.
    pub async fn insist<C: Command>(&self, command: C, abandon: &CancellationToken) -> Result<C::Output> {
        let command = Arc::new(command);
        loop {
            match self.run_shared(command.clone()).await {
                Err(error) if error.is_passing() && !abandon.is_cancelled() => tokio::time::sleep(POLL_INTERVAL).await,
                applied => return applied,
            }
        }
    }

    /// Changes one record, which may be absent before or after.
    pub async fn change<R: Record, T: Send + 'static>(
        &self,
        id: impl ToString,
        change: impl Fn(&mut Option<R>, Timestamp) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.run(ChangeRecord(id.to_string(), change, PhantomData)).await
    }

    /// Stores a record over whatever has its ID.
    pub async fn put<R: Record>(&self, record: R) -> Result<()> {
        self.change(record.id(), move |stored, _| Ok(_ = stored.insert(record.clone()))).await
    }

    /// Returns whether it was there.
    pub async fn remove<R: Record>(&self, id: impl ToString) -> Result<bool> {
        self.change(id, |stored: &mut Option<R>, _| Ok(stored.take().is_some())).await
    }

    /// For a lane that may have both work and room, without a change in the queue that says so.
    pub fn look_at(&self, lane: QueueLane) {
        self.send(Message::Look(lane));
    }

    pub(super) fn enlist(&self, workers: Arc<dyn Workers>) {
        self.0.shared.workers.lock().push(workers);
    }

    pub(super) fn dismiss_workers(&self) {
        self.0.shared.workers.lock().clear();
    }

    /// For a command that its caller may send again.
    pub async fn run_shared<C: Command>(&self, command: Arc<C>) -> Result<C::Output> {
        let (done, output) = oneshot::channel();
        self.send(Message::Order(Order::new::<C>(command, |output| _ = done.send(output))));
        output.await.unwrap_or_else(|_| Err(StoreError::Unavailable("its writer has stopped".into()).into()))
    }

    fn send(&self, message: Message) {
        _ = self.0.messages.as_ref().map(|messages| messages.send(message));
    }
}

/// A file is whole only once its writer has closed it.
impl Drop for Running {
    fn drop(&mut self) {
        self.messages = None;
        let is_other = |thread: &JoinHandle<()>| thread.thread().id() != std::thread::current().id();
        _ = self.thread.take().filter(|thread| self.shared.store.is_file() && is_other(thread)).map(JoinHandle::join);
    }
}

impl Shared {
    async fn write(
        self: Arc<Self>,
        mut tx: Transaction,
        mut inbox: mpsc::UnboundedReceiver<Message>,
        clock: impl Fn() -> Timestamp,
    ) {
        let (mut messages, mut lanes) = (Vec::new(), HashSet::new());
        while (!lanes.is_empty() && inbox.is_empty()) || inbox.recv_many(&mut messages, MAX_GROUP).await > 0 {
            let mut orders = Vec::new();
            for message in messages.drain(..) {
                match message {
                    Message::Order(order) => orders.push(order),
                    Message::Look(lane) => _ = lanes.insert(lane),
                }
            }
            let mut group = Consequences { lanes: std::mem::take(&mut lanes), ..Consequences::default() };
            if orders.is_empty() && self.claims(&group.lanes).is_empty() {
                continue;
            }
            let committed = self.commit(&mut tx, &mut orders, &mut group, &clock).await;
            if committed.is_err() {
                // A caller who hears of the failure must find it in `/readyz` too.
                tx.close();
            }
            orders.into_iter().for_each(|order| order.0.finish(committed.clone().map(|()| &tx)));
            if committed.is_ok() {
                self.endings.announce(&group.ended, &tx);
                self.store.notices().send_if_modified(|()| group.has_delays);
                lanes = group.lanes;
            }
            tx.close();
        }
    }

    async fn commit(
        &self,
        tx: &mut Transaction,
        orders: &mut Vec<Order>,
        group: &mut Consequences,
        clock: impl Fn() -> Timestamp,
    ) -> Result<(), StoreError> {
        tx.begin(&mut wanted_by(orders), clock).await?;
        for order in orders.iter_mut() {
            order.0.apply(tx).await;
        }
        group.follow_up(tx).await;
        let mut claims = self.claims(&std::mem::take(&mut group.lanes));
        tx.load(&mut wanted_by(&claims)).await?;
        for claim in &mut claims {
            claim.0.apply(tx).await;
        }
        group.follow_up(tx).await;
        // The claims first, so that their work starts before callers are answered.
        orders.splice(..0, claims);
        tx.commit(group.concerns_others).await
    }

    fn claims(&self, lanes: &HashSet<QueueLane>) -> Vec<Order> {
        let workers = self.workers.lock().clone();
        lanes.iter().filter_map(|lane| workers.iter().find_map(|workers| workers.clone().claim(lane))).collect()
    }
}

fn wanted_by(orders: &[Order]) -> Wanted {
    let mut wanted = Wanted::default();
    orders.iter().for_each(|order| order.0.wants(&mut wanted));
    wanted
}
