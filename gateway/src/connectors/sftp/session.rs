//! One SFTP conversation. The protocol has no current folder, so that is kept here.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error;
use russh_sftp::extensions::{FSYNC, HardlinkExtension};
use russh_sftp::protocol::{FileAttributes, OpenFlags, Packet, StatusCode};

use super::login::{Connection, SshServer};
use crate::connectors::endpoint::Endpoint;
use crate::connectors::file_server::{Session, Stamp, unless_refused};
use crate::model::Problem;
use crate::profiles::{Failure, Loader, Section};

/// What every server must take in one request.
const CHUNK_BYTES: usize = 32_000;
const CHUNKS_IN_FLIGHT: usize = 16;
const POSIX_RENAME: &str = "posix-rename@openssh.com";

pub struct Sftp {
    sftp: RawSftpSession,
    connection: Connection,
    server: Arc<SshServer>,
    extensions: Vec<String>,
    folder: String,
}

impl Session for Sftp {
    const PROTOCOL: &'static str = "sftp";
    type Server = SshServer;

    fn server(section: &mut Section, loader: &mut Loader) -> Result<SshServer, Problem> {
        SshServer::parse(section, loader)
    }

    async fn open(server: &Arc<SshServer>) -> Result<Self, Failure> {
        let (connection, endpoint): (_, &Endpoint) = (server.log_in().await?, (**server).as_ref());
        let channel = endpoint.step(async {
            let channel = connection.channel_open_session().await.map_err(std::io::Error::other)?;
            channel.request_subsystem(true, "sftp").await.map_err(std::io::Error::other).map(|()| channel)
        });
        let sftp = RawSftpSession::new(channel.await.map_err(Failure::passing)?.into_stream());
        sftp.set_timeout(endpoint.timeout.as_secs().max(1));
        let mut session = Self { sftp, connection, server: server.clone(), extensions: Vec::new(), folder: ".".into() };
        session.extensions = session.step("start SFTP", session.sftp.init().await)?.extensions.into_keys().collect();
        session.folder = session.real_path(".").await?;
        // Some clients read a URL's path from the login's folder and others from the root, so people write both.
        let named = endpoint.folder();
        if unless_refused(session.enter(&named).await)?.is_none() {
            session.enter(&format!("/{named}")).await?;
        }
        Ok(session)
    }

    async fn enter(&mut self, folder: &str) -> Result<(), Failure> {
        if folder.is_empty() {
            return Ok(());
        }
        let found = self.real_path(&self.place(folder)).await?;
        if !self.step("enter the folder", self.sftp.stat(&found).await)?.attrs.is_dir() {
            return Err(Failure::Final(
                self.endpoint().trouble("cannot enter the folder: it is a file; correct the path"),
            ));
        }
        self.folder = found;
        Ok(())
    }

    async fn folder(&mut self) -> Result<String, Failure> {
        Ok(self.folder.clone())
    }

    async fn is_alive(&mut self) -> bool {
        !self.connection.is_closed() && self.real_path(".").await.is_ok()
    }

    async fn make_folder(&mut self, path: &str) -> Result<(), Failure> {
        self.step("make a folder", self.sftp.mkdir(self.place(path), FileAttributes::empty()).await).map(drop)
    }

    async fn names(&mut self) -> Result<Vec<String>, Failure> {
        let (action, mut names) = ("list the folder", Vec::new());
        let handle = self.step(action, self.sftp.opendir(&self.folder).await)?.handle;
        while let Some(page) = self.step(action, unless(StatusCode::Eof, self.sftp.readdir(&handle).await))? {
            let files = page.files.into_iter().filter(|file| !file.attrs.is_dir() && !file.filename.contains('/'));
            names.extend(files.map(|file| file.filename));
        }
        self.step(action, self.sftp.close(handle).await).map(|_| names)
    }

    async fn stamp(&mut self, path: &str) -> Result<Option<Stamp>, Failure> {
        let found =
            self.step("measure a file", unless(StatusCode::NoSuchFile, self.sftp.stat(self.place(path)).await))?;
        Ok(found.map(|found| found.attrs).filter(|file| !file.is_dir()).map(|file| {
            (file.size.unwrap_or(0) as usize, file.mtime.and_then(|time| Timestamp::from_second(time.into()).ok()))
        }))
    }

    async fn read_from(&mut self, path: &str, offset: usize, limit: usize) -> Result<Vec<u8>, Failure> {
        let (action, mut bytes) = ("read a file", Vec::new());
        let handle =
            self.step(action, self.sftp.open(self.place(path), OpenFlags::READ, FileAttributes::empty()).await)?.handle;
        loop {
            let chunk = self.sftp.read(&handle, (offset + bytes.len()) as u64, CHUNK_BYTES as u32).await;
            let Some(chunk) = self.step(action, unless(StatusCode::Eof, chunk))?.filter(|chunk| !chunk.data.is_empty())
            else {
                return self.step(action, self.sftp.close(handle).await).map(|_| bytes);
            };
            bytes.extend_from_slice(&chunk.data);
            if bytes.len() > limit {
                return Err(Failure::passing(self.endpoint().trouble("a file grew while it was read")));
            }
        }
    }

    async fn write(&mut self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        self.upload(path, bytes, OpenFlags::TRUNCATE, 0).await
    }

    async fn append(&mut self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        // Some servers go by the flag, and others by the offset.
        let end = self.stamp(path).await?.map_or(0, |(size, _)| size);
        self.upload(path, bytes, OpenFlags::APPEND, end).await
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<(), Failure> {
        self.step("rename the file", self.sftp.rename(self.place(from), self.place(to)).await).map(drop)
    }

    async fn replace(&mut self, from: &str, to: &str) -> Result<(), Failure> {
        if !self.has(POSIX_RENAME) {
            return self.rename(from, to).await;
        }
        // A hard link is asked for with the same two fields.
        let paths = HardlinkExtension { oldpath: self.place(from), newpath: self.place(to) };
        let answer = match self.sftp.extended(POSIX_RENAME, paths.try_into().map_err(Failure::passing)?).await {
            Ok(Packet::Status(status)) if status.status_code == StatusCode::Ok => Ok(()),
            Ok(Packet::Status(status)) => Err(status.into()),
            other => other.and(Err(Error::UnexpectedPacket)),
        };
        self.step("rename the file", answer)
    }

    async fn delete(&mut self, path: &str) -> Result<(), Failure> {
        self.step("delete the file", self.sftp.remove(self.place(path)).await).map(drop)
    }

    async fn close(self) {
        _ = self.connection.disconnect(russh::Disconnect::ByApplication, "", "").await;
    }
}

impl Sftp {
    async fn upload(&self, path: &str, bytes: &[u8], mode: OpenFlags, start: usize) -> Result<(), Failure> {
        let (action, flags) = ("write the file", OpenFlags::WRITE | OpenFlags::CREATE | mode);
        let handle = self.step(action, self.sftp.open(self.place(path), flags, FileAttributes::empty()).await)?.handle;
        let write = |offset: usize| {
            let chunk = bytes[offset..bytes.len().min(offset + CHUNK_BYTES)].to_vec();
            self.sftp.write(handle.clone(), (start + offset) as u64, chunk)
        };
        let writes = stream::iter((0..bytes.len()).step_by(CHUNK_BYTES)).map(write).buffered(CHUNKS_IN_FLIGHT);
        let written = self.step(action, writes.try_collect::<Vec<_>>().await);
        if written.is_ok() && self.has(FSYNC) {
            // Not every file system behind a server can.
            unless_refused(self.step(action, self.sftp.fsync(&handle).await))?;
        }
        written.and(self.step(action, self.sftp.close(handle).await)).map(drop)
    }

    async fn real_path(&self, path: &str) -> Result<String, Failure> {
        let found = self.step("enter the folder", self.sftp.realpath(path).await)?.files.pop();
        Ok(found.map_or_else(|| path.to_owned(), |file| file.filename))
    }

    fn place(&self, path: &str) -> String {
        if path.starts_with('/') { path.to_owned() } else { format!("{}/{path}", self.folder.trim_end_matches('/')) }
    }

    fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|offered| offered == extension)
    }

    fn endpoint(&self) -> &Endpoint {
        (*self.server).as_ref()
    }

    /// The server's own words are left out, since they may quote a path.
    fn step<T>(&self, action: &str, answer: Result<T, Error>) -> Result<T, Failure> {
        let trouble = |cause: &dyn std::fmt::Display| self.endpoint().trouble(format_args!("cannot {action}: {cause}"));
        answer.map_err(|error| match error {
            Error::Status(status) => match status.status_code {
                StatusCode::NoConnection | StatusCode::ConnectionLost => Failure::passing(trouble(&status.status_code)),
                StatusCode::NoSuchFile => Failure::Final(trouble(&"there is no such file or folder; check the path")),
                StatusCode::PermissionDenied => {
                    Failure::Final(trouble(&"permission denied; check the user's rights there"))
                }
                code => Failure::Final(trouble(&format_args!("the server answered \"{code}\"; see its log"))),
            },
            Error::Timeout => Failure::passing(trouble(&"the server does not answer")),
            other => Failure::passing(trouble(&other)),
        })
    }
}

fn unless<T>(code: StatusCode, answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Status(status)) if status.status_code == code => Ok(None),
        answer => answer.map(Some),
    }
}
