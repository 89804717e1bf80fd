//! The EAN of a connection.

use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ean(String);

impl Ean {
    pub const DIGITS: usize = 18;

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What may stay on record.
    pub fn shortened(&self) -> String {
        format!("…{}", &self.0[Self::DIGITS - 4..])
    }

    pub fn has_right_check_digit(&self) -> bool {
        edsn_schemas::with_check_digit(&self.0[..Self::DIGITS - 1]) == self.0
    }

    /// Also with spaces in it, and in UTF-16, which has a zero beside each digit.
    pub fn is_in_text(&self, bytes: &[u8]) -> bool {
        let runs = bytes.split(|byte| !matches!(byte, b'0'..=b'9' | b' ' | 0)).filter(|run| run.len() >= Self::DIGITS);
        let mut digits = runs.map(|run| Vec::from_iter(run.iter().copied().filter(u8::is_ascii_digit)));
        digits.any(|digits| memchr::memmem::find(&digits, self.0.as_bytes()).is_some())
    }

    pub fn is_in(&self, record: &impl serde::Serialize) -> bool {
        self.is_in_text(&serde_json::to_vec(record).unwrap_or_default())
    }
}

impl FromStr for Ean {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits: String = text.split_whitespace().collect();
        let is_ean = digits.len() == Self::DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_ean
            .then_some(Self(digits))
            .ok_or_else(|| format!("{text:.40} is not the EAN of a connection; give all 18 digits"))
    }
}
