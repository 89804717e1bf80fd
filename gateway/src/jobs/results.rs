//! What a later route can read of an earlier one.

use std::collections::BTreeMap;
use std::sync::Arc;

use edsn_schemas::Charset;
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object, Serde};

use super::outcomes::{ItemOutcome, outcomes};
use super::results_sheet;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView};
use crate::model::{Job, RouteKind, RouteRun, RouteState, TaskId};
use crate::profiles::expression::{RoutesUse, json};
use crate::profiles::{ItemResult, charset_of, tree};
use crate::queue::Effect;

/// `routes`, by number and by name. It is read from the store only as far as it is needed.
#[derive(Default)]
pub struct Results {
    by_key: BTreeMap<Value, Value>,
    read: usize,
}

#[derive(Debug)]
struct RouteResult {
    fields: IndexMap<&'static str, Value>,
    items: Value,
    /// Whether those are part of the whole. For a route without items they would only repeat it.
    lists_items: bool,
    sheet: Value,
}

impl Object for RouteResult {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "items" => Some(self.items.clone()),
            "sheet" => Some(self.sheet.clone()),
            field => self.fields.get(field).cloned(),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let items = self.lists_items.then_some((&"items", &self.items));
        ItemResult::pairs(self.fields.iter().chain(items))
    }
}

struct Reader<'a> {
    gateway: &'a Gateway,
    effects: &'a [Effect],
    /// The last task, with its view and its reply. The rows that it holds share those.
    last: Option<(TaskId, Value, Value)>,
}

impl Results {
    /// For the route with this index.
    pub async fn value(
        &mut self,
        gateway: &Gateway,
        job: &Job,
        index: usize,
        effects: &[Effect],
        needed: RoutesUse,
    ) -> Result<Value> {
        for run in &job.routes[self.read..index] {
            let mut outcomes = outcomes(&gateway.store, job.id, self.read, run).await?;
            outcomes.retain(|_| run.state != RouteState::Skipped || run.kind == RouteKind::Edsn);
            let mut result =
                Reader { gateway, effects, last: None }.route(run, &outcomes, needed == RoutesUse::Items).await?;
            if needed >= RoutesUse::Sheet && run.kind == RouteKind::Edsn {
                result.sheet = results_sheet::of_route(&gateway.store, &outcomes).await?.into();
            }
            let result = Value::from_object(result);
            self.read += 1;
            let keys = [Value::from(self.read), self.read.to_string().into()]
                .into_iter()
                .chain(run.name.as_deref().map(Value::from));
            self.by_key.extend(keys.map(|key| (key, result.clone())));
        }
        Ok(Value::from_pairs(self.by_key.clone()))
    }
}

impl Reader<'_> {
    async fn route(&mut self, run: &RouteRun, outcomes: &[ItemOutcome], with_items: bool) -> Result<RouteResult> {
        let mut items = Vec::new();
        for outcome in outcomes.iter().filter(|_| with_items || outcomes.len() == 1) {
            items.push(Value::from_object(self.item(outcome).await?));
        }
        let single = |field, otherwise| match (outcomes.len(), items.first()) {
            (0, _) => Ok(otherwise),
            (1, Some(only)) => only.get_attr(field),
            _ => Ok(Value::UNDEFINED),
        };
        // The rows of one request share its rejections.
        let distinct =
            || outcomes.iter().filter(|one| one.request.as_ref().is_none_or(|request| request.place <= Some(1)));
        let fields = [
            ("state", run.state.to_string().into()),
            ("error", run.remark.clone().filter(|_| run.state == RouteState::Error).into()),
            ("status", single("status", ().into()).unwrap_or_default()),
            ("fault", Serde(outcomes.iter().find_map(|one| one.request.as_ref()?.fault.as_ref())).into()),
            ("rejections", Serde(Vec::from_iter(distinct().flat_map(ItemOutcome::rejections))).into()),
            ("task", single("task", ().into()).unwrap_or_default()),
            ("reply", single("reply", Value::UNDEFINED).unwrap_or_default()),
        ];
        Ok(RouteResult {
            sheet: Value::UNDEFINED,
            fields: fields.into(),
            items: items.into(),
            lists_items: run.items.is_some(),
        })
    }

    async fn item(&mut self, outcome: &ItemOutcome) -> Result<ItemResult> {
        let (task, mut reply) = match outcome.task() {
            Some(id) => self.task(id, outcome.request.as_ref().is_some_and(|request| request.place.is_some())).await?,
            None => (().into(), Value::UNDEFINED),
        };
        if let Some(run) = &outcome.run {
            reply = self.reply(run).await?.unwrap_or_default();
        }
        let fields = [
            ("item", outcome.record.value.clone()),
            ("state", outcome.state.to_string().into()),
            ("error", outcome.error().into()),
            ("reply", reply),
            ("task", task),
            ("rejections", Serde(outcome.rejections()).into()),
            ("status", outcome.run.as_ref().and_then(|run| run.status).into()),
        ];
        Ok(ItemResult { key: outcome.record.key.clone(), fields: fields.into() })
    }

    async fn task(&mut self, id: TaskId, is_of_row: bool) -> Result<(Value, Value)> {
        if let Some((_, view, reply)) = self.last.as_ref().filter(|(last, ..)| *last == id) {
            return Ok((view.clone(), reply.clone()));
        }
        let mut view = TaskView::load(self.gateway, id, Detail::Full).await?;
        // Each of a thousand rows would otherwise list all the others.
        if is_of_row && view.rows.len() > 1 {
            view.rows.clear();
        }
        let reply = view.reply.clone().map(tree::of_named).unwrap_or_default();
        let (_, view, reply) = self.last.insert((id, Serde(&view).into(), reply));
        Ok((view.clone(), reply.clone()))
    }

    async fn reply(&self, run: &RouteRun) -> Result<Option<Value>> {
        let store = &self.gateway.store;
        if let Some(body) = &run.reply {
            let bytes = match self.effects.first() {
                Some(Effect::Keep(fresh)) if fresh.id == *body => fresh.bytes.clone(),
                _ => store.body(body).await?,
            };
            return Ok(match run.kind {
                RouteKind::Await => serde_json::from_slice(&bytes).ok().map(tree::of_named),
                _ => Some(answer(&bytes, run.reply_type.as_deref())),
            });
        }
        let Some(child) = run.child else { return Ok(None) };
        Ok(store.get::<Job>(child).await?.filter(|child| child.parent.is_some()).map(|child| {
            let entries = child.dictionary.iter();
            Value::from_pairs(
                entries.map(|(name, value)| (name.as_str(), json::restored(name, value, &child.decimals))),
            )
        }))
    }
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
    let format = Some(tree::guess_format(bytes)).filter(|format| !format.is_sheet());
    let read = || format.and_then(|format| tree::read(bytes, format, charset.into()).ok()).or_else(text);
    let read = if content_type.and_then(|name| name.parse().ok()).is_some_and(is_binary) { None } else { read() };
    read.unwrap_or_else(|| Value::from_bytes(bytes.into()))
}
