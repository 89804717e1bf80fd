//! The actions that the console offers.

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::visit::Visit;
use crate::model::Role;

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
    Erase,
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
            Self::CheckTasks => [
                "Mark as checked",
                "task",
                "This says that you have found out what took effect. Without a mark, it gives up on unanswered connections.",
            ],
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
            Self::Erase => [
                "Erase",
                "",
                "Its messages, jobs and search entries are removed for good. Only digests stay, against a double send.",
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
            Self::Resume => {
                ["Resume", "", "What has waited is sent now. A service that was paused separately stays so."]
            }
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
