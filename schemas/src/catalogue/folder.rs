//! The files of a schemas folder, and which of them are WSDLs and XSDs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use include_dir::{Dir, include_dir};
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use super::wsdl::WSDL;
use crate::{Element, SchemaError};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");

/// How far into a file its root element is looked for.
const HEAD_BYTES: u64 = 64 << 10;
/// The endings of files that were put aside, or that only quote a schema.
const IGNORED: [&str; 7] = ["~", ".bak", ".old", ".orig", ".off", ".disabled", ".md"];

#[derive(Debug)]
pub(super) struct Folder {
    pub(super) is_bundled: bool,
    files: BTreeMap<PathBuf, OnceLock<Option<Head>>>,
}

/// What a file's first tag says of it, whatever its name.
#[derive(Debug)]
pub(super) struct Head {
    pub(super) kind: Kind,
    pub(super) namespace: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    Wsdl,
    Xsd,
}

impl Folder {
    pub(super) fn bundled() -> Self {
        Self { is_bundled: true, files: BUNDLED.files().map(|file| (file.path().into(), OnceLock::new())).collect() }
    }

    pub(super) fn on_disk(root: &Path) -> Result<Self, SchemaError> {
        let unreadable = |error: &dyn std::fmt::Display| {
            SchemaError::about(root, format!("the schemas folder cannot be read: {error}"))
        };
        std::fs::read_dir(root).map_err(|error| unreadable(&error))?;
        // Archives made on a Mac carry a hidden twin of every file.
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let mut files = BTreeMap::new();
        for entry in
            walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    _ = files.insert(without_dots(entry.path()), OnceLock::new())
                }
                Err(error) if error.loop_ancestor().is_none() => return Err(unreadable(&error)),
                _ => {}
            }
        }
        Ok(Self { is_bundled: false, files })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    pub(super) fn wsdl_files(&self) -> impl Iterator<Item = &Path> {
        self.files().filter(|file| {
            let kind = || self.head(file).map(|head| &head.kind);
            if has_extension(file, "wsdl") {
                kind() != Some(&Kind::Xsd)
            } else {
                !has_extension(file, "xsd") && kind() == Some(&Kind::Wsdl)
            }
        })
    }

    /// `None` for a file that is neither a WSDL nor an XSD.
    pub(super) fn head(&self, file: &Path) -> Option<&Head> {
        self.files.get(file)?.get_or_init(|| self.read_head(file)).as_ref()
    }

    /// The name under which Visual Studio saved `url` in `folder`, from the map that it keeps there.
    pub(super) fn saved_name(&self, folder: &Path, url: &str) -> Option<String> {
        let is_map = |file: &&Path| has_extension(file, "svcmap") || has_extension(file, "map");
        self.files().filter(is_map).filter(|file| file.parent() == Some(folder)).find_map(|file| {
            let map = self.parse(file).ok()?;
            let entry =
                map.descendants().find(|one| one.attribute("SourceUrl").or(one.attribute("url")) == Some(url))?;
            entry.attribute("FileName").or(entry.attribute("filename")).map(str::to_owned)
        })
    }

    pub(super) fn parse(&self, file: &Path) -> Result<Element, SchemaError> {
        Element::parse(&self.read(file)?).map_err(|error| SchemaError {
            file: file.to_owned(),
            line: Some(error.line),
            cause: if error.cause.contains(';') {
                error.cause + ", or download it again"
            } else {
                error.cause + "; download it again"
            },
        })
    }

    pub(super) fn read(&self, file: &Path) -> Result<Cow<'static, [u8]>, SchemaError> {
        match BUNDLED.get_file(file).filter(|_| self.is_bundled) {
            Some(bundled) => Ok(bundled.contents().into()),
            None => std::fs::read(file)
                .map(Cow::Owned)
                .map_err(|error| SchemaError::about(file, format!("{error}; make it readable"))),
        }
    }

    fn read_head(&self, file: &Path) -> Option<Head> {
        let name = file.to_string_lossy().to_lowercase();
        if IGNORED.iter().any(|ending| name.ends_with(ending)) {
            return None;
        }
        let mut bytes = Vec::new();
        if self.is_bundled {
            bytes.extend_from_slice(&self.read(file).ok()?);
        } else {
            std::fs::File::open(file).ok()?.take(HEAD_BYTES).read_to_end(&mut bytes).ok()?;
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut reader = Reader::from_str(&text);
        let tag = loop {
            match reader.read_event().ok()? {
                Event::Start(tag) | Event::Empty(tag) => break tag,
                Event::Eof => return None,
                _ => {}
            }
        };
        let kind = match tag.name().0.rsplit(':').next()? {
            "definitions" if text.contains(WSDL) => Kind::Wsdl,
            "schema" => Kind::Xsd,
            _ => return None,
        };
        let namespace = tag.attributes().flatten().find(|attribute| attribute.key.0 == "targetNamespace");
        let namespace =
            namespace.and_then(|found| Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned()));
        Some(Head { kind, namespace: namespace.unwrap_or_default() })
    }
}

fn has_extension(file: &Path, wanted: &str) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub(super) fn without_dots(path: &Path) -> PathBuf {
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
