//! The files of a schemas folder, and which of them a `schemaLocation` means.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::{Element, SchemaError};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");

#[derive(Debug)]
pub(super) struct Folder {
    pub(super) is_bundled: bool,
    files: Vec<PathBuf>,
}

impl Folder {
    pub(super) fn bundled() -> Self {
        Self { is_bundled: true, files: BUNDLED.files().map(|file| file.path().to_owned()).collect() }
    }

    pub(super) fn on_disk(root: &Path) -> Result<Self, SchemaError> {
        let unreadable = |error: &dyn std::fmt::Display| {
            SchemaError::about(root, format!("the schemas folder cannot be read: {error}"))
        };
        std::fs::read_dir(root).map_err(|error| unreadable(&error))?;
        // Archives made on a Mac carry a hidden twin of every file.
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let mut files = Vec::new();
        for entry in
            walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => files.push(without_dots(entry.path())),
                Err(error) if error.loop_ancestor().is_none() => return Err(unreadable(&error)),
                _ => {}
            }
        }
        Ok(Self { is_bundled: false, files })
    }

    pub(super) fn wsdl_files(&self) -> impl Iterator<Item = &Path> {
        let is_wsdl = |file: &&Path| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wsdl"));
        self.files.iter().map(PathBuf::as_path).filter(is_wsdl)
    }

    pub(super) fn parse(&self, file: &Path) -> Result<Element, SchemaError> {
        Element::parse(&self.read(file)?).map_err(|error| SchemaError {
            file: file.to_owned(),
            line: Some(error.line),
            cause: error.cause,
        })
    }

    /// The file that `reference`, an import in `importer`, means by `location`.
    ///
    /// A URL is never fetched. Like a path that leads nowhere, it means the file of that name
    /// beside the importer, or else anywhere in the folder if all copies of it are the same.
    pub(super) fn locate(&self, importer: &Path, reference: &Element, location: &str) -> Result<&Path, SchemaError> {
        let location = percent_encoding::percent_decode_str(location.trim()).decode_utf8_lossy().replace('\\', "/");
        let name = location.rsplit(['/', '=']).next().unwrap_or_default();
        let beside = importer.parent().unwrap_or(Path::new(""));
        for wanted in [without_dots(&beside.join(&location)), beside.join(name)] {
            if let Some(file) = self.files.iter().find(|file| file.as_os_str().eq_ignore_ascii_case(&wanted)) {
                return Ok(file);
            }
        }
        let mut copies =
            self.files.iter().filter(|file| file.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name)));
        let error = |cause| SchemaError::at(importer, reference, cause);
        let first = copies.next().ok_or_else(|| error(format!("{name} is missing; put it beside this file")))?;
        for other in copies {
            if self.parse(other)? != self.parse(first)? {
                let (first, other) = (first.display(), other.display());
                return Err(error(format!("{name} may be {first} or {other}; put the right one beside this file")));
            }
        }
        Ok(first)
    }

    pub(super) fn read(&self, file: &Path) -> Result<Cow<'static, [u8]>, SchemaError> {
        match BUNDLED.get_file(file).filter(|_| self.is_bundled) {
            Some(bundled) => Ok(bundled.contents().into()),
            None => std::fs::read(file).map(Cow::Owned).map_err(|error| SchemaError::about(file, error)),
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
