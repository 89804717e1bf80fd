//! Pages and counts.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::admin::Actor;
use crate::error::Result;
use crate::model::ConfirmationId;
use crate::store::{Page, Record};

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

#[derive(Deserialize, IntoParams)]
pub struct Paging {
    /// The `next` of the page before
    after: Option<String>,
    /// 100 by default, and 1000 at most
    #[param(value_type = Option<usize>, minimum = 1)]
    limit: Option<NonZeroUsize>,
}

/// Oldest first.
#[derive(Serialize, ToSchema)]
pub struct List<T> {
    items: Vec<T>,
    /// Give this as `after` for the next page. It is null on the last one.
    next: Option<String>,
    /// Says so if a search has found only a part of its matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(required = false)]
    pub note: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

#[derive(Deserialize, IntoParams)]
pub struct DryRun {
    /// Only say what would happen
    #[serde(default)]
    dry_run: bool,
    /// From the answer to a dry run: act on only what that found, and only once
    #[expect(dead_code, reason = "the actor reads it")]
    confirmation: Option<ConfirmationId>,
}

impl DryRun {
    pub fn or<'a>(&self, actor: &'a Actor) -> Option<&'a Actor> {
        (!self.dry_run).then_some(actor)
    }
}

impl Paging {
    /// One more than is shown, to know whether there is a next page.
    pub fn page(&self) -> Page {
        Page { after: self.after.clone(), ..Page::first(self.size() + 1) }
    }

    pub async fn list<R: Record, T, F: Future<Output = Result<T>>>(
        &self,
        mut records: Vec<R>,
        view: impl Fn(R) -> F,
    ) -> Result<List<T>> {
        let has_more = records.len() > self.size();
        records.truncate(self.size());
        let mut list =
            List { items: Vec::new(), next: records.last().filter(|_| has_more).map(|last| last.id()), note: None };
        for record in records {
            list.items.push(view(record).await?);
        }
        Ok(list)
    }

    fn size(&self) -> usize {
        self.limit.map_or(USUAL_PAGE, NonZeroUsize::get).min(LARGEST_PAGE)
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, next: None, note: None }
    }
}
