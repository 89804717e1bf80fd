//! Business rejections, which arrive inside a normal reply.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Element;

const CONTAINERS: [&str; 4] = ["Portaal_Rejection", "CAR_Rejection", "EDSN_SimpleRejection", "P4Rejection"];

/// One reason why the market refused a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// Text, because P4's codes have leading zeros.
    pub code: String,
    pub text: Option<String>,
}

impl Rejection {
    /// Every rejection in `element`, in document order.
    pub fn all_in(element: &Element) -> Vec<Self> {
        if !CONTAINERS.contains(&element.name.as_str()) {
            return element.children.iter().flat_map(Self::all_in).collect();
        }
        let read = |holder: &Element| {
            let code = holder.child("RejectionCode")?.text.trim().to_owned();
            Some(Self { code, text: holder.text_at(&["RejectionText"]).map(str::to_owned) })
        };
        element.descendants().filter_map(read).collect()
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.code)?;
        self.text.iter().try_for_each(|text| write!(formatter, " ({text})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_read() {
        let fields = "<RejectionCode>006</RejectionCode><RejectionText>no</RejectionText>";
        for (container, holder) in CONTAINERS.into_iter().zip(["Rejection", "Rejection", "Rejections", "Rejection"]) {
            let xml = format!("<R><C><{container}><{holder}>{fields}</{holder}></{container}></C></R>");
            let found = Rejection::all_in(&Element::parse(xml.as_bytes()).unwrap());
            assert_eq!(found, [Rejection { code: "006".into(), text: Some("no".into()) }]);
        }
        assert_eq!(Rejection::all_in(&Element::parse(b"<R><EDSN_SimpleRejection/></R>").unwrap()), []);
    }
}
