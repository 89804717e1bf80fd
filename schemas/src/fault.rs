//! EDSN's SOAP faults.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::spelling::quoted;
use crate::{Element, soap};

const NAMESPACE: &str = "urn:edsn:edsn:data:soapfault:1:standard";

/// A fault's `ErrorCode`. It is a decimal on the wire: `3`, `003` and `3.0` are one code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FaultCode(pub u32);

/// The hub's refusal to process a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// `None` when the fault has no `ErrorCode`, or one that is not a whole number.
    pub code: Option<FaultCode>,
    pub text: String,
    pub details: Option<String>,
}

impl Fault {
    /// A fault with the text that EDSN's general table gives its code.
    pub fn standard(code: FaultCode, details: Option<String>) -> Self {
        let text = match code.0 {
            1 => "Database Error",
            2 => "XML Schema validation error",
            3 => "System error",
            4 => "Security error",
            5 => "Time-out",
            6 => "End of session",
            _ => "Error",
        };
        Self { code: Some(code), text: text.into(), details }
    }

    /// The fault as a complete SOAP document.
    pub fn envelope(&self) -> String {
        let mut fault = Element::new("", "");
        let blames_client = matches!(self.code, Some(FaultCode(2 | 4)));
        fault.ensure(&["faultcode"]).text = if blames_client { "soap:Client" } else { "soap:Server" }.into();
        fault.ensure(&["faultstring"]).text = self.text.clone();
        if let Some(code) = self.code {
            let mut detail = Element::new(NAMESPACE, "SOAPFault");
            detail.ensure(&["ErrorCode"]).text = code.to_string();
            detail.ensure(&["ErrorText"]).text = self.text.clone();
            if let Some(details) = &self.details {
                detail.ensure(&["ErrorDetails"]).text = details.clone();
            }
            fault.ensure(&["detail"]).children.push(detail);
        }
        soap::wrap(|xml| {
            xml.push_str("<soap:Fault>");
            fault.children.iter().for_each(|child| child.write(xml, "", None));
            xml.push_str("</soap:Fault>");
        })
    }

    pub(crate) fn read(fault: &Element) -> Self {
        let detail = fault.child("detail").and_then(|detail| detail.find("SOAPFault"));
        let field = |name| detail.and_then(|detail| detail.text_at(&[name]));
        Self {
            code: field("ErrorCode").and_then(|code| code.parse().ok()),
            text: field("ErrorText").or(fault.text_at(&["faultstring"])).unwrap_or_default().to_owned(),
            details: field("ErrorDetails").map(str::to_owned),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.code {
            Some(code) => write!(formatter, "fault {code} ({})", self.text)?,
            None => write!(formatter, "fault without a code ({})", self.text)?,
        }
        self.details.iter().try_for_each(|details| write!(formatter, ": {details}"))
    }
}

impl FromStr for FaultCode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        let code = whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'));
        code.map(Self).ok_or_else(|| format!("{} is not a fault code; use a whole number", quoted(text)))
    }
}

impl fmt::Display for FaultCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_a_decimal() {
        for spelling in ["3", "003", "3.0", " +3.00 "] {
            assert_eq!(spelling.parse(), Ok(FaultCode(3)));
        }
        assert!("3.5".parse::<FaultCode>().is_err());
    }

    #[test]
    fn a_written_fault_reads_back() {
        let fault = Fault::standard(FaultCode(2), Some("<a> & b".into()));
        let document = Element::parse(fault.envelope().as_bytes()).unwrap();
        assert_eq!(soap::open(document), Ok(soap::Body::Fault(fault)));
    }
}
