//! What a later route can read of an earlier one.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::draft::JobDraft;
use super::tree;
use crate::delivery::{Detail, TaskView};
use crate::error::Result;
use crate::gateway::Gateway;
use crate::store::{RouteRun, RouteState};

/// `routes`, by number and by name. It is read from the store only as far as it is needed.
#[derive(Default)]
pub struct Results {
    by_key: BTreeMap<Value, Value>,
    read: usize,
}

impl Results {
    pub async fn value(&mut self, gateway: &Gateway, draft: &JobDraft<'_>, earlier: &[RouteRun]) -> Result<Value> {
        for run in &earlier[self.read..] {
            self.read += 1;
            let result = read(gateway, draft, run).await?;
            let keys = [Value::from(self.read), self.read.to_string().into()]
                .into_iter()
                .chain(run.name.as_deref().map(Value::from));
            self.by_key.extend(keys.map(|key| (key, result.clone())));
        }
        Ok(Value::from_pairs(self.by_key.clone()))
    }
}

async fn read(gateway: &Gateway, draft: &JobDraft<'_>, run: &RouteRun) -> Result<Value> {
    let (mut task, mut reply) = (None, Value::from(()));
    if let Some(id) = run.tasks.first().filter(|_| run.state != RouteState::Skipped) {
        let view = task.insert(TaskView::load(gateway, *id, Detail::Full).await?);
        reply = Serde(&view.reply).into();
    } else if let Some(body) = &run.reply {
        let bytes = draft.body(body).await?;
        reply = tree::read(&bytes, tree::guess_format(&bytes), None)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    } else if let Some(child) = run.child {
        let child = Some(draft.job(child).await?).filter(|child| child.parent.is_some());
        reply = Serde(child.as_ref().map(|child| &child.dictionary)).into();
    }
    Ok(context! {
        state => run.state.to_string(),
        error => run.remark.clone().filter(|_| run.state == RouteState::Error),
        status => run.status,
        fault => Serde(task.as_ref().map(|task| &task.fault)),
        rejections => Serde(task.as_ref().map_or(&[][..], |task| &task.rejections)),
        task => Serde(&task),
        reply,
    })
}
