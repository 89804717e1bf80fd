//! Runs one job on the real engine, with a store and a simulator of its own. Nothing outside is touched.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::Catalogue;
use edsn_simulator::Script;
use jiff::Timestamp;

use super::job_view::JobView;
use crate::config::{Config, Location};
use crate::connectors::CONNECTORS;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::hub::deliver;
use crate::jobs::run_jobs;
use crate::model::{Format, Job, JobId, JobState, Name, Polled, ProcessId, TaskId};
use crate::profiles::{Answer, Engine, Offer, Rehearsal, Sent, tree};
use crate::store::{JobFilter, Page, Scope};

const LONGEST_RUN: Duration = Duration::from_secs(600);
const LONGEST_OUTAGE: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_millis(5);

pub struct Trial {
    pub profile: Name,
    pub offer: Offer,
    pub now: Timestamp,
    pub script: Script,
    pub answers: BTreeMap<String, Vec<Answer>>,
    pub silent: Vec<String>,
}

pub struct Rehearsed {
    pub job: JobView,
    /// For each route.
    pub sent: Vec<Vec<Sent>>,
}

pub async fn rehearse(mut config: Config, catalogue: Arc<Catalogue>, trial: Trial) -> Result<Rehearsed> {
    let Trial { profile, offer, now, script, answers, silent } = trial;
    let folder = tempfile::tempdir().map_err(Error::io("make a temporary store"))?;
    config.store = Location::File(folder.path().join("rehearsal.db"));
    (config.simulation, config.rehearsal) = (Some(script.with_outages_of(LONGEST_OUTAGE)), Some(now));
    let silent =
        silent.iter().map(|name| Ok(catalogue.operation(name, None)?.name().to_owned())).collect::<Result<_>>()?;
    let (gateway, answered) = (Gateway::open(config, catalogue).await?, Vec::from_iter(answers.keys().cloned()));
    let engine = Engine::rehearsing(gateway.clone(), CONNECTORS, Some(Rehearsal::new(now, answers, silent)));
    engine.reload().await?;
    require_routes(&engine, &answered).await?;
    let id = start(&engine, &profile, offer).await?;
    let node = deliver(&gateway, Scope::Everything, false).await?;
    run_jobs(&engine, &node);
    let ran = tokio::time::timeout(LONGEST_RUN, skip_waits(&engine)).await;
    node.stop(async {}).await;
    ran.map_err(|_| Error::invalid("the job has not ended in 10 minutes; give it less input or a shorter script"))??;
    let job = JobView::load(&gateway.store, id).await?;
    let sent =
        engine.rehearsal.iter().flat_map(|rehearsal| (0..job.routes.len()).map(|route| rehearsal.sent_by(id, route)));
    Ok(Rehearsed { sent: sent.collect(), job })
}

/// An answer for a misspelt route would leave the real one answered with 200.
async fn require_routes(engine: &Engine, names: &[String]) -> Result<()> {
    let mut known = Vec::new();
    for version in engine.gateway.store.profiles().await?.iter().flat_map(|status| &status.version) {
        let profile = engine.profile(version).await?;
        let outside = profile.routes.iter().zip(1..).filter(|(route, _)| route.kind.acts_outside());
        known.extend(outside.flat_map(|(route, position)| route.answered_as(position)));
    }
    match names.iter().find(|name| !known.contains(name)) {
        Some(name) => {
            Err(Error::invalid(format!("answers: no route that calls is named {name}; use its name or number")))
        }
        None => Ok(()),
    }
}

/// XML for a profile that polls is taken for an item of a page.
async fn start(engine: &Engine, name: &Name, mut offer: Offer) -> Result<JobId> {
    let profile = engine.destination(name).await?.profile;
    offer.polled =
        profile.poll.as_ref().filter(|_| tree::guess_format(&offer.bytes) == Format::Xml).map(|(poll, party)| Polled {
            task: TaskId::generate(),
            party: party.clone(),
            service: poll.service().to_owned(),
            operation: poll.name().to_owned(),
            process: ProcessId::generate(),
            is_of_batch: false,
        });
    engine.set_active(name, true).await?;
    let started = engine.start_job(name, &offer).await;
    Ok(started.map_err(|error| offer.source.iter().fold(error, |error, file| error.in_file(file)))?.job)
}

/// Whenever nothing moves, the clock goes to the first deadline.
async fn skip_waits(engine: &Engine) -> Result<()> {
    let (gateway, running) = (&engine.gateway, JobFilter { state: Some(JobState::Running), ..JobFilter::default() });
    loop {
        while gateway.has_moving_work().await? {
            tokio::time::sleep(PAUSE).await;
        }
        let mut waiting = gateway.store.jobs(&running, &Page::first(1000)).await?;
        waiting.retain(Job::may_await);
        let open = waiting.iter().flat_map(|job| &job.routes).filter(|route| route.is_open());
        let Some(until) = open.filter_map(|route| Some(route.awaits.as_ref()?.1)).min() else { return Ok(()) };
        engine.rehearsal.iter().for_each(|rehearsal| rehearsal.skip_to(until));
        for Job { id, .. } in waiting {
            gateway
                .writer
                .change(id, |job: &mut Option<Job>, _| {
                    job.iter_mut().for_each(|job| job.woken = true);
                    Ok(())
                })
                .await?;
        }
    }
}
