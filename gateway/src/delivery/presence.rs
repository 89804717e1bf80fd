//! This process among the others on the store: its lease, its share of the work, and what it has in hand.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use super::POLL_INTERVAL;
use crate::id::NodeId;
use crate::store::{Lease, Record, Store, StoreError, Stored};
use crate::time;

const SWEEP_SIZE: usize = 500;

pub struct Presence {
    store: Store,
    lease: Lease,
    state: Mutex<State>,
}

/// Says that a task or job is being worked on here, for as long as it lives.
pub struct Attendance {
    presence: Arc<Presence>,
    id: String,
}

/// Serving nodes divide the work by its shard, so that they seldom race for it.
#[derive(Clone, Copy)]
pub struct Share {
    rank: usize,
    pub nodes: usize,
}

struct State {
    attended: HashSet<String>,
    share: Share,
    renewal_failed: Option<Instant>,
}

impl Presence {
    pub(super) async fn announce(store: Store, lease: Lease) -> Result<Arc<Self>, StoreError> {
        let state = State { attended: HashSet::new(), share: Share::ALL, renewal_failed: None };
        let presence = Self { store, lease, state: state.into() };
        presence.renew().await.map(|()| presence.into())
    }

    pub fn id(&self) -> NodeId {
        self.lease.node
    }

    pub fn share(&self) -> Share {
        self.state().share
    }

    /// Call this before the commit that puts the work in flight.
    pub fn attend(self: &Arc<Self>, id: impl ToString) -> Attendance {
        let id = id.to_string();
        self.state().attended.insert(id.clone());
        Attendance { presence: self.clone(), id }
    }

    /// Work in flight that nobody will finish: a dead node's, and this node's own after a commit whose answer was lost.
    pub async fn unattended<R: Record>(&self) -> Result<Vec<Stored<R>>, StoreError> {
        let mut found = self.store.owned_by::<R>(self.id()).await?;
        // When the store was away, every lease ran out. The others get time to renew theirs.
        if self.state().renewal_failed.is_none_or(|failed| failed.elapsed() > self.lease.duration) {
            found.extend(self.store.abandoned::<R>(SWEEP_SIZE).await?);
        }
        let (state, mut seen) = (self.state(), HashSet::new());
        found.retain(|work| !state.attended.contains(&work.id()) && seen.insert(work.id()));
        Ok(found)
    }

    pub(super) async fn keep_lease(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.lease.duration / 4).await;
            if let Err(error) = self.renew().await {
                self.state().renewal_failed = Some(Instant::now());
                tracing::error!("cannot renew the lease: {error}");
            }
        }
    }

    pub(super) async fn leave(&self) -> Result<(), StoreError> {
        self.store.renew_lease(Lease { duration: Duration::ZERO, ..self.lease }).await
    }

    async fn renew(&self) -> Result<(), StoreError> {
        self.store.renew_lease(self.lease).await?;
        let serving = self.store.serving_nodes().await?;
        let rank = serving.iter().position(|node| *node == self.id()).filter(|_| self.store.is_remote());
        self.state().share = rank.map_or(Share::ALL, |rank| Share { rank, nodes: serving.len() });
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        self.presence.state().attended.remove(&self.id);
    }
}

impl Share {
    const ALL: Self = Self { rank: 0, nodes: 1 };

    /// Keeps this node's own work. Without any, it keeps what the others have left waiting.
    pub fn choose<T>(self, mut work: Vec<T>, shard_and_due: impl Fn(&T) -> (u8, Timestamp)) -> Vec<T> {
        let is_own = |item: &T| usize::from(shard_and_due(item).0) % self.nodes == self.rank;
        let (has_own, now) = (work.iter().any(is_own), Timestamp::now());
        work.retain(
            |item| if has_own { is_own(item) } else { time::after(shard_and_due(item).1, POLL_INTERVAL) < now },
        );
        work
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_takes_the_work_of_others_only_when_it_has_none_and_that_is_late() {
        let (late, fresh) = (Timestamp::UNIX_EPOCH, time::after(Timestamp::now(), Duration::from_secs(60)));
        let choose = |work: &[(u8, Timestamp)]| Share { rank: 1, nodes: 3 }.choose(work.to_vec(), |item| *item);
        assert_eq!(choose(&[(0, late), (4, fresh)]), [(4, fresh)]);
        assert_eq!(choose(&[(0, late), (2, fresh)]), [(0, late)]);
    }
}
