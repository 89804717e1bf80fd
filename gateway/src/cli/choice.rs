//! Choosing records by ID or by filter, for a command that changes them.

use std::str::FromStr;

use clap::Args;

use crate::admin::Selection;
use crate::error::{Error, Result};

#[derive(Args)]
pub struct Choice<Id: FromStr<Err = String> + Clone + Send + Sync + 'static, Filter: Args> {
    /// Without IDs, a filter chooses
    #[arg(value_name = "ID")]
    pub ids: Vec<Id>,
    /// Act on all that the filter finds
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    filter: Filter,
}

impl<Id: FromStr<Err = String> + Clone + Send + Sync, Filter: Args + Default + PartialEq> Choice<Id, Filter> {
    /// Also says whether this is only a dry run, for want of `--yes`.
    pub fn selection(self) -> Result<(Selection<Id, Filter>, bool)> {
        let dry_run = self.ids.is_empty() && !self.yes;
        Ok((
            Selection::new(self.ids, self.filter)
                .map_err(|advice| Error::invalid(format!("{advice}, such as --state error")))?,
            dry_run,
        ))
    }
}
