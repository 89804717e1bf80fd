//! The `sql` input.

mod done;
mod query;
mod visit;

use std::sync::atomic::{AtomicBool, Ordering};

use done::Done;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use query::Query;

use super::schedule::Schedule;
use crate::config::OneOrMore;
use crate::connectors::sql::{Database, Fault, NamedStatement};
use crate::model::Problem;
use crate::profiles::{Inlet, Loader, Section, Source};

pub struct SqlInput {
    database: Database,
    schedule: Schedule,
    query: String,
    key: Vec<String>,
    done: Option<NamedStatement>,
    /// A visit that failed is made up at once, since the next may be a day away.
    is_overdue: AtomicBool,
}

impl SqlInput {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let database = Database::parse(section, loader)?;
        let source = section.require("query")?;
        let query = NamedStatement::parse(&source)?;
        if let Some(name) = query.names.first() {
            return Err(source.problem(format!("nothing gives :{name} a value here; only `done` takes values")));
        }
        let given = section.require::<OneOrMore>("key")?;
        let key = match given.value.clone() {
            OneOrMore::One(column) => vec![column],
            OneOrMore::More(columns) => columns,
        };
        if key.is_empty() {
            return Err(given.problem("name the column that tells rows apart"));
        }
        let done = section.take("done")?.map(|source| match NamedStatement::parse(&source)? {
            done if done.names.is_empty() => {
                Err(source.problem(format!("this would also mark rows that have no job; add where {0} = :{0}", key[0])))
            }
            done => Ok(done),
        });
        let (done, schedule) = (done.transpose()?, Schedule::parse(section)?);
        Ok(Self { database, schedule, query: query.text, key, done, is_overdue: false.into() })
    }

    async fn prepare(&self) -> Result<(), Fault> {
        let session = self.database.connect().await?;
        let query = Query::prepare(&session, &self.query, &self.key).await?;
        let Some(done) = &self.done else { return Ok(()) };
        Done::prepare(&session, done, &query).await.map(drop)
    }
}

impl Source for SqlInput {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            loop {
                if !self.is_overdue.load(Ordering::Relaxed) {
                    self.schedule.tick(inlet, "").await?;
                    self.is_overdue.store(true, Ordering::Relaxed);
                }
                let trouble = visit::visit(self, inlet).await.map_err(|fault| self.database.trouble(&fault))?;
                inlet.report(trouble.map(|trouble| format!("{}: {trouble}", self.database))).await;
                self.schedule.done(inlet, "", Timestamp::now()).await;
                self.is_overdue.store(false, Ordering::Relaxed);
            }
        })
    }

    fn check(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { self.prepare().await.map_err(|fault| format!("{}: {}", self.database, fault.in_full())) })
    }
}
