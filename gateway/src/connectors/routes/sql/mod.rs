//! The `sql` route.

mod pool;
mod reply;

use std::num::NonZeroUsize;
use std::time::Duration;

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::ValueKind;
use pool::Pool;
use serde_json::value::{RawValue, to_raw_value};

use crate::connectors::sql::{Database, Fault, NamedStatement, Parameter, Session};
use crate::model::{Format, Problem};
use crate::profiles::expression::{Expression, json};
use crate::profiles::{Call, Failure, Loader, Outlet, Receipt, Section, retry_for};

/// The one parameter that needs no expression.
const KEY: &str = "idempotency_key";

pub struct SqlRoute {
    database: Database,
    /// As it was written.
    source: String,
    statement: NamedStatement,
    parameters: IndexMap<String, Expression>,
    retry_for: Duration,
    pool: Pool,
}

impl SqlRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let database = Database::parse(section, loader)?;
        let source = section.require::<String>("statement")?;
        let (statement, mut parameters) = (NamedStatement::parse(&source)?, IndexMap::new());
        if let Some(mut entries) = section.table("parameters")? {
            for name in entries.keys() {
                let expression = loader.assignment(&mut entries, &name)?;
                if !statement.names.contains(&name) {
                    let cause = format!("the statement has no :{name} outside quotes; add it there, or remove it here");
                    return Err(expression.problem(cause));
                }
                parameters.insert(name, expression.value);
            }
        }
        if let Some(name) = statement.names.iter().find(|name| *name != KEY && !parameters.contains_key(*name)) {
            return Err(source.problem(format!(":{name} has no value; add {name} = \"EXPRESSION\" to `parameters`")));
        }
        if let Some(key) = section.keys().iter().find(|key| ["content", "template"].contains(&key.as_str())) {
            return Err(section.problem(format!("an sql route has no `{key}`; give its values in `parameters`")));
        }
        let pool = Pool::new(section.get("connections")?.map_or(4, |count: NonZeroUsize| count.get()));
        Ok(Self { database, source: source.value, statement, parameters, retry_for: retry_for(section)?, pool })
    }

    fn values(&self, scope: &Value) -> Result<IndexMap<&str, Parameter>, String> {
        let value = |expression: &Expression| {
            let value = expression.evaluate(scope)?;
            if let Some(bytes) = value.as_bytes().filter(|_| value.kind() == ValueKind::Bytes) {
                return Ok(Parameter::Bytes(bytes.into()));
            }
            let text = json::text(&value).map_err(|error| error.to_string())?;
            RawValue::from_string(text).map(Parameter::Value).map_err(|error| error.to_string())
        };
        let named = self.parameters.iter().map(|(name, expression)| {
            value(expression).map(|value| (name.as_str(), value)).map_err(|cause| format!("parameters.{name}: {cause}"))
        });
        named.collect()
    }

    /// In a transaction, so that only a lost answer to the commit leaves the outcome unknown.
    async fn call(&self, call: &Call) -> Result<Receipt, Failure> {
        let mut values = self.values(&call.scope).map_err(Failure::Final)?;
        values.entry(KEY).or_insert_with(|| Parameter::Value(to_raw_value(&call.key).expect("text is JSON")));
        let (_turn, idle) = self.pool.take().await;
        let session = match idle {
            Some(session) => session,
            None => self.database.connect().await.map_err(|fault| self.failure(&fault))?,
        };
        let reply = self.execute(&session, &values).await.map_err(|fault| self.failure(&fault))?;
        if let Err(fault) = session.run("COMMIT").await {
            return Ok(Receipt { is_in_doubt: !fault.is_of_statement(), ..self.failure(&fault).into() });
        }
        self.pool.keep(session);
        let reply_type = Some(Format::Json.media_type().into());
        Ok(Receipt { reply: Some(reply.into()), reply_type, ..Receipt::default() })
    }

    async fn execute(&self, session: &Session, values: &IndexMap<&str, Parameter>) -> Result<String, Fault> {
        session.begin("").await?;
        let statement = session.prepare(&self.statement.text).await?;
        let bound = Vec::from_iter(self.statement.names.iter().map(|name| &values[name.as_str()]));
        let rows = session.step(session.client.query_raw(&statement, bound)).await?;
        reply::read(session, statement.columns(), rows).await
    }

    fn failure(&self, fault: &Fault) -> Failure {
        if fault.is_passing() {
            return Failure::passing(self.database.trouble(fault));
        }
        let place = self.parameter_in(fault).map(|name| format!("parameters.{name}: ")).unwrap_or_default();
        Failure::Final(format!("{}: {place}{}", self.database, fault.in_full()))
    }

    /// The one whose value the server could not read.
    fn parameter_in(&self, fault: &Fault) -> Option<&String> {
        let (_, rest) = fault.refusal()?.where_()?.split_once("portal parameter $")?;
        self.statement.names.get(rest.split(' ').next()?.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

impl Outlet for SqlRoute {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt> {
        Box::pin(async { self.call(call).await.unwrap_or_else(Receipt::from) })
    }

    fn server(&self) -> String {
        self.database.to_string()
    }

    fn address(&self, scope: &Value) -> Result<String, String> {
        let values = self.values(scope)?.into_iter().map(|(name, value)| format!("\n:{name} = {value}"));
        Ok(format!("{}\n{}{}", self.database, self.source.trim(), String::from_iter(values)))
    }

    fn check(&self) -> BoxFuture<'_, Result<(), String>> {
        let prepared = async {
            let session = self.database.connect().await?;
            session.prepare(&self.statement.text).await.map(drop).map_err(|fault| fault.under("statement"))
        };
        Box::pin(async { prepared.await.map_err(|fault| format!("{}: {}", self.database, fault.in_full())) })
    }

    fn retry_for(&self) -> Duration {
        self.retry_for
    }
}
