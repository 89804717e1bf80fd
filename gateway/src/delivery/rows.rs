//! Remembers the rows of sheets, so that sending a sheet again sends only what is new in it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use super::intake::{Accepted, Submission};
use super::request::Request;
use crate::digest::digest;
use crate::error::Result;
use crate::id::TaskId;
use crate::store::{Changes, RowKey, Store, Stored};
use crate::time;

/// Long enough to mend a sheet, and short enough for tomorrow's identical list.
const REMEMBERED_FOR: Duration = Duration::from_secs(12 * 3600);

pub(super) struct SentRows<'a> {
    submission: &'a Submission,
    now: Timestamp,
    stored: HashMap<String, Stored<RowKey>>,
    added: BTreeMap<String, RowKey>,
}

impl<'a> SentRows<'a> {
    pub async fn load(store: &Store, submission: &'a Submission, now: Timestamp) -> Result<Self> {
        let mut rows = Self { submission, now, stored: HashMap::new(), added: BTreeMap::new() };
        let keys = submission.requests.iter().flat_map(|request| rows.keys(request).flatten().map(|(key, _)| key));
        let found = store.get_many::<RowKey>(&keys.collect::<Vec<_>>()).await?;
        rows.stored = found.into_iter().map(|row| (row.key.clone(), row)).collect();
        Ok(rows)
    }

    /// What is left of `request`, and the earlier tasks that have its other rows.
    pub fn sift<'r>(&mut self, request: &'r Request) -> Result<(Option<Cow<'r, Request>>, Vec<Accepted>)> {
        let earlier: Vec<_> =
            self.keys(request).map(|keys| keys.iter().find_map(|(key, _)| self.task_of(key))).collect();
        // A row that is skipped under the caller's key must stay so when the twelve hours are over.
        let keys: Vec<_> = self.keys(request).collect();
        for (keys, task) in keys.into_iter().zip(&earlier).filter_map(|(keys, task)| Some((keys, (*task)?))) {
            for (key, _) in keys.into_iter().filter(|(key, expiry)| expiry.is_none() && !self.stored.contains_key(key))
            {
                self.added.insert(key.clone(), RowKey { key, task, expires_at: None });
            }
        }
        let mut skipped: BTreeMap<TaskId, Vec<u32>> = BTreeMap::new();
        for (task, row) in earlier.iter().zip(&request.rows).filter_map(|(task, row)| Some(((*task)?, *row))) {
            skipped.entry(task).or_default().push(row);
        }
        let wanted: Vec<_> = earlier.iter().map(Option::is_none).collect();
        let rest = match (skipped.is_empty(), wanted.contains(&true)) {
            (true, _) => Some(Cow::Borrowed(request)),
            (false, true) => Some(Cow::Owned(request.keeping(&wanted)?)),
            (false, false) => None,
        };
        let known = skipped.into_iter().map(|(task, skipped_rows)| Accepted { task, is_new: false, skipped_rows });
        Ok((rest, known.collect()))
    }

    pub fn add(&mut self, request: &Request, task: TaskId) {
        let keys: Vec<_> = self.keys(request).flatten().collect();
        self.added.extend(keys.into_iter().map(|(key, expires_at)| (key.clone(), RowKey { key, task, expires_at })));
    }

    pub fn save(mut self, changes: &mut Changes) {
        for (key, row) in self.added {
            let mut stored = self.stored.remove(&key).unwrap_or_else(|| Stored::new(row.clone()));
            *stored = row;
            changes.save(&mut stored);
        }
    }

    fn task_of(&self, key: &str) -> Option<TaskId> {
        let row = self.added.get(key).or(self.stored.get(key).map(|row| &**row))?;
        row.expires_at.is_none_or(|expiry| expiry > self.now && !self.submission.again).then_some(row.task)
    }

    /// Each row's keys with their expiry. A job makes its tasks once, so its rows need none.
    fn keys(&self, request: &Request) -> impl Iterator<Item = Vec<(String, Option<Timestamp>)>> {
        let Submission { target, party, job, .. } = self.submission;
        request.row_keys.iter().filter(move |_| job.is_none()).map(move |row| {
            let key = |own: &str| digest(format!("{target}\t{party}\t{own}\t{row}").as_bytes());
            let recent = (key(""), Some(time::after(self.now, REMEMBERED_FOR)));
            request.key.iter().map(|own| (key(own), None)).chain([recent]).collect()
        })
    }
}
