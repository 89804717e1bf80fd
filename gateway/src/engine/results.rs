//! What a later route can read of an earlier one.

use std::collections::BTreeMap;

use edsn_schemas::Charset;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::draft::JobDraft;
use super::expression::json;
use super::intake::charset_of;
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
    let (mut task, mut reply) = (None, None);
    if let Some(id) = run.tasks.first().filter(|_| run.state != RouteState::Skipped) {
        let view = task.insert(TaskView::load(gateway, *id, Detail::Full).await?);
        reply = view.reply.as_ref().map(|reply| Serde(reply).into());
    } else if let Some(body) = &run.reply {
        reply = Some(answer(&draft.body(body).await?, run.reply_type.as_deref()));
    } else if let Some(child) = run.child {
        let child = Some(draft.job(child).await?).filter(|child| child.parent.is_some());
        reply = child.map(|child| {
            let entries = child.dictionary.iter();
            Value::from_pairs(
                entries.map(|(name, value)| (name.as_str(), json::restored(name, value, &child.decimals))),
            )
        });
    }
    Ok(context! {
        state => run.state.to_string(),
        error => run.remark.clone().filter(|_| run.state == RouteState::Error),
        status => run.status,
        fault => Serde(task.as_ref().map(|task| &task.fault)),
        rejections => Serde(task.as_ref().map_or(&[][..], |task| &task.rejections)),
        task => Serde(&task),
        reply => reply.unwrap_or_default(),
    })
}

/// A tree if it is XML or JSON, text if it is that, and otherwise the bytes as they came.
fn answer(bytes: &[u8], content_type: Option<&str>) -> Value {
    let charset = content_type.and_then(|name| charset_of(name).ok().flatten());
    let text = || Some(Value::from(str::from_utf8(&Charset::apply(charset, bytes).ok()?).ok()?));
    tree::read(bytes, tree::guess_format(bytes), charset)
        .ok()
        .or_else(text)
        .unwrap_or_else(|| Value::from_bytes(bytes.into()))
}
