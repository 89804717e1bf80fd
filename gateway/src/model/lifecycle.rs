//! The changes that a task goes through. No clock, socket or store is used here.

use edsn_schemas::MessageId;
use jiff::Timestamp;

use super::attempt::{Attempt, AttemptEnd};
use super::attempt_result::AttemptResult;
use super::body::BodyId;
use super::decision::{IdFate, decide, decide_for_lost_page};
use super::id::TaskId;
use super::policy::RetryPolicy;
use super::poll::Poll;
use super::seed::Seed;
use super::task::{Cause, Doubt, Phase, Task, TaskState, Trouble};
use super::time;

/// How often a lost page is asked for before an administrator must decide.
const RECOVERY_TRIES: u32 = 10;
const POSSIBLE_DUPLICATE: &str = "possible duplicate:";
const POSSIBLE_LOSS: &str = "possible loss:";
const UNFETCHED: &str =
    "no client is known to have this page; unless its next poll clears this, take the items from this reply";

/// The MessageID and bytes that the next attempt must repeat, if any.
pub fn to_resend<'a>(task: &'a Task, policy: &RetryPolicy) -> Option<&'a Doubt> {
    task.doubt.as_ref().filter(|_| policy.idempotent)
}

/// Starts an attempt. If the task is left with a doubt, the attempt resends that one's bytes.
pub fn begin(task: &mut Task, fresh_id: MessageId, policy: &RetryPolicy, now: Timestamp) -> Attempt {
    if !policy.idempotent {
        give_up_doubt(task, "the service does not replay");
    }
    if task.doubt.as_ref().is_some_and(|doubt| time::after(doubt.since, policy.replay_window) < now) {
        mark_possible_duplicate(task, "was resent after the replay window, when the hub may have forgotten it");
    }
    task.attempts += 1;
    let (message_id, sent) = match &task.doubt {
        Some(doubt) => (doubt.message_id, doubt.sent.clone()),
        None => (fresh_id, BodyId::new(task.id, format_args!("{}-sent", task.attempts))),
    };
    Attempt { task: task.id, number: task.attempts, message_id, sent, started_at: now, end: None }
}

/// Ends the running attempt. `jitter` is from 0 to 1. Returns a new task if a poll must ask for a lost page.
pub fn conclude(
    task: &mut Task,
    attempt: &mut Attempt,
    result: &AttemptResult,
    policy: &RetryPolicy,
    now: Timestamp,
    jitter: f64,
) -> Option<Task> {
    let mut decision = decide(result.outcome, task.doubt.is_some(), policy);
    let mut recovery = None;
    // The reply to an earlier attempt with this MessageID may have come meanwhile.
    if task.answered == Some(attempt.message_id) {
        decision.id = IdFate::Answered;
    }
    let goes_on = policy.idempotent && !task.cancelling;
    if let Some(poll) = task.poll.as_ref().filter(|_| goes_on && decision.id == IdFate::GivenUp) {
        decision = decide_for_lost_page(poll.recovers.is_some(), task.failures + 1 >= RECOVERY_TRIES);
        if decision.id == IdFate::Dropped {
            recovery = Some(recover(task, now));
        }
    }
    end_attempt(attempt, result, decision.reason, now);
    match decision.id {
        IdFate::Answered | IdFate::Dropped => task.doubt = None,
        IdFate::Kept => doubt(task, attempt),
        IdFate::GivenUp => {
            doubt(task, attempt);
            give_up_doubt(task, "the next attempt needed a new one");
        }
    }
    task.trouble.clone_from(&result.trouble);
    match decision.state {
        // The caller keeps the reply, and then releases the task.
        TaskState::Ready | TaskState::Rejected => {}
        TaskState::Error | TaskState::Cancelled => move_to(task, Phase::Error, now),
        TaskState::Pending => {
            // While the hub is unreachable its lane backs off, so that the task is ready when it returns.
            task.failures += u32::from(!result.is_unreachable());
            let delay = policy.backoff.delay(task.failures, jitter).max(result.retry_after.unwrap_or_default());
            release(task, time::after(now, delay), now);
        }
    }
    let is_recovery = task.poll.as_ref().is_some_and(|poll| poll.recovers.is_some());
    if task.phase == Phase::Error && task.doubt.is_some() && (is_recovery || !policy.idempotent) {
        mark_possible_loss(task);
    }
    task.cancelling &= task.phase != Phase::Error;
    recovery
}

/// Ends a node's hold on a task: it has its reply, was cancelled meanwhile, or goes again when `due`.
pub fn release(task: &mut Task, due: Timestamp, now: Timestamp) {
    let was_cancelled = std::mem::take(&mut task.cancelling) || task.phase == Phase::Cancelled;
    move_to(task, Phase::Due(due), now);
    if task.reply.is_some() {
        task.doubt.take_if(|doubt| Some(doubt.message_id) == task.answered);
        give_up_doubt(task, "the reply to an earlier one came after all");
        task.warnings.extend(was_cancelled.then(|| "the cancel came too late: the hub had the request".into()));
        task.phase = if task.rejections.is_empty() { Phase::Ready } else { Phase::Rejected };
        task.trouble = None;
    } else if was_cancelled {
        cancel(task, now);
    }
}

/// A task of its own for a page of this poll. It takes over the MessageID in doubt.
pub fn recover(poll: &mut Task, now: Timestamp) -> Task {
    let id = TaskId::generate();
    let own = poll.poll.get_or_insert_default();
    own.recovered_by.push(id);
    let own = Poll { profile: own.profile.clone(), recovers: Some(poll.id), restored: own.restored, ..Poll::default() };
    let (seed, attempts, failures, trouble, job, not_after) = Default::default();
    let (cancelling, reply, answered, rejections, reply_attachments) = Default::default();
    let (created_at, updated_at, phase) = (now, now, Phase::Due(now));
    Task {
        id,
        poll: Some(own),
        seed,
        from_client: None,
        polled_rejections: 0,
        corrections: Vec::new(),
        attempts,
        failures,
        trouble,
        job,
        not_after,
        created_at,
        updated_at,
        phase,
        cancelling,
        reply,
        answered,
        rejections,
        reply_attachments,
        ..poll.clone()
    }
}

pub fn keep_reply(task: &mut Task, body: BodyId, message_id: MessageId, result: &AttemptResult) {
    if let Some(reply) = &result.reply {
        (task.reply, task.answered) = (Some(body), Some(message_id));
        task.reply_charset.clone_from(&result.charset);
        task.poll.iter_mut().for_each(|poll| poll.items = reply.page.as_ref().map_or(0, Vec::len) as u32);
        task.rejections.clone_from(&reply.rejections);
        task.subscription_status.clone_from(&reply.subscription_status);
        task.warnings.extend_from_slice(&reply.warnings);
        task.correlation_id = reply.correlation_id.clone().or(task.correlation_id.take());
        task.subject.dossier = task.subject.dossier.take().or(reply.dossiers.first().cloned());
    }
}

pub fn end_attempt(attempt: &mut Attempt, result: &AttemptResult, next: &str, now: Timestamp) {
    let received = || BodyId::new(attempt.task, format_args!("{}-received", attempt.number));
    attempt.end = Some(AttemptEnd {
        at: now,
        outcome: result.outcome.kind(),
        detail: result.trouble.as_ref().map(|trouble| trouble.detail.clone()),
        next: next.to_owned(),
        http_status: result.http_status,
        received: result.received.is_some().then(received),
    });
}

pub fn is_overdue(task: &Task, now: Timestamp) -> bool {
    task.not_after.is_some_and(|deadline| deadline <= now)
}

/// Stops a waiting task whose not-after time has passed. A MessageID in doubt stays so.
pub fn expire(task: &mut Task, now: Timestamp) {
    let last = task.trouble.take().map(|trouble| format!("; the last attempt: {}", trouble.detail)).unwrap_or_default();
    let deadline = time::display(task.not_after.unwrap_or(now));
    stop(task, Cause::Deadline, format!("it was not delivered by {deadline}; retry or cancel it{last}"), now);
}

/// Hands a waiting task to an administrator.
pub fn stop(task: &mut Task, cause: Cause, detail: String, now: Timestamp) {
    task.trouble = Some(Trouble { cause, detail, fault: None });
    move_to(task, Phase::Error, now);
}

/// An administrator's retry of a task that is waiting or in `error`.
pub fn retry(task: &mut Task, now: Timestamp) {
    task.not_after = task.not_after.filter(|deadline| *deadline > now);
    task.failures = 0;
    task.trouble = None;
    move_to(task, Phase::Due(now), now);
}

/// A call that is under way ends first, and its outcome counts.
pub fn cancel(task: &mut Task, now: Timestamp) {
    task.cancelling = task.owner().is_some();
    if !task.cancelling {
        give_up_doubt(task, "the task was cancelled");
        move_to(task, Phase::Cancelled, now);
    }
}

/// Its next MessageID is one that no copy of this store can have used.
pub fn renew_message_id(task: &mut Task, why: &str) {
    give_up_doubt(task, why);
    task.seed = Some(Seed::generate());
    task.from_client.take_if(|own| own.signed.is_none());
}

/// The only way in which a MessageID in doubt is left behind without a reply.
pub fn give_up_doubt(task: &mut Task, why: &str) {
    if task.doubt.is_some() {
        mark_possible_duplicate(task, &format!("was given up while in doubt: {why}"));
        task.doubt = None;
    }
}

/// The store that a backup was taken from may have sent it afterwards.
pub fn mark_restored(task: &mut Task) {
    mark_page_restored(task);
    mark_possible_duplicate(task, "may have been sent after the backup that this store was restored from");
}

/// Likewise, that store may have made jobs of a poll's items.
pub fn mark_page_restored(task: &mut Task) {
    task.poll.iter_mut().for_each(|poll| poll.restored = true);
}

/// The SOAP front cannot tell a new request from the retry of a client that has timed out.
pub fn mark_repeat(task: &mut Task, earlier: TaskId) {
    mark_possible_duplicate(task, &format!("is the same as {earlier}, whose client may have missed the reply"));
}

/// Its items have left the hub's queue, and no client of the SOAP front has them. Returns whether that is news.
pub fn mark_unfetched(task: &mut Task) -> bool {
    let is_news = task.has_items() && !task.possible_loss;
    if is_news {
        (task.possible_loss, task.checked) = (true, false);
        task.warnings.push(format!("{POSSIBLE_LOSS} {UNFETCHED}"));
    }
    is_news
}

/// Returns whether it had that mark.
pub fn note_fetched(task: &mut Task) -> bool {
    let had_mark = task.warnings.extract_if(.., |warning| warning.ends_with(UNFETCHED)).count() > 0;
    task.possible_loss &= !had_mark;
    had_mark
}

pub fn move_to(task: &mut Task, phase: Phase, now: Timestamp) {
    task.phase = phase;
    task.updated_at = now;
}

/// Doubt dates from the first attempt that raised it.
fn doubt(task: &mut Task, attempt: &Attempt) {
    let first = || Doubt { message_id: attempt.message_id, sent: attempt.sent.clone(), since: attempt.started_at };
    task.doubt.get_or_insert_with(first);
}

pub fn explains_mark(warning: &str) -> bool {
    [POSSIBLE_DUPLICATE, POSSIBLE_LOSS].iter().any(|mark| warning.starts_with(mark))
}

fn mark_possible_loss(task: &mut Task) {
    if task.poll.is_some() && !std::mem::replace(&mut task.possible_loss, true) {
        task.checked = false;
        task.warnings
            .push(format!("{POSSIBLE_LOSS} a page may have left the hub's queue unread; see `tasks unanswered`"));
    }
}

fn mark_possible_duplicate(task: &mut Task, what_happened: &str) {
    mark_possible_loss(task);
    if std::mem::take(&mut task.checked) | !std::mem::replace(&mut task.possible_duplicate, true) {
        let id =
            task.doubt.as_ref().map_or("the request".to_owned(), |doubt| format!("MessageID {}", doubt.message_id));
        task.warnings.push(format!("{POSSIBLE_DUPLICATE} {id} {what_happened}; check at the hub what took effect"));
    }
}

#[cfg(test)]
mod tests {
    use edsn_schemas::FaultCode;

    use super::*;
    use crate::model::{Backoff, BatchId, FaultAction, Lane, Name, NodeId, Outcome, Request, Target};

    /// A poll that timed out gets fault 3 for its resend. Returns it, and the task that asks for its page.
    fn poll_after_fault(meanwhile: impl Fn(&mut Task, MessageId)) -> (Task, Option<Task>) {
        let (now, second, code) = (Timestamp::UNIX_EPOCH, std::time::Duration::from_secs(1), FaultCode(3));
        let (faults, backoff) = ([(code, FaultAction::RetryNewId)].into(), Backoff { first: second, max: second });
        let policy = RetryPolicy { idempotent: true, faults, backoff, replay_window: second };
        let lane = Lane { target: Target::Live, party: Name::default_party(), service: "Polls".into() };
        let mut poll =
            Request { queue: Some("gains".into()), ..Request::default() }.to_task(lane, BatchId::generate(), now);
        let mut first = begin(&mut poll, MessageId::generate(), &policy, now);
        conclude(&mut poll, &mut first, &AttemptResult::unknown(""), &policy, now, 0.0);
        poll.phase = Phase::InFlight(NodeId::generate());
        let mut resend = begin(&mut poll, MessageId::generate(), &policy, now);
        meanwhile(&mut poll, first.message_id);
        let recovery =
            conclude(&mut poll, &mut resend, &AttemptResult::bare(Outcome::Fault(Some(code))), &policy, now, 0.0);
        (poll, recovery)
    }

    #[test]
    fn a_page_is_asked_for_again_unless_it_has_come_or_its_poll_is_cancelled() {
        assert!(poll_after_fault(|_, _| {}).1.is_some());

        let (poll, recovery) =
            poll_after_fault(|poll, id| (poll.reply, poll.answered) = (Some(poll.document.clone()), Some(id)));
        assert_eq!((poll.phase, poll.possible_loss, recovery.is_some()), (Phase::Ready, false, false));

        let (poll, recovery) = poll_after_fault(|poll, _| cancel(poll, Timestamp::UNIX_EPOCH));
        assert_eq!((poll.phase, poll.possible_loss, recovery.is_some()), (Phase::Cancelled, true, false));
    }
}
