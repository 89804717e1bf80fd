//! The actions that the console offers, and carrying them out.

use std::str::FromStr;

use edsn_schemas::Charset;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::visit::{Visit, read_filter};
use crate::admin::{
    Actor, ProfileAction, Selection, act_on_jobs, act_on_profile, act_on_tasks, ask_again, entry, reload_all,
    set_paused, start_test_job,
};
use crate::error::{Error, Result};
use crate::model::{Name, Request, Role, Task, time};
use crate::profiles::{Engine, Offer};
use crate::queue::{JobAction, TaskAction};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    RetryTasks,
    CancelTasks,
    CheckTasks,
    Correct,
    AskAgain,
    RetryJobs,
    RestartJobs,
    RemoveJobs,
    CheckJobs,
    Suspend,
    Unsuspend,
    Activate,
    Deactivate,
    Reload,
    TestJob,
    Pause,
    Resume,
}

/// An action as its link and its form give it.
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
    /// How many the operator was shown, and when a single task had last changed by then.
    pub count: Option<usize>,
    pub seen: Option<Timestamp>,
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub new_id: bool,
    pub document: Option<String>,
    #[serde(default)]
    pub entries: String,
    #[serde(default)]
    pub from: String,
    #[serde(default)]
    pub until: String,
}

/// What an action does, or would do.
#[derive(Default)]
pub struct Effect {
    pub count: Option<usize>,
    pub marked: usize,
    pub passed_over: usize,
    pub objection: Option<String>,
    /// The page of what it made.
    pub leads_to: Option<String>,
}

impl Verb {
    /// Its button, what it counts, and what it does.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Self::RetryTasks => [
                "Retry",
                "task",
                "Each is due at once. A MessageID in doubt is kept, so the hub cannot process it twice.",
            ],
            Self::CancelTasks => ["Cancel", "task", "This is final. To send one after all, submit it anew."],
            Self::CheckTasks => {
                ["Mark as checked", "task", "This says that you have found out at the hub what took effect."]
            }
            Self::Correct => ["Correct and send", "task", "The document is validated, and sent under a new MessageID."],
            Self::AskAgain => ["Ask again", "connection", "P4's connections without a result go out in new requests."],
            Self::RetryJobs => [
                "Retry",
                "job",
                "Each reopens at its first failed route. What has succeeded at the hub is not sent again.",
            ],
            Self::RestartJobs => {
                ["Restart", "job", "A new job is made from each one's input, and its unfinished tasks are cancelled."]
            }
            Self::RemoveJobs => {
                ["Remove from the queue", "job", "A removed job keeps its input, and can be restarted."]
            }
            Self::CheckJobs => [
                "Mark as checked",
                "job",
                "This accepts the failure. The job leaves the overview, and retention may purge it.",
            ],
            Self::Suspend => {
                ["Suspend", "", "New jobs wait in its queue, and nothing is fetched. Running jobs finish."]
            }
            Self::Unsuspend => ["Unsuspend", "", "Its queue starts, oldest first."],
            Self::Activate => ["Activate", "", "It takes input again."],
            Self::Deactivate => ["Deactivate", "", "It refuses all input."],
            Self::Reload => [
                "Reload the profiles",
                "",
                "Their files are read again. A wrong one leaves its last good version running.",
            ],
            Self::TestJob => [
                "Start a test job",
                "",
                "It never reaches the real hub. Its other routes do run, unless they are not-in-test.",
            ],
            Self::Pause => [
                "Pause",
                "",
                "No attempt starts until you resume. Tasks are still accepted. Pausing everything also holds the jobs.",
            ],
            Self::Resume => ["Resume", "", "What has waited is sent now."],
        }
    }

    /// The link to its confirmation, for those who may.
    pub fn on(self, visit: &Visit, subject: impl ToString) -> Markup {
        self.link(visit, ("subject", &subject.to_string()), self.words()[0])
    }

    pub fn on_all(self, visit: &Visit, filter: &str, label: &str) -> Markup {
        self.link(visit, ("filter", filter), label)
    }

    fn link(self, visit: &Visit, target: (&str, &str), label: &str) -> Markup {
        let query = serde_urlencoded::to_string([("verb", &*self.to_string()), target, ("back", &visit.here())]);
        let is_primary = matches!(self, Self::RetryTasks | Self::RetryJobs | Self::Unsuspend | Self::Resume);
        html! { @if visit.caller.may(Role::Operate) { a .button.primary[is_primary] href={ "/act?" (query.unwrap_or_default()) } { (label) } } }
    }
}

impl Order {
    /// Without an actor it only finds out what would happen.
    pub async fn carry_out(&self, engine: &Engine, actor: Option<&Actor>) -> Result<Effect> {
        let (gateway, force) = (&engine.gateway, self.force);
        let moment = |text: &str| {
            (!text.trim().is_empty()).then(|| time::parse_future(text.trim()).map_err(Error::invalid)).transpose()
        };
        let steer = async |actor, action| act_on_profile(engine, actor, &self.parsed()?, action).await;
        match (self.verb, actor) {
            (Verb::RetryTasks, _) => {
                return self.on_tasks(engine, actor, TaskAction::Retry { new_id: self.new_id }).await;
            }
            (Verb::CancelTasks, _) => return self.on_tasks(engine, actor, TaskAction::Cancel).await,
            (Verb::CheckTasks, _) => return self.on_tasks(engine, actor, TaskAction::Check).await,
            (Verb::Correct, None) => return self.on_tasks(engine, None, TaskAction::Retry { new_id: true }).await,
            (Verb::Correct, Some(_)) => {
                let request = Request::correction(
                    gateway,
                    self.parsed()?,
                    self.document.as_deref().unwrap_or_default().as_bytes(),
                    Some(Charset::UTF_8),
                )
                .await?;
                return self.on_tasks(engine, actor, TaskAction::Correct(request.into())).await;
            }
            (Verb::AskAgain, _) => {
                let asked = ask_again(gateway, actor, &read_filter(&self.filter)?).await?;
                return Ok(Effect { count: Some(asked.connections), ..Effect::default() });
            }
            (Verb::RetryJobs, _) => return self.on_jobs(engine, actor, JobAction::Retry { force }).await,
            (Verb::RestartJobs, _) => return self.on_jobs(engine, actor, JobAction::Restart { force }).await,
            (Verb::RemoveJobs, _) => return self.on_jobs(engine, actor, JobAction::Remove).await,
            (Verb::CheckJobs, _) => return self.on_jobs(engine, actor, JobAction::Check).await,
            (_, None) => {}
            (Verb::Suspend, Some(actor)) => {
                steer(actor, ProfileAction::Suspend { from: moment(&self.from)?, until: moment(&self.until)? }).await?
            }
            (Verb::Unsuspend, Some(actor)) => steer(actor, ProfileAction::Unsuspend).await?,
            (Verb::Activate, Some(actor)) => steer(actor, ProfileAction::Activate).await?,
            (Verb::Deactivate, Some(actor)) => steer(actor, ProfileAction::Deactivate).await?,
            (Verb::Reload, Some(actor)) => _ = reload_all(engine, actor).await?,
            (Verb::TestJob, Some(actor)) => {
                let given =
                    self.entries.lines().filter(|line| !line.trim().is_empty()).map(entry).collect::<Result<_, _>>();
                let offer = Offer {
                    bytes: self.document.clone().unwrap_or_default().into(),
                    charset: Some(Charset::UTF_8),
                    given: given.map_err(Error::invalid)?,
                    ..Offer::default()
                };
                let job = start_test_job(engine, actor, &self.parsed::<Name>()?, offer).await?;
                return Ok(Effect { leads_to: Some(format!("/jobs/{job}")), ..Effect::default() });
            }
            (Verb::Pause | Verb::Resume, Some(actor)) => {
                let service = Some(&*self.subject).filter(|name| !name.is_empty());
                set_paused(gateway, actor, service, self.verb == Verb::Pause).await?;
            }
        }
        Ok(Effect::default())
    }

    /// The one task that it is about, if it is.
    pub async fn task(&self, engine: &Engine) -> Result<Option<Task>> {
        let is_about_tasks = self.verb.words()[1] == "task";
        Ok(engine.gateway.store.get::<Task>(&self.subject).await?.filter(|_| is_about_tasks))
    }

    async fn on_tasks(&self, engine: &Engine, actor: Option<&Actor>, action: TaskAction) -> Result<Effect> {
        let report = act_on_tasks(&engine.gateway, actor, &self.selection()?, &action, self.force).await?;
        let (count, marked) = (Some(report.changed.len() + report.under_way.len()), report.marked);
        Ok(Effect { count, marked, passed_over: report.passed_over, objection: report.objection, leads_to: None })
    }

    async fn on_jobs(&self, engine: &Engine, actor: Option<&Actor>, action: JobAction) -> Result<Effect> {
        let report = act_on_jobs(engine, actor, &self.selection()?, action).await?;
        let leads_to = report.changed.first().filter(|_| !self.subject.is_empty()).map(|job| format!("/jobs/{job}"));
        Ok(Effect {
            count: Some(report.changed.len()),
            marked: 0,
            passed_over: report.passed_over,
            objection: report.objection,
            leads_to,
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
