//! Records that belong to another one.

use std::collections::{HashMap, HashSet};

use edsn_schemas::Attachment;

use super::filter::UNANSWERED;
use super::row::{Query, Record, Row, Value};
use super::transaction::Transaction;
use super::{IDS_PER_QUERY, Store, StoreError};
use crate::model::{
    BatchId, Body, BodyId, ItemKey, JobId, Name, Process, ProcessId, ProfileStatus, RequestItem, RouteItem, StoredFile,
    Task, TaskId, Work,
};

impl Store {
    /// By name.
    pub async fn profiles(&self) -> Result<Vec<ProfileStatus>, StoreError> {
        self.all().await
    }

    /// What a profile's input remembers of its source.
    pub async fn of_profile<R: Record>(&self, profile: &Name) -> Result<Vec<R>, StoreError> {
        self.records(Query::records::<R>().bind("WHERE profile = ?", Value::text(profile))).await
    }

    /// The process itself, or the one that it has merged into. `None` once that is purged.
    pub async fn current_process(&self, id: impl ToString) -> Result<Option<Process>, StoreError> {
        let mut process = self.get::<Process>(id).await?;
        while let Some(older) = process.as_ref().and_then(|process| process.merged_into) {
            process = self.get(older).await?;
        }
        Ok(process)
    }

    /// Its tasks or its polled items.
    pub async fn of_process<R: Record>(&self, process: ProcessId) -> Result<Vec<R>, StoreError> {
        self.records(of_process::<R>(process)).await
    }

    /// A task's attempts or items, in order.
    pub async fn parts<R: Record>(&self, task: TaskId) -> Result<Vec<R>, StoreError> {
        self.records(parts::<R>(task)).await
    }

    /// The results of a route's items, by their keys.
    pub async fn route_items(&self, job: JobId, route: usize) -> Result<HashMap<ItemKey, RouteItem>, StoreError> {
        let all = self.records(Query::records::<RouteItem>().where_part_of(format!("{job}/{route}"))).await?;
        Ok(all.into_iter().map(|item: RouteItem| (item.key.clone(), item)).collect())
    }

    /// Those that are about one connection.
    pub async fn items_about(&self, task: TaskId, ean: &str) -> Result<Vec<RequestItem>, StoreError> {
        let query = Query::records::<RequestItem>().where_part_of(task).sql("AND").sql(self.dialect().find);
        self.records(query.bind("(data, ?) > 0 ORDER BY id", format!("\"ean\":{}", serde_json::json!(ean)))).await
    }

    pub async fn in_batch<R: Record>(&self, batch: BatchId) -> Result<Vec<R>, StoreError> {
        self.records(Query::records::<R>().bind("WHERE batch = ?", batch.to_string())).await
    }

    pub async fn files(&self, files: &[StoredFile]) -> Result<Vec<Attachment>, StoreError> {
        let mut loaded = Vec::new();
        for StoredFile { content_id, media_type, body, .. } in files {
            let bytes = self.body(body).await?;
            loaded.push(Attachment { id: content_id.clone(), media_type: media_type.clone(), bytes });
        }
        Ok(loaded)
    }

    /// Those of these tasks or jobs that have not ended.
    pub async fn unended<R: Record>(&self, ids: &[Work]) -> Result<HashSet<Work>, StoreError> {
        let mut found = HashSet::new();
        for ids in ids.chunks(IDS_PER_QUERY) {
            let query = Query::new("SELECT id FROM").sql(R::TABLE.name).sql("WHERE id").among(ids);
            for row in self.rows(query.sql("AND state IN ('pending', 'queued', 'running')")).await? {
                found.insert(row.work()?);
            }
        }
        Ok(found)
    }
}

impl Transaction {
    pub async fn of_process<R: Record>(&mut self, process: ProcessId) -> Result<Vec<R>, StoreError> {
        self.records(&[of_process::<R>(process)]).await
    }

    pub async fn parts<R: Record>(&mut self, task: TaskId) -> Result<Vec<R>, StoreError> {
        self.records(&[parts::<R>(task)]).await
    }

    /// Without those that are damaged.
    pub async fn tasks_in(&mut self, processes: &[ProcessId]) -> Result<Vec<Task>, StoreError> {
        let query = |processes| Query::new("SELECT id FROM tasks WHERE process").among(processes);
        let rows = self.ask(&processes.chunks(IDS_PER_QUERY).map(query).collect::<Vec<_>>()).await?;
        self.readable(&rows.iter().map(Row::work).collect::<Result<Vec<_>, _>>()?).await
    }

    /// For a small table.
    pub async fn all<R: Record>(&mut self) -> Result<Vec<R>, StoreError> {
        self.records(&[Query::records::<R>()]).await
    }

    pub async fn has_tasks_of(&mut self, service: &str) -> Result<bool, StoreError> {
        let query = Query::new("SELECT 1 FROM tasks").bind("WHERE lower(service) = lower(?)", service.to_owned());
        Ok(!self.ask(&[query.limit(1)]).await?.is_empty())
    }

    pub async fn has_unfinished_jobs(&mut self) -> Result<bool, StoreError> {
        Ok(!self.ask_queue(&[Query::new("SELECT 1 FROM queue WHERE id < 'task'").limit(1)]).await?.is_empty())
    }

    /// Those of these tasks that the hub has accepted, and that have a connection without a result.
    pub async fn unanswered(&mut self, tasks: &[TaskId]) -> Result<HashSet<Work>, StoreError> {
        let query = |tasks| Query::new("SELECT id FROM tasks WHERE id").among(tasks).sql("AND").sql(UNANSWERED);
        self.ask(&tasks.chunks(IDS_PER_QUERY).map(query).collect::<Vec<_>>()).await?.iter().map(Row::work).collect()
    }

    /// The items of requests that await a result under one of these topics.
    pub async fn awaiting(&mut self, topics: &[String]) -> Result<Vec<RequestItem>, StoreError> {
        let query = |topics| Query::records::<RequestItem>().sql("WHERE topic").among(topics);
        self.records(&topics.chunks(IDS_PER_QUERY).map(query).collect::<Vec<_>>()).await
    }

    /// `message` is the body that the files belong to.
    pub fn save_files(&mut self, message: &BodyId, files: &[Attachment]) -> Vec<StoredFile> {
        let save = |(file, number): (&Attachment, usize)| {
            let (body, size) = (BodyId::new(message, number), file.bytes.len());
            self.save(Body { id: body.clone(), bytes: file.bytes.clone() });
            StoredFile { content_id: file.id.clone(), media_type: file.media_type.clone(), size, body }
        };
        files.iter().zip(1..).map(save).collect()
    }
}

fn of_process<R: Record>(process: ProcessId) -> Query {
    Query::records::<R>().bind("WHERE process = ?", process.to_string())
}

fn parts<R: Record>(task: TaskId) -> Query {
    Query::records::<R>().where_part_of(task).sql("ORDER BY id")
}
