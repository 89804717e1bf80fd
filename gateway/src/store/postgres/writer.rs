//! Group commit: the commits that queue up during one transaction share the next.

use std::time::Duration;

use deadpool_postgres::Object;
use tokio::sync::mpsc;
use tokio_postgres::Error;
use tokio_postgres::error::SqlState;

use super::batch::{Batches, Losers};
use super::{ANSWER_TIMEOUT, Connections, notices};
use crate::store::{Commit, MAX_GROUP, StoreError};

/// A large group may take this much longer for each write.
const TIME_PER_WRITE: Duration = Duration::from_millis(1);

pub(super) async fn run(connections: Connections, mut waiting: mpsc::UnboundedReceiver<Commit>, origin: u64) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, MAX_GROUP).await > 0 {
        let writes: usize = group.iter().map(|commit| commit.changes.writes.len()).sum();
        let losers = async {
            let (mut client, patience) = (connections.get().await?, ANSWER_TIMEOUT + TIME_PER_WRITE * writes as u32);
            let answer = tokio::time::timeout(patience, commit_group(&mut client, &group, origin)).await;
            connections.answer(client, answer.ok())
        };
        let losers = losers.await;
        for (index, commit) in group.drain(..).enumerate() {
            _ = commit.done.send(match &losers {
                Ok(losers) if losers.contains(&index) => Err(StoreError::Conflict),
                Ok(_) => Ok(()),
                Err(error) => Err(error.clone()),
            });
        }
    }
}

/// So that a conflict fails alone, the group is tried again without the commits that lost.
async fn commit_group(client: &mut Object, group: &[Commit], origin: u64) -> Result<Losers, Error> {
    let mut losers = Losers::new();
    while losers.len() < group.len() {
        let remaining = || group.iter().enumerate().filter(|(index, _)| !losers.contains(index));
        let batches = Batches::of(remaining().map(|(index, commit)| (index, &commit.changes.writes[..])));
        let mut lost = batches.rivals();
        if lost.is_empty() {
            let transaction = client.transaction().await?;
            lost = match batches.apply(&transaction).await {
                Err(error) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => continue,
                applied => applied?,
            };
            if lost.is_empty() {
                notices::send(
                    &transaction,
                    origin,
                    remaining().flat_map(|(_, commit)| &commit.changes.signals).collect(),
                )
                .await?;
                return transaction.commit().await.map(|()| losers);
            }
        }
        losers.extend(lost);
    }
    Ok(losers)
}
