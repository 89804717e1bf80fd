//! The `edsn` route: makes a task, and ends as that does.

use std::str::FromStr;

use edsn_schemas::PartyId;
use minijinja::Value;

use super::content::{Content, Payload};
use super::expression::{Escape, Template, is_literal};
use super::loader::Loader;
use super::section::Section;
use crate::error::Error;
use crate::gateway::Gateway;
use crate::model::{Format, Job, Name, Problem, Request, Submission, Target, Task, TaskId, TaskState};
use crate::queue::{SLICE_WEIGHT, Slices};
use crate::requests::table::Table;
use crate::requests::{Packing, ReadOptions, read_requests};
use crate::store::{Store, StoreError};

pub struct EdsnRoute {
    content: Content,
    party: Option<Template>,
    process: Option<Template>,
    receiver: Option<Template>,
    operation: Option<String>,
    service: Option<String>,
    packing: Packing,
    again: bool,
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
        let packing = Packing { batch_size: section.get("batch_size")?, group_by: section.get("group_by")? };
        let again = section.get("again")?.unwrap_or_default();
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
            again,
        })
    }

    pub fn submission(
        &self,
        gateway: &Gateway,
        job: &Job,
        index: usize,
        scope: &Value,
        input: &Payload,
    ) -> Result<(Submission, Slices), String> {
        let party: Option<Name> = setting("party", &self.party, scope)?;
        let (party, settings) = gateway
            .config
            .party(party.as_ref().or(job.polled.as_ref().map(|polled| &polled.party)))
            .map_err(|error| error.0.message)?;
        let receiver: Option<PartyId> = setting("receiver", &self.receiver, scope)?;
        let content = self.content.render(scope, input)?;
        let is_made_from_sheet = job.format == Format::Csv && !matches!(self.content, Content::Input);
        let sheet = is_made_from_sheet.then(|| Table::read(&input.bytes, input.charset).ok()).flatten();
        let options = ReadOptions {
            charset: content.charset,
            made_from: sheet.as_ref(),
            receiver: receiver.as_ref(),
            operation: self.operation.as_deref(),
            service: self.service.as_deref(),
            ..ReadOptions::sent_by(&settings.party)
        };
        let is_csv = content.format() == Some(Format::Csv);
        let mut requests = Slices::default();
        let mut take = |request| requests.push(Request { source: job.source.clone(), ..request });
        read_requests(&gateway.catalogue, &content.bytes, is_csv, &options, &self.packing, &mut take)
            .map_err(|problems| format!("the request is not valid: {}", Error::Invalid(problems)))?;
        // The connections of a batch share a process, in which their follow-ups would wait for each other.
        let follows_up =
            job.polled.as_ref().filter(|polled| polled.party == *party && !polled.is_of_batch && !job.test);
        let submission = Submission {
            batch: job.batch,
            target: if job.test { Target::Test } else { Target::Live },
            process: setting("process", &self.process, scope)?,
            within: follows_up.map(|polled| polled.process),
            job: Some(job.link()),
            // The same key and input may come to another party's gateway.
            seed: Some(job.seed_of_route(index).then(&settings.party.id)),
            again: self.again || job.test,
            restored: job.restored,
            ..Submission::new(party.clone())
        };
        Ok((submission, requests))
    }
}

/// `None` while a task is pending.
pub async fn outcome_of_tasks(store: &Store, ids: &[TaskId]) -> Result<Option<Result<(), String>>, StoreError> {
    let mut failed = None;
    // From the last, which is the likeliest to be pending.
    for ids in ids.rchunks(SLICE_WEIGHT) {
        let tasks = store.get_many::<Task>(ids).await?;
        if tasks.iter().any(|task| task.state() == TaskState::Pending) {
            return Ok(None);
        }
        failed = tasks.into_iter().find(|task| task.state() != TaskState::Ready).or(failed);
    }
    let Some(task) = failed else { return Ok(Some(Ok(()))) };
    let reasons = task
        .rejections
        .iter()
        .map(ToString::to_string)
        .chain(task.trouble.iter().map(|trouble| trouble.detail.clone()));
    let reasons = reasons.reduce(|all, one| format!("{all}, {one}")).map(|all| format!(": {all}"));
    Ok(Some(Err(format!("{} is {}{}", task.id, task.state(), reasons.unwrap_or_default()))))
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
