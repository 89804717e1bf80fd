//! GS1 check digits, which EDSN's schemas do not test.

use crate::{Element, Violation};

/// `digits` followed by their check digit.
pub fn with_check_digit(digits: &str) -> String {
    let weights = [3, 1].into_iter().cycle();
    let sum: u32 = digits.chars().rev().filter_map(|c| c.to_digit(10)).zip(weights).map(|(d, w)| d * w).sum();
    format!("{digits}{}", (10 - sum % 10) % 10)
}

/// The line and a warning for each party or connection EAN whose check digit is wrong.
pub fn check_digit_warnings(document: &Element) -> Vec<(u32, String)> {
    let warning = |ean: &Element| Some((ean.line, format!("{}: {}", ean.name, check_digit_warning(ean.text.trim())?)));
    eans(document).filter_map(warning).collect()
}

/// The party and connection EANs that a spreadsheet has rounded.
pub fn rounded_eans(document: &Element) -> impl Iterator<Item = Violation> {
    eans(document).filter_map(|ean| {
        let cause = refuse_rounded_ean(ean.text.trim()).err()?;
        Some(Violation { line: ean.line, path: ean.name.clone(), cause })
    })
}

/// A spreadsheet keeps fifteen digits, or the six that it shows. The rest become zeros, which spoils the check digit.
pub fn refuse_rounded_ean(text: &str) -> Result<(), String> {
    let ends_in_zeros = matches!((text.len(), text.trim_end_matches('0').len()), (18, 1..=15) | (13, 1..=6));
    if !ends_in_zeros || check_digit_warning(text).is_none() {
        return Ok(());
    }
    Err(format!(
        "a spreadsheet has turned the last digits of the EAN {text} to zeros; \
         format the column as text, and fill it in again from its source"
    ))
}

fn eans(document: &Element) -> impl Iterator<Item = &Element> {
    document.descendants().flat_map(|parent| {
        parent.children.iter().filter(|Element { name, .. }| {
            let is_connection = name.contains("EAN") || (parent.name == "MarketEvaluationPoint" && name == "mRID");
            is_connection || holds_party(&parent.name, name)
        })
    })
}

pub(crate) fn holds_party(parent: &str, name: &str) -> bool {
    match name {
        "ReceiverID" | "Organisation" | "OrganisationID" | "PartyID" => true,
        "ID" => parent.ends_with("_Company"),
        "mRID" => parent.ends_with("MarketParticipant"),
        _ => false,
    }
}

pub(crate) fn check_digit_warning(ean: &str) -> Option<String> {
    if !matches!(ean.len(), 13 | 18) || !ean.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let right = with_check_digit(&ean[..ean.len() - 1]);
    (right != ean).then(|| format!("{ean} has a wrong check digit (expected {right}); look for a typing error"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hubs_ean_is_right_and_its_neighbour_is_not() {
        assert_eq!(check_digit_warning("8712423010208"), None);
        assert!(check_digit_warning("8712423010209").unwrap().contains("expected 8712423010208"));
    }
}
