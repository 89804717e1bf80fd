//! Submits the work, each piece under a key.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::{Method, RequestBuilder};
use tokio::sync::watch;

use super::caller::Caller;
use super::work::{Kind, Work, put_in_place};
use crate::support::documents::ean;
use crate::support::{Hub, Workspace, block_on};

const AT_ONCE: usize = 48;

pub struct BackOffice<'a> {
    caller: &'a Caller,
    workspace: &'a Workspace,
    hub: &'a Hub,
    allowed: watch::Sender<usize>,
}

impl<'a> BackOffice<'a> {
    pub fn new(caller: &'a Caller, workspace: &'a Workspace, hub: &'a Hub) -> Self {
        Self { caller, workspace, hub, allowed: watch::Sender::new(0) }
    }

    pub fn allow(&self, messages: usize) {
        self.allowed.send_replace(messages);
    }

    pub fn submit(&self, all: &[Work]) {
        block_on(stream::iter(all).for_each_concurrent(AT_ONCE, |work| self.submit_one(work)));
    }

    async fn submit_one(&self, work: &Work) {
        let (first, mut allowed) = (work.numbers.start, self.allowed.subscribe());
        let turn = tokio::time::timeout(Duration::from_secs(300), allowed.wait_for(|allowed| first < *allowed)).await;
        drop(turn.expect("the run has stalled"));
        self.hub.queue("LossResult", work.losses().map(ean));
        match work.kind {
            Kind::Task => self.post_each(work, "tasks").await,
            Kind::Job => self.post_each(work, "profiles/orders/jobs").await,
            Kind::Process => self.post_each(work, &format!("tasks?process=process-{first}")).await,
            Kind::File => put_in_place(self.workspace, &format!("in/{first}.xml"), &work.document(first)),
            Kind::Sheet => self.post_sheet(work, &format!("sheet-{first}")).await,
            Kind::CancelledSheet => {
                let name = format!("mistake-{first}.csv");
                self.post_sheet(work, &name).await;
                self.caller.post(&format!("tasks/cancel?search={name}")).await;
                let pending = format!("tasks/count?state=pending&search={name}");
                while self.caller.call(Method::GET, &pending, |request| request).await["count"] != 0 {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                // Only rows that were cancelled without a mark go again. So a wrong answer shows at the hub.
                self.post_sheet(work, &format!("again-{first}")).await;
            }
        }
    }

    async fn post_each(&self, work: &Work, path: &str) {
        for number in work.numbers.clone() {
            let fill = |request: RequestBuilder| request.header("Idempotency-Key", number).body(work.document(number));
            self.caller.call(Method::POST, path, fill).await;
        }
    }

    async fn post_sheet(&self, work: &Work, name: &str) {
        let fill = |request: RequestBuilder| request.header("Content-Type", "text/csv").body(work.sheet());
        self.caller.call(Method::POST, &format!("tasks?operation=MoveIn&source={name}&key={name}"), fill).await;
    }
}
