//! Stores input as a job.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::Charset;
use jiff::Timestamp;

use super::expression::text_of;
use super::profile::Profile;
use super::registry::Engine;
use super::scope::JobScope;
use super::tree;
use crate::error::{Error, Result};
use crate::gateway::weigh;
use crate::model::{
    BatchId, BodyId, Format, Job, JobId, JobKey, JobPhase, Name, NewJob, Polled, Problem, ProfileStatus, Seed,
    Variables, digest,
};
use crate::queue::{AcceptJob, Notes, Started};
use crate::requests::table::workbook::is_workbook;

/// A piece of input.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    pub bytes: Bytes,
    /// What its file name or media type says. The profile's `format` goes first.
    pub format: Option<Format>,
    /// It goes before the profile's `encoding`.
    pub charset: Option<Charset>,
    /// It goes before the profile's `sheet`.
    pub sheet: Option<String>,
    pub source: Option<String>,
    /// With the same key, the same input makes no second job.
    pub key: Option<String>,
    pub given: Variables,
    pub test: bool,
    pub polled: Option<Polled>,
    /// Why its source could not fetch it.
    pub flaw: Option<String>,
}

impl Offer {
    /// The input of a stored job, for another.
    pub fn input_of(job: &Job, bytes: Bytes) -> Self {
        let (source, polled) = (job.source.clone(), job.polled.clone());
        Self {
            bytes,
            format: Some(job.format),
            charset: job.charset,
            sheet: job.sheet.clone(),
            source,
            polled,
            test: job.test,
            ..Self::default()
        }
    }
}

/// A profile that takes input, as it stands now.
pub struct Destination {
    pub status: ProfileStatus,
    pub profile: Arc<Profile>,
}

impl Engine {
    /// For a caller who can be told: input that cannot be read is refused. Returns once the job is synced to disk.
    pub async fn start_job(&self, profile: &Name, offer: &Offer) -> Result<Started> {
        let mut accept = match self.prepare_job(profile, offer).await? {
            ControlFlow::Break(job) => return Ok(Started { job, stored: None }),
            ControlFlow::Continue(accept) => accept,
        };
        accept.new.flaw.take().map_or(Ok(()), |flaw| Err(Error::Invalid(vec![flaw])))?;
        self.gateway.writer.run(accept).await
    }

    /// Breaks with the job that the offer's key has made before.
    pub async fn prepare_job(&self, profile: &Name, offer: &Offer) -> Result<ControlFlow<JobId, AcceptJob>> {
        let key = offer.key.as_ref().map(|key| {
            let choices = serde_json::json!(offer.given).to_string() + offer.sheet.as_deref().unwrap_or_default();
            let content = digest(&[&offer.bytes, choices.as_bytes()].concat());
            (digest(format!("{profile}\t{}\t{key}", offer.test).as_bytes()), content)
        });
        if let Some((key, content)) = &key
            && let Some(used) = self.gateway.store.get::<JobKey>(key).await?
        {
            return used.job_for(content).map(ControlFlow::Break);
        }
        let destination = self.destination(profile).await?;
        destination.status.require_active()?;
        let weight = if is_workbook(&offer.bytes) { usize::MAX } else { offer.bytes.len() };
        let mut new = weigh(weight, || destination.prepare(self, offer));
        new.job.seed = key.as_ref().map(|(key, content)| Seed::of_key(format_args!("{key}\t{content}")));
        let key = key.map(|(key, digest)| JobKey { key, digest, job: new.job.id });
        Ok(ControlFlow::Continue(AcceptJob { new, key, needs_running: false, notes: Notes::default() }))
    }

    pub async fn destination(&self, name: &Name) -> Result<Destination> {
        let status = self.gateway.store.get::<ProfileStatus>(name).await?;
        match status {
            Some(status @ ProfileStatus { version: Some(_), .. }) => {
                let profile = self.profile(status.version.as_ref().expect("it was matched")).await?;
                Ok(Destination { status, profile })
            }
            Some(ProfileStatus { notice: Some(notice), .. }) => Err(Error::NotAllowed(notice)),
            _ => Err(Error::not_found("profile", name)),
        }
    }
}

impl Destination {
    pub fn prepare(&self, engine: &Engine, offer: &Offer) -> NewJob {
        let id = JobId::generate();
        let absent = offer.bytes.is_empty().then_some(Format::Raw);
        let format = absent
            .or(self.profile.input.format.filter(|_| offer.polled.is_none()))
            .or(offer.format)
            .unwrap_or_else(|| tree::guess_format(&offer.bytes));
        // Windows labels workbooks and CSV alike, and a partner may change from one to the other.
        let format = if format == Format::Csv && is_workbook(&offer.bytes) { Format::Xlsx } else { format };
        let usual_charset = || self.profile.input.encoding.filter(|_| Charset::declared_in(&offer.bytes).is_none());
        let mut job = Job {
            id,
            batch: BatchId::generate(),
            profile: self.status.name.clone(),
            sequence: 0,
            version: None,
            phase: JobPhase::Queued,
            woken: false,
            ends_with_tasks: false,
            server: None,
            delay: None,
            claims: 0,
            seed: None,
            test: offer.test,
            source: offer.source.clone(),
            polled: offer.polled.clone(),
            input: BodyId::new(id, "input"),
            format,
            charset: offer.charset.or_else(usual_charset).filter(|_| format != Format::Xlsx),
            sheet: offer.sheet.clone().or_else(|| self.profile.input.sheet.clone()),
            given: offer.given.clone(),
            variables: Variables::new(),
            decimals: Default::default(),
            dictionary: Variables::new(),
            line: None,
            routes: Vec::new(),
            error: None,
            ended_by_fail: false,
            checked: false,
            restored: false,
            crashes: 0,
            notes: Vec::new(),
            parent: None,
            depth: 0,
            restarted_from: None,
            restarted_as: None,
            created_at: Timestamp::now(),
            started_at: None,
            ended_at: None,
        };
        let flaw = self.line_of(engine, &job, &offer.bytes).map(|line| job.line = line).err();
        NewJob {
            job,
            input: offer.bytes.clone(),
            eans: eans_in(&offer.bytes),
            flaw,
            fails_when_suspended: self.profile.error_when_suspended,
        }
    }

    /// This also shows whether the input and the given entries can be used at all.
    fn line_of(&self, engine: &Engine, job: &Job, bytes: &[u8]) -> Result<Option<String>, Problem> {
        let input = tree::of_job(job, bytes, &engine.gateway.catalogue)?;
        let Some(order_by) = &self.profile.order_by else {
            return self.profile.dictionary.initial(&job.given).map(|_| None).map_err(Problem::new);
        };
        let mut scope = JobScope::new(job, input, &self.profile, &engine.gateway.config, engine.now());
        scope.fill_dictionary(&mut job.clone()).map_err(Problem::new)?;
        let value = order_by.evaluate(&scope.value()).map_err(|cause| Problem::new(format!("order_by: {cause}")))?;
        Ok(Some(digest(format!("{}\t{}\t{}", job.profile, job.test, text_of(&value)).as_bytes())))
    }
}

/// A job with more is found by its tasks.
fn eans_in(input: &[u8]) -> Vec<String> {
    let runs = input[..input.len().min(64 << 10)].split(|byte| !byte.is_ascii_digit());
    runs.filter(|run| run.len() == 18).take(20).map(|run| String::from_utf8_lossy(run).into_owned()).collect()
}

/// The charset that a Content-Type names.
pub fn charset_of(content_type: &str) -> Result<Option<Charset>, String> {
    let parsed = content_type.parse::<mime::Mime>().ok();
    parsed.and_then(|parsed| Some(parsed.get_param(mime::CHARSET)?.as_str().parse())).transpose()
}

impl Format {
    /// What a file's name says, where the content cannot.
    pub fn of_file(name: &str) -> Option<Self> {
        match name.to_lowercase().rsplit_once('.')?.1 {
            "csv" => Some(Self::Csv),
            "xlsx" => Some(Self::Xlsx),
            _ => None,
        }
    }

    pub fn of_media_type(content_type: &str) -> Option<Self> {
        let parsed = content_type.parse::<mime::Mime>().ok()?;
        let workbook = (parsed.essence_str() == Self::Xlsx.media_type()).then_some(Self::Xlsx);
        workbook.or((parsed.subtype() == mime::CSV).then_some(Self::Csv))
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Xml => "application/xml",
            Self::Json => "application/json",
            Self::Csv => "text/csv",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            Self::Raw => "application/octet-stream",
        }
    }
}
