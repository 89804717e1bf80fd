//! The small parts that pages share.

use std::fmt::Display;

use clap::ValueEnum;
use edsn_schemas::Element;
use jiff::Timestamp;
use maud::{Markup, html};

use super::visit::Visit;
use crate::model::time::local;

/// A browser would struggle with more.
const MAX_SHOWN_BYTES: usize = 200_000;

pub fn pill(state: impl Display) -> Markup {
    html! { span class={ "pill " (state) } { (state) } }
}

pub fn time(time: Timestamp) -> Markup {
    html! { time datetime=(time) title=(local(time, "%F %T %Z")) { (local(time, "%-d %b %Y, %T")) } }
}

/// An ID by its end, which a search also takes.
pub fn link(collection: &str, id: impl Display) -> Markup {
    let id = id.to_string();
    let (kind, digits) = id.split_once('_').unwrap_or_default();
    let short = &digits[digits.len().saturating_sub(8)..];
    html! { a .id href={ "/" (collection) "/" (id) } title=(id) { span .kind { (kind) " " } "…" (short) } }
}

/// It leads to its connection.
pub fn ean(ean: Option<&str>) -> Markup {
    let encoded = |ean| percent_encoding::utf8_percent_encode(ean, percent_encoding::NON_ALPHANUMERIC);
    html! { @if let Some(ean) = ean { a href={ "/connections/" (encoded(ean)) } { code { (ean) } } } }
}

pub fn code(text: impl Display) -> Markup {
    html! { code { (text) } }
}

/// Those that have a value.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! { dl .facts.card { @for (label, value) in facts { @if let Some(value) = value { div { dt { (label) } dd { (value) } } } } } }
}

/// A heading that ends in `#` is that of a number.
pub fn table(headings: &[&str], rows: Vec<Markup>, empty: &str) -> Markup {
    html! {
        @if rows.is_empty() { p .card.empty { (empty) } } @else {
            div .card.scrolls { table {
                thead { tr { @for heading in headings { th .number[heading.ends_with('#')] { (heading.trim_end_matches('#')) } } } }
                tbody { @for row in rows { tr { (row) } } }
            } }
        }
    }
}

/// Indented where it is XML, and always as text.
pub fn document(id: &str, label: &str, text: &str) -> Markup {
    let is_long = text.len() > MAX_SHOWN_BYTES;
    let indented = (!is_long).then(|| Element::parse(text.as_bytes()).ok()).flatten().map(|xml| xml.to_indented_xml());
    html! {
        details id=(id) {
            summary { (label) " " span .muted { (text.len()) " bytes" } }
            pre tabindex="0" { (indented.as_deref().unwrap_or(&text[..text.floor_char_boundary(MAX_SHOWN_BYTES)])) }
            @if is_long { p .muted { "Only the start is shown. The commands and the API give all of it." } }
        }
    }
}

pub fn choice(visit: &Visit, name: &str, label: &str, options: impl IntoIterator<Item = impl Display>) -> Markup {
    html! {
        label { (label) select name=(name) {
            option value="" { "Any" }
            @for option in options.into_iter().map(|option| option.to_string()) {
                option selected[visit.parameter(name).is_some_and(|given| given.eq_ignore_ascii_case(&option))] { (option) }
            }
        } }
    }
}

pub fn variants<T: ValueEnum + Display + 'static>(visit: &Visit, name: &str, label: &str) -> Markup {
    choice(visit, name, label, T::value_variants())
}

pub fn field(visit: &Visit, name: &str, label: &str, example: &str) -> Markup {
    html! { label { (label) input name=(name) value=[visit.parameter(name)] placeholder=(example) size=(example.len().max(5)); } }
}

pub fn switch(visit: &Visit, name: &str, label: &str) -> Markup {
    html! { label .switch { input type="checkbox" name=(name) value="true" checked[visit.parameter(name).is_some()]; (label) } }
}

pub fn filters(visit: &Visit, title: &str, fields: Markup) -> Markup {
    html! {
        h1 { (title) }
        form .filters action=(visit.path) {
            (fields)
            button { "Filter" }
            @if !visit.filter_text().is_empty() { a href=(visit.path) { "Clear" } }
        }
    }
}
