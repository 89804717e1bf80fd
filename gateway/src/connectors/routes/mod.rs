//! The routes that act outside the store.

mod append;
mod file;
mod http;
mod remote;
mod sql;
mod target;

pub use http::HttpRoute;

use crate::model::{Problem, RouteKind};
use crate::profiles::{Loader, Outlet, Section};

pub fn parse(kind: RouteKind, section: &mut Section, loader: &mut Loader) -> Result<Box<dyn Outlet>, Problem> {
    Ok(match kind {
        RouteKind::Http => Box::new(HttpRoute::parse(section, loader)?),
        RouteKind::Ftp => Box::new(remote::RemoteRoute::<super::ftp::Ftp>::parse(section, loader)?),
        #[cfg(feature = "sftp")]
        RouteKind::Sftp => Box::new(remote::RemoteRoute::<super::sftp::Sftp>::parse(section, loader)?),
        #[cfg(not(feature = "sftp"))]
        RouteKind::Sftp => {
            return Err(section.problem("this gateway was built without sftp; build it with that feature"));
        }
        RouteKind::File => Box::new(file::FileRoute::parse(section, loader)?),
        RouteKind::Sql => Box::new(sql::SqlRoute::parse(section, loader)?),
        RouteKind::Edsn | RouteKind::Await | RouteKind::Message | RouteKind::Fail => {
            unreachable!("{kind} stays inside the store")
        }
    })
}
