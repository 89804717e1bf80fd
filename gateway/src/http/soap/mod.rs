//! The SOAP front: an existing client points here instead of at the hub.

mod answer;
mod connection;
mod request;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use answer::{Outcome, Refusal, Response};
use connection::{Client, Telling};
use edsn_schemas::soap;
use http::{Method, StatusCode, header};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::access;
use super::body::{Place, Room};
use super::listener::Listener;
use crate::config::SoapFront;
use crate::error::Error;
use crate::gateway::{Gateway, find};
use crate::hub::why_held;
use crate::model::{Task, TaskId};
use crate::queue::{Node, Relay, Relayed};

const TELLING_PAUSE: Duration = Duration::from_millis(5);

struct Front {
    gateway: Arc<Gateway>,
    node: Arc<Node>,
    settings: SoapFront,
    room: Room,
    /// For each content, how many outcomes are on their way to a client.
    tellings: Mutex<HashMap<String, usize>>,
}

pub fn serve(listener: Listener, gateway: Arc<Gateway>, settings: SoapFront, node: &Arc<Node>, connections: usize) {
    let (room, tellings) = Default::default();
    let front = Arc::new(Front { gateway, node: node.clone(), settings, room, tellings });
    listener.accept_all(node, connections, move |socket| connection::converse(socket, front.clone()));
}

impl Front {
    async fn answer(
        self: &Arc<Self>,
        request: http::Request<Incoming>,
        client: &Client,
    ) -> (Response, Option<Telling>) {
        let (head, body) = request.into_parts();
        let host = head.headers.get(header::HOST).and_then(|host| host.to_str().ok());
        // A web page in an operator's browser can reach loopback too.
        if access::require_own_site(&head).is_err()
            || (client.subject.is_none() && !host.is_none_or(access::is_loopback))
        {
            return (
                Refusal::security("call this address as 127.0.0.1 or localhost, and not from a web page").into(),
                None,
            );
        }
        match head.method {
            Method::GET | Method::HEAD => (self.document(&head.uri, host.unwrap_or("localhost")), None),
            Method::POST => {
                let asked_at = Instant::now();
                let relayed = async { self.relay(request::read(self, &head, body, client).await?, asked_at).await };
                relayed.await.unwrap_or_else(|refusal| (refusal.into(), None))
            }
            _ => (answer::text(StatusCode::METHOD_NOT_ALLOWED, "POST a SOAP request, or GET a service's ?wsdl"), None),
        }
    }

    async fn relay(
        self: &Arc<Self>,
        request: (Relay, Place),
        asked_at: Instant,
    ) -> Result<(Response, Option<Telling>), Refusal> {
        let (content, mut id) = (request.0.key.digest.clone(), None);
        let ended = async { self.gateway.writer.task_end(*id.insert(self.task_for(request).await?)).await };
        let deadline = asked_at + self.settings.wait;
        let ended = self.node.stopping.run_until_cancelled(tokio::time::timeout_at(deadline, ended)).await;
        let task = match (ended, id) {
            (Some(Ok(Ok(task))), _) => task,
            (Some(Ok(Err(error))), None) => return Err(error.into()),
            (_, None) => return Err(Refusal::unfinished("the gateway has not been able to store it yet")),
            (_, Some(id)) => return Err(self.why_unfinished(id).await),
        };
        let Outcome { response, is_final } = Outcome::of(&self.gateway, &task).await?;
        Ok((response, is_final.then(|| Telling::new(self, content, &task, asked_at.elapsed()))))
    }

    /// The client that has just been given an outcome for this content may be the one that asks now.
    async fn task_for(&self, (relay, _place): (Relay, Place)) -> Result<TaskId, Error> {
        let relay = Arc::new(relay);
        loop {
            while self.tellings.lock().contains_key(&relay.key.digest) {
                tokio::time::sleep(TELLING_PAUSE).await;
            }
            match self.gateway.writer.run_shared(relay.clone()).await? {
                Relayed::To(task) => return Ok(task),
                Relayed::Later(pause) => tokio::time::sleep(pause).await,
            }
        }
    }

    async fn why_unfinished(&self, id: TaskId) -> Refusal {
        let gateway = &self.gateway;
        let why = async {
            let task = find::<Task>(&gateway.store, id).await?;
            let held = why_held(&gateway.store, gateway.pause_of(&task.lane).await?, &task).await?;
            Ok(held.or(task.trouble.map(|trouble| trouble.detail)))
        };
        match why.await {
            Err(Error::NotFound { .. }) => Refusal::stopped(format!(
                "this request has gone to the hub as {id}, which has been purged or erased since; ask the hub what took effect"
            )),
            why => {
                let why = why.ok().flatten().map(|why| format!(" ({why})")).unwrap_or_default();
                Refusal::unfinished(format!("the gateway has stored it as {id}, and goes on{why}"))
            }
        }
    }

    fn document(&self, uri: &http::Uri, host: &str) -> Response {
        let catalogue = &self.gateway.catalogue;
        let origin = format!("{}://{host}", if self.settings.tls.is_some() { "https" } else { "http" });
        if uri == "/" {
            return answer::text(StatusCode::OK, format!("This is an EDSN gateway.\n{}", catalogue.index(&origin)));
        }
        match catalogue.document_at(&origin, uri.path(), uri.query()) {
            Ok(Some(document)) => answer::whole(StatusCode::OK, soap::CONTENT_TYPE, document.into()),
            Ok(None) => answer::text(StatusCode::NOT_FOUND, format!("no such document; {origin}/ lists the WSDLs")),
            Err(error) => answer::text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}
