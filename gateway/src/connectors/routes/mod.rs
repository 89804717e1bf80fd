//! The routes that act outside the store.

mod append;
mod file;
mod ftp;
mod http;
mod target;

use crate::model::{Problem, RouteKind};
use crate::profiles::{Loader, Outlet, Section};

pub fn parse(kind: RouteKind, section: &mut Section, loader: &mut Loader) -> Result<Box<dyn Outlet>, Problem> {
    Ok(match kind {
        RouteKind::Http => Box::new(http::HttpRoute::parse(section, loader)?),
        RouteKind::Ftp => Box::new(ftp::FtpRoute::parse(section, loader)?),
        RouteKind::File => Box::new(file::FileRoute::parse(section, loader)?),
        RouteKind::Sftp | RouteKind::Sql => {
            return Err(section.problem(format!("this gateway was built without {kind}")));
        }
        RouteKind::Edsn | RouteKind::Await | RouteKind::Message | RouteKind::Fail => {
            unreachable!("{kind} stays inside the store")
        }
    })
}
