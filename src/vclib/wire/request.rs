//! Writes the body of a request. Only names in the source, and plain names in an echo, become markup; every
//! value stays text.

use std::fmt::Display;

use super::error::{Error, Result};
use super::reference::MoRef;
use super::xml::Element;

/// A run of sibling elements. vCenter insists on schema order, which is the order of the calls.
#[derive(Clone, Default)]
#[must_use]
pub struct Xml {
    markup: String,
    /// The first field that held a character which XML cannot carry.
    unsendable: Option<&'static str>,
}

impl Xml {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn text(self, name: &'static str, value: impl Display) -> Self {
        self.open(name, None).escaped(name, &value.to_string()).close(name)
    }

    pub fn optional(self, name: &'static str, value: Option<impl Display>) -> Self {
        self.each(value, |xml, value| xml.text(name, value))
    }

    pub fn reference(self, name: &'static str, object: &MoRef) -> Self {
        self.open(name, Some(("type", object.kind()))).escaped(name, object.value()).close(name)
    }

    pub fn references<'a>(self, name: &'static str, objects: impl IntoIterator<Item = &'a MoRef>) -> Self {
        self.each(objects, |xml, object| xml.reference(name, object))
    }

    pub fn nest(self, name: &'static str, content: Self) -> Self {
        self.open(name, None).then(content).close(name)
    }

    /// An element whose type is a subtype of the declared one.
    pub fn typed(self, name: &'static str, xsi_type: &str, content: Self) -> Self {
        self.open(name, Some(("xsi:type", xsi_type))).then(content).close(name)
    }

    pub fn namespaced(self, name: &'static str, namespace: &'static str, content: Self) -> Self {
        self.open(name, Some(("xmlns", namespace))).then(content).close(name)
    }

    /// Writes an element of a reply back, under another name.
    pub fn echo(self, name: &'static str, element: &Element) -> Self {
        self.copy(name, name, element)
    }

    pub fn each<T>(self, items: impl IntoIterator<Item = T>, write: impl FnMut(Self, T) -> Self) -> Self {
        items.into_iter().fold(self, write)
    }

    pub fn then(mut self, siblings: Self) -> Self {
        self.markup.push_str(&siblings.markup);
        self.unsendable = self.unsendable.or(siblings.unsendable);
        self
    }

    pub fn finish(self) -> Result<String> {
        match self.unsendable {
            Some(field) => Err(Error::Unsendable(field)),
            None => Ok(self.markup),
        }
    }

    fn copy(mut self, field: &'static str, name: &str, element: &Element) -> Self {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            self.unsendable = self.unsendable.or(Some(field));
            return self;
        }
        self.markup.extend(["<", name]);
        for (key, value) in [("type", &element.reference_type), ("xsi:type", &element.xsi_type)] {
            self = self.each(value, |xml, value| xml.attribute(field, key, value));
        }
        self.markup.push('>');
        // Text between children is only indentation.
        let text = if element.children.is_empty() { element.text.as_str() } else { "" };
        self.escaped(field, text)
            .each(&element.children, |xml, child| xml.copy(field, &child.name, child))
            .close(name)
    }

    fn open(mut self, name: &'static str, attribute: Option<(&'static str, &str)>) -> Self {
        self.markup.extend(["<", name]);
        if let Some((key, value)) = attribute {
            self = self.attribute(name, key, value);
        }
        self.markup.push('>');
        self
    }

    fn attribute(mut self, field: &'static str, key: &'static str, value: &str) -> Self {
        self.markup.extend([" ", key, "=\""]);
        self = self.escaped(field, value);
        self.markup.push('"');
        self
    }

    fn close(mut self, name: &str) -> Self {
        self.markup.extend(["</", name, ">"]);
        self
    }

    fn escaped(mut self, field: &'static str, text: &str) -> Self {
        for character in text.chars() {
            match character {
                '<' => self.markup.push_str("&lt;"),
                '>' => self.markup.push_str("&gt;"),
                '&' => self.markup.push_str("&amp;"),
                '"' => self.markup.push_str("&quot;"),
                // A reader turns a literal carriage return into a line feed.
                '\r' => self.markup.push_str("&#13;"),
                '\t' | '\n' | ' '..='\u{FFFD}' | '\u{10000}'.. => self.markup.push(character),
                _ => self.unsendable = self.unsendable.or(Some(field)),
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::wire::xml::XSI;

    #[test]
    fn a_reference_cannot_break_out_of_its_attribute_or_element() {
        let written = Xml::new().reference("obj", &MoRef::new("A\"><b", "</obj>")).finish().unwrap();
        assert_eq!(written, r#"<obj type="A&quot;&gt;&lt;b">&lt;/obj&gt;</obj>"#);
    }

    #[test]
    fn an_echo_keeps_types_and_text_and_refuses_a_name_that_is_not_plain() {
        let echo =
            |reply: &str| Xml::new().echo("device", &Element::parse(reply.as_bytes()).unwrap()).finish();
        let reply = format!(r#"<a xmlns:i="{XSI}" i:type="Disk"> <on type="Datastore">R&amp;D</on> </a>"#);
        assert_eq!(
            echo(&reply).unwrap(),
            r#"<device xsi:type="Disk"><on type="Datastore">R&amp;D</on></device>"#
        );
        assert_eq!(echo("<a><b&c/></a>"), Err(Error::Unsendable("device")));
    }

    #[test]
    fn a_control_character_is_refused_by_field_and_not_shown() {
        let error = Xml::new().nest("Login", Xml::new().text("password", "moss\0")).finish().unwrap_err();
        assert!(matches!(error, Error::Unsendable("password")));
        assert!(!error.to_string().contains("moss"));
    }
}
