//! `connection` and `batch`.

use crate::admin::{BatchSummary, ConnectionView, Event};
use crate::cli::render::output;
use crate::cli::render::task_text::facts_text;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::model::{BatchId, time};

pub async fn connection(global: &Global, ean: &str) -> Result<Exit> {
    let gateway = Setup::required(global)?.open().await?;
    let mut view = ConnectionView::load(&gateway, ean, None).await?;
    while let before @ Some(_) = view.earlier.take() {
        let earlier = ConnectionView::load(&gateway, ean, before).await?;
        view.events.extend(earlier.events);
        view.earlier = earlier.earlier;
    }
    view.events.sort_by_key(|event| event.at);
    let line = |Event { at, operation, task, query, connection, next, test, .. }: &Event| {
        let remarks = [query.clone(), connection.subject.reference.clone(), connection.verdict(), next.clone()];
        let remarks =
            test.then(|| "test".into()).into_iter().chain(remarks.into_iter().flatten()).collect::<Vec<_>>().join("; ");
        format!("{task}  {}  {:8}  {operation:16}  {remarks}", time::display(*at), connection.outcome())
            .trim_end()
            .to_owned()
    };
    view.events.iter().for_each(|event| output::either(global.json, event, line));
    Ok(Exit::Done)
}

pub async fn batch(global: &Global, id: BatchId) -> Result<Exit> {
    let batch = BatchSummary::load(&Setup::required(global)?.open().await?.store, id).await?;
    output::either(global.json, &batch, |batch| {
        let states = [
            ("tasks", batch.tasks),
            ("pending", batch.pending),
            ("ready", batch.ready),
            ("rejected", batch.rejected),
            ("error", batch.error),
            ("cancelled", batch.cancelled),
        ];
        let connections =
            format!("{} rejected, {} unanswered", batch.rejected_connections, batch.unanswered_connections);
        let facts = [("name", batch.name.clone()), ("submitted", time::display(batch.created_at))].into_iter();
        let facts =
            facts.chain(states.map(|(state, count)| (state, count.to_string()))).chain([("connections", connections)]);
        facts_text(facts.map(|(label, value)| (label, Some(value)))).collect::<Vec<_>>().join("\n")
    });
    Ok(Exit::Done)
}
