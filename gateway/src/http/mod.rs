//! The listeners of `serve`: one door to the API and the console, and one to the SOAP front.

mod access;
mod api;
mod body;
mod console;
mod guard;
mod listener;
mod soap;
mod tls;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
use hyper_util::service::TowerToHyperService;
use listener::Listener;
pub use tls::acceptor;

use crate::config::SoapFront;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::Token;
use crate::profiles::Engine;
use crate::queue::Node;

pub struct Listeners {
    api: Listener,
    soap: Option<(Listener, SoapFront)>,
}

impl Listeners {
    pub async fn bind(Gateway { config, store, .. }: &Gateway) -> Result<Self> {
        let (address, tls) = (config.listen, config.tls.as_ref().map(|files| acceptor(files, None)).transpose()?);
        if !address.ip().is_loopback() && store.all::<Token>().await?.is_empty() {
            return Err(Error::NotAllowed(format!(
                "listen = \"{address}\" would let anyone on the network send messages; use 127.0.0.1, or make a token with `tokens add`"
            )));
        } else if !address.ip().is_loopback() && tls.is_none() {
            tracing::warn!("tokens and messages cross the network unencrypted; set `tls`, or put a TLS proxy in front");
        }
        let mut listeners = Self { api: Listener::bind(address, tls, "listen").await?, soap: None };
        if let Some(front) = &config.soap {
            let tls = front.tls.as_ref().map(|files| acceptor(files, front.client_ca.as_deref())).transpose()?;
            listeners.soap = Some((Listener::bind(front.listen, tls, "soap.listen").await?, front.clone()));
        }
        Ok(listeners)
    }

    /// The API's, and the SOAP front's.
    pub fn urls(&self) -> (String, Option<String>) {
        (self.api.url(), self.soap.as_ref().map(|(listener, _)| listener.url()))
    }

    pub fn serve(self, engine: Arc<Engine>, node: &Arc<Node>) {
        let connections = listener::connections_allowed() / if self.soap.is_some() { 2 } else { 1 };
        if let Some((listener, settings)) = self.soap {
            soap::serve(listener, engine.gateway.clone(), settings, node, connections);
        }
        let (router, own) = (router(engine, node.clone(), connections - connections / 6), node.clone());
        self.api.accept_all(node, connections, move |socket| {
            let (service, node) = (TowerToHyperService::new(router.clone()), own.clone());
            async move { listener::converse(socket, service, &node).await }
        });
    }
}

fn router(engine: Arc<Engine>, node: Arc<Node>, waiters: usize) -> Router {
    let (api, mut description) = api::router(engine.clone(), node, waiters);
    access::describe(&mut description);
    let guard = Arc::new(guard::Guard::new(engine.gateway.clone(), &description));
    api.route("/openapi.json", get(Json(Arc::new(description))))
        .merge(console::router(engine))
        .layer(middleware::from_fn_with_state(guard, guard::check))
}
