//! A step runs outside the writer, so its job can change before it is stored.

use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use super::ClaimJobs;
use super::step::{Effect, Step, StepJobs};
use crate::config::{Config, Location};
use crate::model::{
    ALONE_FROM, BatchId, Job, JobId, JobPhase, Name, NodeId, Phase, ProfileStatus, QueueLane, Request, RouteState,
    Submission, Task,
};
use crate::queue::tasks::{ChangeTasks, SLICE_WEIGHT, Slices, TaskAction};
use crate::queue::writer::Writer;
use crate::store::Scope;

/// A job in its first step, and that step with an `edsn` route of so many requests.
async fn first_step(requests: usize) -> (TempDir, Writer, Step) {
    let (folder, config) = (tempfile::tempdir().unwrap(), Arc::new(Config::from_text("", &[]).unwrap()));
    let writer = Writer::open(&Location::File(folder.path().join("store.db")), config).await.unwrap();
    let route = json!({
        "label": "", "kind": "edsn", "handles_errors": false, "state": "running", "tasks": [], "round": 0, "failures": 0,
        "making_tasks": 1
    });
    let job = json!({
        "id": JobId::generate(), "batch": BatchId::generate(), "profile": "orders", "sequence": 0, "phase": "waiting",
        "test": false, "input": "", "format": "raw", "given": {}, "variables": {}, "dictionary": {}, "routes": [route],
        "ended_by_fail": false, "notes": [], "depth": 0, "created_at": "2026-01-01T00:00:00Z"
    });
    let job: Job = serde_json::from_value(job).unwrap();
    writer.put(job.clone()).await.unwrap();
    let (job, mut slices) = (claim(&writer, job.id).await, Slices::default());
    (0..requests).for_each(|_| slices.push(Request::default()));
    let submission = Submission { job: Some(job.link()), ..Submission::new(Name::default_party()) };
    (folder, writer, Step { job, effects: vec![Effect::Submit(0, submission.into(), slices)] })
}

/// Returns the job as a step leaves it that changes nothing.
async fn claim(writer: &Writer, id: JobId) -> Job {
    let stored = writer.store().require::<Job>(id).await.unwrap();
    let job = Job { claims: stored.claims + 1, woken: false, phase: JobPhase::Waiting, ..stored };
    writer.put(Job { phase: JobPhase::InFlight(NodeId::generate()), ..job.clone() }).await.unwrap();
    job
}

async fn store(writer: &Writer, job: Job) -> Job {
    let id = job.id;
    writer.run(StepJobs(vec![Step { job, effects: Vec::new() }])).await.unwrap();
    writer.store().require(id).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_from_before_the_last_slice_does_not_take_the_tasks_away() {
    let (_folder, writer, step) = first_step(SLICE_WEIGHT + 1).await;
    let intakes = writer.run(StepJobs(vec![step.clone()])).await.unwrap();
    let stale = claim(&writer, step.job.id).await;

    writer.finish_intake(&intakes[0], &Default::default()).await.unwrap();

    assert_eq!(store(&writer, stale).await.routes[0].tasks.len(), SLICE_WEIGHT + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_is_stored_twice_names_its_sheet_again() {
    let (_folder, writer, step) = first_step(SLICE_WEIGHT + 1).await;
    let first = writer.run(StepJobs(vec![step.clone()])).await.unwrap();

    let again = writer.run(StepJobs(vec![step])).await.unwrap();

    assert!(again.iter().map(|intake| intake.id).eq([first[0].id]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_saw_a_task_in_error_does_not_count_after_its_retry() {
    let (_folder, writer, step) = first_step(1).await;
    writer.run(StepJobs(vec![step.clone()])).await.unwrap();
    let task = writer.store().all::<Task>().await.unwrap().remove(0);
    let fail = |task: &mut Option<Task>, _| Ok(task.as_mut().map(|task| task.phase = Phase::Error));
    writer.change(task.id, fail).await.unwrap();
    let mut stale = claim(&writer, step.job.id).await;
    stale.routes[0].state = RouteState::Error;

    let action = TaskAction::Retry { new_id: false };
    writer
        .run(ChangeTasks { ids: vec![task.id], filter: None, action, force: false, shown_at: None, dry_run: false })
        .await
        .unwrap();

    assert_eq!(store(&writer, stale).await.routes[0].state, RouteState::Running);
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_that_were_in_a_step_at_two_crashes_take_the_next_one_at_a_time() {
    let (_folder, writer, Step { job, .. }) = first_step(0).await;
    let profile = job.profile.clone();
    writer.put(ProfileStatus { concurrency: 10, ..ProfileStatus::new(profile.clone()) }).await.unwrap();
    for _ in 0..3 {
        writer.put(Job { id: JobId::generate(), crashes: ALONE_FROM, woken: true, ..job.clone() }).await.unwrap();
    }

    for (busy, expected) in [(0, 1), (1, 0), (0, 1)] {
        let (lane, profile) = (QueueLane::Step(profile.clone()), profile.clone());
        let claim = ClaimJobs { lane, profile, node: NodeId::generate(), scope: Scope::Everything, busy };
        assert_eq!(writer.run(claim).await.unwrap().len(), expected);
    }
}
