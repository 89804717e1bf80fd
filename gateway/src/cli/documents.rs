//! Reads the files, folders and standard input that a command names.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use edsn_schemas::{MAX_DOCUMENT_BYTES, PartyId};

use super::setup::Setup;
use crate::delivery::{ReadOptions, Request};
use crate::error::{Error, Problem, Result};
use crate::id::Name;

#[derive(Args)]
pub struct Documents {
    /// Requests in XML or JSON; a folder is its files in name order, and - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Who sends: a NAME of [parties.NAME] [default: the party of [party]]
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
}

/// A file, and its request or what is wrong with it.
pub type Reading = (PathBuf, Result<Request, Vec<Problem>>);

impl Documents {
    pub fn read(&self, setup: &Setup) -> Result<Vec<Reading>> {
        let options = ReadOptions {
            sender: &setup.config.party(self.party.as_ref())?.1.party,
            receiver: self.receiver.as_ref(),
            operation: self.operation.as_deref(),
            service: self.service.as_deref(),
            header: None,
        };
        let mut readings = Vec::new();
        for argument in &self.files {
            for file in expand(argument)? {
                let request = read_request(&setup.catalogue, &file, &options);
                readings.push((file, request));
            }
        }
        Ok(readings)
    }
}

fn read_request(
    catalogue: &edsn_schemas::Catalogue,
    file: &Path,
    options: &ReadOptions,
) -> Result<Request, Vec<Problem>> {
    let read = read_bytes(file).map_err(|error| vec![Problem::new(format!("cannot be read: {error}"))]);
    match read.and_then(|bytes| Request::read(catalogue, &bytes, options)) {
        Ok(mut request) => {
            request.source = Some(label(file));
            Ok(request)
        }
        Err(problems) => Err(problems.into_iter().map(|problem| problem.in_file(label(file))).collect()),
    }
}

pub fn label(file: &Path) -> String {
    if file == "-" { "stdin".into() } else { file.display().to_string() }
}

/// Reads one byte past the limit at most, which is enough to be refused for it.
pub fn read_bytes(file: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn expand(argument: &Path) -> Result<Vec<PathBuf>> {
    if !argument.is_dir() {
        return Ok(vec![argument.to_owned()]);
    }
    let entries = std::fs::read_dir(argument).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(Error::io(format!("read the folder {}", argument.display())))?;
    files.retain(|file| {
        !file.is_dir() && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    if files.is_empty() {
        return Err(Error::invalid(format!("the folder {} holds no files", argument.display())));
    }
    Ok(files)
}
