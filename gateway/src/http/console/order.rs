//! An action as its link and its form give it, and carrying it out.

use std::collections::BTreeSet;
use std::str::FromStr;

use axum::Form;
use axum::extract::{FromRequest, Multipart, Request as HttpRequest};
use bytes::Bytes;
use edsn_schemas::{Charset, Package};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::actions::Verb;
use super::visit::{Failure, read_filter};
use crate::admin::{
    Actor, Erasure, ProfileAction, Selection, act_on_jobs, act_on_profile, act_on_tasks, ask_again, entry, erase,
    pause, reload_all, resume, start_test_job,
};
use crate::error::{Error, Result};
use crate::model::{ConfirmationId, Format, JobId, Name, Pause, ProfileStatus, Request, Task, TaskId};
use crate::profiles::{Engine, Offer};
use crate::queue::{JobAction, TaskAction};

#[derive(Deserialize)]
pub struct Order {
    pub verb: Verb,
    /// An ID or a name.
    #[serde(default)]
    pub subject: String,
    #[serde(default)]
    pub filter: String,
    #[serde(default)]
    pub back: String,
    pub reason: Option<String>,
    pub confirmation: Option<ConfirmationId>,
    /// What [`Self::standing`] was when the form was shown.
    pub seen: Option<String>,
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub new_id: bool,
    pub document: Option<String>,
    /// With its name.
    #[serde(skip)]
    pub file: Option<(String, Bytes)>,
    #[serde(default)]
    pub entries: String,
    #[serde(default)]
    pub sheet: String,
    #[serde(default)]
    pub from: String,
    #[serde(default)]
    pub until: String,
}

/// What an action would do.
#[derive(Default)]
pub struct Preview {
    pub count: Option<usize>,
    pub tasks: Vec<TaskId>,
    pub jobs: Vec<JobId>,
    /// How many of those need force.
    pub need_force: usize,
    pub routes: BTreeSet<String>,
    pub marked: usize,
    pub passed_over: usize,
    pub objection: Option<String>,
    pub erasure: Option<Erasure>,
    pub confirmation: Option<ConfirmationId>,
}

/// A form that can hold a file comes in parts.
impl<S: Send + Sync> FromRequest<S> for Order {
    type Rejection = Failure;

    async fn from_request(request: HttpRequest, state: &S) -> Result<Self, Failure> {
        let unreadable = |cause: String| Error::invalid(format!("the form cannot be read ({cause}); open it again"));
        let content_type = request.headers().get(http::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if !content_type.is_some_and(Package::is_multipart) {
            return Ok(Form::from_request(request, state).await.map_err(|error| unreadable(error.body_text()))?.0);
        }
        let mut parts = Multipart::from_request(request, state).await.map_err(|error| unreadable(error.body_text()))?;
        let (mut fields, mut file) = (Vec::new(), None);
        while let Some(part) = parts.next_field().await.map_err(|error| unreadable(error.body_text()))? {
            let (name, file_name) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
            let bytes = part.bytes().await.map_err(|error| unreadable(error.body_text()))?;
            match file_name {
                Some(name) => file = (!name.is_empty()).then_some((name, bytes)),
                None => fields.push((name, String::from_utf8_lossy(&bytes).into_owned())),
            }
        }
        let order = serde_urlencoded::from_str(&serde_urlencoded::to_string(fields).unwrap_or_default());
        Ok(Self { file, ..order.map_err(|error| unreadable(error.to_string()))? })
    }
}

impl Order {
    /// Without an actor it only finds out what would happen.
    pub async fn carry_out(&self, engine: &Engine, actor: Option<&Actor>) -> Result<Preview> {
        let (gateway, force) = (&engine.gateway, self.force);
        let steer = async |actor, action| act_on_profile(engine, actor, &self.parsed()?, action).await;
        match (self.verb, actor) {
            (Verb::RetryTasks, _) => {
                return self.on_tasks(engine, actor, TaskAction::Retry { new_id: self.new_id }).await;
            }
            (Verb::CancelTasks, _) => return self.on_tasks(engine, actor, TaskAction::Cancel).await,
            (Verb::CheckTasks, _) => return self.on_tasks(engine, actor, TaskAction::Check).await,
            (Verb::Correct, None) => return self.on_tasks(engine, None, TaskAction::Retry { new_id: true }).await,
            (Verb::Correct, Some(_)) => {
                let document = self.document.as_deref().unwrap_or_default().as_bytes();
                let request = Request::correction(gateway, self.parsed()?, document, Some(Charset::UTF_8)).await?;
                return self.on_tasks(engine, actor, TaskAction::Correct(request.into())).await;
            }
            (Verb::AskAgain, _) => {
                let asked = ask_again(gateway, actor, &read_filter(&self.filter)?).await?;
                let (count, tasks, confirmation) = (Some(asked.connections), asked.earlier, asked.confirmation);
                return Ok(Preview { count, tasks, confirmation, ..Preview::default() });
            }
            (Verb::RetryJobs, _) => return self.on_jobs(engine, actor, JobAction::Retry { force }).await,
            (Verb::RestartJobs, _) => return self.on_jobs(engine, actor, JobAction::Restart { force }).await,
            (Verb::RemoveJobs, _) => return self.on_jobs(engine, actor, JobAction::Remove).await,
            (Verb::CheckJobs, _) => return self.on_jobs(engine, actor, JobAction::Check).await,
            (Verb::Erase, _) => {
                let erasure = erase(gateway, actor, &self.parsed()?).await?;
                let (tasks, jobs, confirmation) = (erasure.tasks.clone(), erasure.jobs.clone(), erasure.confirmation);
                return Ok(Preview { tasks, jobs, confirmation, erasure: Some(erasure), ..Preview::default() });
            }
            (_, None) => {}
            (Verb::Suspend, Some(actor)) => {
                let [from, until] =
                    [&self.from, &self.until].map(|text| Some(text.trim()).filter(|text| !text.is_empty()));
                steer(actor, ProfileAction::suspend(from, until, false)?).await?
            }
            (Verb::Unsuspend, Some(actor)) => steer(actor, ProfileAction::Unsuspend).await?,
            (Verb::Activate, Some(actor)) => steer(actor, ProfileAction::Activate).await?,
            (Verb::Deactivate, Some(actor)) => steer(actor, ProfileAction::Deactivate).await?,
            (Verb::Reload, Some(actor)) => _ = reload_all(engine, actor).await?,
            (Verb::TestJob, Some(actor)) => {
                _ = start_test_job(engine, actor, &self.parsed::<Name>()?, self.offer()?).await?
            }
            (Verb::Pause | Verb::Resume, Some(actor)) => {
                let service = Some(&*self.subject).filter(|name| !name.is_empty());
                match self.verb {
                    Verb::Pause => pause(gateway, actor, service, None).await?,
                    _ => resume(gateway, actor, service).await?,
                }
            }
        }
        Ok(Preview::default())
    }

    /// The one task that it is about, if it is.
    pub async fn task(&self, engine: &Engine) -> Result<Option<Task>> {
        let is_about_tasks = self.verb.words()[1] == "task";
        Ok(engine.gateway.store.get::<Task>(&self.subject).await?.filter(|_| is_about_tasks))
    }

    /// Tells the task, suspension or pause that it is about from a later one.
    pub async fn standing(&self, engine: &Engine) -> Result<Option<String>> {
        let store = &engine.gateway.store;
        let since = match self.verb {
            Verb::Unsuspend => {
                store.get::<ProfileStatus>(&self.subject).await?.and_then(|status| Some(status.suspension?.from))
            }
            Verb::Resume => {
                let id = if self.subject.is_empty() { Pause::ALL } else { &self.subject };
                store.get::<Pause>(id).await?.map(|pause| pause.since)
            }
            _ => self.task(engine).await?.map(|task| task.updated_at),
        };
        Ok(since.map(|since| since.to_string()))
    }

    fn offer(&self) -> Result<Offer> {
        let given = self.entries.lines().filter(|line| !line.trim().is_empty()).map(entry).collect::<Result<_, _>>();
        let (given, typed) = (given.map_err(Error::invalid)?, self.document.clone().unwrap_or_default());
        Ok(match self.file.clone() {
            Some(_) if !typed.trim().is_empty() => return Err(Error::invalid("give a file or typed input, not both")),
            Some((name, bytes)) => {
                let sheet = Some(self.sheet.clone()).filter(|sheet| !sheet.trim().is_empty());
                Offer { bytes, format: Format::of_file(&name), sheet, source: Some(name), given, ..Offer::default() }
            }
            None => Offer { bytes: typed.into(), charset: Some(Charset::UTF_8), given, ..Offer::default() },
        })
    }

    async fn on_tasks(&self, engine: &Engine, actor: Option<&Actor>, action: TaskAction) -> Result<Preview> {
        let report = act_on_tasks(&engine.gateway, actor, &self.selection()?, &action, self.force).await?;
        Ok(Preview {
            count: Some(report.changed.len() + report.under_way.len()),
            need_force: report.need_force.len(),
            tasks: [report.changed, report.under_way, report.need_force].concat(),
            marked: report.marked,
            passed_over: report.passed_over,
            objection: report.objection,
            confirmation: report.confirmation,
            ..Preview::default()
        })
    }

    async fn on_jobs(&self, engine: &Engine, actor: Option<&Actor>, action: JobAction) -> Result<Preview> {
        let report = act_on_jobs(engine, actor, &self.selection()?, action).await?;
        Ok(Preview {
            count: Some(report.changed.len()),
            need_force: report.need_force.len(),
            jobs: [report.changed, report.need_force].concat(),
            routes: report.routes,
            passed_over: report.passed_over,
            objection: report.objection,
            confirmation: report.confirmation,
            ..Preview::default()
        })
    }

    fn selection<Id: FromStr<Err = String>, Filter: DeserializeOwned + Default + PartialEq>(
        &self,
    ) -> Result<Selection<Id, Filter>> {
        let id = (!self.subject.is_empty()).then(|| self.parsed()).transpose()?;
        Selection::new(id.into_iter().collect(), read_filter(&self.filter)?).map_err(Error::invalid)
    }

    fn parsed<T: FromStr<Err = String>>(&self) -> Result<T> {
        self.subject.parse().map_err(Error::invalid)
    }
}
