//! One file for each type of input and of route.

#[cfg(feature = "amqp")]
mod amqp;
#[cfg(any(feature = "amqp", feature = "jms"))]
mod broker;
mod content;
pub mod edsn;
mod endpoint;
pub mod fail;
mod file;
mod folder;
mod ftp;
mod http;
#[cfg(feature = "jms")]
mod jms;
pub mod message;
mod pickup;
mod poll;
mod schedule;
mod target;

use std::time::Duration;

use bytes::Bytes;
pub use content::{Content, Payload};
use edsn_schemas::Charset;
use futures_util::future::BoxFuture;
use minijinja::Value;
use serde::Deserialize;

use super::inputs::Inlet;
use super::profile::{Loader, Section};
use crate::error::Problem;
use crate::store::{Format, RouteKind, Store, StoreError};

pub struct Input {
    pub kind: InputKind,
    pub format: Option<Format>,
    /// For input that does not name its own.
    pub encoding: Option<Charset>,
    /// `None` where callers bring the input.
    pub source: Option<Box<dyn Source>>,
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
}

pub enum Action {
    Edsn(Box<edsn::EdsnRoute>),
    Message(message::MessageRoute),
    Fail(fail::Fail),
    Outside(Content, Box<dyn Outlet>),
}

/// Acts outside the store, so after a crash it may be asked again.
pub trait Outlet: Send + Sync {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt>;

    /// What tells two calls with the same payload apart.
    fn address(&self, _scope: &Value) -> String {
        String::new()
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
    /// The job is a test, or its hub is the simulator.
    pub is_test: bool,
    /// An earlier try may have taken effect.
    pub is_in_doubt: bool,
    /// The `written` of this job's earlier receipts.
    pub written: Vec<String>,
    pub store: Store,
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
}

/// The text of one that is passing or has a status goes to the log, so that holds no content and no secret.
pub enum Failure {
    Final(String),
    Passing { cause: String, retry_after: Option<Duration> },
}

impl Input {
    pub fn parse(section: Option<Section>, loader: &mut Loader) -> Result<Self, Problem> {
        let Some(mut section) = section else {
            return Ok(Self { kind: InputKind::Http, format: None, encoding: None, source: None });
        };
        let (kind, format, encoding) =
            (section.require("type")?.value, section.get("format")?, section.get("encoding")?);
        let source: Option<Box<dyn Source>> = match kind {
            InputKind::Http | InputKind::Message => None,
            InputKind::Folder => Some(Box::new(folder::Folder::parse(&mut section, loader)?)),
            InputKind::Ftp => Some(Box::new(ftp::FtpInput::parse(&mut section, loader)?)),
            #[cfg(feature = "amqp")]
            InputKind::Amqp => Some(Box::new(amqp::Amqp::parse(&mut section, loader)?)),
            #[cfg(feature = "jms")]
            InputKind::Jms => Some(Box::new(jms::Jms::parse(&mut section, loader)?)),
            InputKind::Poll => Some(Box::new(poll::Poll::parse(&mut section, loader)?)),
            InputKind::Schedule => Some(Box::new(schedule::Schedule::parse(&mut section)?)),
            #[cfg(not(all(feature = "amqp", feature = "jms")))]
            _ => {
                return Err(
                    section.problem(format!("this gateway was built without {kind}; build it with that feature"))
                );
            }
        };
        section.finish().map(|()| Self { kind, format, encoding, source })
    }
}

pub fn route(kind: RouteKind, section: &mut Section, loader: &mut Loader) -> Result<Action, Problem> {
    let outlet: Box<dyn Outlet> = match kind {
        RouteKind::Edsn => return Ok(Action::Edsn(edsn::EdsnRoute::parse(section, loader)?.into())),
        RouteKind::Message => return message::MessageRoute::parse(section, loader).map(Action::Message),
        RouteKind::Fail => return fail::Fail::parse(section, loader).map(Action::Fail),
        RouteKind::Http => Box::new(http::HttpRoute::parse(section, loader)?),
        RouteKind::Ftp => Box::new(ftp::FtpRoute::parse(section, loader)?),
        RouteKind::File => Box::new(file::FileRoute::parse(section, loader)?),
    };
    Ok(Action::Outside(Content::parse(section, loader)?, outlet))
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

impl Failure {
    pub fn passing(cause: impl ToString) -> Self {
        Self::Passing { cause: cause.to_string(), retry_after: None }
    }

    fn into_cause(self) -> String {
        let (Self::Final(cause) | Self::Passing { cause, .. }) = self;
        cause
    }
}

fn retry_for(section: &mut Section) -> Result<Duration, Problem> {
    let Some(given) = section.take::<String>("retry_for")? else { return Ok(Duration::from_secs(3600)) };
    humantime::parse_duration(&given.value)
        .map_err(|_| given.problem("this is not a duration; write it like \"10m\", or \"0s\" for no retries"))
}
