//! The `ftp` route.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::SCHEMES;
use super::session::{Session, unless_refused};
use crate::digest::digest;
use crate::engine::connectors::endpoint::Endpoint;
use crate::engine::connectors::target::Target;
use crate::engine::connectors::{Call, Failure, Outlet, Receipt, retry_for};
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;
use crate::store::{Changes, PathClaim, StoreError, Stored};
use crate::time;

/// A connection that is kept longer may be the one that the server would have given to another client.
const LONGEST_IDLE: Duration = Duration::from_secs(2);
const CLAIM_PAUSE: Duration = Duration::from_millis(50);

pub struct FtpRoute {
    endpoint: Arc<Endpoint>,
    target: Target,
    retry_for: Duration,
    /// Servers allow few connections from one address.
    turns: Semaphore,
    idle: Arc<Mutex<Vec<(Instant, Session)>>>,
}

impl FtpRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        Ok(Self {
            endpoint: Endpoint::parse(section, loader, SCHEMES)?.into(),
            target: Target::parse(section, loader)?,
            retry_for: retry_for(section)?,
            turns: Semaphore::new(section.get::<NonZeroU16>("connections")?.map_or(4, |count| count.get().into())),
            idle: Arc::default(),
        })
    }

    async fn upload(&self, call: &Call) -> Result<Receipt, Failure> {
        let path = self.target.path(call)?;
        let _turn = self.turns.acquire().await;
        let mut session = self.session().await?;
        let uploaded = self.upload_on(&mut session, &path, call).await;
        if matches!(uploaded, Ok(Ok(())) | Err(Failure::Final(_))) {
            self.keep(session);
        }
        Ok(uploaded?
            .map_or_else(|lost| Receipt { is_in_doubt: true, ..lost.into() }, |()| Target::receipt(&path, call)))
    }

    /// The inner failure leaves it unknown whether the file is there.
    async fn upload_on(&self, session: &mut Session, path: &str, call: &Call) -> Result<Result<(), Failure>, Failure> {
        let temporary = format!("{}.{}.tmp", &path[..path.rfind('/').map_or(0, |slash| slash + 1)], call.key);
        self.check_place(session, path, call).await?;
        if unless_refused(session.write(&temporary, &call.payload.bytes).await)?.is_none() {
            session.make_folders(path).await?;
            session.write(&temporary, &call.payload.bytes).await?;
        }
        let claim = if self.target.overwrites { None } else { Some(self.claim(path, call).await?) };
        let placed = match self.check_place(session, path, call).await {
            Ok(()) => Ok(rename_over(session, &temporary, path).await),
            Err(failure) => Err(failure),
        };
        if let Some(claim) = claim {
            // Otherwise it runs out.
            _ = call.store.remove::<PathClaim>(claim).await;
        }
        if matches!(placed, Err(Failure::Final(_))) {
            _ = session.delete(&temporary).await;
        }
        placed
    }

    async fn check_place(&self, session: &mut Session, path: &str, call: &Call) -> Result<(), Failure> {
        if self.target.overwrites {
            return Ok(());
        }
        let Some((size, _)) = session.stamp(path).await? else { return Ok(()) };
        let present = match Target::may_be_own(size as u64, call) {
            true => unless_refused(session.read(path, size).await)?,
            false => None,
        };
        Target::require_own(path, present.as_deref(), call)
    }

    /// FTP cannot rename only if the name is free, so jobs take turns to look and rename, on every node.
    async fn claim(&self, path: &str, call: &Call) -> Result<String, Failure> {
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let key = digest(format!("{} {name}", self.endpoint.host()).as_bytes());
        loop {
            let (now, mut changes) = (Timestamp::now(), Changes::default());
            let mine = PathClaim {
                key: key.clone(),
                holder: call.key.clone(),
                until: time::after(now, self.endpoint.timeout * 4),
            };
            let mut claim = call.store.get(&key).await?.unwrap_or_else(|| Stored::new(mine.clone()));
            if claim.holder == mine.holder || claim.until < now {
                *claim = mine;
                changes.save(&mut claim);
                match call.store.commit(changes).await {
                    Err(StoreError::Conflict) => {}
                    claimed => return Ok(claimed.map(|()| key)?),
                }
            }
            tokio::time::sleep(CLAIM_PAUSE).await;
        }
    }

    async fn session(&self) -> Result<Session, Failure> {
        let kept = self.idle.lock().pop();
        if let Some((_, mut session)) = kept
            && session.is_alive().await
        {
            return Ok(session);
        }
        Session::open(&self.endpoint).await
    }

    fn keep(&self, session: Session) {
        let idle = self.idle.clone();
        idle.lock().push((Instant::now(), session));
        tokio::spawn(async move {
            tokio::time::sleep(LONGEST_IDLE).await;
            idle.lock().retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
        });
    }
}

async fn rename_over(session: &mut Session, temporary: &str, path: &str) -> Result<(), Failure> {
    if unless_refused(session.rename(temporary, path).await)?.is_none() {
        // Servers on Windows rename over no file, as there is one after a crash. Only a renaming that works may replace it.
        let second = format!("{temporary}.tmp");
        session.rename(temporary, &second).await?;
        unless_refused(session.delete(path).await)?;
        session.rename(&second, path).await?;
    }
    Ok(())
}

impl Outlet for FtpRoute {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt> {
        Box::pin(async { self.upload(call).await.unwrap_or_else(Receipt::from) })
    }

    fn retry_for(&self) -> Duration {
        self.retry_for
    }
}
