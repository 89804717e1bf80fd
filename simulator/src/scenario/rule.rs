//! Which requests a rule matches.

use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Header, LookupError, Operation, PartyId};

use super::Mistake;
use super::field::{has_value_at, values_at};
use super::template::Template;
use crate::Script;

#[derive(Debug)]
pub(crate) struct Rule {
    pub number: usize,
    /// As the log shows it.
    pub name: String,
    pub(super) service: Option<Written<String>>,
    pub(super) operation: Option<Written<String>>,
    pub(super) sender: Option<PartyId>,
    pub(super) fields: Vec<(Field, String)>,
    pub(super) per: Option<Field>,
    pub script: Script,
    pub reply: Option<Template>,
}

#[derive(Debug)]
pub(super) struct Written<T> {
    pub line: usize,
    pub value: T,
}

/// An element at any depth, by its name or the end of its path: `EANID`, `Dossier/ID`.
#[derive(Debug)]
pub(super) struct Field(pub Written<String>);

impl Rule {
    /// The business key that the script is counted for.
    pub(crate) fn key<'a>(&'a self, message: &'a Element) -> Vec<&'a str> {
        match (&self.per, self.connection()) {
            (Some(field), Some(ean)) if field.names_connection() => vec![ean],
            (Some(field), _) => field.values(message),
            (None, _) => Vec::new(),
        }
    }

    /// The EAN that its conditions ask for.
    pub(crate) fn connection(&self) -> Option<&str> {
        self.fields.iter().find(|(field, _)| field.names_connection()).map(|(_, ean)| ean.as_str())
    }

    /// The first condition that a request fails, and how far it got.
    pub(super) fn first_unmet(&self, operation: &Operation, message: &Element) -> Option<(usize, &str)> {
        let sender = Header::of(message).sender;
        let general = [
            ("service", self.allows_service(operation)),
            ("operation", self.allows_name(operation)),
            ("sender", self.sender.as_ref().is_none_or(|wanted| Some(wanted.as_str()) == sender)),
        ];
        let fields =
            self.fields.iter().map(|(field, wanted)| (&*field.0.value, field.values(message).contains(&&**wanted)));
        general.into_iter().chain(fields).enumerate().find_map(|(index, (name, met))| (!met).then_some((index, name)))
    }

    pub(super) fn check(&self, catalogue: &Catalogue) -> Result<(), Mistake> {
        if let Some(Written { line, value }) = &self.service {
            catalogue.service(value).map_err(|error| (*line, error.to_string()))?;
        }
        let operations = || catalogue.services().flatten().flat_map(|service| service.operations());
        let allowed = |operation: &&Arc<Operation>| self.allows_service(operation) && self.allows_name(operation);
        if let Some(Written { line, value }) = &self.operation {
            match catalogue.operation(value, self.service.as_ref().map(|service| &*service.value)) {
                Ok(_) | Err(LookupError::SeveralServices { .. }) => {}
                Err(error) => return Err((*line, error.to_string())),
            }
        }
        for field in self.fields.iter().map(|(field, _)| field).chain(&self.per) {
            if !operations().filter(allowed).any(|operation| has_value_at(operation.request(), &field.0.value)) {
                let Written { line, value } = &field.0;
                let remedy = "write an element's name as the schema spells it, such as EANID or Dossier/ID";
                return Err((*line, format!("no request that this rule matches has a value at {value:?}; {remedy}")));
            }
        }
        Ok(())
    }

    fn allows_service(&self, operation: &Operation) -> bool {
        self.service.as_ref().is_none_or(|wanted| wanted.value.eq_ignore_ascii_case(operation.service()))
    }

    fn allows_name(&self, operation: &Operation) -> bool {
        let names = [operation.name(), operation.request().name()];
        self.operation.as_ref().is_none_or(|wanted| names.iter().any(|name| wanted.value.eq_ignore_ascii_case(name)))
    }
}

impl Field {
    fn names_connection(&self) -> bool {
        self.0.value.ends_with("EANID") || self.0.value.ends_with("MarketEvaluationPoint/mRID")
    }

    fn values<'a>(&self, message: &'a Element) -> Vec<&'a str> {
        values_at(message, &self.0.value)
    }
}
