//! The connections of one route. They close when unused, since an old version of a profile may stay loaded.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::task::AbortOnDropHandle;

use crate::connectors::sql::Session;

const IDLE_TIME: Duration = Duration::from_secs(5);

pub struct Pool {
    turns: Semaphore,
    idle: Arc<Mutex<Vec<(Instant, Session)>>>,
    closer: OnceLock<AbortOnDropHandle<()>>,
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self { turns: Semaphore::new(size.min(Semaphore::MAX_PERMITS)), idle: Arc::default(), closer: OnceLock::new() }
    }

    /// The right to one connection, with one that is open if there is any.
    pub async fn take(&self) -> (SemaphorePermit<'_>, Option<Session>) {
        let turn = self.turns.acquire().await.expect("it is never closed");
        let mut idle = self.idle.lock();
        idle.retain(|(_, session)| !session.client.is_closed());
        (turn, idle.pop().map(|(_, session)| session))
    }

    pub fn keep(&self, session: Session) {
        self.idle.lock().push((Instant::now(), session));
        self.closer.get_or_init(|| {
            let idle = self.idle.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    tokio::time::sleep(IDLE_TIME).await;
                    idle.lock().retain(|(since, _)| since.elapsed() < IDLE_TIME);
                }
            }))
        });
    }
}
