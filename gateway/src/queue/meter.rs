//! Counts this process's attempts: for Prometheus, and by the minute for the console's chart.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};

use super::writer::Writer;
use crate::model::{Attempt, Attempts, NodeId, OutcomeKind, Target, Task, Traffic};
use crate::store::Record;

pub struct Meter {
    attempts: IntCounterVec,
    faults: IntCounterVec,
    seconds: HistogramVec,
    unsaved: Mutex<BTreeMap<(i64, String), Attempts>>,
}

impl Meter {
    pub fn count(&self, task: &Task, attempt: &Attempt) {
        let Some(end) = attempt.end.as_ref().filter(|_| task.lane.target == Target::Live) else { return };
        let service = task.lane.service.as_str();
        self.attempts.with_label_values(&[task.lane.party.as_str(), service, end.outcome.into()]).inc();
        self.seconds.with_label_values(&[service]).observe(end.at.duration_since(attempt.started_at).as_secs_f64());
        if let Some(code) = task.fault().and_then(|fault| fault.code) {
            self.faults.with_label_values(&[service, &code.to_string()]).inc();
        }
        let mut unsaved = self.unsaved.lock();
        let counts = unsaved.entry((end.at.as_second() / 60, service.to_owned())).or_default();
        *match end.outcome {
            OutcomeKind::Reply => &mut counts.answered,
            OutcomeKind::Rejection => &mut counts.rejected,
            OutcomeKind::Fault => &mut counts.faults,
            _ => &mut counts.failed,
        } += 1;
    }

    /// A failure leaves only a dent in a chart, and others report the store's trouble.
    pub async fn save(&self, writer: &Writer, node: NodeId) {
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        for ((minute, service), counts) in unsaved {
            let empty = Traffic { minute, node, services: BTreeMap::new() };
            let id = empty.id();
            let add = move |traffic: &mut Option<Traffic>, _| {
                traffic.get_or_insert(empty.clone()).services.entry(service.clone()).or_default().add(counts);
                Ok(())
            };
            _ = writer.change(id, add).await;
        }
    }

    pub fn registry(&self) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        registry.register(Box::new(self.attempts.clone()))?;
        registry.register(Box::new(self.faults.clone()))?;
        registry.register(Box::new(self.seconds.clone())).map(|()| registry)
    }
}

impl Default for Meter {
    fn default() -> Self {
        let counter =
            |name, help, labels| IntCounterVec::new(Opts::new(name, help), labels).expect("its names are valid");
        let buckets = vec![0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 15., 60., 120.];
        let seconds = HistogramOpts::new("edsn_attempt_seconds", "How long attempts took.").buckets(buckets);
        Self {
            attempts: counter(
                "edsn_attempts_total",
                "Attempts that this gateway ended.",
                &["party", "service", "outcome"][..],
            ),
            faults: counter("edsn_faults_total", "SOAP faults that this gateway got.", &["service", "code"]),
            seconds: HistogramVec::new(seconds, &["service"]).expect("its names are valid"),
            unsaved: Mutex::default(),
        }
    }
}
