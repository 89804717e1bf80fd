//! Records who did what, when and why.

use std::fmt::Display;

use jiff::Timestamp;
use serde::Serialize;

use super::selection::Selection;
use crate::error::{Error, Result};
use crate::model::{AuditEntry, AuditId};
use crate::queue::Writer;

const MAX_CHARACTERS: usize = 2000;

/// An operator, about to take one action.
#[derive(Clone, Debug)]
pub struct Actor {
    pub who: String,
    pub why: Option<String>,
    /// The entry that the action will get.
    pub entry: AuditId,
}

impl Actor {
    pub fn new(who: String, why: Option<String>) -> Self {
        Self { who, why: why.filter(|why| !why.trim().is_empty()), entry: AuditId::generate() }
    }

    /// The entry is stored first, so that no action goes unrecorded.
    pub(super) async fn does<T>(
        &self,
        writer: &Writer,
        action: impl Display,
        subject: impl Display,
        work: impl Future<Output = Result<T>>,
        result: impl FnOnce(&T) -> String,
    ) -> Result<T> {
        let short = |text: &dyn Display| format!("{:.MAX_CHARACTERS$}", text.to_string());
        let mut entry = AuditEntry {
            id: self.entry,
            at: Timestamp::now(),
            who: self.who.clone(),
            action: action.to_string(),
            subject: short(&subject),
            why: self.why.as_ref().map(|why| short(why)),
            result: None,
        };
        writer.put(entry.clone()).await?;
        let done = Box::pin(work).await;
        entry.result = Some(match &done {
            Ok(value) => result(value),
            // These can quote a message, and the entry outlasts messages.
            Err(Error::Invalid(_)) => "refused: the input is not valid".into(),
            Err(error @ Error::InDoubt { .. }) => short(error),
            Err(error) => short(&format_args!("refused: {error}")),
        });
        tracing::info!(who = entry.who, audit = %entry.id, "operator's action: {}", entry.action);
        if let Err(error) = writer.put(entry).await {
            tracing::warn!("the result of the action is not recorded: {error}");
        }
        done
    }
}

/// The IDs, or the filter as `state=error fault=4`.
pub(super) fn describe<Id: Display, Filter: Serialize>(selection: &Selection<Id, Filter>) -> String {
    match selection {
        Selection::Ids(ids) => ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
        Selection::Filter(filter) => {
            let query = serde_urlencoded::to_string(filter).unwrap_or_default();
            let pairs = url::form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| value != "false");
            pairs.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
        }
    }
}
