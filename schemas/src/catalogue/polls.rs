//! Which operations are polls.

use super::{Catalogue, LookupError};

const BUILT_IN: &str = include_str!("polls.txt");

impl Catalogue {
    /// Makes these operations the polls of `service`, in place of the built-in ones. Call it after [`Self::choose`].
    pub fn set_polls(&mut self, service: &str, operations: &[impl AsRef<str>]) -> Result<(), LookupError> {
        let service = self.service(service)?;
        let (name, mut polls) = (service.name().to_owned(), Vec::new());
        for wanted in operations.iter().map(AsRef::as_ref) {
            let unknown = |_| LookupError::Unknown {
                wanted: format!("the operation {wanted:.100} in the service {name}"),
                advice: format!(
                    "use one of: {}",
                    Vec::from_iter(service.operations().iter().map(|known| known.name())).join(", ")
                ),
            };
            polls.push(self.operation(wanted, Some(&name)).map_err(unknown)?.name().to_owned());
        }
        if let Some(Ok(service)) = self.entries.get_mut(&name).and_then(|entry| entry.compiled.get_mut()) {
            service.set_polls(&polls);
        }
        Ok(())
    }
}

pub(super) fn is_built_in(operation: &str) -> bool {
    BUILT_IN.lines().any(|line| line == operation)
}
