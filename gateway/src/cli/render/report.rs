//! What `send` prints.

use std::collections::HashSet;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use super::task_text::{self, Tally};
use crate::cli::attachments;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView, blocker};
use crate::model::{Accepted, Phase, Task, TaskId, TaskState, Work, counted};
use crate::queue::POLL_INTERVAL;

/// Prints results as they become known, in the order of the files.
pub struct Report<'a> {
    gateway: &'a Gateway,
    pub tasks: Vec<TaskId>,
    save_attachments: Option<PathBuf>,
    json: bool,
    is_single: bool,
    pub progress: ProgressBar,
    printed: usize,
    attempts_printed: usize,
    pub tally: Tally,
}

impl<'a> Report<'a> {
    pub fn new(gateway: &'a Gateway, accepted: &[Accepted], json: bool, save_attachments: Option<PathBuf>) -> Self {
        let mut seen = HashSet::new();
        let tasks: Vec<_> = accepted.iter().map(|one| one.task).filter(|task| seen.insert(*task)).collect();
        let progress = if tasks.len() > 1 { ProgressBar::new(tasks.len() as u64) } else { ProgressBar::hidden() };
        progress
            .set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} {eta}").expect("the template is valid"));

        Self {
            gateway,
            is_single: tasks.len() == 1,
            tasks,
            save_attachments,
            json,
            progress,
            printed: 0,
            attempts_printed: 0,
            tally: Tally::default(),
        }
    }

    /// Returns when every task has ended or needs an administrator.
    pub async fn follow(&mut self) -> Result<()> {
        let store = &self.gateway.store;
        while let Some(id) = self.tasks.get(self.printed) {
            let mut settled = self.gateway.writer.endings().watch(Work::Task(*id));
            let task = store.require::<Task>(id).await?;
            let held_back = task.phase == Phase::InLine
                && blocker(store, &task).await?.is_some_and(|first| first.phase == Phase::Error);
            if task.state() != TaskState::Pending
                || held_back
                || (task.is_waiting()
                    && self.gateway.pause_of(&task.lane).await?.is_some_and(|pause| pause.until.is_none()))
            {
                self.print(task).await?;
                continue;
            }
            if self.tells_story() {
                self.print_attempts(&TaskView::of(self.gateway, task, Detail::Full).await?, false);
            }
            _ = tokio::time::timeout(POLL_INTERVAL, settled.changed()).await;
        }
        Ok(())
    }

    pub async fn finish(&mut self) -> Result<()> {
        self.progress.finish_and_clear();
        while let Some(id) = self.tasks.get(self.printed) {
            self.print(self.gateway.store.require::<Task>(id).await?).await?;
        }
        Ok(())
    }

    fn tells_story(&self) -> bool {
        !self.json && self.is_single
    }

    async fn print(&mut self, task: Task) -> Result<()> {
        let detail = if self.json || self.tells_story() { Detail::Full } else { Detail::Summary };
        let view = TaskView::of(self.gateway, task.clone(), detail).await?;
        if self.tells_story() {
            self.print_attempts(&view, true);
            output::result(task_text::ending(&view));
        } else {
            self.progress.suspend(|| output::either(self.json, &view, task_text::line));
        }
        (self.printed, self.attempts_printed) = (self.printed + 1, 0);
        self.tally.add(&view);
        self.tasks.extend(&view.recovered_by);
        if let Some(folder) = &self.save_attachments {
            attachments::save(&self.gateway.store, &task, folder).await?;
        }
        Ok(())
    }

    fn print_attempts(&mut self, view: &TaskView, also_running: bool) {
        let new = view.attempts.iter().skip(self.attempts_printed);
        for attempt in new.take_while(|attempt| also_running || attempt.outcome.is_some()) {
            output::result(task_text::attempt(attempt));
            self.attempts_printed += 1;
        }
    }
}

pub fn note_known(accepted: &[Accepted]) {
    let known = accepted.iter().filter(|one| !one.is_new && one.skipped_rows.is_empty()).count();
    if known > 0 {
        output::note(format_args!("the key was used before: {} not stored again", counted(known, "request")));
    }
    if let Some(skipped) = Accepted::skipped(accepted) {
        output::note(format_args!("{skipped}; --again sends them anyway, unless they have this --key"));
    }
}
