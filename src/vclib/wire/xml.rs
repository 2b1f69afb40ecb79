//! Reads a reply into a small element tree.
//!
//! serde cannot tell `xsi:type` from a reference's `type`, so replies are decoded from this tree.
//! Element prefixes are dropped, and attributes are matched by namespace.

use std::str::FromStr;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::name::{Namespace, ResolveResult};
use quick_xml::{NsReader, XmlVersion};

use super::error::{Error, Result};

pub const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

const MAX_DEPTH: usize = 64;
/// An element costs far more in the tree than on the wire, so the size limit alone bounds too little.
const MAX_ELEMENTS: usize = 1_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Element {
    pub name: Box<str>,
    /// `xsi:type`, without its prefix.
    pub xsi_type: Option<Box<str>>,
    /// The plain `type` attribute, which an object reference has.
    pub reference_type: Option<Box<str>>,
    pub text: String,
    pub children: Vec<Element>,
}

/// Is given each element as it closes, with its ancestors. It returns the element to keep it in the tree,
/// or `None` to leave it out.
pub trait ElementFilter: FnMut(&[Element], Element) -> Result<Option<Element>> {}

impl<F: FnMut(&[Element], Element) -> Result<Option<Element>>> ElementFilter for F {}

pub fn keep_all(_: &[Element], element: Element) -> Result<Option<Element>> {
    Ok(Some(element))
}

impl Element {
    pub fn parse(document: &[u8]) -> Result<Self> {
        Self::parse_filtered(document, &mut keep_all)
    }

    /// A tree is several times the size of its text, so a long list is best consumed while it is read.
    pub fn parse_filtered(document: &[u8], filter: &mut dyn ElementFilter) -> Result<Self> {
        // vCenter passes on whatever bytes a VM's annotation holds, and they must not spoil the rest.
        let document = String::from_utf8_lossy(document);
        let mut reader = NsReader::from_str(&document);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        let mut elements = 0;
        loop {
            // The reader's own message quotes the document, which may hold a token.
            let event = reader.read_event().map_err(|_| not_xml(reader.error_position()))?;
            let mut append = |text: &str| {
                if let Some(element) = open.last_mut() {
                    element.text.push_str(text);
                }
            };
            match event {
                Event::Text(text) => append(&text.xml10_content()),
                Event::CData(text) => append(&text.xml10_content()),
                Event::GeneralRef(entity) => append(&resolve(&entity)?),
                Event::Start(start) => {
                    elements += 1;
                    if open.len() == MAX_DEPTH {
                        return Err(Error::malformed(format!("it nests deeper than {MAX_DEPTH} elements")));
                    }
                    if elements > MAX_ELEMENTS {
                        return Err(Error::malformed(format!("it has over {MAX_ELEMENTS} elements")));
                    }
                    let element = Self::opened(&start, &reader);
                    open.push(element.ok_or_else(|| not_xml(reader.buffer_position()))?);
                }
                Event::End(_) => {
                    let closed = open.pop().ok_or_else(|| not_xml(reader.buffer_position()))?;
                    let Some(parent) = open.len().checked_sub(1) else { return Ok(closed) };
                    let kept = filter(&open, closed)?;
                    let siblings = &mut open[parent].children;
                    // Many elements have one child, and a vector's first growth would make room for four.
                    siblings.reserve_exact(usize::from(siblings.is_empty() && kept.is_some()));
                    siblings.extend(kept);
                }
                Event::DocType(_) => return Err(Error::malformed("it has a DOCTYPE")),
                Event::Eof => return Err(Error::malformed("it is cut off")),
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
            }
        }
    }

    fn opened(start: &BytesStart<'_>, reader: &NsReader<&[u8]>) -> Option<Self> {
        let mut element = Self { name: start.local_name().into_inner().into(), ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute.ok()?;
            let (namespace, name) = reader.resolver().resolve_attribute(attribute.key);
            if name.into_inner() != "type" {
                continue;
            }
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
            match namespace {
                ResolveResult::Bound(Namespace(XSI)) => {
                    element.xsi_type = value.rsplit(':').next().map(Box::from)
                }
                ResolveResult::Unbound => element.reference_type = Some(value.into()),
                _ => {}
            }
        }
        Some(element)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| &*child.name == name)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| &*child.name == name)
    }

    pub fn take(&mut self, name: &str) -> Option<Self> {
        let position = self.children.iter().position(|child| &*child.name == name)?;
        Some(self.children.remove(position))
    }

    pub fn into_all(self, name: &str) -> impl Iterator<Item = Self> {
        self.children.into_iter().filter(move |child| &*child.name == name)
    }

    pub fn required(&self, name: &str) -> Result<&Self> {
        self.child(name).ok_or_else(|| Error::malformed(format!("<{}> lacks <{name}>", self.name)))
    }

    /// The text of a child, unless it is missing or empty.
    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn value<T: FromStr>(&self) -> Option<T> {
        self.text.trim().parse().ok()
    }

    pub fn is_true(&self) -> bool {
        matches!(self.text.trim(), "true" | "1")
    }
}

fn resolve(entity: &BytesRef<'_>) -> Result<String> {
    match entity.resolve_char_ref() {
        Ok(Some(character)) => Some(character.to_string()),
        Ok(None) => resolve_predefined_entity(&entity.xml10_content()).map(str::to_owned),
        Err(_) => None,
    }
    .ok_or_else(|| Error::malformed("it has an unknown entity"))
}

fn not_xml(position: u64) -> Error {
    Error::malformed(format!("it is not XML at byte {position}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::vclib::wire::Xml;

    fn refusal(document: &str) -> String {
        Element::parse(document.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn xsi_type_is_matched_by_namespace_and_kept_apart_from_the_reference_type() {
        for prefix in ["xsi", "_XMLSchema-instance"] {
            let document = format!(r#"<val xmlns:{prefix}="{XSI}" type="Folder" {prefix}:type="vim:Ref"/>"#);
            let element = Element::parse(document.as_bytes()).unwrap();
            assert_eq!(element.xsi_type.as_deref(), Some("Ref"));
            assert_eq!(element.reference_type.as_deref(), Some("Folder"));
        }
        let foreign = Element::parse(br#"<val xmlns:xsi="urn:other" xsi:type="Ref"/>"#).unwrap();
        assert_eq!((foreign.xsi_type, foreign.reference_type), (None, None));
    }

    #[test]
    fn text_entities_and_cdata_join_with_their_spaces() {
        let element = Element::parse(b"<a>R &amp; D&#x20;<![CDATA[<lab>]]></a>").unwrap();
        assert_eq!(element.text, "R & D <lab>");
    }

    #[test]
    fn bytes_that_are_not_utf_8_spoil_only_themselves() {
        let vm =
            Element::parse(b"<vm><annotation>K\xF6ln \xE2\x82</annotation><name>wrk-1</name></vm>").unwrap();
        assert_eq!(vm.text_of("annotation"), Some("K\u{FFFD}ln \u{FFFD}"));
        assert_eq!(vm.text_of("name"), Some("wrk-1"));
    }

    #[test]
    fn a_doctype_and_unknown_entities_are_refused() {
        assert!(refusal(r#"<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>"#).contains("DOCTYPE"));
        assert!(refusal("<a>&b;</a>").contains("unknown entity"));
    }

    #[test]
    fn depth_and_element_count_are_limited() {
        let nested = |depth| "<a>".repeat(depth) + &"</a>".repeat(depth);
        assert!(Element::parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(refusal(&nested(MAX_DEPTH + 1)).contains("deeper than 64"));
        assert!(refusal(&format!("<a>{}</a>", "<b/>".repeat(MAX_ELEMENTS))).contains("over 1000000"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(25),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn written_text_is_read_back_as_the_same_text(text in r#"([<>&"'\]\t\r\n ;#]|\PC)*"#) {
            let document = Xml::new().text("password", &text).finish().unwrap();
            let element = Element::parse(document.as_bytes()).unwrap();
            prop_assert!(element.children.is_empty());
            prop_assert_eq!(element.text, text);
        }

        #[test]
        fn a_cut_off_document_is_never_read_as_a_whole_one(text in r"\PC{0,20}", cut in any::<prop::sample::Index>()) {
            let document = Xml::new().nest("a", Xml::new().text("b", &text).text("c", 1)).finish().unwrap();
            prop_assert!(Element::parse(&document.as_bytes()[..cut.index(document.len())]).is_err());
        }

        #[test]
        fn markup_soup_is_read_or_refused_as_malformed(
            soup in r#"(<a>|</a>|<b type="x"/>|<x:c x:type=''>|&amp;|&#0;|&#xD800;|<!\[CDATA\[|\]\]>|<!--|-->|<\?|[<>&"\x00é ]){0,30}"#
        ) {
            match Element::parse(soup.as_bytes()) {
                Ok(root) => prop_assert!(soup.contains(&*root.name)),
                Err(error) => prop_assert!(matches!(error, Error::Malformed(_))),
            }
        }
    }
}
