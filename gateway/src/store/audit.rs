//! Reads what operators have done.

use clap::Args;
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use super::page::Page;
use super::row::Query;
use super::{Store, StoreError};
use crate::model::{AuditEntry, earliest_digits, time};

#[derive(Clone, Debug, Default, Args, Deserialize, IntoParams)]
#[serde(default)]
#[command(next_help_heading = "Filters")]
pub struct AuditFilter {
    /// On this task, job, profile or service, also as one of many
    #[arg(long, value_name = "ID")]
    pub subject: Option<String>,
    /// By someone whose name starts with this
    #[arg(long, value_name = "NAME")]
    pub who: Option<String>,
    /// With this text in its action, subject, reason or result
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub since: Option<Timestamp>,
}

impl Store {
    pub async fn audit(&self, filter: &AuditFilter, page: &Page) -> Result<Vec<AuditEntry>, StoreError> {
        let mut query = Query::records::<AuditEntry>().sql("WHERE 1 = 1");
        if let Some(subject) = filter.subject.as_deref().map(str::trim) {
            query = query.bind("AND id IN (SELECT id FROM audit WHERE subject = ? UNION ALL", subject.to_owned());
            query = query.sql("SELECT entry FROM traces").where_part_of(subject).sql(")");
        }
        let as_stored = |text: &String| serde_json::json!(text.trim()).to_string().trim_matches('"').to_owned();
        let who = filter.who.as_ref().map(|name| format!("\"who\":\"{}", as_stored(name)));
        for text in who.into_iter().chain(filter.search.as_ref().map(as_stored)) {
            query = query.sql("AND").sql(self.dialect().find).bind("(lower(data), ?) > 0", text.to_ascii_lowercase());
        }
        let since = filter.since.map(|since| format!("audit_{}", earliest_digits(since)));
        self.records(page.restrict(query.bind_some("AND id >= ?", since))).await
    }
}
