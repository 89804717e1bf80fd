//! Remembers the rows of sheets, so that sending a sheet again sends only what the hub does not have.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::model::{Accepted, ItemKey, Request, RowKey, SentBefore, Submission, Task, TaskId, digest};
use crate::store::{Transaction, Wanted};

/// What a row is remembered under.
pub(super) struct RowNames {
    /// With the caller's key.
    keyed: Option<String>,
    plain: String,
}

impl RowNames {
    pub(super) fn all(self) -> impl Iterator<Item = String> {
        self.keyed.into_iter().chain([self.plain])
    }
}

impl Submission {
    /// Reads the rows and their last tasks at once.
    pub(super) async fn load_rows(&self, tx: &mut Transaction, requests: &[Request]) -> Result<()> {
        let names = requests.iter().flat_map(|request| self.row_names(request)).flat_map(RowNames::all);
        let known = tx.get_many::<RowKey>(&names.collect::<Vec<_>>()).await?;
        let tasks = || known.iter().map(|row| row.task);
        Ok(tx.load(Wanted::default().add::<Task>(tasks()).add::<RowKey>(tasks())).await?)
    }

    /// What is left of `request`. The earlier tasks that have its other rows are added to `accepted`.
    pub(super) fn unsent_rows<'r>(
        &self,
        tx: &mut Transaction,
        request: &'r Request,
        accepted: &mut Vec<Accepted>,
    ) -> Result<Option<Cow<'r, Request>>> {
        let (mut skipped, mut wanted) = (BTreeMap::<_, (Vec<_>, Vec<_>)>::new(), Vec::new());
        let lapses = tx.config.only_reads(&request.service, &request.operation);
        for (RowNames { keyed, plain }, row) in self.row_names(request).zip(&request.rows) {
            let stands = |row: &RowKey| tx.peek::<RowKey>(row.task).is_none() && row.stands(tx.peek(row.task), tx.now);
            // The same sheet under the same key is a repeat, whatever has become of its tasks.
            let by_key = keyed.as_ref().and_then(|key| tx.peek::<RowKey>(key));
            let by_key = by_key.filter(|row| row.sheet == request.sheet || stands(row));
            let last =
                tx.peek::<RowKey>(plain).filter(|row| !self.again && stands(&RowKey { lapses, ..(*row).clone() }));
            let earlier = by_key.or(last).map(|row| (row.task, row.place));
            wanted.push(earlier.is_none());
            let Some((task, place)) = earlier else { continue };
            let (rows, items) = skipped.entry(task).or_default();
            let key = || request.item.clone().unwrap_or_else(|| ItemKey::of_line(*row));
            rows.push(*row);
            items.extend(self.job.as_ref().map(|_| SentBefore { key: key(), task, place }));
            let keyed = keyed.map(|key| RowKey { key, task, lapses: false, sheet: request.sheet.clone(), place });
            if let Some(row) = keyed.filter(|row| tx.peek(&row.key) != Some(row)) {
                tx.save(row);
            }
        }
        let rest = match (skipped.is_empty(), wanted.contains(&true)) {
            (true, _) => Some(Cow::Borrowed(request)),
            (false, true) => Some(Cow::Owned(request.keeping(&wanted).map_err(Error::invalid)?)),
            (false, false) => None,
        };
        accepted.extend(skipped.into_iter().map(|(task, (skipped_rows, skipped_items))| Accepted {
            task,
            is_new: false,
            skipped_rows,
            skipped_items,
        }));
        Ok(rest)
    }

    /// Returns the tasks that the rows had: under the caller's key, if there is one.
    pub(super) fn remember_rows(&self, tx: &mut Transaction, request: &Request, task: TaskId) -> Vec<TaskId> {
        let mut earlier = Vec::new();
        for (RowNames { keyed, plain }, place) in self.row_names(request).zip(1..) {
            let place = (request.items.len() == request.rows.len()).then_some(place);
            let lapses = tx.config.only_reads(&request.service, &request.operation);
            earlier.extend(tx.peek::<RowKey>(keyed.as_ref().unwrap_or(&plain)).map(|row| row.task));
            tx.save(RowKey { key: plain, task, lapses, sheet: None, place });
            if let Some(key) = keyed {
                tx.save(RowKey { key, task, lapses: false, sheet: request.sheet.clone(), place });
            }
        }
        earlier
    }

    pub(super) fn row_names(&self, request: &Request) -> impl Iterator<Item = RowNames> {
        let Self { target, party, .. } = self;
        request.row_keys.iter().map(move |row| {
            let name = |key: &str| digest(format!("{target}\t{party}\t{key}\t{row}").as_bytes());
            RowNames { keyed: request.key.as_ref().map(|key| name(&key.name)), plain: name("") }
        })
    }
}
