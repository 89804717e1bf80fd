//! Binds an action to what its dry run has shown, and lets it happen once.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use super::audit::Actor;
use crate::error::{Error, Result};
use crate::model::{Confirmation, ConfirmationId, Dated, time};
use crate::queue::Writer;

pub(super) async fn offer(
    writer: &Writer,
    action: &str,
    shown: impl Iterator<Item = impl Display>,
) -> Result<ConfirmationId> {
    let (id, shown) = (ConfirmationId::generate(), shown.map(|one| one.to_string()).collect());
    writer.put(Confirmation { id, action: action.into(), shown, used_by: None }).await.map(|()| id)
}

impl Actor {
    pub fn confirming(self, confirmation: Option<ConfirmationId>) -> Self {
        Self { confirmation, ..self }
    }

    /// An ID holds whole milliseconds.
    pub(super) fn shown_at(&self) -> Option<Timestamp> {
        self.confirmation.map(|id| time::after(id.made_at(), Duration::from_millis(1)))
    }

    /// What an action by filter is limited to, if anything.
    pub(super) async fn shown<Id: FromStr + Ord>(&self, writer: &Writer, action: &str) -> Result<Option<BTreeSet<Id>>> {
        let Some(id) = self.confirmation else { return Ok(None) };
        match writer.store().get::<Confirmation>(id).await? {
            Some(Confirmation { used_by: Some(entry), .. }) => Err(Error::Repeated(entry)),
            Some(given) if given.action == action => Ok(Some(given.shown.iter().flat_map(|one| one.parse()).collect())),
            _ => Err(Error::NotAllowed(
                "this confirmation has run out, or is for another action or filter; confirm again".into(),
            )),
        }
    }

    /// A form that lists nothing has no record until it is used.
    pub(super) async fn use_confirmation(&self, writer: &Writer) -> Result<()> {
        let (Some(id), entry) = (self.confirmation, self.entry) else { return Ok(()) };
        let used = Confirmation { id, action: String::new(), shown: Vec::new(), used_by: Some(entry) };
        let mark = move |stored: &mut Option<Confirmation>, _| {
            stored
                .replace(used.clone())
                .and_then(|earlier| earlier.used_by)
                .map_or(Ok(()), |entry| Err(Error::Repeated(entry)))
        };
        writer.change(id, mark).await
    }
}
