//! Where a `file` or `ftp` route writes, and what it may replace there.

use crate::model::{Problem, digest};
use crate::profiles::expression::{Escape, Template};
use crate::profiles::{Call, Failure, Loader, Receipt, Section};

pub struct FileTarget {
    path: Template,
    pub overwrites: bool,
}

impl FileTarget {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let path = loader.inline(&section.require("path")?, Escape::Path)?;
        Ok(Self { path, overwrites: section.get("overwrite")?.unwrap_or(false) })
    }

    pub fn path(&self, call: &Call) -> Result<String, Failure> {
        self.path.render(&call.scope).map_err(Failure::Final)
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
        let refusal = || {
            format!(
                "{path} exists already; give each job its own path, as with {{{{ job.id }}}}, or set overwrite = true"
            )
        };
        present.is_some_and(is_own).then_some(()).ok_or_else(|| Failure::Final(refusal()))
    }

    pub fn receipt(path: &str, call: &Call) -> Receipt {
        Receipt { written: Some(mark(path, &call.payload.bytes)), ..Receipt::default() }
    }
}

fn mark(path: &str, bytes: &[u8]) -> String {
    digest(format!("{path} {}", digest(bytes)).as_bytes())
}
