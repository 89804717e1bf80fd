//! A back office's database, and one connection to it.

use std::fmt;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_postgres::{Client, Error, Statement};
use tokio_util::task::AbortOnDropHandle;

use super::fault::Fault;
use crate::config::{Period, PostgresAddress};
use crate::model::Problem;
use crate::profiles::{Loader, Section};

/// The server gets this long to say that it has ended a statement for taking too long.
const GRACE: Duration = Duration::from_secs(2);

pub struct Database {
    address: PostgresAddress,
    timeout: Duration,
}

/// Dropping it closes the connection, so that the server rolls back what is not committed.
pub struct Session {
    pub client: Client,
    /// For each statement.
    pub timeout: Duration,
    _connection: AbortOnDropHandle<Result<(), Error>>,
}

impl Database {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let given = section.require::<String>("url")?;
        let mut url = given.value.clone();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(given.problem("only PostgreSQL is supported; write it like \"postgres://user@host/database\""));
        }
        if let Some(ca) = section.take::<String>("ca")? {
            if url.contains("sslmode=disable") {
                return Err(ca.problem("with sslmode=disable nothing would be verified; remove one"));
            }
            let separator = if url.contains('?') { '&' } else { '?' };
            url += &format!("{separator}sslrootcert={}", utf8_percent_encode(&ca.value, NON_ALPHANUMERIC));
        }
        let password = loader.secret(section.get("password_env")?, section.get::<PathBuf>("password_file")?);
        let address =
            PostgresAddress::parse(&url, password, |path| loader.path(path)).map_err(|cause| given.problem(cause))?;
        if address.holds_password() {
            return Err(given.problem("a URL may not hold a password; use password_env or password_file"));
        }
        Ok(Self { address, timeout: section.get::<Period>("timeout")?.map_or(Duration::from_secs(30), Into::into) })
    }

    /// Logs in to the first of its hosts that lets it.
    pub async fn connect(&self) -> Result<Session, Fault> {
        let (hosts, tls) = self.address.connections().map_err(Fault::Mistake)?;
        let mut fault = Fault::Silence;
        for host in hosts {
            match within(self.timeout, host.connect(tls.clone())).await {
                Ok((client, connection)) => {
                    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
                    return Ok(Session { client, timeout: self.timeout, _connection });
                }
                Err(refusal) if fault.is_passing() => fault = refusal,
                Err(_) => {}
            }
        }
        Err(fault)
    }

    /// Names the server, and quotes no value.
    pub fn trouble(&self, fault: &Fault) -> String {
        format!("{self}: {}", fault.for_log())
    }
}

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.address.fmt(formatter)
    }
}

impl Session {
    /// Waits for one answer of the server.
    pub async fn step<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Fault> {
        within(self.timeout.saturating_add(GRACE), answer).await
    }

    pub async fn run(&self, commands: &str) -> Result<(), Fault> {
        self.step(self.client.batch_execute(commands)).await
    }

    pub async fn prepare(&self, text: &str) -> Result<Statement, Fault> {
        self.step(self.client.prepare(text)).await
    }

    /// Gives each answer its own time, and stops at the first that fails.
    pub async fn each<T>(&self, answers: impl Stream<Item = Result<T, Error>>) -> Result<Vec<T>, Fault> {
        let (mut answers, mut all) = (pin!(answers), Vec::new());
        while let Some(answer) = self.step(async { answers.next().await.transpose() }).await? {
            all.push(answer);
        }
        Ok(all)
    }

    /// Starts a transaction whose statements the server ends at the time-out, also if this process is gone by then.
    pub async fn begin(&self, mode: &str) -> Result<(), Fault> {
        let limit = self.timeout.as_millis().clamp(1, i32::MAX as u128);
        self.run(&format!("BEGIN {mode}; SET LOCAL statement_timeout = {limit}")).await
    }
}

async fn within<T>(limit: Duration, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Fault> {
    Ok(tokio::time::timeout(limit, answer).await.map_err(|_| Fault::Silence)??)
}
