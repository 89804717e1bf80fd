//! The services that can be called: the bundled ones, with a folder of WSDLs over them.

mod failure;
mod folder;
mod locate;
mod polls;
mod publish;
mod service;
mod site;
mod sources;
mod wsdl;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use failure::{Failure, is_named_after, services_meant};
use folder::Folder;
pub use service::{Operation, Origin, Service};
use sources::Sources;
use wsdl::{Description, OperationDescription};

use crate::{Element, SchemaError, nearest};

/// Services by name. Each is compiled on first use, so a large folder opens quickly and one
/// broken service does not take the others with it.
#[derive(Debug, Default)]
pub struct Catalogue {
    entries: BTreeMap<String, Entry>,
    /// WSDLs of which it cannot be told what service they are for.
    unreadable: Vec<SchemaError>,
}

/// Why the catalogue has no single operation to offer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    #[error("no loaded WSDL has {wanted}; {advice}")]
    Unknown { wanted: String, advice: String },
    #[error("{wanted} is in several services ({}); name the service that you mean", services.join(", "))]
    SeveralServices { wanted: String, services: Vec<String> },
    #[error(
        "the service {service} is defined differently by {}; remove all but one, or choose one with `wsdl` under [services.{service}]",
        files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" and ")
    )]
    SeveralVersions { service: String, files: Vec<PathBuf> },
    #[error(transparent)]
    Broken(#[from] SchemaError),
}

#[derive(Debug)]
struct Entry {
    name: String,
    folder: Arc<Folder>,
    /// Every WSDL that defines a service of this name.
    versions: Vec<Description>,
    /// Those that were meant to, and do not load. The service cannot be used while there is one.
    failures: Vec<Failure>,
    /// The bundled service, whose operations lead to those failures.
    replaced: Vec<Description>,
    /// In place of the WSDL's.
    path: Option<String>,
    compiled: OnceLock<Result<Service, LookupError>>,
}

impl Catalogue {
    /// The services built into this crate.
    pub fn bundled() -> Self {
        let mut catalogue = Self::default();
        catalogue.add(Folder::bundled());
        catalogue
    }

    /// Every WSDL in and below `folder`, each replacing the bundled service of its name, even if it does not load.
    pub fn load(folder: &Path) -> Result<Self, SchemaError> {
        let mut catalogue = Self::bundled();
        catalogue.add(Folder::on_disk(folder)?);
        Ok(catalogue)
    }

    /// Settles which of several WSDLs defines `service`.
    pub fn choose(&mut self, service: &str, wsdl: &Path) -> Result<(), SchemaError> {
        let wanted = wsdl.canonicalize().map_err(|error| SchemaError::about(wsdl, error))?;
        let is_wanted = |file: &PathBuf| file.canonicalize().is_ok_and(|file| file == wanted);
        let Some(entry) = self.entries.get_mut(service).filter(|entry| entry.files().any(is_wanted)) else {
            return Err(SchemaError::about(wsdl, format!("this is not a WSDL of {service} in the schemas folder")));
        };
        entry.versions.retain(|version| is_wanted(&version.file));
        entry.failures.retain(|failure| is_wanted(&failure.file));
        entry.compiled = OnceLock::new();
        Ok(())
    }

    /// The names of all services, whether or not they compile.
    pub fn service_names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Every service, or why it cannot be used; then every WSDL that could not be read.
    pub fn services(&self) -> impl Iterator<Item = Result<&Service, LookupError>> {
        let unreadable = self.unreadable.iter().map(|error| Err(error.clone().into()));
        self.entries.values().map(Entry::service).chain(unreadable)
    }

    /// The service of this name, in any letter case.
    pub fn service(&self, name: &str) -> Result<&Service, LookupError> {
        self.entry(name)?.service()
    }

    /// The operation of this name or request element, in any letter case.
    pub fn operation(&self, name: &str, service: Option<&str>) -> Result<Arc<Operation>, LookupError> {
        let named = |known: &OperationDescription| known.names().iter().any(|known| known.eq_ignore_ascii_case(name));
        let wanted = || format!("the operation {name:.100}");
        self.find(service, named, wanted)?.ok_or_else(|| {
            self.unknown(wanted(), nearest(name, self.described().flat_map(OperationDescription::names)))
        })
    }

    /// The operation whose request `element` is.
    pub fn operation_for(&self, element: &Element, service: Option<&str>) -> Result<Arc<Operation>, LookupError> {
        let named = |known: &OperationDescription| known.request.name == element.name;
        let exact = |known: &OperationDescription| named(known) && known.request.namespace == element.namespace;
        let wanted = || format!("the request <{:.100}>", element.name);
        if let Some(operation) = self.find(service, exact, wanted)? {
            return Ok(operation);
        }
        // The WSDL that does not load may be the one with this namespace.
        if let Err(broken @ LookupError::Broken(_)) = self.find(service, named, wanted) {
            return Err(broken);
        }
        Err(match self.described().find(|known| named(known)) {
            Some(known) if !exact(known) => LookupError::Unknown {
                wanted: format!("{} in the namespace \"{:.200}\"", wanted(), element.namespace),
                advice: format!("write xmlns=\"{}\"", known.request.namespace),
            },
            Some(_) => LookupError::Unknown {
                wanted: format!("{} in the service {}", wanted(), service.unwrap_or_default()),
                advice: "name its own service, or none".into(),
            },
            None => self.unknown(wanted(), nearest(&element.name, self.described().map(|known| &*known.request.name))),
        })
    }

    fn add(&mut self, folder: Folder) {
        let folder = Arc::new(folder);
        let (mut added, mut failures, mut serviceless) = (BTreeMap::new(), Vec::new(), Vec::new());
        let failure = |file: &Path, error| Failure { file: file.to_owned(), error };
        for file in folder.wsdl_files() {
            match wsdl::describe(&folder, file) {
                Ok(services) if services.is_empty() => serviceless.push(file),
                Ok(services) => {
                    for (name, described) in services {
                        let entry = Entry::among(&mut added, &name, &folder);
                        match described {
                            Ok(description) => entry.versions.push(description),
                            Err(error) => entry.failures.push(failure(file, error)),
                        }
                    }
                }
                Err(error) => failures.push(failure(file, error)),
            }
        }
        let bundled: Vec<_> = self.entries.values().flat_map(|entry| &entry.versions).collect();
        for failure in failures {
            let known: Vec<_> = added.values().flat_map(|entry| &entry.versions).chain(bundled.clone()).collect();
            let mut meant = services_meant(&folder, &failure.file, &known);
            if meant.is_empty() {
                let parent = failure.file.parent().and_then(Path::file_name);
                let names = self.entries.keys().filter(|name| !added.contains_key(&name.to_lowercase()));
                meant.extend(names.filter(|name| is_named_after(parent, name)).cloned());
            }
            if meant.is_empty() {
                self.unreadable.push(failure.error.clone());
            }
            meant.iter().for_each(|name| Entry::among(&mut added, name, &folder).failures.push(failure.clone()));
        }
        // A WSDL without a service is fine as a part of another, but not in its place.
        for file in serviceless {
            for name in services_meant(&folder, file, &bundled) {
                let is_part = |entry: &Entry| entry.files().any(|own| entry.leads_to(own, file));
                if !added.contains_key(&name.to_lowercase()) && !added.values().any(is_part) {
                    let cause =
                        format!("this WSDL has no <service>; add the one that defines {name}, or remove this one");
                    let error = SchemaError::at(file, &folder.parse(file).unwrap_or_default(), cause);
                    Entry::among(&mut added, &name, &folder).failures.push(failure(file, error));
                }
            }
        }
        for mut entry in added.into_values() {
            let bundled = self.entries.keys().find(|known| known.eq_ignore_ascii_case(&entry.name)).cloned();
            entry.replaced = bundled.and_then(|name| self.entries.remove(&name)).map_or(Vec::new(), |old| old.versions);
            self.entries.insert(entry.name.clone(), entry);
        }
    }

    /// Gives all operations of `service` this path, also in its published WSDL. Call it before [`Self::set_polls`].
    pub fn set_path(&mut self, service: &str, path: &str) -> Result<(), LookupError> {
        let name = self.entry(service)?.name.clone();
        self.entries
            .entry(name)
            .and_modify(|entry| (entry.path, entry.compiled) = (Some(path.into()), OnceLock::new()));
        Ok(())
    }

    fn entry(&self, name: &str) -> Result<&Entry, LookupError> {
        let found = self.entries.values().find(|entry| entry.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| self.unknown(format!("the service {name:.100}"), nearest(name, self.service_names())))
    }

    fn described(&self) -> impl Iterator<Item = &OperationDescription> {
        self.entries.values().flat_map(Entry::described)
    }

    fn find(
        &self,
        service: Option<&str>,
        matches: impl Fn(&OperationDescription) -> bool,
        wanted: impl Fn() -> String,
    ) -> Result<Option<Arc<Operation>>, LookupError> {
        let chosen = service.map(|name| self.service(name)).transpose()?;
        let entries = self
            .entries
            .iter()
            .filter(|(name, _)| chosen.is_none_or(|chosen| chosen.name().eq_ignore_ascii_case(name)));
        let found: Vec<_> =
            entries.filter_map(|(name, entry)| Some((name, entry, entry.described().find(|d| matches(d))?))).collect();
        match found.as_slice() {
            [] => Ok(None),
            [(_, entry, described)] => {
                Ok(entry.service()?.operations().iter().find(|known| known.name() == described.name).cloned())
            }
            several => Err(LookupError::SeveralServices {
                wanted: wanted(),
                services: several.iter().map(|(name, ..)| (*name).clone()).collect(),
            }),
        }
    }

    fn unknown(&self, wanted: String, meant: Option<&str>) -> LookupError {
        let mut advice = meant.map(|meant| format!("did you mean {meant}? Otherwise ")).unwrap_or_default();
        advice += "add its WSDL and XSDs to the schemas folder";
        let failures = self.entries.values().flat_map(|entry| &entry.failures).map(|failure| &failure.error);
        if let Some(unreadable) = self.unreadable.iter().chain(failures).next() {
            advice += &format!(" (a WSDL there is unreadable: {unreadable})");
        }
        LookupError::Unknown { wanted, advice }
    }
}

impl Entry {
    /// The entry for `name` in any letter case, which is new if there is none.
    fn among<'a>(entries: &'a mut BTreeMap<String, Self>, name: &str, folder: &Arc<Folder>) -> &'a mut Self {
        entries.entry(name.to_lowercase()).or_insert_with(|| {
            let (versions, failures, replaced, path, compiled) = Default::default();
            Self { name: name.to_owned(), folder: folder.clone(), versions, failures, replaced, path, compiled }
        })
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.versions.iter().map(|version| &version.file).chain(self.failures.iter().map(|failure| &failure.file))
    }

    fn leads_to(&self, wsdl: &Path, part: &Path) -> bool {
        Sources::gather(&self.folder, wsdl).is_ok_and(|sources| sources.documents.iter().any(|(file, _)| *file == part))
    }

    fn described(&self) -> impl Iterator<Item = &OperationDescription> {
        let replaced = self.replaced.iter().filter(|_| !self.failures.is_empty());
        self.versions.iter().chain(replaced).flat_map(|version| &version.operations)
    }

    fn service(&self) -> Result<&Service, LookupError> {
        self.compiled.get_or_init(|| self.compile()).as_ref().map_err(Clone::clone)
    }

    /// Copies of a WSDL are one service when they compile to the same contract.
    fn compile(&self) -> Result<Service, LookupError> {
        let broken = |mut error: SchemaError| {
            if self.files().any(|file| Some(file) != self.files().next()) {
                error.cause += &format!(", or choose another WSDL with `wsdl` under [services.{}]", self.name);
            }
            error
        };
        if let Some(failure) = self.failures.first() {
            return Err(broken(failure.error.clone()).into());
        }
        let first = Service::compile(&self.folder, &self.versions[0]).map_err(broken)?;
        for other in &self.versions[1..] {
            if Service::compile(&self.folder, other).map_err(broken)?.operations() != first.operations() {
                let files = self.files().cloned().collect();
                return Err(LookupError::SeveralVersions { service: self.name.clone(), files });
            }
        }
        Ok(self.path.iter().fold(first, |service, path| service.moved_to(path)))
    }
}
