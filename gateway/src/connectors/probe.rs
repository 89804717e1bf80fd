//! Tests a target, by connecting and logging in. Nothing is sent or taken.

use std::sync::Arc;

use super::file_server::Session;
use super::ftp::Ftp;
use super::routes::HttpRoute;
use super::sql::Database;
use crate::model::{Name, Problem};
use crate::profiles::{Failure, Loader, Section};

pub async fn probe(name: &Name, keys: &toml::Table, is_for_tests: bool, loader: &mut Loader<'_>) -> Result<(), String> {
    let url = keys.get("url").and_then(toml::Value::as_str).unwrap_or_default();
    let section = Section::of_target(name, keys.clone(), is_for_tests);
    match url.split_once("://").unwrap_or_default().0 {
        "http" | "https" => read(section, |keys| HttpRoute::parse(keys, loader))?.probe().await,
        "ftp" | "ftps" => log_in::<Ftp>(section, loader).await,
        "postgres" | "postgresql" => {
            let database = read(section, |keys| Database::parse(keys, loader))?;
            database.connect().await.map(drop).map_err(|fault| database.trouble(&fault))
        }
        #[cfg(feature = "sftp")]
        "sftp" => log_in::<super::sftp::Sftp>(section, loader).await,
        #[cfg(feature = "amqp")]
        "amqp" | "amqps" => {
            use super::endpoint::Endpoint;
            use super::inputs::amqp;
            amqp::Link::open(&read(section, |keys| Endpoint::parse(keys, loader, &amqp::SCHEMES))?).await.map(drop)
        }
        #[cfg(feature = "jms")]
        "stomp" | "stomp+ssl" => {
            use super::endpoint::Endpoint;
            use super::inputs::jms;
            jms::log_in(&read(section, |keys| Endpoint::parse(keys, loader, &jms::SCHEMES))?).await.map(drop)
        }
        _ => Err("this gateway cannot reach such a url; start it with https://, sftp://, ftps://, postgres://, \
                  amqps:// or stomp+ssl://"
            .into()),
    }
}

async fn log_in<S: Session>(section: Section<'_>, loader: &mut Loader<'_>) -> Result<(), String> {
    let server = Arc::new(read(section, |keys| S::server(keys, loader))?);
    S::open(&server).await.map_err(Failure::into_cause)?.close().await;
    Ok(())
}

fn read<T>(mut section: Section, parse: impl FnOnce(&mut Section) -> Result<T, Problem>) -> Result<T, String> {
    let parsed = parse(&mut section).and_then(|parsed| section.finish().map(|()| parsed));
    parsed.map_err(|problem| Problem { line: None, ..problem }.to_string())
}
