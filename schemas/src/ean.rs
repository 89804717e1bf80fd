//! GS1 check digits, which EDSN's schemas do not test.

use crate::Element;

/// `digits` followed by their check digit.
pub fn with_check_digit(digits: &str) -> String {
    let weights = [3, 1].into_iter().cycle();
    let sum: u32 = digits.chars().rev().filter_map(|c| c.to_digit(10)).zip(weights).map(|(d, w)| d * w).sum();
    format!("{digits}{}", (10 - sum % 10) % 10)
}

/// The line and a warning for each party or connection EAN whose check digit is wrong.
pub fn check_digit_warnings(document: &Element) -> Vec<(u32, String)> {
    let mut warnings = Vec::new();
    for parent in document.descendants() {
        for element in &parent.children {
            let is_ean = match element.name.as_str() {
                "EANID" | "ReceiverID" | "Organisation" | "OrganisationID" | "PartyID" => true,
                "ID" => parent.name.ends_with("_Company"),
                _ => false,
            };
            if let Some(warning) = is_ean.then(|| check_digit_warning(element.text.trim())).flatten() {
                warnings.push((element.line, format!("{}: {warning}", element.name)));
            }
        }
    }
    warnings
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
