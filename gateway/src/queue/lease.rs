//! This process's lease, and the work that it has in hand.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::command::Command;
use super::writer::Writer;
use crate::error::Result;
use crate::model::{NodeId, Work};
use crate::store::{Lease, Transaction};

pub struct Tenure {
    lease: Lease,
    /// By the number of holders, since work may be claimed again before its last holder has let go.
    in_hand: Mutex<HashMap<Work, usize>>,
    lapsed: Mutex<Option<Instant>>,
}

/// Says that a task or job is being worked on here, for as long as it lives.
pub struct InHand(Arc<Tenure>, Work);

impl Tenure {
    pub fn new(lease: Lease) -> Arc<Self> {
        Arc::new(Self { lease, in_hand: Mutex::default(), lapsed: Mutex::default() })
    }

    pub fn node(&self) -> NodeId {
        self.lease.node
    }

    pub fn hold(self: &Arc<Self>, work: Work) -> InHand {
        *self.in_hand.lock().entry(work).or_default() += 1;
        InHand(self.clone(), work)
    }

    /// Whether nobody will finish work that `owner` has: a dead node's, or this node's own after a commit whose answer
    /// was lost.
    pub fn is_abandoned(&self, work: Work, owner: NodeId, living: &[NodeId]) -> bool {
        if owner == self.node() {
            return !self.in_hand.lock().contains_key(&work);
        }
        // When the store was away or the clock jumped, every lease ran out. The others get time to renew theirs.
        let has_lapsed = self.lapsed.lock().is_some_and(|lapsed| lapsed.elapsed() < self.lease.duration);
        !living.contains(&owner) && living.contains(&self.node()) && !has_lapsed
    }

    pub async fn renew(&self, writer: &Writer) -> Result<()> {
        writer.renew(self.lease).await
    }

    pub async fn keep(self: Arc<Self>, writer: Writer) {
        loop {
            tokio::time::sleep(self.lease.duration / 4).await;
            let is_living = writer.store().living_nodes().await.is_ok_and(|living| living.contains(&self.node()));
            let (started, lapse) = (Instant::now(), || *self.lapsed.lock() = Some(Instant::now()));
            if !is_living {
                lapse();
            }
            let renewed =
                self.renew(&writer).await.inspect_err(|error| tracing::error!("cannot renew the lease: {error}"));
            if renewed.is_err() || started.elapsed() > self.lease.duration / 2 {
                lapse();
            }
        }
    }

    pub async fn give_up(&self, writer: &Writer) -> Result<()> {
        writer.renew(Lease { duration: Duration::ZERO, ..self.lease }).await
    }
}

impl Drop for InHand {
    fn drop(&mut self) {
        let mut in_hand = self.0.in_hand.lock();
        if let Some(holders @ 2..) = in_hand.remove(&self.1) {
            in_hand.insert(self.1, holders - 1);
        }
    }
}

impl Writer {
    async fn renew(&self, lease: Lease) -> Result<()> {
        if self.store().renew_apart(lease).await? { Ok(()) } else { self.run(lease).await }
    }
}

impl Command for Lease {
    type Output = ();

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        Ok(tx.renew(*self).await?)
    }
}
