//! One request for a page: who asks, and what its address says.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{Html, IntoResponse, Response};
use http::Uri;
use http::request::Parts;
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::layout;
use crate::admin::Caller;
use crate::error::Error;
use crate::model::AuditEntry;
use crate::profiles::Engine;
use crate::store::{Page, Record, Store};

const PAGE_SIZE: usize = 50;

pub struct Visit {
    pub engine: Arc<Engine>,
    pub caller: Caller,
    pub path: String,
    /// The action that has just led here.
    pub done: Option<AuditEntry>,
    /// Without the fields that a form left empty.
    query: Vec<(String, String)>,
}

/// An error, as a page.
pub struct Failure(Error);
pub type Shown = Result<Response, Failure>;

impl FromRequestParts<Arc<Engine>> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, engine: &Arc<Engine>) -> Result<Self, Failure> {
        let caller = head.extensions.get().cloned().ok_or_else(|| Error::NotAllowed("log in first".into()))?;
        let (path, query) = (head.uri.path().to_owned(), filled(&head.uri));
        let mut visit = Self { engine: engine.clone(), caller, path, done: None, query };
        if let Some(entry) = visit.parameter("done") {
            visit.done = visit.store().get(entry).await?;
        }
        Ok(visit)
    }
}

impl Visit {
    pub fn store(&self) -> &Store {
        &self.engine.gateway.store
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The query without its paging.
    pub fn filter_text(&self) -> String {
        let filters = self.query.iter().filter(|(name, _)| !matches!(name.as_str(), "after" | "done"));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(filters).finish()
    }

    pub fn filter<T: DeserializeOwned>(&self) -> Result<T, Error> {
        read_filter(&self.filter_text())
    }

    /// This page's address, to come back to.
    pub fn here(&self) -> String {
        format!("{}?{}", self.path, self.filter_text()).trim_end_matches('?').to_owned()
    }

    /// One more than is shown, to know whether there are older ones.
    pub fn page(&self) -> Page {
        Page { after: self.parameter("after").map(str::to_owned), limit: PAGE_SIZE + 1, newest_first: true }
    }

    /// The records to show, and the links to further pages.
    pub fn paged<R: Record>(&self, mut records: Vec<R>) -> (Vec<R>, Markup) {
        let older = records.get(PAGE_SIZE).map(|_| records[PAGE_SIZE - 1].id());
        records.truncate(PAGE_SIZE);
        let links = html! {
            nav .pages aria-label="Pages" {
                @if self.parameter("after").is_some() { a .button href=(self.here()) { "Newest" } }
                @if let Some(id) = older { a .button rel="next" href={ (self.path) "?" (self.filter_text()) "&after=" (id) } { "Older" } }
            }
        };
        (records.into_iter().collect(), links)
    }

    /// A list's form with what is wrong in it.
    pub fn refuse(&self, title: &str, form: Markup, mistake: &Error) -> Shown {
        let page = self.show(title, html! { (form) p .problem.sentence role="alert" { (mistake) } }, None)?;
        Ok((mistake.status(), page).into_response())
    }

    /// `live` is kept up to date, and `still`, which may hold a form, is left alone.
    pub fn show(&self, title: &str, still: Markup, live: Option<Markup>) -> Shown {
        Ok(Html(layout::page(self, title, still, live).into_string()).into_response())
    }
}

pub fn read_filter<T: DeserializeOwned>(query: &str) -> Result<T, Error> {
    serde_urlencoded::from_str(query).map_err(|error| Error::invalid(format!("the filter cannot be read: {error}")))
}

fn filled(uri: &Uri) -> Vec<(String, String)> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .filter(|(_, value)| !value.trim().is_empty())
        .collect()
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        layout::refusal(self.0.status(), &self.0.to_string())
    }
}
