//! Lists of any length, read a page at a time.

use clap::Args;

use super::render::output;
use crate::error::Result;
use crate::store::{Page, Record, Store, StoreError};

const PAGE_SIZE: usize = 500;

#[derive(Args)]
pub struct Listing {
    /// At most this many
    #[arg(long)]
    limit: Option<usize>,
}

impl Listing {
    pub async fn each<R: Record>(
        &self,
        noun: &str,
        read: impl AsyncFn(&Page) -> Result<Vec<R>, StoreError>,
        mut print: impl AsyncFnMut(R) -> Result<()>,
    ) -> Result<()> {
        let (mut after, mut listed) = (None, 0);
        loop {
            let records =
                read(&Page { after, ..Page::first(PAGE_SIZE.min(self.limit.unwrap_or(usize::MAX) - listed)) }).await?;
            let Some(last) = records.last() else { break };
            (after, listed) = (Some(last.id()), listed + records.len());
            for record in records {
                print(record).await?;
            }
        }
        if listed == 0 {
            output::note(format_args!("no {noun} matches"));
        }
        Ok(())
    }
}

pub async fn note_limit(store: &Store, search: &Option<String>) -> Result<()> {
    store.note_on_search(search).await?.into_iter().for_each(output::warning);
    Ok(())
}
