//! One attempt of a task that this node has claimed.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{Attachment, Operation};
use jiff::Timestamp;

use super::client::HubClient;
use super::stamping;
use crate::error::Result;
use crate::gateway::{Gateway, weigh};
use crate::model::{AttemptResult, BodyId, Cause, RetryPolicy, Task, lifecycle, time};
use crate::queue::{Begin, Claimed, Draw, Node, QuickStamp, Settle};
use crate::store::StoreError;

/// Stamping a larger document would hold up the writer.
const QUICK_BYTES: usize = 64 << 10;

/// What a lane's attempts are made with.
#[derive(Clone)]
pub struct Courier {
    pub gateway: Arc<Gateway>,
    pub node: Arc<Node>,
    pub client: Arc<HubClient>,
    pub policy: Arc<RetryPolicy>,
}

impl Courier {
    /// Signing and files are left to [`Self::call`].
    pub fn quick_stamp(&self) -> Box<QuickStamp> {
        let (catalogue, client) = (self.gateway.catalogue.clone(), self.client.clone());
        Box::new(move |task, document, draw, correlation_id| {
            let is_plain = client.signing.is_none()
                && task.from_client.as_ref().is_none_or(|own| own.signed.is_none())
                && task.attachments.is_empty();
            let is_quick = is_plain && document.len() <= QUICK_BYTES;
            let operation = catalogue.operation(&task.operation, Some(&task.lane.service)).ok().filter(|_| is_quick)?;
            stamping::envelope(document, &operation, &client, draw, correlation_id).ok()
        })
    }

    /// Returns what settles the attempt, or nothing if no call was made.
    pub async fn call(&self, Claimed { task, correlation_id, start, attempt }: Claimed) -> Result<Option<Settle>> {
        let operation = self.gateway.catalogue.operation(&task.operation, Some(&task.lane.service));
        let (id, lane, process, policy, mut files) =
            (task.id, task.lane.clone(), task.process, self.policy.clone(), Vec::new());
        let attempt = match attempt {
            Some(stored) => Some(stored),
            None => {
                let own_id = self.as_it_came(&task).and(task.from_client.as_ref()).and_then(|own| own.message_id);
                let draw = Draw(own_id.unwrap_or(task.fresh_message_id()), Timestamp::now());
                let bytes = match &operation {
                    Ok(operation) => {
                        self.prepare(&task, operation, draw, correlation_id.as_deref(), &mut files).await?
                    }
                    Err(error) => Err((Cause::Configuration, error.to_string())),
                };
                let begin = Begin { task, draw, correlation_id, policy: policy.clone(), bytes: bytes.clone() };
                self.node.writer.run(begin).await?.zip(bytes.ok())
            }
        };
        let (Some((attempt, bytes)), Ok(operation)) = (attempt, operation) else { return Ok(None) };
        if self.client.settings.pace.is_limited() {
            tokio::time::sleep(time::until(start).min(Duration::from_secs(1))).await;
        }
        let exchange = self.client.call(&operation, bytes, files, &self.node.abandon).await;
        let result = AttemptResult::of(exchange, &operation, self.client.signing.as_ref()).into();
        Ok(Some(Settle { task: id, attempt: attempt.number, lane, process, result, policy, jitter: fastrand::f64() }))
    }

    /// A request that its client has signed can get another MessageID only with our own signature.
    fn as_it_came<'a>(&self, task: &'a Task) -> Option<&'a BodyId> {
        task.from_client
            .as_ref()
            .filter(|own| own.after == task.attempts || self.client.signing.is_none())?
            .signed
            .as_ref()
    }

    /// The inner error says why the task can never be sent as it is.
    async fn prepare(
        &self,
        task: &Task,
        operation: &Operation,
        draw: Draw,
        correlation_id: Option<&str>,
        files: &mut Vec<Attachment>,
    ) -> Result<Result<Bytes, (Cause, String)>> {
        let (store, resent) = (&self.gateway.store, lifecycle::to_resend(task, &self.policy));
        let whole = resent.map(|doubt| &doubt.sent).or(self.as_it_came(task));
        let read = async {
            *files = store.files(&task.attachments).await?;
            store.body(whole.unwrap_or(&task.document)).await
        };
        let bytes = match read.await {
            Err(StoreError::Damaged(cause)) => Err(format!("the store has lost what it must send: {cause}")),
            Ok(document) if whole.is_none() => {
                weigh(document.len(), || stamping::envelope(&document, operation, &self.client, draw, correlation_id))
            }
            sent => Ok(sent?),
        };
        Ok(bytes.map_err(|detail| (Cause::Unsendable, detail)))
    }
}
