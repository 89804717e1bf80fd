//! Records who did what, when and why.

use std::fmt::Display;

use jiff::Timestamp;
use serde::Serialize;

use super::selection::Selection;
use crate::error::{Error, Result};
use crate::model::{AuditEntry, AuditId, ConfirmationId, JobId, Trace};
use crate::queue::{AddAll, Writer};

const MAX_CHARACTERS: usize = 2000;
const TRACES_PER_COMMIT: usize = 2000;

/// An operator, about to take one action.
#[derive(Clone, Debug)]
pub struct Actor {
    pub who: String,
    pub why: Option<String>,
    /// The entry that the action will get.
    pub entry: AuditId,
    /// With one, the action happens once, and only to what was shown.
    pub confirmation: Option<ConfirmationId>,
}

/// What an action has done.
#[derive(Default)]
pub(super) struct Summary {
    pub text: String,
    pub fell_short: bool,
    pub job: Option<JobId>,
    /// The tasks or jobs that it has changed.
    pub changed: Vec<String>,
}

impl From<String> for Summary {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Actor {
    pub fn new(who: String, why: Option<String>) -> Self {
        Self { who, why: why.filter(|why| !why.trim().is_empty()), entry: AuditId::generate(), confirmation: None }
    }

    /// The entry is stored first, so that no action goes unrecorded.
    pub(super) async fn does<T, S: Into<Summary>>(
        &self,
        writer: &Writer,
        action: impl Display,
        subject: impl Display,
        work: impl Future<Output = Result<T>>,
        result: impl FnOnce(&T) -> S,
    ) -> Result<T> {
        let short = |text: &dyn Display| format!("{:.MAX_CHARACTERS$}", text.to_string());
        let entry = AuditEntry {
            id: self.entry,
            at: Timestamp::now(),
            who: self.who.clone(),
            action: action.to_string(),
            subject: short(&subject),
            why: self.why.as_ref().map(|why| short(why)),
            result: None,
            fell_short: false,
            job: None,
        };
        self.use_confirmation(writer).await?;
        writer.put(entry.clone()).await?;
        let done = Box::pin(work).await;
        let failed = |text| Summary { text, fell_short: true, ..Summary::default() };
        let Summary { text, fell_short, job, mut changed } = match &done {
            Ok(value) => result(value).into(),
            // These can quote a message, and the entry outlasts messages.
            Err(Error::Invalid(_)) => failed("refused: the input is not valid".into()),
            Err(error @ Error::InDoubt { .. }) => failed(short(error)),
            Err(error) => failed(short(&format_args!("refused: {error}"))),
        };
        tracing::info!(who = entry.who, audit = %entry.id, "operator's action: {}", entry.action);
        changed.retain(|id| *id != entry.subject);
        let record = async {
            writer.put(AuditEntry { result: Some(text), fell_short, job, ..entry }).await?;
            for subjects in changed.chunks(TRACES_PER_COMMIT) {
                let traces = subjects.iter().map(|subject| Trace { subject: subject.clone(), entry: self.entry });
                writer.run(AddAll(traces.collect())).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = record.await {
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
