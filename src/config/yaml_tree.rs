//! A YAML document as a tree with line numbers, bounded in depth and in size after aliases.
//!
//! It is built from parser events because serde would lose two things: a scalar as it was written
//! (`0123` is a fine password), and control over messages, which must not quote the document.

use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

const MAX_DEPTH: usize = 32;
/// Counts a byte per node and per byte of text, with every alias written out.
const MAX_EXPANDED_BYTES: usize = 2 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum YamlError {
    #[error("the YAML is malformed; check the indentation, and put a value that holds punctuation in quotes")]
    Malformed,
    #[error(
        "YAML reads a value that starts with `*` as an alias, and no anchor matches; put the value in quotes"
    )]
    UnknownAlias,
    #[error(
        "a quote in the YAML is not closed, or text follows it; put the whole value in one pair of quotes"
    )]
    Quote,
    #[error("unknown escape in YAML double quotes; double the backslash, or use single quotes")]
    Escape,
    #[error("the YAML is indented with both tabs and spaces; use spaces only")]
    Tab,
    #[error("the YAML is nested more than {MAX_DEPTH} levels deep; flatten it")]
    TooDeep,
    #[error("the YAML expands to more than 2 MiB; use fewer aliases")]
    TooLarge,
}

#[derive(Debug)]
pub(crate) struct Malformed {
    pub line: usize,
    pub error: YamlError,
}

pub(crate) struct Tree {
    pub root: Node,
    /// Where a later document with content starts. It is not read.
    pub second_document: Option<usize>,
}

/// Cheap to clone: an alias shares its anchor's value.
#[derive(Clone)]
pub(crate) struct Node {
    pub line: usize,
    pub value: Value,
    height: usize,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Text(Rc<str>),
    /// A scalar under a tag that we do not know, which is how `!` starts an unquoted password.
    Tagged,
    List(Rc<[Node]>),
    /// In document order, after the entries merged in by `<<`. Of equal keys the last one counts.
    Mapping(Rc<[(Node, Node)]>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// Empty unless this is a list.
    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// Empty unless this is a mapping.
    pub fn entries(&self) -> &[(Node, Node)] {
        if let Value::Mapping(entries) = &self.value { entries } else { &[] }
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.entries().iter().rfind(|(key, _)| key.text() == Some(name)).map(|(_, value)| value)
    }
}

pub(crate) fn parse(text: &str) -> Result<Tree, Malformed> {
    let mut builder =
        Builder { parser: Parser::new_from_str(text), anchors: HashMap::new(), expanded_bytes: 0 };
    let root = builder.node(0)?.unwrap_or(Node { line: 1, value: Value::Null, height: 0 });
    Ok(Tree { root, second_document: builder.second_document()? })
}

struct Builder<'text> {
    parser: Parser<'text, StrInput<'text>>,
    /// Each anchored node, and the bytes that it expands to.
    anchors: HashMap<usize, (Node, usize)>,
    expanded_bytes: usize,
}

impl Builder<'_> {
    /// The next node, or `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Malformed> {
        let bytes_before = self.expanded_bytes;
        while let Some((event, span)) = self.parser.next().transpose()? {
            let line = span.start.line();
            let anchor = event.anchor_id();
            let node = match event {
                Event::Alias(anchor) => self.alias(anchor, line, depth)?,
                Event::Scalar(text, style, _, tag) => {
                    self.admit(text.len(), depth, line)?;
                    Node { line, value: scalar(&text, style, tag.as_deref()), height: 0 }
                }
                Event::SequenceStart(..) => {
                    self.collection(line, depth, |items| Value::List(items.into()))?
                }
                Event::MappingStart(..) => self.collection(line, depth, mapping)?,
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => break,
                _ => continue,
            };
            if let Some(anchor) = anchor {
                self.anchors.insert(anchor, (node.clone(), self.expanded_bytes - bytes_before));
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn second_document(self) -> Result<Option<usize>, Malformed> {
        let mut has_separator = false;
        for event in self.parser {
            match event {
                Ok((Event::DocumentStart(true, _), _)) => has_separator = true,
                Ok((Event::MappingStart(..), span)) => return Ok(Some(span.start.line())),
                Ok(_) => {}
                Err(cause) if has_separator => return Ok(Some(cause.marker().line())),
                Err(cause) => return Err(cause.into()),
            }
        }
        Ok(None)
    }

    fn collection(
        &mut self,
        line: usize,
        depth: usize,
        build: fn(Vec<Node>) -> Value,
    ) -> Result<Node, Malformed> {
        self.admit(0, depth, line)?;
        let mut children = Vec::new();
        while let Some(child) = self.node(depth + 1)? {
            children.push(child);
        }
        let height = children.iter().map(|child| child.height + 1).max().unwrap_or(0);
        Ok(Node { line, value: build(children), height })
    }

    /// An anchor is recorded only when its node is complete, so no alias can make a cycle.
    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node, Malformed> {
        let unknown = Malformed { line, error: YamlError::UnknownAlias };
        let (node, bytes) = self.anchors.get(&anchor).cloned().ok_or(unknown)?;
        self.admit(bytes, depth + node.height, line)?;
        Ok(Node { line, ..node })
    }

    fn admit(&mut self, bytes: usize, depth: usize, line: usize) -> Result<(), Malformed> {
        self.expanded_bytes += bytes + 1;
        if depth > MAX_DEPTH {
            Err(Malformed { line, error: YamlError::TooDeep })
        } else if self.expanded_bytes > MAX_EXPANDED_BYTES {
            Err(Malformed { line, error: YamlError::TooLarge })
        } else {
            Ok(())
        }
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_null = style == ScalarStyle::Plain && matches!(text, "" | "~" | "null" | "Null" | "NULL");
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")).as_ref().map(Option::as_deref) {
        None if is_null => Value::Null,
        None | Some(Some("str" | "int" | "float" | "bool")) => Value::Text(text.into()),
        Some(Some("null")) => Value::Null,
        Some(Some("binary")) => match BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()) {
            Ok(bytes) => Value::Text(String::from_utf8_lossy(&bytes).into()),
            Err(_) => Value::Tagged,
        },
        Some(_) => Value::Tagged,
    }
}

fn mapping(keys_and_values: Vec<Node>) -> Value {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [key, value] in keys_and_values.as_chunks().0 {
        if key.text() == Some("<<") {
            // In a list of merged mappings the first has precedence.
            let sources = value.items().iter().rev().chain([value]);
            merged.extend(sources.flat_map(Node::entries).cloned());
        } else {
            own.push((key.clone(), value.clone()));
        }
    }
    Value::Mapping(merged.into_iter().chain(own).collect())
}

impl From<ScanError> for Malformed {
    fn from(cause: ScanError) -> Self {
        let error = match cause.kind() {
            ErrorKind::UnknownAnchor => YamlError::UnknownAlias,
            ErrorKind::UnclosedQuotedScalar
            | ErrorKind::InvalidTrailingSingleQuotedScalar
            | ErrorKind::InvalidTrailingDoubleQuotedScalar => YamlError::Quote,
            ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
                YamlError::Escape
            }
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => YamlError::Tab,
            ErrorKind::RecursionLimitExceeded => YamlError::TooDeep,
            _ => YamlError::Malformed,
        };
        Self { line: cause.marker().line(), error }
    }
}
