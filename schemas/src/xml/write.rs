//! Writes elements as self-contained XML.

use super::{Element, XML};

impl Element {
    /// The element on one line, with the namespace declarations that it needs.
    pub fn to_xml(&self) -> String {
        let mut xml = String::with_capacity(if self.children.is_empty() { 0 } else { 1024 });
        self.write(&mut xml, "", None);
        xml
    }

    /// The element indented for reading.
    pub fn to_indented_xml(&self) -> String {
        let mut xml = String::new();
        self.write(&mut xml, "", Some(0));
        xml
    }

    pub(crate) fn write(&self, xml: &mut String, inherited: &str, depth: Option<usize>) {
        // Only a name without a prefix can mean a type in no namespace, so then the element needs the prefix.
        let is_prefixed =
            self.instance_type().is_some_and(|(of_type, _)| of_type.is_empty() && !self.namespace.is_empty());
        let (prefix, default) = if is_prefixed { ("own:", "") } else { ("", &*self.namespace) };
        xml.extend(["<", prefix, &self.name]);
        if is_prefixed {
            write_attribute(xml, "xmlns:own", &self.namespace);
        }
        if !std::ptr::eq(default, inherited) && default != inherited {
            write_attribute(xml, "xmlns", default);
        }
        self.write_attributes(xml);
        if self.children.is_empty() && self.text.is_empty() {
            return xml.push_str("/>");
        }
        xml.push('>');
        escape_into(xml, &self.text, false);
        let depth = depth.filter(|_| self.text.is_empty());
        for child in &self.children {
            indent(xml, depth.map(|depth| depth + 1));
            child.write(xml, default, depth.map(|depth| depth + 1));
        }
        indent(xml, depth);
        xml.extend(["</", prefix, &self.name, ">"]);
    }

    fn write_attributes(&self, xml: &mut String) {
        for (index, attribute) in self.attributes.iter().enumerate() {
            let (name, mut value) = (&attribute.name, attribute.value.clone());
            // The value of xsi:type holds a prefix, which must stay declared.
            match self.instance_type().filter(|_| attribute.is_instance_type()) {
                Some((namespace, local)) if namespace.is_empty() => value = local.to_owned(),
                Some((namespace, local)) => {
                    write_attribute(xml, "xmlns:type", &namespace);
                    value = format!("type:{local}");
                }
                None => {}
            }
            match &*attribute.namespace {
                "" => write_attribute(xml, name, &value),
                XML => write_attribute(xml, &format!("xml:{name}"), &value),
                namespace => {
                    write_attribute(xml, &format!("xmlns:a{index}"), namespace);
                    write_attribute(xml, &format!("a{index}:{name}"), &value);
                }
            }
        }
    }
}

fn indent(xml: &mut String, depth: Option<usize>) {
    if let Some(depth) = depth {
        xml.push('\n');
        xml.extend(std::iter::repeat_n("  ", depth));
    }
}

fn write_attribute(xml: &mut String, name: &str, value: &str) {
    xml.extend([" ", name, "=\""]);
    escape_into(xml, value, true);
    xml.push('"');
}

/// Also escapes the white space that a reader would otherwise normalise away.
fn escape_into(xml: &mut String, text: &str, in_attribute: bool) {
    if text.bytes().all(|byte| matches!(byte, b' ' | b'!' | b'#'..=b'%' | b'\''..=b';' | b'?'..=b'~')) {
        return xml.push_str(text);
    }
    for character in text.chars() {
        match character {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '\r' => xml.push_str("&#13;"),
            '"' if in_attribute => xml.push_str("&quot;"),
            '\n' if in_attribute => xml.push_str("&#10;"),
            '\t' if in_attribute => xml.push_str("&#9;"),
            '\n' | '\t' => xml.push(character),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => xml.push(char::REPLACEMENT_CHARACTER),
            _ => xml.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_written_alone_reads_back_the_same() {
        let source = r#"<o xmlns:p="urn:p"><p:a p:k="x&#10;&quot;"><b>1 &lt; 2&#13;</b><p:c/></p:a></o>"#;
        let child = &Element::parse(source.as_bytes()).unwrap().children[0];
        for xml in [child.to_xml(), child.to_indented_xml()] {
            assert_eq!(&Element::parse(xml.as_bytes()).unwrap(), child);
        }
    }
}
