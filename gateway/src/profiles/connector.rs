//! What a profile asks of its input and its routes. Each type that reaches outside is in `connectors`.

use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::Charset;
use futures_util::future::BoxFuture;
use http::StatusCode;
use minijinja::Value;
use serde::Deserialize;
use url::Url;

use super::awaiting::AwaitRoute;
use super::content::{Content, Payload};
use super::edsn::EdsnRoute;
use super::fail::Fail;
use super::inlet::Inlet;
use super::loader::Loader;
use super::message::MessageRoute;
use super::route::Route;
use super::section::Section;
use super::targets::Sides;
use crate::config::is_loopback;
use crate::error::Error;
use crate::model::{Format, Problem, RouteKind};
use crate::queue::Writer;
use crate::store::StoreError;

/// Reads the section of each type.
#[derive(Clone, Copy)]
pub struct Connectors {
    pub source: Parser<InputKind, dyn Source>,
    pub outlet: Parser<RouteKind, dyn Outlet>,
}

type Parser<Kind, Parsed> = fn(Kind, &mut Section, &mut Loader) -> Result<Box<Parsed>, Problem>;

pub struct Input {
    pub kind: InputKind,
    pub format: Option<Format>,
    /// For input that does not name its own.
    pub encoding: Option<Charset>,
    pub sheet: Option<String>,
    /// `None` where callers bring the input.
    pub source: Option<Box<dyn Source>>,
    pub has_target: bool,
}

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum InputKind {
    Http,
    Message,
    Folder,
    Schedule,
    Poll,
    Ftp,
    Sftp,
    Sql,
    Amqp,
    Jms,
}

/// Fetches input. It may be dropped at any moment, so it lets go of a piece only once the inlet has stored it.
pub trait Source: Send + Sync {
    /// Runs until something goes wrong. It is then run again, after a pause.
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>>;

    fn takes_while_suspended(&self) -> bool {
        false
    }

    /// Asks its target whether what the profile says would work there. It takes nothing.
    fn check(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}

pub enum Action {
    Edsn(Box<EdsnRoute>),
    Await(AwaitRoute),
    Message(MessageRoute),
    Fail(Fail),
    Outside(Content, Sides<Box<dyn Outlet>>),
}

/// Acts outside the store, so after a crash it may be asked again.
pub trait Outlet: Send + Sync {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt>;

    /// The calls to one server share a lane, so that a slow one holds up no other.
    fn server(&self) -> String;

    /// Where a call goes, for people. It tells two calls with the same payload apart, and holds no secret.
    fn address(&self, scope: &Value) -> Result<String, String>;

    fn appends(&self) -> bool {
        false
    }

    /// Why a second call to this address would fail, if it would.
    fn refusal_of_second(&self, _address: &str) -> Option<Failure> {
        None
    }

    /// What an empty file gets before the first content.
    fn header(&self, _scope: &Value) -> Result<Option<String>, String> {
        Ok(None)
    }

    /// Asks its target whether what the profile says would work there. It changes nothing.
    fn check(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// How long passing failures are retried.
    fn retry_for(&self) -> Duration {
        Duration::ZERO
    }
}

/// One try of an outlet.
#[derive(Clone)]
pub struct Call {
    pub payload: Payload,
    pub scope: Value,
    /// The same for each try.
    pub key: String,
    /// The same after a retry by hand too. It starts with the job's ID.
    pub place: String,
    /// The job is a test, or its hub is the simulator.
    pub is_test: bool,
    /// An earlier try may have taken effect.
    pub is_in_doubt: bool,
    /// The `written` of this job's earlier receipts.
    pub written: Vec<String>,
    pub writer: Writer,
}

/// What came of one try.
#[derive(Default)]
pub struct Receipt {
    pub failure: Option<Failure>,
    pub status: Option<u16>,
    pub reply: Option<Bytes>,
    pub reply_type: Option<String>,
    /// It failed, but may have taken effect.
    pub is_in_doubt: bool,
    /// Stands for the file that it wrote.
    pub written: Option<String>,
    /// What was called, for an operator. Unlike a failure, it may hold personal data.
    pub called: Option<String>,
}

/// The text of one that is passing or has a status goes to the log, so that holds no content and no secret.
pub enum Failure {
    Final(String),
    Passing { cause: String, retry_after: Option<Duration> },
}

impl Input {
    pub fn parse(section: Option<Section>, loader: &mut Loader) -> Result<Self, Problem> {
        let Some(mut section) = section else {
            return Ok(Self {
                kind: InputKind::Http,
                format: None,
                encoding: None,
                sheet: None,
                source: None,
                has_target: false,
            });
        };
        let (kind, format, encoding) =
            (section.require("type")?.value, section.get("format")?, section.get("encoding")?);
        let sheet = section.get("sheet")?;
        let is_elsewhere = section.clone().get::<Url>("url").ok().flatten().is_some_and(|url| !is_loopback(&url));
        let parse = |section: &mut Section, loader: &mut Loader| (loader.connectors.source)(kind, section, loader);
        let sides = match kind {
            InputKind::Http | InputKind::Message => None,
            _ => Some(Sides::parse(&mut section, loader, parse)?),
        };
        let has_target = sides.as_ref().is_some_and(|sides| sides.target.is_some());
        // A simulation must not take what the real system offers.
        let (is_simulated, fetches) = (loader.config.simulation.is_some(), sides.is_some());
        let source = sides.and_then(|sides| sides.into_side(is_simulated)).filter(|_| !(is_simulated && is_elsewhere));
        if fetches && source.is_none() && loader.config.rehearsal.is_none() {
            tracing::warn!("a simulation takes nothing from the real {kind} input; name a target that has a test_url");
        }
        section.finish().map(|()| Self { kind, format, encoding, sheet, source, has_target })
    }
}

impl Action {
    pub fn parse(
        kind: RouteKind,
        section: &mut Section,
        loader: &mut Loader,
        earlier: &[Route],
    ) -> Result<Self, Problem> {
        Ok(match kind {
            RouteKind::Edsn => Self::Edsn(EdsnRoute::parse(section, loader)?.into()),
            RouteKind::Await => Self::Await(AwaitRoute::parse(section, loader, earlier)?),
            RouteKind::Message => Self::Message(MessageRoute::parse(section, loader)?),
            RouteKind::Fail => Self::Fail(Fail::parse(section, loader)?),
            _ => {
                let parse = loader.connectors.outlet;
                let outlets = Sides::parse(section, loader, |section, loader| parse(kind, section, loader))?;
                Self::Outside(Content::parse(section, loader)?, outlets)
            }
        })
    }
}

impl From<Failure> for Receipt {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::passing(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::passing(error)
    }
}

impl Failure {
    /// What an HTTP status means for a call.
    pub fn of_status(
        server: &str,
        status: StatusCode,
        is_in_doubt: bool,
        retry_after: Option<Duration>,
    ) -> Option<Self> {
        let cause = format!("{server} answered HTTP {status}");
        match status.as_u16() {
            200..=299 => None,
            408 | 429 | 500..=599 => Some(Self::Passing { cause, retry_after }),
            // The earlier try with this key is still running there.
            409 if is_in_doubt => Some(Self::Passing { cause, retry_after }),
            300..=399 => Some(Self::Final(cause + "; redirects are not followed, so correct the url")),
            401 | 403 => {
                Some(Self::Final(cause + "; check the credentials, and that they give the right to this call"))
            }
            _ => Some(Self::Final(cause)),
        }
    }

    pub fn passing(cause: impl ToString) -> Self {
        Self::Passing { cause: cause.to_string(), retry_after: None }
    }

    pub fn into_cause(self) -> String {
        let (Self::Final(cause) | Self::Passing { cause, .. }) = self;
        cause
    }
}

pub fn retry_for(section: &mut Section) -> Result<Duration, Problem> {
    let Some(given) = section.take::<String>("retry_for")? else { return Ok(Duration::from_secs(3600)) };
    humantime::parse_duration(&given.value)
        .map_err(|_| given.problem("this is not a duration; write it like \"10m\", or \"0s\" for no retries"))
}
