//! The `edsn` route: its settings, and the requests that it makes of its content.

use std::str::FromStr;

use edsn_schemas::{Attachment, PartyId};
use minijinja::Value;
use serde::Deserialize;

use super::attachment::AttachedFile;
use super::content::{Content, Payload};
use super::expression::{Escape, Template, is_literal};
use super::loader::Loader;
use super::section::Section;
use crate::config::OneOrMore;
use crate::gateway::Gateway;
use crate::model::{Job, Name, Problem, Request, Submission, Target};
use crate::requests::{Packing, ReadOptions, SheetCells, is_sheet, read_requests};

pub struct EdsnRoute {
    pub content: Content,
    pub bad_rows: Option<BadRows>,
    attachments: Vec<AttachedFile>,
    party: Option<Template>,
    process: Option<Template>,
    receiver: Option<Template>,
    operation: Option<String>,
    service: Option<String>,
    packing: Packing,
    sheet: Option<String>,
    again: bool,
}

/// What becomes of the others when a row or item is not valid.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BadRows {
    Refuse,
    Report,
}

/// The settings that templates give, for a route or one of its items.
pub struct Terms {
    pub party: Name,
    process: Option<Name>,
    receiver: Option<PartyId>,
    attachments: Vec<Attachment>,
}

impl EdsnRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let content = Content::parse(section, loader)?;
        let (service, operation) = (section.take::<String>("service")?, section.take::<String>("operation")?);
        service.iter().try_for_each(|name| {
            loader.catalogue.service(&name.value).map(drop).map_err(|error| name.problem(error))
        })?;
        let service = service.map(|name| name.value);
        if let Some(name) = &operation {
            loader.catalogue.operation(&name.value, service.as_deref()).map_err(|error| name.problem(error))?;
        }
        let ignored = match section.get("ignore_column")? {
            Some(OneOrMore::One(name)) => vec![name],
            Some(OneOrMore::More(names)) => names,
            None => Vec::new(),
        };
        let packing = Packing { batch_size: section.get("batch_size")?, group_by: section.get("group_by")?, ignored };
        let sheet = section.get("sheet")?;
        let again = section.get("again")?.unwrap_or_default();
        let bad_rows = section.get("bad_rows")?;
        let files = section.tables("attachments")?.into_iter();
        let attachments = files.map(|file| AttachedFile::parse(file, loader)).collect::<Result<_, _>>()?;
        let mut template = |key, check: &dyn Fn(&str) -> Result<(), String>| {
            let Some(source) = section.take::<String>(key)? else { return Ok(None) };
            if is_literal(&source.value) {
                check(&source.value).map_err(|cause| source.problem(cause))?;
            }
            loader.inline(&source, Escape::Text).map(Some)
        };
        let known_party =
            |name: &str| loader.config.party(Some(&name.parse()?)).map(drop).map_err(|error| error.0.message);
        Ok(Self {
            party: template("party", &known_party)?,
            process: template("process", &|name| name.parse::<Name>().map(drop))?,
            receiver: template("receiver", &|ean| ean.parse::<PartyId>().map(drop))?,
            operation: operation.map(|name| name.value),
            service,
            content,
            packing,
            sheet,
            again,
            bad_rows,
            attachments,
        })
    }

    pub fn render(&self, scope: &Value, input: &Payload) -> Result<Payload, String> {
        let content = self.content.render(scope, input)?;
        Ok(Payload { sheet: self.sheet.clone().or(content.sheet), ..content })
    }

    pub fn is_sheet(&self, content: &Payload) -> bool {
        is_sheet(&content.bytes, content.format(), self.operation.as_deref())
    }

    pub fn terms(&self, gateway: &Gateway, job: &Job, scope: &Value, input: &Payload) -> Result<Terms, String> {
        let party: Option<Name> = setting("party", &self.party, scope)?;
        let party = gateway.config.party(party.as_ref().or(job.polled.as_ref().map(|polled| &polled.party)));
        Ok(Terms {
            party: party.map_err(|error| error.0.message)?.0.clone(),
            process: setting("process", &self.process, scope)?,
            receiver: setting("receiver", &self.receiver, scope)?,
            attachments: self.attachments.iter().map(|file| file.render(scope, input)).collect::<Result<_, _>>()?,
        })
    }

    /// Gives `take` the requests that are valid, also if others are not.
    pub fn read(
        &self,
        gateway: &Gateway,
        terms: &Terms,
        content: &Payload,
        made_from: Option<&SheetCells>,
        take: &mut dyn FnMut(Request),
    ) -> Result<(), Vec<Problem>> {
        let options = ReadOptions {
            charset: content.charset,
            sheet: content.sheet.as_deref(),
            made_from,
            attachments: &terms.attachments,
            receiver: terms.receiver.as_ref(),
            operation: self.operation.as_deref(),
            service: self.service.as_deref(),
            ..ReadOptions::sent_by(&gateway.config.parties[&terms.party].party)
        };
        let mut take = |request| take(Request { process: terms.process.clone(), ..request });
        read_requests(&gateway.catalogue, &content.bytes, content.format(), &options, &self.packing, &mut take)
    }

    pub fn submission(&self, gateway: &Gateway, job: &Job, index: usize, party: &Name) -> Submission {
        // The connections of a batch share a process, in which their follow-ups would wait for each other.
        let follows_up =
            job.polled.as_ref().filter(|polled| polled.party == *party && !polled.is_of_batch && !job.test);
        Submission {
            batch: job.batch,
            target: if job.test { Target::Test } else { Target::Live },
            within: follows_up.map(|polled| polled.process),
            job: Some(job.link()),
            // The same key and input may come to another party's gateway.
            seed: Some(job.seed_of_route(index).then(&gateway.config.parties[party].party.id)),
            again: self.again || job.test,
            restored: job.restored,
            ..Submission::new(party.clone())
        }
    }
}

impl Terms {
    /// What goes with the content, for people.
    pub fn address(&self) -> Option<String> {
        let files = self
            .attachments
            .iter()
            .map(|file| format!("attachment: {} ({} bytes)", Attachment::name_in(&file.id), file.bytes.len()));
        let named = [
            self.process.as_ref().map(|name| format!("process: {name}")),
            self.receiver.as_ref().map(|ean| format!("receiver: {ean}")),
        ];
        named.into_iter().flatten().chain(files).reduce(|all, line| format!("{all}\n{line}"))
    }
}

/// A template that gives nothing leaves the setting out.
fn setting<T: FromStr<Err = String>>(
    key: &str,
    template: &Option<Template>,
    scope: &Value,
) -> Result<Option<T>, String> {
    let text = template.as_ref().map(|template| template.render(scope)).transpose()?.filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|cause| format!("{key}: {cause}"))).transpose()
}
