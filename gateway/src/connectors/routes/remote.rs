//! The `ftp` and `sftp` routes.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::append::{Appendable, append};
use super::target::{FileOutlet, FileTarget};
use crate::connectors::endpoint::Endpoint;
use crate::connectors::file_server::{Session, unless_refused};
use crate::model::{PathClaim, Problem, digest, time};
use crate::profiles::{Call, Failure, Loader, Receipt, Section, retry_for};

/// A connection that is kept longer may be the one that the server would have given to another client.
const LONGEST_IDLE: Duration = Duration::from_secs(2);
const CLAIM_PAUSE: Duration = Duration::from_millis(50);

pub struct RemoteRoute<S: Session> {
    server: Arc<S::Server>,
    target: FileTarget,
    retry_for: Duration,
    /// Servers allow few connections from one address.
    turns: Semaphore,
    idle: Arc<Mutex<Vec<(Instant, S)>>>,
}

struct RemoteFile<'a, S>(&'a mut S, &'a str);

impl<S: Session> RemoteRoute<S> {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        Ok(Self {
            server: S::server(section, loader)?.into(),
            target: FileTarget::parse(section, loader)?,
            retry_for: retry_for(section)?,
            turns: Semaphore::new(section.get::<NonZeroU16>("connections")?.map_or(4, |count| count.get().into())),
            idle: Arc::default(),
        })
    }

    async fn append_on(&self, session: &mut S, path: &str, call: &Call) -> Result<(), Failure> {
        let header = self.target.header(&call.scope).map_err(Failure::Final)?;
        let name = format!("{} {}/{path}", self.server(), session.folder().await?);
        let claim = self.claim(path, call).await?;
        let added = append(&mut RemoteFile(session, path), &name, header, call).await;
        // After a passing failure the server may still be writing, so the turn stays this job's until it runs out.
        if !matches!(added, Err(Failure::Passing { .. })) {
            _ = call.writer.remove::<PathClaim>(claim).await;
        }
        added
    }

    /// The inner failure leaves it unknown whether the file is there.
    async fn upload_on(&self, session: &mut S, path: &str, call: &Call) -> Result<Result<(), Failure>, Failure> {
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
            _ = call.writer.remove::<PathClaim>(claim).await;
        }
        if matches!(placed, Err(Failure::Final(_))) {
            _ = session.delete(&temporary).await;
        }
        placed
    }

    async fn check_place(&self, session: &mut S, path: &str, call: &Call) -> Result<(), Failure> {
        if self.target.overwrites {
            return Ok(());
        }
        let Some((size, _)) = session.stamp(path).await? else { return Ok(()) };
        let present = match FileTarget::may_be_own(size as u64, call) {
            true => unless_refused(session.read_from(path, 0, size).await)?,
            false => None,
        };
        FileTarget::require_own(path, present.as_deref(), call)
    }

    /// No server promises to rename only if the name is free, so jobs take turns to look and rename, on every node.
    async fn claim(&self, path: &str, call: &Call) -> Result<String, Failure> {
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let key = digest(format!("{} {name}", self.endpoint().host()).as_bytes());
        let (own, holder, time) = (key.clone(), call.key.clone(), self.endpoint().timeout * 4);
        let take = move |claim: &mut Option<PathClaim>, now| {
            let until = time::after(now, time);
            // One that lasts longer than a new one is from before the clock was set back.
            claim
                .take_if(|claim| claim.holder == holder || claim.until < now || claim.until > time::after(until, time));
            Ok(claim.get_or_insert(PathClaim { key: own.clone(), holder: holder.clone(), until }).holder == holder)
        };
        while !call.writer.change(&key, take.clone()).await? {
            tokio::time::sleep(CLAIM_PAUSE).await;
        }
        Ok(key)
    }

    fn endpoint(&self) -> &Endpoint {
        (*self.server).as_ref()
    }

    async fn session(&self) -> Result<S, Failure> {
        let kept = self.idle.lock().pop();
        if let Some((_, mut session)) = kept
            && session.is_alive().await
        {
            return Ok(session);
        }
        S::open(&self.server).await
    }

    fn keep(&self, session: S) {
        let idle = self.idle.clone();
        idle.lock().push((Instant::now(), session));
        tokio::spawn(async move {
            tokio::time::sleep(LONGEST_IDLE).await;
            idle.lock().retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
        });
    }
}

impl<S: Session> Appendable for RemoteFile<'_, S> {
    async fn size(&mut self) -> Result<u64, Failure> {
        Ok(self.0.stamp(self.1).await?.map_or(0, |(size, _)| size as u64))
    }

    async fn read_from(&mut self, offset: u64, size: u64) -> Result<Vec<u8>, Failure> {
        self.0.read_from(self.1, offset as usize, (size - offset) as usize).await
    }

    async fn add(&mut self, bytes: Bytes) -> Result<(), Failure> {
        if self.size().await? == 0 {
            self.0.make_folders(self.1).await?;
        }
        self.0.append(self.1, &bytes).await
    }
}

async fn rename_over(session: &mut impl Session, temporary: &str, path: &str) -> Result<(), Failure> {
    if unless_refused(session.replace(temporary, path).await)?.is_none() {
        // Some servers rename over no file, as there is one after a crash. Only a renaming that works may replace it.
        let second = format!("{temporary}.tmp");
        session.rename(temporary, &second).await?;
        unless_refused(session.delete(path).await)?;
        session.rename(&second, path).await?;
    }
    Ok(())
}

impl<S: Session> FileOutlet for RemoteRoute<S> {
    async fn write(&self, path: &str, call: &Call) -> Result<Receipt, Failure> {
        let _turn = self.turns.acquire().await;
        let mut session = self.session().await?;
        let uploaded = match self.target.appends {
            true => self.append_on(&mut session, path, call).await.map(Ok),
            false => self.upload_on(&mut session, path, call).await,
        };
        if matches!(uploaded, Ok(Ok(())) | Err(Failure::Final(_))) {
            self.keep(session);
        }
        Ok(uploaded?
            .map_or_else(|lost| Receipt { is_in_doubt: true, ..lost.into() }, |()| FileTarget::receipt(path, call)))
    }

    fn target(&self) -> &FileTarget {
        &self.target
    }

    fn server(&self) -> String {
        format!("{}://{}:{}", S::PROTOCOL, self.endpoint().host(), self.endpoint().port)
    }

    fn retry_for(&self) -> Duration {
        self.retry_for
    }
}
