//! The market's time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// It stands still there until it is set again. Only then do changes wait for their date.
    pub set_to: Option<Timestamp>,
    /// Stands in for the machine's time.
    #[serde(skip)]
    pub pinned: Option<Timestamp>,
}

impl Clock {
    pub(crate) fn now(self) -> Timestamp {
        self.set_to.or(self.pinned).unwrap_or_else(Timestamp::now)
    }
}
