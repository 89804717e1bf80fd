//! Metrics for Prometheus. Counters are this gateway's; gauges are the store's, and so the same on every gateway.

use jiff::Timestamp;
use prometheus::{GaugeVec, Opts, TextEncoder};

use super::certificates::certificates;
use super::profile_view::ProfileView;
use super::service_view::{ServiceState, ServiceView};
use crate::error::{Error, Result};
use crate::model::{JobState, TaskState};
use crate::profiles::Engine;
use crate::store::{JobFilter, TaskFilter};

/// A gauge's name, help and label, and its value for each value of the label.
type Gauge = (&'static str, &'static str, Option<&'static str>, Vec<(String, u64)>);

pub async fn render_metrics(engine: &Engine) -> Result<String> {
    let gauges = gauges(engine).await?;
    let render = || {
        let registry = engine.gateway.meter.registry()?;
        for (name, help, label, values) in gauges {
            let gauge = GaugeVec::new(Opts::new(format!("edsn_{name}"), help), label.as_slice())?;
            for (of, value) in values {
                gauge.get_metric_with_label_values(label.map(|_| of).as_slice())?.set(value as f64);
            }
            registry.register(Box::new(gauge))?;
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    };
    render().map_err(std::io::Error::other).map_err(Error::io("write the metrics"))
}

async fn gauges(engine: &Engine) -> Result<Vec<Gauge>> {
    let (gateway, store) = (&engine.gateway, &engine.gateway.store);
    let (mut tasks, mut jobs) = (Vec::new(), Vec::new());
    for state in [TaskState::Pending, TaskState::Error] {
        tasks.push((
            state.to_string(),
            store.count_tasks(&TaskFilter { state: Some(state), ..TaskFilter::default() }).await?,
        ));
    }
    for state in [JobState::Queued, JobState::Suspended, JobState::Running, JobState::Error] {
        let filter = JobFilter { state: Some(state), unchecked: state == JobState::Error, ..JobFilter::default() };
        jobs.push((state.to_string(), store.count_jobs(&filter).await?));
    }
    let marked = store.count_tasks(&TaskFilter { marked: true, ..TaskFilter::default() }).await?;
    let age = store
        .oldest_pending()
        .await?
        .map_or(0, |since| Timestamp::now().duration_since(since).as_secs().unsigned_abs());
    let (services, profiles) = (ServiceView::all(gateway).await?, ProfileView::all(engine).await?);
    let in_state = |state| services.iter().map(|view| (view.service.clone(), (view.state == state).into())).collect();
    let of_profiles =
        |is: fn(&ProfileView) -> bool| profiles.iter().map(|view| (view.name.to_string(), is(view).into())).collect();
    let expiries = certificates(&gateway.config)
        .into_iter()
        .map(|(owner, identity)| (owner, identity.map_or(0, |identity| identity.not_after.as_second().unsigned_abs())));
    let one = |value| vec![(String::new(), value)];
    Ok(vec![
        ("tasks", "Unfinished tasks.", Some("state"), tasks),
        ("jobs", "Unfinished jobs, and failed ones that are not checked.", Some("state"), jobs),
        ("marked_tasks", "Possible duplicates and losses that are not checked.", None, one(marked)),
        ("oldest_pending_seconds", "The age of the oldest pending task.", None, one(age)),
        (
            "held_back_processes",
            "Processes with tasks behind one in error.",
            None,
            one(store.count_held_back_processes().await?),
        ),
        ("service_outage", "Whether the hub does not answer.", Some("service"), in_state(ServiceState::Outage)),
        (
            "service_held",
            "Whether a certificate or setting stops all sending.",
            Some("service"),
            in_state(ServiceState::Held),
        ),
        ("service_paused", "Whether an operator has paused it.", Some("service"), in_state(ServiceState::Paused)),
        ("profile_suspended", "Whether it is suspended.", Some("profile"), of_profiles(|view| view.suspended)),
        (
            "input_failing",
            "Whether its input has a problem.",
            Some("profile"),
            of_profiles(|view| view.input_problem.is_some()),
        ),
        (
            "certificate_expiry_timestamp_seconds",
            "When it expires; 0 if it cannot be read.",
            Some("owner"),
            expiries.collect(),
        ),
    ])
}
