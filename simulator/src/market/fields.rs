//! Reading and writing the fields that many messages share, by local name.

use edsn_schemas::Element;
use jiff::civil::Date;

use super::Refusal;
use super::changes::Reason;
use super::connection::Product;
use super::ids::{Company, Ean};

pub(super) const POINT: &str = "Portaal_MeteringPoint";
pub(super) const MUTATION: &str = "Portaal_Mutation";
pub(super) const PARTIES: &str = "MPCommercialCharacteristics";
pub(super) const GRID_OPERATOR: &str = "GridOperator_Company";
pub(super) const SUPPLIER: &str = "BalanceSupplier_Company";
pub(super) const BALANCE_RESPONSIBLE: &str = "BalanceResponsibleParty_Company";

/// The text of the first element with this name, at any depth.
pub(super) fn text<'a>(element: &'a Element, name: &str) -> Option<&'a str> {
    element.find(name)?.text_at(&[])
}

/// The `mRID` of the first element with this name.
pub(super) fn identifier<'a>(element: &'a Element, name: &str) -> Option<&'a str> {
    element.find(name)?.text_at(&["mRID"])
}

/// The first connection that it names, in the older services' way or the newer ones'.
pub(crate) fn connection(item: &Element) -> Option<&str> {
    text(item, "EANID").or_else(|| identifier(item, "MarketEvaluationPoint"))
}

pub(super) fn ean(item: &Element) -> Result<Ean, Refusal> {
    connection(item).and_then(|ean| ean.parse().ok()).ok_or(Refusal::UnknownConnection)
}

pub(super) fn product(item: &Element) -> Product {
    text(item, "ProductType").and_then(|product| product.parse().ok()).unwrap_or_default()
}

pub(super) fn company(item: &Element, name: &str) -> Option<Company> {
    Company::read(item.find(name)?.text_at(&["ID"])?)
}

/// The day of an `xs:date`, which may be followed by a zone.
pub(super) fn date(text: &str) -> Option<Date> {
    text.get(..10)?.parse().ok()
}

/// Sets the text at a path, if there is a value. The schema gives order and namespace later.
pub(super) fn put(element: &mut Element, path: &[&str], value: Option<impl ToString>) {
    if let Some(value) = value {
        element.ensure(path).text = value.to_string();
    }
}

/// The item that tells a sender, through a poll, that the hub refused `point`.
pub(super) fn rejection(point: Element, code: &str) -> Element {
    let mut rejection = Element::new("", "Portaal_Rejection");
    explain(rejection.ensure(&["Rejection"]), code);
    rejection.children.push(point);
    rejection
}

/// The `MutationReason` of an operation, or of its batch.
pub(crate) fn mutation_reason(operation: &str) -> Option<&'static str> {
    match operation.trim_end_matches("Batch") {
        "NameChange" => Some("NAMECHG"),
        kind => Reason::of(kind).map(Into::into),
    }
}

/// Writes a rejection's code and its usual text.
pub(crate) fn explain(reason: &mut Element, code: &str) {
    let text = match code {
        "200" => "The request is incomplete",
        "201" | "006" => "Unknown connection",
        "204" => "Unknown supplier",
        "210" => "Wrong submission period",
        "227" => "Crossing message",
        "230" => "Unknown grid operator",
        "237" => "Not the current supplier",
        "007" => "No smart meter",
        "008" => "Not authorised",
        "010" => "The date is in the future",
        "404" => "Unknown file",
        _ => "Rejected",
    };
    put(reason, &["RejectionCode"], Some(code));
    put(reason, &["RejectionText"], Some(text));
}
