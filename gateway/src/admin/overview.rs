//! What needs an operator's attention, grouped by cause and with its remedy.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::certificates::certificates;
use super::job_view::JobView;
use super::profile_view::ProfileView;
use super::remedies::explain;
use super::service_view::{ServiceState, ServiceView};
use crate::config::{Config, Identity, RENEWAL_NOTICE};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{JobState, KnownHub, RouteState, counted, time};
use crate::profiles::Engine;
use crate::store::{ErrorGroup, JobFilter, Page, Store, TaskFilter};

const OVERDUE_AFTER: Duration = Duration::from_secs(24 * 3600);
const FAILED_JOBS_READ: usize = 50;
const NOTABLE_BACKLOG: Duration = Duration::from_secs(60);
const OLD_AFTER: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Serialize, ToSchema)]
pub struct Overview {
    /// The most urgent first.
    pub concerns: Vec<Concern>,
    pub services: Vec<ServiceView>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Concern {
    pub kind: ConcernKind,
    pub summary: String,
    pub remedy: String,
    /// Where it is listed, in the console and under `/v1`.
    pub link: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ConcernKind {
    Store,
    Halted,
    Errors,
    Service,
    Input,
    FailedJobs,
    Marks,
    Unanswered,
    HeldBack,
    OldPending,
    Certificate,
    Paused,
    Backlog,
}

impl Overview {
    pub async fn load(engine: &Engine) -> Result<Self> {
        let gateway = &engine.gateway;
        let errors = gateway.store.error_groups().await?;
        let mut overview = Self { concerns: Vec::new(), services: ServiceView::with_errors(gateway, &errors).await? };
        overview.add_store(gateway).await?;
        overview.add_failing_calls(&gateway.store).await?;
        overview.add_failed_calls(&gateway.store).await?;
        overview.add_unanswered(gateway).await?;
        overview.add_errors(&errors);
        overview.add_services();
        overview.add_schemas(gateway);
        overview.add_work(&gateway.store).await?;
        overview.add_certificates(&gateway.config);
        for profile in ProfileView::all(engine).await? {
            let (name, link) = (&profile.name, Some("/profiles".to_owned()));
            if let Some(problem) = profile.input_problem.or(profile.notice) {
                overview.add(ConcernKind::Input, format!("The profile {name} has a problem"), problem, link);
            } else if profile.suspended {
                let summary =
                    format!("The profile {name} is suspended, with {} queued", counted(profile.queued as usize, "job"));
                overview.add(ConcernKind::Paused, summary, "Unsuspend it to start its queue.", link);
            }
        }
        overview.concerns.sort_by_key(|concern| concern.kind);
        Ok(overview)
    }

    fn add(&mut self, kind: ConcernKind, summary: String, remedy: impl Into<String>, link: Option<String>) {
        self.concerns.push(Concern { kind, summary, remedy: remedy.into(), link });
    }

    async fn add_store(&mut self, Gateway { store, config, .. }: &Gateway) -> Result<()> {
        if let Some(failure) = store.failure_of_any() {
            self.add(ConcernKind::Store, "The store cannot be written, so no work is accepted".into(), failure, None);
        }
        let known = store.get::<KnownHub>(KnownHub::ID).await?.unwrap_or_default();
        if let Some(moved) = known.moves(|service| config.hub_address(service)).next() {
            let summary = "The hub's address has changed, so no work is accepted or sent".into();
            self.add(ConcernKind::Store, summary, Error::OtherHub(moved).to_string(), None);
        }
        Ok(())
    }

    async fn add_failing_calls(&mut self, store: &Store) -> Result<()> {
        let filter = JobFilter { failing: true, ..JobFilter::default() };
        let Some(oldest) = store.jobs(&filter, &Page::first(1)).await?.pop() else { return Ok(()) };
        let (jobs, oldest) =
            (counted(store.count_jobs(&filter).await? as usize, "job"), JobView::of(store, oldest).await?);
        let cause =
            oldest.routes.into_iter().find(|route| route.state == RouteState::Running).and_then(|route| route.error);
        self.add(
            ConcernKind::FailedJobs,
            format!("A call keeps failing for {jobs}"),
            format!(
                "In {}: {}. Mend that server; the calls are tried until `retry_for` is over.",
                oldest.profile,
                cause.unwrap_or_default()
            ),
            Some("/jobs?failing=true".into()),
        );
        Ok(())
    }

    /// A server that refuses, as for a wrong password, fails every job alike. So the latest cause of each route is shown.
    async fn add_failed_calls(&mut self, store: &Store) -> Result<()> {
        let filter = JobFilter { route_state: Some(RouteState::Error), unchecked: true, ..JobFilter::default() };
        let mut causes = BTreeMap::new();
        for job in store.jobs(&filter, &Page { newest_first: true, ..Page::first(FAILED_JOBS_READ) }).await? {
            for (run, position) in job.routes.into_iter().zip(1..) {
                if let Some(cause) = run.remark.filter(|_| run.state == RouteState::Error && run.kind.acts_outside()) {
                    causes.entry((job.profile.clone(), position)).or_insert((run.label, cause));
                }
            }
        }
        for ((profile, position), (label, cause)) in causes {
            self.add(
                ConcernKind::FailedJobs,
                format!("Route {position} ({label}) of {profile} has failed"),
                format!("Mend this, and then retry its jobs: {cause}"),
                Some(format!("/jobs?profile={profile}&route_state=error&unchecked=true")),
            );
        }
        Ok(())
    }

    async fn add_unanswered(&mut self, Gateway { store, config, .. }: &Gateway) -> Result<()> {
        let patience = config.retention.map_or(OVERDUE_AFTER, |kept| kept.finished.min(OVERDUE_AFTER));
        let count = store.count_unanswered_before(Timestamp::now().checked_sub(patience).unwrap_or_default()).await?;
        if count == 0 {
            return Ok(());
        }
        let oldest = store.unanswered(&TaskFilter::default(), &Page::first(count.min(3) as usize)).await?;
        let eans: Vec<_> = oldest.into_iter().filter_map(|item| item.subject.ean).collect();
        let (connections, patience) = (counted(count as usize, "connection"), humantime::format_duration(patience));
        let more = if count > 3 { " and more" } else { "" };
        self.add(
            ConcernKind::Unanswered,
            format!("{connections} overdue, unanswered after {patience}: {}{more}", eans.join(", ")),
            "See that a profile polls for the results. Ask again for P4's, or accept the gap by marking the task as checked.",
            Some("/tasks?unanswered=true".into()),
        );
        Ok(())
    }

    fn add_errors(&mut self, groups: &[ErrorGroup]) {
        let mut by_cause: BTreeMap<_, u64> = BTreeMap::new();
        groups.iter().for_each(|group| *by_cause.entry((group.cause, group.fault)).or_default() += group.count);
        for ((cause, fault), count) in by_cause {
            let filter = fault.map(|code| format!("&fault={code}")).or(cause.map(|cause| format!("&cause={cause}")));
            let (what, remedy) = explain(cause, fault);
            let link = format!("/tasks?state=error{}", filter.unwrap_or_default());
            self.add(
                ConcernKind::Errors,
                format!("{} in error: {what}", counted(count as usize, "task")),
                remedy,
                Some(link),
            );
        }
    }

    fn add_services(&mut self) {
        let mut troubled: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let is_notable = |view: &&ServiceView| match view.state {
            ServiceState::Open => view.done_at > Some(time::after(Timestamp::now(), NOTABLE_BACKLOG)),
            ServiceState::Closed => view.waiting > 0,
            _ => true,
        };
        for view in self.services.iter().filter(is_notable) {
            let is_halt = view.pause.as_ref().is_some_and(|pause| pause.service.is_none());
            troubled.entry((view.state, is_halt, view.detail.clone())).or_default().push(view.service.clone());
        }
        for ((state, is_halt, detail), names) in troubled {
            let views = || self.services.iter().filter(|view| names.contains(&view.service));
            let (waiting, done_at): (u64, _) =
                (views().map(|view| view.waiting).sum(), views().flat_map(|view| view.done_at).max());
            let is_timed = views().all(|view| view.pause.as_ref().is_some_and(|pause| pause.until.is_some()));
            let (names, detail) = (names.join(", "), detail.map(|detail| detail + ". ").unwrap_or_default());
            let (kind, summary, remedy) = match state {
                _ if is_halt && is_timed => {
                    (ConcernKind::Halted, "Everything is paused".into(), "It resumes by itself.")
                }
                ServiceState::Paused if is_timed => {
                    (ConcernKind::Paused, format!("Paused: {names}"), "It resumes by itself.")
                }
                _ if is_halt => {
                    (ConcernKind::Halted, "Everything is paused".into(), "No task or job moves until you resume.")
                }
                ServiceState::Paused => {
                    (ConcernKind::Paused, format!("Paused: {names}"), "Tasks wait until you resume.")
                }
                ServiceState::Held => {
                    (ConcernKind::Service, format!("Nothing is sent to {names}"), "It resumes once that is mended.")
                }
                ServiceState::Closed => (ConcernKind::Backlog, format!("Closed: {names}"), "It resumes by itself."),
                ServiceState::Limited => {
                    (ConcernKind::Backlog, format!("A backlog for {names}"), "New work takes turns with it.")
                }
                ServiceState::Open => (
                    ConcernKind::Backlog,
                    format!("A backlog for {names}"),
                    "It goes as fast as `concurrency` and the hub allow.",
                ),
                ServiceState::Outage => {
                    (ConcernKind::Service, format!("An outage of {names}"), "It resumes when the hub answers.")
                }
            };
            let done = done_at.map(|end| format!("; done at about {}", time::display(end))).unwrap_or_default();
            let summary = format!("{summary}, with {} waiting{done}", counted(waiting as usize, "task"));
            self.add(kind, summary, detail + remedy, Some("/services".into()));
        }
    }

    fn add_schemas(&mut self, Gateway { config, catalogue, .. }: &Gateway) {
        // Asking compiles every service, and the bundled ones cannot fail.
        for error in config.schemas.iter().flat_map(|_| catalogue.services()).filter_map(|service| service.err()) {
            let remedy = format!("Mend this, and then restart: {error}");
            self.add(ConcernKind::Service, "A WSDL does not load, so its requests are refused".into(), remedy, None);
        }
    }

    async fn add_work(&mut self, store: &Store) -> Result<()> {
        let marked = TaskFilter { marked: true, ..TaskFilter::default() };
        let failed = JobFilter { state: Some(JobState::Error), unchecked: true, ..JobFilter::default() };
        let partly =
            JobFilter { state: Some(JobState::Success), route_state: Some(RouteState::Error), ..failed.clone() };
        let old = Timestamp::now().checked_sub(OLD_AFTER).unwrap_or_default();
        let has_loss = store.tasks(&marked, &Page::first(200)).await?.iter().any(|task| task.possible_loss);
        let marks = match has_loss {
            false => {
                ["marked as a possible duplicate", "Check at the hub what took effect, and then mark each as checked."]
            }
            true => [
                "marked as a possible duplicate or loss",
                "Ask again for P4's unanswered connections, check the rest at the hub, and then mark each as checked.",
            ],
        };
        for (kind, count, noun, [what, remedy], link) in [
            (ConcernKind::Marks, store.count_tasks(&marked).await?, "task", marks, "/tasks?marked=true"),
            (
                ConcernKind::FailedJobs,
                store.count_jobs(&failed).await?,
                "job",
                ["failed", "Retry or restart each, or accept its failure by marking it as checked."],
                "/jobs?state=error&unchecked=true",
            ),
            (
                ConcernKind::FailedJobs,
                store.count_jobs(&partly).await?,
                "job",
                ["succeeded with a failed route", "Retry each, or mark it as checked."],
                "/jobs?state=success&route_state=error&unchecked=true",
            ),
            (
                ConcernKind::HeldBack,
                store.count_held_back_processes().await?,
                "process",
                ["held back by a task in error", "Retry or cancel that task, and the later ones follow."],
                "/processes?held=true",
            ),
            (
                ConcernKind::OldPending,
                store.count_pending_before(old).await?,
                "task",
                ["pending for over 15 minutes", "Each says why it waits. Retrying makes it due now."],
                "/tasks?state=pending",
            ),
        ] {
            if count > 0 {
                self.add(kind, format!("{} {what}", counted(count as usize, noun)), remedy, Some(link.into()));
            }
        }
        Ok(())
    }

    fn add_certificates(&mut self, config: &Config) {
        for (owner, identity) in certificates(config) {
            let (what, remedy) = match identity {
                Err(error) => ("cannot be used".to_owned(), error.to_string()),
                Ok(identity) if identity.not_after > time::after(Timestamp::now(), RENEWAL_NOTICE) => continue,
                Ok(Identity { not_after, file, .. }) => (
                    format!(
                        "{} on {}",
                        if not_after < Timestamp::now() { "expired" } else { "expires" },
                        not_after.strftime("%F")
                    ),
                    format!("Replace {} with the renewed one. No restart is needed.", file.display()),
                ),
            };
            self.add(ConcernKind::Certificate, format!("The certificate of {owner} {what}"), remedy, None);
        }
    }
}
