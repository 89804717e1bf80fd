//! Where a `file`, `ftp` or `sftp` route writes, and what it may replace there.

use std::time::Duration;

use futures_util::future::BoxFuture;
use minijinja::Value;

use crate::model::{Format, Problem, digest};
use crate::profiles::expression::{Escape, Template};
use crate::profiles::{Call, Failure, Loader, Outlet, Payload, Receipt, Section};

/// What is particular to the place where a route's files go.
pub trait FileOutlet: Send + Sync {
    fn write(&self, path: &str, call: &Call) -> impl Future<Output = Result<Receipt, Failure>> + Send;
    fn target(&self) -> &FileTarget;
    fn server(&self) -> String;
    fn retry_for(&self) -> Duration;
}

pub struct FileTarget {
    path: Template,
    pub overwrites: bool,
    pub appends: bool,
    header: Option<Template>,
}

impl FileTarget {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let source = section.require::<String>("path")?;
        let path = loader.inline(&source, Escape::Path)?;
        let (overwrites, appends) =
            (section.get("overwrite")?.unwrap_or(false), section.get("append")?.unwrap_or(false));
        if overwrites && appends {
            return Err(section.problem("a route overwrites or appends, not both; remove one"));
        } else if appends && Format::of_file(&source.value) == Some(Format::Xlsx) {
            return Err(source.problem(Payload::NO_ADDING_TO_WORKBOOK));
        }
        let header = match section.take("header")? {
            Some(header) if !appends => return Err(header.problem("a header is for append = true; add that")),
            header => header.map(|header| loader.inline(&header, Escape::Csv)).transpose()?,
        };
        Ok(Self { path, overwrites, appends, header })
    }

    pub fn header(&self, scope: &Value) -> Result<Option<String>, String> {
        self.header.as_ref().map(|header| header.render(scope)).transpose()
    }

    /// Whether a file that is in the way is worth reading.
    pub fn may_be_own(size: u64, call: &Call) -> bool {
        (call.is_in_doubt || !call.written.is_empty()) && size <= edsn_schemas::MAX_DOCUMENT_BYTES as u64
    }

    /// A job may replace what it wrote itself: in an earlier route, before a retry, or just before a crash.
    pub fn require_own(path: &str, present: Option<&[u8]>, call: &Call) -> Result<(), Failure> {
        let is_own = |bytes: &[u8]| {
            (call.is_in_doubt && call.payload.bytes == bytes) || call.written.contains(&mark(path, bytes))
        };
        present.is_some_and(is_own).then_some(()).ok_or_else(|| Self::exists(path))
    }

    pub fn exists(path: &str) -> Failure {
        let remedy = "give each job its own path, as with {{ job.id }}, and each item too; or set overwrite = true";
        Failure::Final(format!("{path} exists already; {remedy}"))
    }

    pub fn receipt(path: &str, call: &Call) -> Receipt {
        Receipt { written: Some(mark(path, &call.payload.bytes)), ..Receipt::default() }
    }
}

impl<T: FileOutlet> Outlet for T {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt> {
        let written = async { self.write(&self.address(&call.scope).map_err(Failure::Final)?, call).await };
        Box::pin(async { written.await.unwrap_or_else(Receipt::from) })
    }

    fn server(&self) -> String {
        FileOutlet::server(self)
    }

    fn address(&self, scope: &Value) -> Result<String, String> {
        self.target().path.render(scope)
    }

    fn appends(&self) -> bool {
        self.target().appends
    }

    fn refusal_of_second(&self, path: &str) -> Option<Failure> {
        (!self.target().overwrites && !self.appends()).then(|| FileTarget::exists(path))
    }

    fn header(&self, scope: &Value) -> Result<Option<String>, String> {
        self.target().header(scope)
    }

    fn retry_for(&self) -> Duration {
        FileOutlet::retry_for(self)
    }
}

fn mark(path: &str, bytes: &[u8]) -> String {
    digest(format!("{path} {}", digest(bytes)).as_bytes())
}
