//! One file for each type of input and of route.

#[cfg(feature = "amqp")]
mod amqp;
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
mod poll;
mod schedule;
mod settling;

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
use crate::store::{Format, RouteKind};

/// How many messages a broker may send ahead of their acknowledgements.
#[cfg(any(feature = "amqp", feature = "jms"))]
const PREFETCH: u16 = 16;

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
    /// `key` is the same for each try.
    fn send<'a>(&'a self, payload: Payload, scope: &'a Value, key: &'a str) -> BoxFuture<'a, Receipt>;

    /// How long passing failures are retried.
    fn retry_for(&self) -> Duration {
        Duration::ZERO
    }
}

/// What came of one try.
#[derive(Default)]
pub struct Receipt {
    pub failure: Option<Failure>,
    pub status: Option<u16>,
    pub reply: Option<Bytes>,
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

impl From<Result<(), Failure>> for Receipt {
    fn from(result: Result<(), Failure>) -> Self {
        Self { failure: result.err(), ..Self::default() }
    }
}

impl Failure {
    pub fn passing(cause: impl ToString) -> Self {
        Self::Passing { cause: cause.to_string(), retry_after: None }
    }
}

fn retry_for(section: &mut Section) -> Result<Duration, Problem> {
    let Some(given) = section.take::<String>("retry_for")? else { return Ok(Duration::from_secs(3600)) };
    humantime::parse_duration(&given.value)
        .map_err(|_| given.problem("this is not a duration; write it like \"10m\", or \"0s\" for no retries"))
}
