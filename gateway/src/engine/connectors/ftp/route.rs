//! The `ftp` route.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use minijinja::Value;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::SCHEMES;
use super::session::{Session, unless_refused};
use crate::engine::connectors::endpoint::Endpoint;
use crate::engine::connectors::{Failure, Outlet, Payload, Receipt, retry_for};
use crate::engine::expression::{Escape, Template};
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;

pub struct FtpRoute {
    endpoint: Arc<Endpoint>,
    path: Template,
    retry_for: Duration,
    /// Servers allow few connections from one address.
    turns: Semaphore,
    idle: Mutex<Vec<Session>>,
}

impl FtpRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        Ok(Self {
            endpoint: Endpoint::parse(section, loader, SCHEMES)?.into(),
            path: loader.inline(&section.require("path")?, Escape::Path)?,
            retry_for: retry_for(section)?,
            turns: Semaphore::new(section.get::<NonZeroU16>("connections")?.map_or(4, |count| count.get().into())),
            idle: Mutex::default(),
        })
    }

    async fn upload(&self, bytes: &[u8], scope: &Value, key: &str) -> Result<(), Failure> {
        let path = self.path.render(scope).map_err(Failure::Final)?;
        let temporary = format!("{}.{key}.tmp", &path[..path.rfind('/').map_or(0, |slash| slash + 1)]);
        let (_turn, idle) = (self.turns.acquire().await, || self.idle.lock());
        let kept = idle().pop();
        let mut session = match kept {
            Some(mut session) => {
                if session.is_alive().await {
                    session
                } else {
                    Session::open(&self.endpoint).await?
                }
            }
            None => Session::open(&self.endpoint).await?,
        };
        if unless_refused(session.write(&temporary, bytes).await)?.is_none() {
            session.make_folders(&path).await?;
            session.write(&temporary, bytes).await?;
        }
        if unless_refused(session.rename(&temporary, &path).await)?.is_none() {
            // Servers on Windows rename over no file, as there is one after a crash. Only a renaming that works may replace it.
            let second = format!("{temporary}.tmp");
            session.rename(&temporary, &second).await?;
            unless_refused(session.delete(&path).await)?;
            session.rename(&second, &path).await?;
        }
        idle().push(session);
        Ok(())
    }
}

impl Outlet for FtpRoute {
    fn send<'a>(&'a self, payload: Payload, scope: &'a Value, key: &'a str) -> BoxFuture<'a, Receipt> {
        Box::pin(async move { self.upload(&payload.bytes, scope, key).await.into() })
    }

    fn retry_for(&self) -> Duration {
        self.retry_for
    }
}
