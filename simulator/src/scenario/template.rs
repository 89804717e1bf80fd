//! A reply that the user wrote.

use std::io::Cursor;

use edsn_schemas::{Element, Header, MAX_DOCUMENT_BYTES, Operation, Party, Stamp};
use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::json;

use super::Mistake;

const NAME: &str = "reply";
const VARIABLES: [&str; 4] = ["request", "sender", "count", "now"];
/// About one for each instruction.
const FUEL: u64 = 1_000_000;

#[derive(Debug)]
pub(crate) struct Template {
    environment: Environment<'static>,
    first_line: usize,
}

impl Template {
    pub(super) fn new(first_line: usize, source: String) -> Result<Self, Mistake> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));
        // Its escapes are valid in XML too.
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        let broken = |error| {
            let (line, cause) = locate(first_line, &error);
            (line, format!("{cause}; a reply is a Jinja template, such as <ID>{{{{ count }}}}</ID>"))
        };
        environment.add_template_owned(NAME, source).map_err(broken)?;
        let used = environment.get_template(NAME).map_err(broken)?.undeclared_variables(false);
        let is_known = |name: &str| VARIABLES.contains(&name) || environment.globals().any(|(own, _)| own == name);
        match used.iter().filter(|name| !is_known(name)).min() {
            Some(name) => Err((first_line, format!("the reply uses {name:?}; it can use {}", VARIABLES.join(", ")))),
            None => Ok(Self { environment, first_line }),
        }
    }

    /// The whole, valid reply to the rule's request number `count`.
    pub(crate) fn render(
        &self,
        operation: &Operation,
        request: &Element,
        count: u64,
        now: Timestamp,
    ) -> Result<Element, String> {
        let header = Header::of(request);
        let context = json!({
            "request": operation.request().to_tree(request),
            "sender": header.sender,
            "count": count,
            "now": now.strftime("%FT%TZ").to_string(),
        });
        let mut output = Cursor::new(vec![0; MAX_DOCUMENT_BYTES].into_boxed_slice());
        let template = self.environment.get_template(NAME);
        template.and_then(|template| template.render_captured_to(Serde(context), &mut output)).map_err(|error| {
            let (line, cause) = locate(self.first_line, &error);
            format!("line {line} of the scenario: {cause}")
        })?;
        let xml = output.get_ref()[..output.position() as usize].trim_ascii_start();
        let mut reply = Element::parse(xml).map_err(|error| format!("it is not XML: {error}"))?;
        let shape = operation.reply();
        if reply.name != shape.name() {
            return Err(format!("its root is <{:.100}>; it must be <{}>", reply.name, shape.name()));
        }
        let receiver = header.sender.and_then(|id| id.parse().ok()).map(|id| {
            let role = header.sender_role.and_then(|role| role.to_owned().try_into().ok());
            Party { id, role: role.unwrap_or(Party::example().role) }
        });
        shape.arrange(&mut reply);
        Stamp { receiver: receiver.as_ref(), ..Stamp::new(&Party::hub()) }.apply(shape, &mut reply);
        match shape.validate(&reply).first() {
            Some(violation) => Err(format!("it breaks the schema: {violation}")),
            None => Ok(reply),
        }
    }
}

fn locate(first_line: usize, error: &minijinja::Error) -> Mistake {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    (first_line + error.line().unwrap_or(1).saturating_sub(1), format!("{}{detail}", error.kind()))
}
