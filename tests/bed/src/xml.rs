//! Small helpers over roxmltree, which is deliberately not the product's parser.

use roxmltree::{Document, Node};

const SOAP: &str = "http://schemas.xmlsoap.org/soap/envelope/";

/// The elements in the body of a SOAP 1.1 envelope.
pub(crate) fn soap_body<'a, 'x>(document: &'a Document<'x>) -> Vec<Node<'a, 'x>> {
    let envelope = document.root_element();
    let body = envelope.children().find(|child| child.has_tag_name((SOAP, "Body")));
    body.filter(|_| envelope.has_tag_name((SOAP, "Envelope"))).into_iter().flat_map(elements).collect()
}

pub(crate) fn elements<'a, 'x>(parent: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    parent.children().filter(Node::is_element)
}

pub(crate) fn name<'x>(element: Node<'_, 'x>) -> &'x str {
    element.tag_name().name()
}

pub(crate) fn text<'a>(element: Node<'a, '_>) -> &'a str {
    element.text().unwrap_or_default()
}

pub(crate) fn child_text<'a>(parent: Node<'a, '_>, child: &str) -> Option<&'a str> {
    elements(parent).find(|element| name(*element) == child).map(text)
}

/// The decoded text of every element called `wanted`. Empty if `xml` is not XML.
pub(crate) fn texts_named(xml: &str, wanted: &str) -> Vec<String> {
    let Ok(document) = Document::parse(xml) else { return Vec::new() };
    document.descendants().filter(|node| name(*node) == wanted).map(|node| text(node).to_owned()).collect()
}

/// Swaps each element for the markup that `replacement` gives, if any, and leaves all other bytes alone.
pub(crate) fn replace_elements(xml: &str, replacement: impl Fn(Node) -> Option<String>) -> String {
    let Ok(document) = Document::parse(xml) else { return xml.to_owned() };
    let (mut edited, mut copied) = (String::new(), 0);
    for element in document.descendants().filter(Node::is_element) {
        if element.range().start >= copied
            && let Some(markup) = replacement(element)
        {
            edited += &xml[copied..element.range().start];
            edited += &markup;
            copied = element.range().end;
        }
    }
    edited + &xml[copied..]
}
