//! Stores input as a job.

use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::Charset;
use jiff::Timestamp;

use super::draft::JobDraft;
use super::expression::text_of;
use super::head_start;
use super::scope::Scope;
use super::{Engine, Profile, tree};
use crate::delivery::Node;
use crate::digest::digest;
use crate::error::{Error, Problem, Result};
use crate::gateway::despite_conflicts;
use crate::id::{BatchId, JobId, Name};
use crate::store::{BodyId, Changes, Format, Job, JobKey, JobPhase, Polled, ProfileStatus, Stored, Variables};

/// A piece of input.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    pub bytes: Bytes,
    /// What its file name or media type says. The profile's `format` goes first.
    pub format: Option<Format>,
    /// It goes before the profile's `encoding`.
    pub charset: Option<Charset>,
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
            source,
            polled,
            test: job.test,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug)]
pub struct Started {
    pub job: JobId,
    /// `false` when the key had made this job before.
    pub is_new: bool,
    /// The job as it was stored, if it has already taken its first step.
    pub running: Option<Box<Job>>,
}

/// A profile that takes input, as it stands now.
pub(super) struct Destination {
    pub status: ProfileStatus,
    pub profile: Arc<Profile>,
}

/// A job that is not stored yet.
pub(super) struct NewJob {
    pub job: Job,
    bytes: Bytes,
    /// Why it cannot run.
    pub flaw: Option<Problem>,
}

impl Engine {
    /// For a caller who can be told: input that cannot be read is refused. Returns once the job is synced to disk.
    /// With the `node` that runs jobs, it may take its first step at once.
    pub async fn start_job(&self, profile: &Name, offer: &Offer, node: Option<&Arc<Node>>) -> Result<Started> {
        let refuse_flaw = |_: &ProfileStatus, new: &mut NewJob| {
            new.flaw.take().map_or(Ok(()), |flaw| Err(Error::Invalid(vec![flaw])))
        };
        despite_conflicts(|| self.try_store_job(profile, offer, node, refuse_flaw, |_| Changes::default())).await
    }

    /// `review` sees the job before it is stored. A flaw that it leaves makes a failed job.
    /// What `also` returns is committed with the job, and also if the key has had its job before.
    pub(super) async fn try_store_job(
        &self,
        profile: &Name,
        offer: &Offer,
        node: Option<&Arc<Node>>,
        review: impl FnOnce(&ProfileStatus, &mut NewJob) -> Result<()>,
        also: impl FnOnce(JobId) -> Changes,
    ) -> Result<Started> {
        let store = &self.gateway.store;
        let key = offer.key.as_ref().map(|key| digest(format!("{profile}\t{}\t{key}", offer.test).as_bytes()));
        let content = || digest(&[&offer.bytes, serde_json::json!(offer.given).to_string().as_bytes()].concat());
        if let Some(key) = &key
            && let Some(used) = store.get::<JobKey>(key).await?
        {
            if used.digest != content() {
                let cause = format!("this key already belongs to {}, which has other input; use a new key", used.job);
                return Err(Error::KeyReused(vec![Problem::new(cause)]));
            }
            store.commit(also(used.job)).await?;
            return Ok(Started { job: used.job, is_new: false, running: None });
        }
        let mut draft = JobDraft::new(store);
        let destination = self.destination(profile).await?.require_active()?;
        let mut new = destination.prepare(self, offer);
        review(&destination.status, &mut new)?;
        let job = destination.admit(new, &mut draft).await?;
        key.iter().for_each(|key| draft.changes().insert(JobKey { key: key.clone(), digest: content(), job }));
        draft.changes().append(also(job));
        let running = Box::pin(head_start::commit(self, node, &destination, job, draft)).await?;
        Ok(Started { job, is_new: true, running: running.map(Box::new) })
    }

    pub(super) async fn destination(&self, name: &Name) -> Result<Destination> {
        let status = self.gateway.store.get::<ProfileStatus>(name).await?.map(Stored::into_inner);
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
    pub fn require_active(self) -> Result<Self> {
        let name = &self.status.name;
        let refusal = || {
            Error::NotAllowed(format!("the profile {name} is inactive; activate it with `profiles activate {name}`"))
        };
        if self.status.active { Ok(self) } else { Err(refusal()) }
    }

    pub fn prepare(&self, engine: &Engine, offer: &Offer) -> NewJob {
        let id = JobId::generate();
        let absent = offer.bytes.is_empty().then_some(Format::Raw);
        let format = absent
            .or(self.profile.input.format.filter(|_| offer.polled.is_none()))
            .or(offer.format)
            .unwrap_or_else(|| tree::guess_format(&offer.bytes));
        let usual_charset = || self.profile.input.encoding.filter(|_| Charset::declared_in(&offer.bytes).is_none());
        let mut job = Job {
            id,
            batch: BatchId::generate(),
            profile: self.status.name.clone(),
            version: None,
            phase: JobPhase::Queued,
            test: offer.test,
            source: offer.source.clone(),
            polled: offer.polled.clone(),
            input: BodyId::new(id, "input"),
            format,
            charset: offer.charset.or_else(usual_charset),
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
        NewJob { job, bytes: offer.bytes.clone(), flaw }
    }

    /// Queues the job, or stores it as failed.
    pub async fn admit(&self, NewJob { mut job, bytes, flaw }: NewJob, draft: &mut JobDraft<'_>) -> Result<JobId> {
        job.created_at = draft.now;
        let refused =
            self.profile.error_when_suspended && self.status.is_suspended(draft.now) && job.restarted_from.is_none();
        let refusal = refused.then(|| format!("the profile {} is suspended; restart this job afterwards", job.profile));
        match flaw.map(|flaw| format!("the input cannot be used: {flaw}")).or(refusal) {
            Some(error) => draft.end(&mut job, JobPhase::Error, Some(error)).await?,
            None => draft.enqueue(&mut job).await?,
        }
        let id = job.id;
        draft.changes().add_body(&job.input, bytes);
        draft.put(Stored::new(job));
        Ok(id)
    }

    /// This also shows whether the input and the given entries can be used at all.
    fn line_of(&self, engine: &Engine, job: &Job, bytes: &[u8]) -> Result<Option<String>, Problem> {
        let input = tree::of_job(job, bytes, &engine.gateway.catalogue)?;
        let Some(order_by) = &self.profile.order_by else {
            return self.profile.dictionary.initial(&job.given).map(|_| None).map_err(Problem::new);
        };
        let mut scope = Scope::new(job, input, &self.profile.dictionary, &engine.gateway.config);
        scope.fill_dictionary(&mut job.clone()).map_err(Problem::new)?;
        let value = order_by.evaluate(&scope.value()).map_err(|cause| Problem::new(format!("order_by: {cause}")))?;
        Ok(Some(digest(format!("{}\t{}\t{}", job.profile, job.test, text_of(&value)).as_bytes())))
    }
}

/// The charset that a Content-Type names.
pub fn charset_of(content_type: &str) -> Result<Option<Charset>, String> {
    let parsed = content_type.parse::<mime::Mime>().ok();
    parsed.and_then(|parsed| Some(parsed.get_param(mime::CHARSET)?.as_str().parse())).transpose()
}

impl Format {
    /// What a file's name says, where the content cannot.
    pub fn of_file(name: &str) -> Option<Self> {
        name.to_lowercase().ends_with(".csv").then_some(Self::Csv)
    }

    pub fn of_media_type(content_type: &str) -> Option<Self> {
        content_type.parse().is_ok_and(|parsed: mime::Mime| parsed.subtype() == mime::CSV).then_some(Self::Csv)
    }

    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Xml => "application/xml",
            Self::Json => "application/json",
            Self::Csv => "text/csv",
            Self::Raw => "application/octet-stream",
        }
    }
}
