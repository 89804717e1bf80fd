//! A submission of any size. A large one is stored packed, in one commit, and its tasks follow a slice at a time.
//!
//! So it is accepted whole or not at all, takes little memory, and holds up no other caller for long.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::accept::{Accept, Acceptance};
use crate::error::{Error, Result};
use crate::model::{Accepted, Body, Intake, IntakeId, Job, Request, RequestKey, SliceReport, Submission};
use crate::queue::command::Command;
use crate::queue::writer::{POLL_INTERVAL, Writer};
use crate::store::{StoreError, Transaction, Wanted};

/// In rows, and in as many times [`BYTES_PER_ROW`].
pub const SLICE_WEIGHT: usize = 500;
const BYTES_PER_ROW: usize = 8192;
/// After this long without progress, any node goes on with an intake.
const LEFT_AFTER: Duration = Duration::from_secs(2);

/// Gathers requests.
#[derive(Clone, Default)]
pub struct Slices {
    packed: Vec<Bytes>,
    last: Vec<Request>,
    last_weight: usize,
    keys: Vec<RequestKey>,
    pub queues: BTreeSet<String>,
    pub services: BTreeSet<String>,
    pub is_sheet: bool,
}

struct Submit(Submission, Slices);

/// Makes the tasks of one slice, unless another node has.
struct AcceptSlice {
    intake: Intake,
    number: u32,
    requests: Vec<Request>,
}

pub enum Submitted {
    Whole(Vec<Accepted>),
    Packed(Box<Intake>),
}

impl Slices {
    pub fn push(&mut self, request: Request) {
        let bytes = request.document.len() + request.attachments.iter().map(|file| file.bytes.len()).sum::<usize>();
        let weight = request.items.len().max(bytes / BYTES_PER_ROW + 1);
        if self.last_weight + weight > SLICE_WEIGHT && !self.last.is_empty() {
            self.packed.push(pack(&std::mem::take(&mut self.last)));
            self.last_weight = 0;
        }
        self.keys.extend(request.own_key().cloned());
        self.queues.extend(request.queue.clone());
        self.services.insert(request.service.clone());
        self.is_sheet |= !request.rows.is_empty();
        self.last_weight += weight;
        self.last.push(request);
    }

    /// How long storing it holds up the writer, against [`SLICE_WEIGHT`].
    pub fn weight(&self) -> usize {
        if self.packed.is_empty() { self.last_weight } else { SLICE_WEIGHT }
    }

    pub fn wants(&self, submission: &Submission, wanted: &mut Wanted) {
        submission.wants(if self.packed.is_empty() { &self.last } else { &[] }, wanted);
    }

    pub async fn submit(&self, submission: &Submission, tx: &mut Transaction) -> Result<Submitted> {
        if self.packed.is_empty() {
            return submission.accept(tx, &self.last).await.map(Submitted::Whole);
        }
        submission.check_time(tx.now)?;
        submission.check(tx, self.keys.iter(), self.queues.iter()).await?;
        let (id, slices) = (IntakeId::generate(), self.packed.len() as u32 + 1);
        for (bytes, number) in self.packed.iter().cloned().chain([pack(&self.last)]).zip(0..) {
            tx.save(Body { id: id.slice(number), bytes });
        }
        let intake =
            Intake { id, submission: submission.clone(), slices, done: 0, touched_at: tx.now, cancels: Vec::new() };
        tx.save(intake.clone());
        Ok(Submitted::Packed(intake.into()))
    }
}

impl Writer {
    /// Returns once all tasks are synced to disk.
    pub async fn submit(
        &self,
        submission: Submission,
        slices: Slices,
        abandon: &CancellationToken,
    ) -> Result<Acceptance> {
        if slices.packed.is_empty() {
            return self.run(Accept { submission, requests: slices.last }).await;
        }
        let accepted = match self.run(Submit(submission, slices)).await? {
            Submitted::Whole(accepted) => accepted,
            // It is stored, so this is no refusal.
            Submitted::Packed(intake) => self
                .finish_intake(&intake, abandon)
                .await
                .map_err(|error| Error::InDoubt { cause: error.to_string(), trace: Some(intake.submission.trace()) })?,
        };
        Ok(Acceptance { accepted, stored: None })
    }

    pub async fn finish_intakes(&self, is_wanted: impl Fn(&Intake) -> bool) -> Result<()> {
        let (intakes, impatient) = (self.store().all::<Intake>().await?, CancellationToken::new());
        impatient.cancel();
        for intake in intakes.iter().filter(|intake| is_wanted(intake)) {
            self.finish_intake(intake, &impatient).await?;
        }
        Ok(())
    }

    /// It is accepted, so a store that is away is waited for, until `abandon`.
    pub async fn finish_intake(&self, intake: &Intake, abandon: &CancellationToken) -> Result<Vec<Accepted>> {
        let (mut accepted, mut number) = (Vec::new(), intake.done);
        while number < intake.slices {
            let slice = async {
                let packed = self.store().get::<Body>(intake.id.slice(number)).await?;
                let requests = packed.map(|body| tokio::task::block_in_place(|| unpack(&body.bytes))).transpose()?;
                self.run(AcceptSlice { intake: intake.clone(), number, requests: requests.unwrap_or_default() }).await
            };
            match slice.await {
                Err(error) if error.is_passing() && !abandon.is_cancelled() => tokio::time::sleep(POLL_INTERVAL).await,
                made => number += made.map(|made| accepted.extend(made)).map(|()| 1)?,
            }
        }
        Ok(accepted)
    }
}

impl Intake {
    pub fn is_left(&self) -> bool {
        Timestamp::now().duration_since(self.touched_at).unsigned_abs() > LEFT_AFTER
    }
}

impl Command for Submit {
    type Output = Submitted;

    async fn apply(&self, tx: &mut Transaction) -> Result<Submitted> {
        self.1.submit(&self.0, tx).await
    }

    fn trace(&self, _: &Submitted) -> Option<String> {
        Some(self.0.trace())
    }
}

impl Command for AcceptSlice {
    type Output = Vec<Accepted>;

    fn wants(&self, wanted: &mut Wanted) {
        self.intake.submission.wants(&self.requests, wanted.add::<Intake>([self.intake.id]));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Vec<Accepted>> {
        let (id, number, submission) = (self.intake.id, self.number, &self.intake.submission);
        let Some(intake) = tx.get::<Intake>(id).await?.filter(|intake| intake.done == number) else {
            return Ok(tx.require::<SliceReport>(id.slice(number)).await?.accepted);
        };
        let accepted = submission.make_tasks(tx, &self.requests).await?;
        tx.delete::<Body>(id.slice(number));
        let new: Vec<_> = accepted.iter().filter(|one| one.is_new).map(|one| one.task).collect();
        let mut cancelled = Vec::new();
        for filter in intake.cancels.iter().filter_map(|filter| serde_urlencoded::from_str(filter).ok()) {
            cancelled.extend(tx.flag_cancel(&filter, Some(&new)).await?);
        }
        tx.save(SliceReport { intake: id, number, accepted: accepted.clone(), cancelled });
        if number + 1 < intake.slices {
            tx.save(Intake { done: number + 1, touched_at: tx.now, ..intake });
            return Ok(accepted);
        }
        tx.delete::<Intake>(id);
        if let Some(job) = &submission.job {
            let reports = tx.get_many::<SliceReport>(&Vec::from_iter((0..=number).map(|one| id.slice(one)))).await?;
            let mut job = tx.require::<Job>(job.id).await?;
            job.discard_step();
            job.take_tasks(&Vec::from_iter(reports.into_iter().flat_map(|report| report.accepted)));
            // The tasks of the earlier slices may have ended, and the last may have made none.
            tx.save(Job { woken: true, ..job });
        }
        Ok(accepted)
    }
}

fn pack(requests: &[Request]) -> Bytes {
    let packed = lz4_flex::compress_prepend_size(&serde_json::to_vec(requests).expect("documents are text"));
    // The buffer is as large as what was packed.
    Bytes::copy_from_slice(&packed)
}

fn unpack(packed: &[u8]) -> Result<Vec<Request>, StoreError> {
    let damaged =
        |error: &dyn ToString| StoreError::Damaged(format!("a submission is unreadable: {}", error.to_string()));
    let json = lz4_flex::decompress_size_prepended(packed).map_err(|error| damaged(&error))?;
    serde_json::from_slice(&json).map_err(|error| damaged(&error))
}
