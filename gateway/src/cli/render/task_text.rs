//! Tasks in words, for people.

use std::fmt::{self, Write};

use edsn_schemas::Element;

use super::output;
use crate::cli::Exit;
use crate::hub::{AttemptView, TaskView};
use crate::model::{Connection, OutcomeKind, Subject, Target, TaskState, time};

/// How the tasks of one command ended.
#[derive(Default)]
pub struct Tally {
    pub pending: u64,
    ready: u64,
    rejected: u64,
    error: u64,
    cancelled: u64,
    marked: u64,
    lost: u64,
    /// Whether a pending one needs more than time.
    is_any_held: bool,
}

/// One for each connection that a list is about, or else one for the task.
pub fn line(task: &TaskView) -> String {
    let of_connection = |one: &Connection| {
        let source = task
            .source
            .iter()
            .cloned()
            .chain(one.row.map(|row| format!("row {row}")))
            .reduce(|file, row| format!("{file}, {row}"));
        line_about(
            task,
            &one.outcome(),
            &one.subject,
            source,
            one.verdict().or(task.held.clone()).or(task.error.clone()),
        )
    };
    let lines = task.connections.iter().map(of_connection).reduce(|all, one| format!("{all}\n{one}"));
    lines.unwrap_or_else(|| line_about(task, &task.state.to_string(), &task.subject, source(task), task.remark()))
}

fn line_about(
    task: &TaskView,
    state: &str,
    subject: &Subject,
    source: Option<String>,
    remark: Option<String>,
) -> String {
    let TaskView { id, operation, .. } = task;
    let remarks = [
        (task.target == Target::Test).then(|| "test".into()),
        source,
        task.possible_duplicate.then(|| "possible duplicate".into()),
        task.possible_loss.then(|| "possible loss".into()),
        remark,
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ").replace('\n', " ");
    let (created, ean) = (time::display(task.created_at), subject.ean.as_deref().unwrap_or("-"));
    format!("{id}  {created}  {state:8}  {operation:16}  {ean:18}  {remarks:.300}").trim_end().to_owned()
}

pub fn attempt(attempt: &AttemptView) -> String {
    let outcome = match (attempt.outcome, &attempt.detail) {
        (None, _) => "no outcome yet".to_owned(),
        (Some(OutcomeKind::Fault), Some(detail)) => detail.clone(),
        (Some(outcome), Some(detail)) => format!("{outcome} ({detail})"),
        (Some(outcome), None) => outcome.to_string(),
    };
    let mut text = format!("attempt {}  MessageID {}  {outcome}", attempt.number, attempt.message_id);
    for (label, part) in [("-> ", &attempt.next), ("sent: ", &attempt.sent), ("received: ", &attempt.received)] {
        part.iter().for_each(|part| _ = write!(text, "\n           {label}{part}"));
    }
    text
}

/// The state, why, and the hub's reply.
pub fn ending(task: &TaskView) -> String {
    let mut text = format!("{} {} is {}", task.operation, task.id, task.state);
    task.remark().iter().for_each(|remark| _ = write!(text, ": {remark}"));
    task.warnings.iter().for_each(|warning| _ = write!(text, "\nwarning: {warning}"));
    for (label, files) in [("sent", &task.attachments), ("received", &task.reply_attachments)] {
        files.iter().for_each(|file| _ = write!(text, "\n{label} the file {} ({} bytes)", file.name, file.size));
    }
    if let Some(reply) = task.reply_xml.as_ref().and_then(|xml| Element::parse(xml.as_bytes()).ok()) {
        _ = write!(text, "\n{}", reply.to_indented_xml());
    }
    text
}

pub fn story(task: &TaskView) -> String {
    let facts = [
        ("service", Some(task.service.clone())),
        ("party", Some(task.party.to_string())),
        ("source", source(task)),
        ("recovers", task.recovers.map(|poll| format!("the lost page of {poll}"))),
        ("batch", Some(task.batch.to_string())),
        ("job", task.job.map(|job| job.to_string())),
        ("process", Some(task.process.clone())),
        ("EAN", task.subject.ean.clone()),
        ("reference", task.subject.reference.clone()),
        ("dossier", task.subject.dossier.clone()),
        ("CorrelationID", task.correlation_id.clone()),
        ("submitted", Some(time::display(task.created_at))),
        ("not after", task.not_after.map(time::display)),
        ("next attempt", task.next_attempt_at.map(time::display)),
    ];
    let lines = facts_text(facts).chain(task.attempts.iter().map(attempt)).chain([ending(task)]);
    lines.collect::<Vec<_>>().join("\n")
}

/// A line for each fact that has a value.
pub fn facts_text<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> impl Iterator<Item = String> {
    facts.into_iter().filter_map(|(label, value)| Some(format!("{label:14} {}", value?)))
}

fn source(task: &TaskView) -> Option<String> {
    let rows = match task.rows[..] {
        [] => None,
        [row] => Some(format!("row {row}")),
        [first, ..] => Some(format!("{} rows from row {first}", task.rows.len())),
    };
    task.source.clone().into_iter().chain(rows).reduce(|file, rows| format!("{file}, {rows}"))
}

impl Tally {
    pub fn add(&mut self, task: &TaskView) {
        self.marked += u64::from(task.possible_duplicate);
        self.lost += u64::from(task.possible_loss);
        self.is_any_held |= task.held.is_some();
        *match task.state {
            TaskState::Pending => &mut self.pending,
            TaskState::Ready => &mut self.ready,
            TaskState::Rejected => &mut self.rejected,
            TaskState::Error => &mut self.error,
            TaskState::Cancelled => &mut self.cancelled,
        } += 1;
    }

    pub fn exit(&self) -> Exit {
        let present = self.by_state().into_iter().filter(|(_, count)| *count > 0);
        present.map(|(state, _)| state.into()).max().unwrap_or(Exit::Done)
    }

    pub fn advise(&self) {
        if self.pending > 0 {
            let first = if self.is_any_held { "see to what holds it up, and then " } else { "" };
            output::note(format_args!(
                "what is pending is stored; do not send it again, but {first}go on with `edsn-gateway run`"
            ));
        }
        if self.error > 0 {
            output::note("after mending the cause of an error, use `edsn-gateway tasks retry`");
        }
    }

    fn by_state(&self) -> [(TaskState, u64); 5] {
        use TaskState::{Cancelled, Error, Pending, Ready, Rejected};
        [
            (Ready, self.ready),
            (Rejected, self.rejected),
            (Error, self.error),
            (Cancelled, self.cancelled),
            (Pending, self.pending),
        ]
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let counts = self.by_state().into_iter().filter(|(_, count)| *count > 0);
        let mut parts: Vec<_> = counts.map(|(state, count)| format!("{count} {state}")).collect();
        parts.extend((self.marked > 0).then(|| format!("{} marked as a possible duplicate", self.marked)));
        parts.extend((self.lost > 0).then(|| format!("{} marked as a possible loss", self.lost)));
        formatter.write_str(&if parts.is_empty() { "no task was pending".into() } else { parts.join(", ") })
    }
}
