//! Judges from the hub's ledger and the webhook. The gateway is asked only for its marks.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use edsn_simulator::Effect;
use wiremock::{Request, ResponseTemplate};

use super::work::{Kind, Work, number_of};
use crate::support::{Hub, Mock, Workspace};

/// Work that makes no progress for this long counts as lost.
const PATIENCE: Duration = Duration::from_secs(60);

/// Follows the ledger and the webhook, which have too much to keep.
pub struct Witness<'a> {
    hub: &'a Hub,
    webhook: Mock,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    requests: u64,
    /// For each message, the places in the ledger where it took effect.
    effects: Vec<Vec<u64>>,
    arrived: usize,
    /// For each number, the jobs that have reported it.
    orders: HashMap<usize, HashSet<String>>,
    items: HashMap<usize, HashSet<String>>,
}

/// For each marked message, whether it was cancelled.
type Marks = HashMap<usize, bool>;

pub struct Verdict {
    requests: u64,
    marked: usize,
    doubled_with_mark: usize,
    items: usize,
    /// Each kind of failure, with the messages that it befell.
    failed: [(&'static str, Vec<usize>); 5],
}

impl<'a> Witness<'a> {
    pub fn start(hub: &'a Hub, messages: usize) -> Self {
        let seen = Arc::new(Mutex::new(Seen { effects: vec![Vec::new(); messages], ..Seen::default() }));
        let noting = seen.clone();
        let webhook = Mock::unrecorded(move |call: &Request| {
            let (words, mut seen) =
                (Vec::from_iter(str::from_utf8(&call.body).unwrap().split(' ')), noting.lock().unwrap());
            let jobs = if words[0] == "item" { &mut seen.items } else { &mut seen.orders };
            jobs.entry(number_of(words[2])).or_default().insert(words[1].to_owned());
            ResponseTemplate::new(200)
        });
        Self { hub, webhook, seen }
    }

    pub fn webhook_url(&self) -> String {
        self.webhook.url()
    }

    pub fn wait_for_effects(&self, count: usize) {
        self.wait(Duration::from_millis(50), |seen| seen.arrived >= count);
    }

    pub fn wait_for_the_end(&self, work: &[Work], workspace: &Workspace) {
        let (jobs, items) =
            (work.iter().filter(|work| work.is_job()).count(), work.iter().flat_map(Work::losses).count());
        self.wait(Duration::from_millis(200), |seen| seen.orders.len() >= jobs && seen.items.len() >= items);
        let marks = marks(workspace);
        self.wait(Duration::from_millis(200), |seen| seen.lost(&marks).is_empty());
    }

    pub fn verdict(&self, work: &[Work], workspace: &Workspace) -> Verdict {
        // What is still pending could yet take effect a second time.
        workspace.gateway("run --wait 1m").run_long();
        self.follow_ledger();
        let (marks, seen) = (marks(workspace), self.seen.lock().unwrap());
        let doubled = (0..seen.effects.len()).filter(|number| seen.effects[*number].len() > 1);
        let (with_mark, unmarked): (Vec<_>, _) = doubled.partition(|number| marks.contains_key(number));
        let followers =
            work.iter().filter(|work| work.kind == Kind::Process).flat_map(|one| one.numbers.clone().skip(1));
        let early = followers.filter(|number| seen.effects[*number].first() < seen.effects[number - 1].first());
        let is_not_one = |jobs: Option<&HashSet<String>>| jobs.map(HashSet::len) != Some(1);
        let orders = work.iter().filter(|work| work.is_job()).map(|work| work.numbers.start);
        let items = work.iter().flat_map(Work::losses).filter(|number| is_not_one(seen.items.get(number)));
        Verdict {
            requests: seen.requests,
            marked: marks.len(),
            doubled_with_mark: with_mark.len(),
            items: seen.items.len(),
            failed: [
                ("lost", seen.lost(&marks)),
                ("took effect twice, unmarked", unmarked),
                ("out of order", early.collect()),
                ("without exactly one finished job", orders.filter(|one| is_not_one(seen.orders.get(one))).collect()),
                ("polled, without exactly one job", items.collect()),
            ],
        }
    }

    /// For as long as something happens.
    fn wait(&self, interval: Duration, is_done: impl Fn(&Seen) -> bool) {
        let (mut reached, mut rose) = (0, Instant::now());
        while rose.elapsed() < PATIENCE {
            self.follow_ledger();
            let seen = self.seen.lock().unwrap();
            let progress = seen.arrived + seen.orders.len() + seen.items.len();
            if is_done(&seen) {
                return;
            } else if progress > reached {
                (reached, rose) = (progress, Instant::now());
            }
            drop(seen);
            std::thread::sleep(interval);
        }
    }

    fn follow_ledger(&self) {
        let seen = &mut *self.seen.lock().unwrap();
        for entry in self.hub.requests_after(seen.requests) {
            seen.requests += 1;
            if entry.effect == Effect::TookEffect && entry.operation.as_deref() == Some("MoveIn") {
                let (_, ean) = str::from_utf8(&entry.request).unwrap().split_once("<EANID>").unwrap();
                let effects = &mut seen.effects[number_of(ean)];
                seen.arrived += usize::from(effects.is_empty());
                effects.push(seen.requests);
            }
        }
    }
}

impl Seen {
    /// One that was cancelled while in doubt may or may not have arrived.
    fn lost(&self, marks: &Marks) -> Vec<usize> {
        let is_lost = |number: &usize| self.effects[*number].is_empty() && marks.get(number) != Some(&true);
        (0..self.effects.len()).filter(is_lost).collect()
    }
}

impl Verdict {
    pub fn failures(&self) -> Vec<String> {
        let failed = self.failed.iter().filter(|(_, numbers)| !numbers.is_empty());
        failed.map(|(kind, numbers)| format!("{kind}: {:?}", &numbers[..numbers.len().min(20)])).collect()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { requests, marked, doubled_with_mark, items, failed } = self;
        write!(formatter, "{requests} requests; {items} items; {marked} marked, of which {doubled_with_mark} doubled")?;
        failed.iter().try_for_each(|(kind, numbers)| write!(formatter, "; {} {kind}", numbers.len()))
    }
}

fn marks(workspace: &Workspace) -> Marks {
    let marked = workspace.gateway("tasks list --marked --service MoveIn --json").run_long().exits(0).tasks();
    marked.iter().map(|task| (number_of(&task.text("ean")), task["state"] == "cancelled")).collect()
}
