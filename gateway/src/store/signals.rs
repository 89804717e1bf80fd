//! Wakes those who wait for a commit in this process. Commits elsewhere are found by polling.

use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    TaskDue,
    JobDue,
    /// A task or job with an ID in this shard, so that each end wakes few of those who wait.
    Ended(u8),
}

pub(super) struct Signals([watch::Sender<()>; 258]);

impl Signals {
    pub fn raise(&self, signal: Signal) {
        self.channel(signal).send_replace(());
    }

    pub fn listen(&self, signal: Signal) -> watch::Receiver<()> {
        self.channel(signal).subscribe()
    }

    fn channel(&self, signal: Signal) -> &watch::Sender<()> {
        &self.0[match signal {
            Signal::Ended(shard) => shard.into(),
            Signal::TaskDue => 256,
            Signal::JobDue => 257,
        }]
    }
}

impl Default for Signals {
    fn default() -> Self {
        Self(std::array::from_fn(|_| watch::Sender::default()))
    }
}
