//! What a later route can read of an earlier one.

use std::collections::BTreeMap;

use edsn_schemas::Charset;
use minijinja::value::Serde;
use minijinja::{Value, context};

use crate::error::Result;
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView};
use crate::model::{Job, RouteRun, RouteState};
use crate::profiles::expression::json;
use crate::profiles::{charset_of, tree};
use crate::queue::Effect;

/// `routes`, by number and by name. It is read from the store only as far as it is needed.
#[derive(Default)]
pub struct Results {
    by_key: BTreeMap<Value, Value>,
    read: usize,
}

impl Results {
    pub async fn value(&mut self, gateway: &Gateway, effects: &[Effect], earlier: &[RouteRun]) -> Result<Value> {
        for run in &earlier[self.read..] {
            self.read += 1;
            let result = read(gateway, effects, run).await?;
            let keys = [Value::from(self.read), self.read.to_string().into()]
                .into_iter()
                .chain(run.name.as_deref().map(Value::from));
            self.by_key.extend(keys.map(|key| (key, result.clone())));
        }
        Ok(Value::from_pairs(self.by_key.clone()))
    }
}

async fn read(gateway: &Gateway, effects: &[Effect], run: &RouteRun) -> Result<Value> {
    let (mut task, mut reply) = (None, None);
    if let Some(id) = run.tasks.first().filter(|_| run.state != RouteState::Skipped) {
        let view = task.insert(TaskView::load(gateway, *id, Detail::Full).await?);
        reply = view.reply.as_ref().map(|reply| Serde(reply).into());
    } else if let Some(body) = &run.reply {
        let bytes = match effects.first() {
            Some(Effect::Keep(fresh)) if fresh.id == *body => fresh.bytes.clone(),
            _ => gateway.store.body(body).await?,
        };
        reply = Some(answer(&bytes, run.reply_type.as_deref()));
    } else if let Some(child) = run.child {
        let child = gateway.store.get::<Job>(child).await?.filter(|child| child.parent.is_some());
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
    let is_binary = |named: mime::Mime| {
        let is_data = |name| named.subtype() == name || named.suffix() == Some(name);
        named.type_() != mime::TEXT
            && !(named.type_() == mime::APPLICATION && [mime::XML, mime::JSON].into_iter().any(is_data))
    };
    let charset = content_type.and_then(|name| charset_of(name).ok().flatten());
    let text = || Some(Value::from(&*edsn_schemas::decode_text(&Charset::apply(charset, bytes).ok()?).ok()?));
    let read = || tree::read(bytes, tree::guess_format(bytes), charset).ok().or_else(text);
    let read = if content_type.and_then(|name| name.parse().ok()).is_some_and(is_binary) { None } else { read() };
    read.unwrap_or_else(|| Value::from_bytes(bytes.into()))
}
