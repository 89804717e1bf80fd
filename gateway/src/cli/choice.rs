//! Choosing records by ID or by filter, for a command that changes them.

use std::fmt::Display;
use std::str::FromStr;

use clap::Args;

use super::Global;
use crate::admin::{Actor, Selection};
use crate::error::{Error, Result};
use crate::model::ConfirmationId;

#[derive(Args)]
pub struct Choice<Id: FromStr<Err = String> + Clone + Send + Sync + 'static, Filter: Args> {
    /// Without IDs, a filter chooses
    #[arg(value_name = "ID")]
    pub ids: Vec<Id>,
    /// Act on all that the filter finds
    #[arg(long)]
    yes: bool,
    /// Act on only what the run without --yes has found, by the ID that it printed
    #[arg(long, value_name = "ID", conflicts_with_all = ["yes", "ids"])]
    confirm: Option<ConfirmationId>,
    #[command(flatten)]
    filter: Filter,
}

impl<Id: FromStr<Err = String> + Clone + Send + Sync, Filter: Args + Default + PartialEq> Choice<Id, Filter> {
    /// Without an actor it is only a dry run, for want of `--yes`.
    pub fn selection(self, global: &Global) -> Result<(Selection<Id, Filter>, Option<Actor>)> {
        let acts = !self.ids.is_empty() || self.yes || self.confirm.is_some();
        let selection = Selection::new(self.ids, self.filter);
        let selection = selection.map_err(|advice| Error::invalid(format!("{advice}, such as --state error")))?;
        Ok((selection, acts.then(|| global.actor().confirming(self.confirm))))
    }
}

/// The answer to a dry run.
pub fn unconfirmed(would: impl Display, confirmation: Option<ConfirmationId>) -> Error {
    let exact = confirmation.map(|id| format!(", or --confirm {id} for only these")).unwrap_or_default();
    Error::NotAllowed(format!("{would}; add --yes to go ahead{exact}"))
}
