//! Wakes those who wait for a commit. What is not signalled, such as another process's commit to SQLite, is
//! found by polling.

use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    TaskDue,
    JobDue,
    /// A task or job with an ID in this shard, so that each end wakes few of those who wait.
    Ended(u8),
}

pub(super) struct Signals([watch::Sender<()>; 258]);

impl Signal {
    /// How nodes name it to each other.
    pub(super) fn number(self) -> usize {
        match self {
            Self::Ended(shard) => shard.into(),
            Self::TaskDue => 256,
            Self::JobDue => 257,
        }
    }
}

impl Signals {
    pub fn raise(&self, signal: Signal) {
        self.raise_number(signal.number());
    }

    pub fn raise_number(&self, number: usize) {
        self.0.get(number).iter().for_each(|channel| channel.send_replace(()));
    }

    pub fn listen(&self, signal: Signal) -> watch::Receiver<()> {
        self.0[signal.number()].subscribe()
    }
}

impl Default for Signals {
    fn default() -> Self {
        Self(std::array::from_fn(|_| watch::Sender::default()))
    }
}
