//! `serve`: the daemon.

use std::sync::Arc;

use crate::admin::{Actor, keep_access_closed, keep_marking_unfetched, keep_purging, reload_all};
use crate::cli::render::output;
use crate::cli::setup::{Setup, notice};
use crate::cli::waiting::StopRequests;
use crate::cli::{Exit, Global};
use crate::connectors::CONNECTORS;
use crate::error::{Error, Result};
use crate::http::Listeners;
use crate::hub::deliver;
use crate::jobs::run_jobs;
use crate::model::Change;
use crate::profiles::{Engine, Reloaded, take_input};
use crate::store::Scope;

pub async fn run(global: &Global) -> Result<Exit> {
    let setup = Setup::required(global)?;
    let engine = Engine::new(setup.open().await?, CONNECTORS);
    engine.gateway.require_same_hub().await?;
    keep_access_closed(&engine.gateway.writer, &engine.gateway.config).await?;
    let listeners = Listeners::bind(&engine.gateway).await?;
    let mut stop_requests = StopRequests::listen()?;
    let _reloader = reload_on_hangup(engine.clone())?;
    let loaded = engine.reload().await?;
    let unusable: Vec<_> = loaded.iter().filter(|one| !one.loaded).filter_map(notice).collect();
    if !unusable.is_empty() {
        return Err(Error::NotAllowed(unusable.join("\n")));
    }
    log(&loaded);

    let node = &deliver(&engine.gateway, Scope::Everything, true).await?;
    run_jobs(&engine, node);
    take_input(engine.clone(), node);
    node.spawn(node.stopping.clone().run_until_cancelled_owned(keep_marking_unfetched(engine.gateway.clone())));
    node.spawn(node.stopping.clone().run_until_cancelled_owned(keep_purging(engine.gateway.clone())));
    let (url, soap_url) = listeners.urls();
    listeners.serve(engine.clone(), node);
    let front = soap_url.as_ref().map(|url| format!("\nthe SOAP front is at {url}")).unwrap_or_default();
    let urls = serde_json::json!({ "url": url, "soap_url": soap_url });
    output::either(global.json, &urls, |_| format!("listening on {url}{front}"));
    stop_requests.next().await;
    tracing::info!("stopping: running calls may end first");
    node.stop(stop_requests.next()).await;
    Ok(Exit::Done)
}

#[cfg(unix)]
fn reload_on_hangup(engine: Arc<Engine>) -> Result<impl Sized> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangups = signal(SignalKind::hangup()).map_err(Error::io("listen for signals"))?;
    Ok(tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            match reload_all(&engine, &Actor::new("SIGHUP".into(), None)).await {
                Ok(reloaded) => log(&reloaded),
                Err(error) => tracing::error!("{error}"),
            }
        }
    })))
}

#[cfg(not(unix))]
fn reload_on_hangup(_: Arc<Engine>) -> Result<impl Sized> {
    Ok(())
}

fn log(reloaded: &[Reloaded]) {
    for one in reloaded.iter().filter(|one| one.change != Change::Unchanged) {
        match notice(one) {
            Some(notice) => tracing::warn!("{notice}"),
            None => tracing::info!("profile {}: {}", one.profile, one.change),
        }
    }
}
