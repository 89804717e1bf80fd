//! Remembers the rows of sheets, so that sending a sheet again sends only what is new in it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::model::{Accepted, Request, RowKey, Submission, TaskId, digest, time};
use crate::store::Transaction;

/// Long enough to mend a sheet, and short enough for tomorrow's identical list.
const REMEMBERED_FOR: Duration = Duration::from_secs(12 * 3600);

impl Submission {
    /// What is left of `request`. The earlier tasks that have its other rows are added to `accepted`.
    pub(super) async fn unsent_rows<'r>(
        &self,
        tx: &mut Transaction,
        request: &'r Request,
        accepted: &mut Vec<Accepted>,
    ) -> Result<Option<Cow<'r, Request>>> {
        let (mut skipped, mut wanted) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (keys, row) in self.row_keys(request).zip(&request.rows) {
            let mut earlier = None;
            for (key, _) in &keys {
                let row = tx.get::<RowKey>(key).await?;
                let row = row.filter(|row| row.expires_at.is_none_or(|expiry| expiry > tx.now && !self.again));
                earlier = earlier.or(row.map(|row| row.task));
            }
            wanted.push(earlier.is_none());
            let Some(task) = earlier else { continue };
            skipped.entry(task).or_default().push(*row);
            // A row that is skipped under the caller's key must stay so when the twelve hours are over.
            for (key, _) in keys.into_iter().filter(|(_, expires)| !expires) {
                if tx.get::<RowKey>(&key).await?.is_none() {
                    tx.save(RowKey { key, task, expires_at: None });
                }
            }
        }
        let rest = match (skipped.is_empty(), wanted.contains(&true)) {
            (true, _) => Some(Cow::Borrowed(request)),
            (false, true) => Some(Cow::Owned(request.keeping(&wanted).map_err(Error::invalid)?)),
            (false, false) => None,
        };
        accepted.extend(skipped.into_iter().map(|(task, skipped_rows)| Accepted { task, is_new: false, skipped_rows }));
        Ok(rest)
    }

    pub(super) fn remember_rows(&self, tx: &mut Transaction, request: &Request, task: TaskId) {
        for (key, expires) in self.row_keys(request).flatten() {
            tx.save(RowKey { key, task, expires_at: expires.then(|| time::after(tx.now, REMEMBERED_FOR)) });
        }
    }

    /// Each row's keys, and whether they expire. A job makes its tasks once, so its rows need none.
    pub(super) fn row_keys(&self, request: &Request) -> impl Iterator<Item = Vec<(String, bool)>> {
        let Self { target, party, job, .. } = self;
        request.row_keys.iter().filter(move |_| job.is_none()).map(move |row| {
            let key = |own: &str| digest(format!("{target}\t{party}\t{own}\t{row}").as_bytes());
            request.key.iter().map(|own| (key(&own.name), false)).chain([(key(""), true)]).collect()
        })
    }
}
