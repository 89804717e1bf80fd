//! What an attempt amounts to.

use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{Attachment, Rejection};

use super::decision::Outcome;
use super::marks::Item;
use super::task::{Cause, Task, Trouble};

#[derive(Debug)]
pub struct AttemptResult {
    pub outcome: Outcome,
    pub trouble: Option<Trouble>,
    pub reply: Option<Reply>,
    pub http_status: Option<u16>,
    pub retry_after: Option<Duration>,
    pub received: Option<Bytes>,
    pub charset: Option<String>,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub rejections: Vec<Rejection>,
    pub warnings: Vec<String>,
    pub correlation_id: Option<String>,
    /// Those of the request's own process.
    pub dossiers: Vec<String>,
    pub subscription_status: Option<String>,
    /// For a poll, the items of its page, which belong to other processes.
    pub page: Option<Vec<Item>>,
    pub attachments: Vec<Attachment>,
}

impl Reply {
    /// The dossiers that its CorrelationID comes with. A page about several does not say which.
    pub fn dossiers_about(&self, task: &Task) -> Vec<String> {
        let Some(items) = &self.page else {
            return if self.dossiers.is_empty() {
                Vec::from_iter(task.subject.dossier.clone())
            } else {
                self.dossiers.clone()
            };
        };
        let mut dossiers = items.iter().flat_map(|item| &item.marks.dossiers);
        Vec::from_iter(dossiers.next().filter(|first| dossiers.all(|other| other == *first)).cloned())
    }
}

impl AttemptResult {
    pub fn unknown(detail: impl Into<String>) -> Self {
        Self::failure(Outcome::Timeout, Cause::Timeout, detail.into())
    }

    pub fn bare(outcome: Outcome) -> Self {
        Self {
            outcome,
            trouble: None,
            reply: None,
            http_status: None,
            retry_after: None,
            received: None,
            charset: None,
        }
    }

    pub fn is_unreachable(&self) -> bool {
        self.outcome == Outcome::ConnectionFailure
    }

    pub fn failure(outcome: Outcome, cause: Cause, detail: String) -> Self {
        Self { trouble: Some(Trouble { cause, detail, fault: None }), ..Self::bare(outcome) }
    }
}
