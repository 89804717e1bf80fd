//! The services that can be called: the bundled ones, with a folder of WSDLs over them.

mod folder;
mod polls;
mod publish;
mod service;
mod site;
mod wsdl;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use folder::Folder;
pub use service::{Operation, Origin, Service};
use wsdl::{Description, OperationDescription};

use crate::{Element, SchemaError, nearest};

/// Services by name. Each is compiled on first use, so a large folder opens quickly and one
/// broken service does not take the others with it.
#[derive(Debug, Default)]
pub struct Catalogue {
    entries: BTreeMap<String, Entry>,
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
    folder: Arc<Folder>,
    /// Every WSDL that defines a service of this name.
    versions: Vec<Description>,
    compiled: OnceLock<Result<Service, LookupError>>,
}

impl Catalogue {
    /// The services built into this crate.
    pub fn bundled() -> Self {
        let mut catalogue = Self::default();
        catalogue.add(Folder::bundled());
        catalogue
    }

    /// Every WSDL in and below `folder`, each replacing the bundled service of its name.
    pub fn load(folder: &Path) -> Result<Self, SchemaError> {
        let mut catalogue = Self::bundled();
        catalogue.add(Folder::on_disk(folder)?);
        Ok(catalogue)
    }

    /// Settles which of several WSDLs defines `service`.
    pub fn choose(&mut self, service: &str, wsdl: &Path) -> Result<(), SchemaError> {
        let wanted = wsdl.canonicalize().map_err(|error| SchemaError::about(wsdl, error))?;
        let is_wanted = |version: &Description| version.file.canonicalize().is_ok_and(|file| file == wanted);
        let Some(entry) = self.entries.get_mut(service).filter(|entry| entry.versions.iter().any(is_wanted)) else {
            return Err(SchemaError::about(wsdl, format!("this is not a WSDL of {service} in the schemas folder")));
        };
        entry.versions.retain(is_wanted);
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
        match self.entries.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, entry)) => entry.service(),
            None => Err(self.unknown(format!("the service {name:.100}"), nearest(name, self.service_names()))),
        }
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
        self.find(service, exact, wanted)?.ok_or_else(|| match self.described().find(|known| named(known)) {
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
        let mut added: BTreeMap<String, Vec<Description>> = BTreeMap::new();
        for file in folder.wsdl_files() {
            match wsdl::describe(&folder, file) {
                Ok(services) => {
                    services.into_iter().for_each(|one| added.entry(one.name.clone()).or_default().push(one))
                }
                Err(error) => self.unreadable.push(error),
            }
        }
        for (name, versions) in added {
            self.entries.insert(name, Entry { folder: folder.clone(), versions, compiled: OnceLock::new() });
        }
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
        let entries = self.entries.iter().filter(|(name, _)| chosen.is_none_or(|chosen| chosen.name() == *name));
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
        if let Some(unreadable) = self.unreadable.first() {
            advice += &format!(" (a WSDL there is unreadable: {unreadable})");
        }
        LookupError::Unknown { wanted, advice }
    }
}

impl Entry {
    fn described(&self) -> impl Iterator<Item = &OperationDescription> {
        self.versions.iter().flat_map(|version| &version.operations)
    }

    fn service(&self) -> Result<&Service, LookupError> {
        self.compiled.get_or_init(|| self.compile()).as_ref().map_err(Clone::clone)
    }

    /// Copies of a WSDL are one service when they compile to the same contract.
    fn compile(&self) -> Result<Service, LookupError> {
        let first = Service::compile(&self.folder, &self.versions[0]);
        let agrees = |other| match (&first, Service::compile(&self.folder, other)) {
            (Ok(first), Ok(other)) => first.operations() == other.operations(),
            (Err(_), Err(_)) => true,
            _ => false,
        };
        if self.versions[1..].iter().all(agrees) {
            return Ok(first?);
        }
        Err(LookupError::SeveralVersions {
            service: self.versions[0].name.clone(),
            files: self.versions.iter().map(|version| version.file.clone()).collect(),
        })
    }
}
