//! Stands in for the outside, and for the clock, while a profile is tried out.

use std::collections::{BTreeMap, HashMap};

use http::StatusCode;
use indexmap::IndexMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;

use super::connector::{Call, Failure, Receipt};
use super::content::Payload;
use crate::model::{ItemKey, JobId};

/// A job, its route's index and that route's item.
type Sender = (JobId, usize, Option<ItemKey>);

pub struct Rehearsal {
    now: Mutex<Timestamp>,
    /// By a route's name or number: one for each call, and the last for all later ones.
    answers: BTreeMap<String, Vec<Answer>>,
    calls: Mutex<HashMap<String, usize>>,
    first_items: Mutex<HashMap<String, ItemKey>>,
    /// The polls that bring nothing.
    pub silent: Vec<String>,
    sent: Mutex<IndexMap<Sender, Sent>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    status: Option<u16>,
    #[serde(default)]
    body: String,
}

/// What a route, or one of its items, would have sent.
#[derive(Clone)]
pub struct Sent {
    pub address: Option<String>,
    pub header: Option<String>,
    pub appends: bool,
    pub payload: Payload,
}

impl Answer {
    pub fn is_possible(&self) -> bool {
        self.status.is_none_or(|status| (200..600).contains(&status))
    }
}

impl Rehearsal {
    pub fn new(now: Timestamp, answers: BTreeMap<String, Vec<Answer>>, silent: Vec<String>) -> Self {
        Self {
            now: now.into(),
            answers,
            calls: Mutex::default(),
            first_items: Mutex::default(),
            silent,
            sent: Mutex::default(),
        }
    }

    /// It stands still, except when a wait is skipped.
    pub fn now(&self) -> Timestamp {
        *self.now.lock()
    }

    pub fn skip_to(&self, time: Timestamp) {
        let mut now = self.now.lock();
        *now = time.max(*now);
    }

    /// A later try takes the place of an earlier one.
    pub fn note(&self, job: JobId, route: usize, item: Option<&ItemKey>, sent: Sent) {
        self.sent.lock().insert((job, route, item.cloned()), sent);
    }

    /// Whether another item was the first at this address.
    pub fn is_taken(&self, address: &str, item: &ItemKey) -> bool {
        self.first_items.lock().entry(address.to_owned()).or_insert(item.clone()) != item
    }

    pub fn sent_by(&self, job: JobId, route: usize) -> Vec<Sent> {
        let all = self.sent.lock();
        all.iter().filter(|((own, index, _), _)| (*own, *index) == (job, route)).map(|(_, sent)| sent.clone()).collect()
    }

    /// For a route that goes by these names.
    pub fn answer(&self, names: &[String], server: &str, call: &Call) -> Receipt {
        let answer = names.iter().find_map(|name| {
            let (answers, mut calls) = (self.answers.get(name)?, self.calls.lock());
            let earlier = *calls.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            answers.get(earlier).or(answers.last()).cloned()
        });
        let Answer { status, body } = answer.unwrap_or_default();
        let code = StatusCode::from_u16(status.unwrap_or(200)).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Receipt {
            failure: Failure::of_status(server, code, call.is_in_doubt, None),
            status: server.starts_with("http").then_some(code.as_u16()),
            is_in_doubt: code.is_server_error(),
            reply: (!body.is_empty()).then(|| body.into()),
            ..Receipt::default()
        }
    }
}
