//! A watched folder on a file server.

use std::sync::Arc;

use edsn_schemas::MAX_DOCUMENT_BYTES;
use tokio::sync::Mutex;

use crate::connectors::file_server::{Session, unless_refused};
use crate::connectors::inputs::pickup::{Entry, SET_ASIDE, Stamp, Tray};
use crate::model::FileName;
use crate::profiles::Failure;

pub const SAME_FOLDER: &str = "the watched folder itself; choose another, such as \"done\"";

pub struct Remote<S>(Mutex<S>);

impl<S: Session> Remote<S> {
    pub async fn open(server: &Arc<S::Server>, path: &str, move_to: Option<&FileName>) -> Result<Self, Failure> {
        let mut session = S::open(server).await?;
        session.enter(path).await?;
        // Only the server knows where a path leads.
        if let Some(folder) = move_to
            && session.resolve(&S::text_of(folder)).await? == Some(session.folder().await?)
        {
            return Err(Failure::Final((**server).as_ref().trouble(format_args!("move_to is {SAME_FOLDER}"))));
        }
        Ok(Self(session.into()))
    }

    pub async fn close(self) {
        self.0.into_inner().close().await;
    }
}

impl<S: Session> Tray for Remote<S> {
    async fn list(&self) -> Result<Vec<(FileName, Entry)>, Failure> {
        let (listed, mut files) = (self.0.lock().await.names().await?, Vec::new());
        for name in listed.iter().map(|name| S::name_of(name)).filter(|name| !name.0.is_empty() && !name.is_temporary())
        {
            let entry = match self.stamp(&name).await {
                Ok(Some(stamp)) => Ok(stamp),
                Ok(None) if self.0.lock().await.resolve(&S::text_of(&name)).await?.is_some() => continue,
                Ok(None) => {
                    Err(format!("the server lists {name} but does not hand it over; rename it, or check its rights"))
                }
                Err(Failure::Final(cause)) => Err(cause),
                Err(passing) => return Err(passing),
            };
            files.push((name, entry));
        }
        Ok(files)
    }

    async fn stamp(&self, path: &FileName) -> Result<Option<Stamp>, Failure> {
        let found = self.0.lock().await.stamp(&S::text_of(path)).await.map_err(|failure| about(path, failure))?;
        Ok(found.map(|(size, time)| Stamp {
            size: size as u64,
            modified: time,
            identity: time.map(|time| format!("{size} {}", time.strftime("%FT%T"))),
        }))
    }

    async fn read(&self, path: &FileName, size: u64) -> Result<Vec<u8>, Failure> {
        if size > MAX_DOCUMENT_BYTES as u64 {
            return Ok(Vec::new());
        }
        self.0
            .lock()
            .await
            .read_from(&S::text_of(path), 0, MAX_DOCUMENT_BYTES)
            .await
            .map_err(|failure| about(path, failure))
    }

    async fn put_away(&self, name: &FileName, place: &FileName, spare: &FileName) -> Result<(), Failure> {
        let (mut session, from, to) = (self.0.lock().await, S::text_of(name), S::text_of(place));
        if unless_refused(session.rename(&from, &to).await)?.is_some() {
            return Ok(());
        }
        session.make_folders(&to).await?;
        session.rename(&from, &to).await.map_err(|failure| match about(name, failure) {
            Failure::Final(cause) if place == spare => {
                Failure::Final(format!("{cause}; allow the folder {SET_ASIDE} there, or name another in move_to"))
            }
            failure => failure,
        })
    }

    async fn delete(&self, path: &FileName) -> Result<(), Failure> {
        self.0.lock().await.delete(&S::text_of(path)).await.map_err(|failure| about(path, failure))
    }

    fn key(&self, name: &FileName, identity: &str, digest: &str) -> String {
        format!("{} {} {identity} {digest}", S::PROTOCOL, name.exactly())
    }
}

fn about(path: &FileName, failure: Failure) -> Failure {
    if let Failure::Final(cause) = failure { Failure::Final(format!("{path}: {cause}")) } else { failure }
}
