//! Which services a WSDL that does not load was meant to define.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::folder::Folder;
use super::locate::letters_and_digits;
use super::wsdl::Description;
use crate::SchemaError;

/// A WSDL that does not load. The cause may be in a file that it imports.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) file: PathBuf,
    pub(super) error: SchemaError,
}

/// The services that `file` names, or else those of `known` that its name or its messages point to.
///
/// It may be cut off, ill-formed or an error page, so it is searched as text.
pub(super) fn services_meant(folder: &Folder, file: &Path, known: &[&Description]) -> Vec<String> {
    static SERVICE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)<!--.*?-->|<(?:[^\s<>:]+:)?service\s(?:[^<>]*?\s)?name\s*=\s*["']([^"'<>]+)["']"#)
            .expect("the pattern is valid")
    });
    let bytes = folder.read(file).unwrap_or_default();
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let named: Vec<_> = SERVICE.captures_iter(&text).filter_map(|found| Some(found.get(1)?.as_str().into())).collect();
    if !named.is_empty() {
        return named;
    }
    let is_meant = |service: &&&Description| {
        let mut requests = service.operations.iter().map(|operation| &operation.request);
        is_named_after(file.file_stem(), &service.name)
            || requests.any(|request| text.contains(&*request.namespace) && text.contains(&request.name))
    };
    known.iter().filter(is_meant).map(|service| service.name.clone()).collect()
}

/// Such as `MoveIn_1`, `Move In (2)`, `MoveIn - Copy` or `ResponderMoveInRespondingActivity`, but not `MoveInBatch`.
pub(super) fn is_named_after(name: Option<&OsStr>, service: &str) -> bool {
    let (name, service) = (name.unwrap_or_default().to_string_lossy(), letters_and_digits(service));
    let first_word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    [&*name, first_word].map(letters_and_digits).iter().any(|name| {
        let rest = name.trim_start_matches("responder").strip_prefix(&service);
        rest.is_some_and(|rest| {
            matches!(rest.trim_matches(char::is_numeric), "" | "v" | "service" | "respondingactivity")
        })
    })
}
