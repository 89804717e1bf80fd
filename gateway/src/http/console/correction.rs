//! The document to correct, beside what the hub and the schema say of it.

use edsn_schemas::{Element, HEADER};
use maud::{Markup, html};

use super::order::Order;
use super::visit::Visit;
use crate::error::Result;
use crate::model::{Body, Problem, Task};

pub async fn editor(visit: &Visit, task: &Task, order: &Order, flaws: &[Problem]) -> Result<Markup> {
    let text = match order.document.clone() {
        Some(typed) => typed,
        None => {
            let stored = visit.store().get::<Body>(&task.document).await?;
            let mut document = stored.and_then(|body| Element::parse(&body.bytes).ok());
            document.iter_mut().for_each(|document| _ = document.remove(HEADER));
            document.map(|document| document.to_indented_xml()).unwrap_or_default()
        }
    };
    let line = |flaw: &Problem| text.lines().nth(flaw.line?.checked_sub(1)? as usize);
    Ok(html! {
        div .editor {
            div .notes {
                @for flaw in flaws {
                    div .problem role="alert" data-line=[flaw.line] {
                        p .sentence { (flaw) }
                        @if let Some(line) = line(flaw) { code { (format!("{:.200}", line.trim())) } }
                    }
                }
                @if let Some(trouble) = &task.trouble { p .warning.sentence { strong { "The last attempt: " } (trouble.detail) } }
            }
            label { "The document" textarea name="document" rows="20" wrap="off" spellcheck="false" autofocus { (text) } }
        }
    })
}
