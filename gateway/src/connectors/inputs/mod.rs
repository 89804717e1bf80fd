//! The inputs that fetch.

#[cfg(feature = "amqp")]
pub mod amqp;
#[cfg(any(feature = "amqp", feature = "jms"))]
mod broker;
mod folder;
#[cfg(feature = "jms")]
pub mod jms;
mod pickup;
mod poll;
mod remote;
mod schedule;
mod sql;

use crate::model::Problem;
use crate::profiles::{InputKind, Loader, Section, Source};

pub fn parse(kind: InputKind, section: &mut Section, loader: &mut Loader) -> Result<Box<dyn Source>, Problem> {
    Ok(match kind {
        InputKind::Folder => Box::new(folder::Folder::parse(section, loader)?),
        InputKind::Ftp => Box::new(remote::RemoteInput::<super::ftp::Ftp>::parse(section, loader)?),
        #[cfg(feature = "sftp")]
        InputKind::Sftp => Box::new(remote::RemoteInput::<super::sftp::Sftp>::parse(section, loader)?),
        #[cfg(feature = "amqp")]
        InputKind::Amqp => Box::new(amqp::Amqp::parse(section, loader)?),
        #[cfg(feature = "jms")]
        InputKind::Jms => Box::new(jms::Jms::parse(section, loader)?),
        InputKind::Poll => Box::new(poll::Poll::parse(section, loader)?),
        InputKind::Schedule => Box::new(schedule::Schedule::parse(section)?),
        InputKind::Sql => Box::new(sql::SqlInput::parse(section, loader)?),
        _ => return Err(section.problem(format!("this gateway was built without {kind}; build it with that feature"))),
    })
}
