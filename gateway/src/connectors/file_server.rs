//! What the inputs and routes for files ask of a server, whether it speaks FTP or SFTP.

use std::sync::Arc;

use jiff::Timestamp;

use super::endpoint::Endpoint;
use crate::model::{FileName, Problem};
use crate::profiles::{Failure, Loader, Section};

/// A file's size, and its time of modification where the server gives that.
pub type Stamp = (usize, Option<Timestamp>);

pub trait Step<T>: Future<Output = Result<T, Failure>> + Send {}
impl<T, F: Future<Output = Result<T, Failure>> + Send> Step<T> for F {}

/// One logged-in connection. Every step has a time-out. A `Final` failure is the server's refusal.
pub trait Session: Sized + Send + 'static {
    const PROTOCOL: &'static str;
    type Server: AsRef<Endpoint> + Send + Sync;

    fn server(section: &mut Section, loader: &mut Loader) -> Result<Self::Server, Problem>;

    /// Logs in, and goes to the folder that the URL names.
    fn open(server: &Arc<Self::Server>) -> impl Step<Self>;

    fn enter(&mut self, folder: &str) -> impl Step<()>;
    fn folder(&mut self) -> impl Step<String>;
    fn is_alive(&mut self) -> impl Future<Output = bool> + Send;
    fn make_folder(&mut self, path: &str) -> impl Step<()>;
    fn names(&mut self) -> impl Step<Vec<String>>;

    /// `None` for a folder, and for a file that is gone.
    fn stamp(&mut self, path: &str) -> impl Step<Option<Stamp>>;

    fn read_from(&mut self, path: &str, offset: usize, limit: usize) -> impl Step<Vec<u8>>;
    fn write(&mut self, path: &str, bytes: &[u8]) -> impl Step<()>;
    fn append(&mut self, path: &str, bytes: &[u8]) -> impl Step<()>;
    fn rename(&mut self, from: &str, to: &str) -> impl Step<()>;

    /// Renames over a file in one step, where the server can.
    fn replace(&mut self, from: &str, to: &str) -> impl Step<()> {
        self.rename(from, to)
    }

    fn delete(&mut self, path: &str) -> impl Step<()>;
    fn close(self) -> impl Future<Output = ()> + Send;

    /// A name as this protocol's paths hold it.
    fn text_of(name: &FileName) -> String {
        name.to_string()
    }

    fn name_of(text: &str) -> FileName {
        text.into()
    }

    /// The server's own name for a folder. `None` when the path is no folder that can be entered.
    fn resolve(&mut self, path: &str) -> impl Step<Option<String>> {
        async {
            let start = self.folder().await?;
            if unless_refused(self.enter(path).await)?.is_none() {
                return Ok(None);
            }
            let found = self.folder().await?;
            self.enter(&start).await.map(|()| Some(found))
        }
    }

    /// Makes the folders above a path. A refusal mostly means that one exists.
    fn make_folders(&mut self, path: &str) -> impl Step<()> {
        async {
            for (end, _) in path.match_indices('/').filter(|(end, _)| *end > 0) {
                unless_refused(self.make_folder(&path[..end]).await)?;
            }
            Ok(())
        }
    }
}

/// `None` when the server says no for good.
pub fn unless_refused<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    if let Err(Failure::Final(_)) = result { Ok(None) } else { result.map(Some) }
}
