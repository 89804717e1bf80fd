//! An encoding that is named beside a document: by a `Content-Type`, an option or a setting.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::SyntaxError;
use crate::xml::{declared_encoding, decode, refuse_oversized};

/// It goes before an XML declaration, and after a byte order mark, as RFC 7303 says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Charset(&'static Encoding);

impl Charset {
    pub const UTF_8: Self = Self(UTF_8);

    /// What an XML document says of itself.
    pub fn declared_in(bytes: &[u8]) -> Option<Self> {
        declared_encoding(bytes).map(Self)
    }

    /// The document in a form that reads rightly without `charset`: UTF-8, with a byte order mark to say so.
    pub fn apply(charset: Option<Self>, bytes: &[u8]) -> Result<Cow<'_, [u8]>, SyntaxError> {
        refuse_oversized(bytes)?;
        let is_needless =
            |charset: &Self| *charset == Self::declared_in(bytes).unwrap_or(Self::UTF_8) && charset.0 == UTF_8;
        Ok(match charset.filter(|charset| !is_needless(charset) && !bytes.is_empty()) {
            Some(charset) => format!("\u{feff}{}", decode(bytes, charset.0)?).into_bytes().into(),
            None => bytes.into(),
        })
    }
}

impl FromStr for Charset {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        let unknown = || format!("{label:.60} is no known encoding; use a name such as utf-8 or windows-1252");
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Charset {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        label.parse()
    }
}

impl From<Charset> for String {
    fn from(charset: Charset) -> Self {
        charset.to_string()
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.name().to_lowercase())
    }
}
