//! Reads the files, folders and standard input that a command names.

use std::ffi::OsStr;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use edsn_schemas::{Attachment, Charset, MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_BYTES, PartyId};

use super::setup::Setup;
use crate::error::{Error, Result};
use crate::model::{Format, Name, Problem, Request};
use crate::requests::{Packing, ReadOptions, read_requests};

#[derive(Args)]
pub struct Documents {
    /// Requests in XML, JSON, CSV or XLSX; a folder is its files in name order, and - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Who sends: a NAME of [parties.NAME] [default: the party of `[party]`]
    #[arg(long, value_name = "NAME")]
    pub party: Option<Name>,
    /// The operation, where the document does not say
    #[arg(long, value_name = "OP")]
    operation: Option<String>,
    /// The service, where several have this request
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The receiver in the header, such as P4's grid operator [default: the document's, or the hub]
    #[arg(long, value_name = "EAN")]
    receiver: Option<PartyId>,
    /// For a sheet: the most connections in one request of P4 or a Batch service [default: 1000]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// For a sheet: the column that gives each row's receiver
    #[arg(long, value_name = "COLUMN", conflicts_with = "receiver")]
    group_by: Option<String>,
    /// For a sheet: a column to leave out, such as one with remarks (repeatable)
    #[arg(long, value_name = "NAME")]
    ignore_column: Vec<String>,
    /// The sheet to read, in a workbook with several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The files' encoding, such as windows-1252 for Excel's plain CSV [default: UTF-8, or what a file says]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<Charset>,
    /// A file to send with the one request (repeatable)
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

/// A file, and what it has gathered or what is wrong with it.
pub type Reading<T> = (PathBuf, Result<T, Vec<Problem>>);

impl Documents {
    /// Gives `take` each request, with its file and what that file has gathered so far.
    pub fn read<T: Default>(
        &self,
        setup: &Setup,
        mut take: impl FnMut(&Path, &mut T, Request),
    ) -> Result<Vec<Reading<T>>> {
        let options = ReadOptions {
            receiver: self.receiver.as_ref(),
            operation: self.operation.as_deref(),
            service: self.service.as_deref(),
            charset: self.encoding,
            sheet: self.sheet.as_deref(),
            attachments: &self.attach.iter().map(|file| attachment(file)).collect::<Result<Vec<_>>>()?,
            ..ReadOptions::sent_by(&setup.config.party(self.party.as_ref())?.1.party)
        };
        let packing = Packing {
            batch_size: self.batch_size,
            group_by: self.group_by.clone(),
            ignored: self.ignore_column.clone(),
        };
        let mut readings = Vec::new();
        for argument in &self.files {
            for file in expand(argument)? {
                let (name, mut gathered) = (label(&file), T::default());
                let mut take = |request| take(&file, &mut gathered, Request { source: Some(name.clone()), ..request });
                let bytes = read_bytes(&file).map_err(|error| vec![Problem::new(format!("cannot be read: {error}"))]);
                let format = Format::of_file(&name);
                let read = bytes
                    .and_then(|bytes| read_requests(&setup.catalogue, &bytes, format, &options, &packing, &mut take));
                let located =
                    |problems: Vec<Problem>| problems.into_iter().map(|problem| problem.in_file(&name)).collect();
                readings.push((file, read.map(|()| gathered).map_err(located)));
            }
        }
        if readings.len() > 1 && !self.attach.is_empty() {
            return Err(Error::invalid("--attach is for one request; send the others separately"));
        }
        Ok(readings)
    }
}

fn attachment(file: &Path) -> Result<Attachment> {
    let bytes = read_up_to(file, MAX_ATTACHMENT_BYTES).map_err(Error::io(format!("read {}", label(file))))?;
    Ok(Attachment::named(&file.file_name().unwrap_or_default().to_string_lossy(), bytes.into()))
}

pub fn label(file: &Path) -> String {
    if file == "-" { "stdin".into() } else { file.display().to_string() }
}

pub fn read_bytes(file: &Path) -> std::io::Result<Vec<u8>> {
    read_up_to(file, MAX_DOCUMENT_BYTES)
}

/// Reads one byte past the limit at most, which is enough to be refused for it.
fn read_up_to(file: &Path, limit: usize) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn expand(argument: &Path) -> Result<Vec<PathBuf>> {
    if !argument.is_dir() {
        return Ok(vec![argument.to_owned()]);
    }
    let entries = std::fs::read_dir(argument).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(Error::io(format!("read the folder {}", argument.display())))?;
    // Excel keeps `~$NAME` beside a workbook that is open.
    let is_hidden = |name: &OsStr| matches!(name.as_encoded_bytes(), [b'.', ..] | [b'~', b'$', ..]);
    files.retain(|file| !file.is_dir() && !file.file_name().is_some_and(is_hidden));
    files.sort();
    if files.is_empty() {
        return Err(Error::invalid(format!("the folder {} holds no files", argument.display())));
    }
    Ok(files)
}
