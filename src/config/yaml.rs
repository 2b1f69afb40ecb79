//! The YAML form of cloud-provider-vsphere.

use std::borrow::Cow;

use super::document::{Document, Settings, VCenterEntry};
use super::error::{Mistake, Problem};
use super::keys::{self, Key, Kind, Section, Syntax};
use super::origin::Origin;
use super::text::INVISIBLE;
use super::warnings::{Warning, Warnings};
use super::yaml_tree::{self, Malformed, Node, Value, YamlError};

pub(super) fn read(text: &str, warnings: &mut Warnings) -> Result<Document, Mistake> {
    let tree = yaml_tree::parse(&indent_with_spaces(text)).map_err(|malformed| explain(malformed, text))?;
    if let Some(line) = tree.second_document {
        warnings.add(Origin::Line(line), Warning::SecondDocument);
    }
    let mut document = Document::new(Syntax::Yaml);
    for (name, body) in entries(&tree.root)? {
        match Syntax::Yaml.section(name.text().unwrap_or_default()) {
            Err(warning) => warnings.add(Origin::Line(name.line), warning),
            Ok((_, Section::Foreign)) => {}
            Ok((_, Section::LoadBalancer)) => document.has_load_balancer |= holds_anything(body),
            Ok((_, Section::VCenter)) => read_vcenters(body, &mut document, warnings)?,
            Ok((_, section)) => assign(section, body, document.section_mut(section), warnings)?,
        }
    }
    Ok(document)
}

/// YAML forbids tabs in indentation, but where no line is indented with spaces a tab's width
/// cannot change the meaning.
fn indent_with_spaces(text: &str) -> Cow<'_, str> {
    let is_content = |line: &&str| !matches!(line.trim_start().chars().next(), None | Some('#'));
    if text.lines().filter(is_content).any(|line| line.starts_with(' ')) {
        return Cow::Borrowed(text);
    }
    let expand = |line: &str| {
        let content = line.trim_start_matches('\t');
        "  ".repeat(line.len() - content.len()) + content
    };
    text.split_inclusive('\n').map(expand).collect()
}

/// Finds a cause that an editor does not show. The parser blames those on a neighbouring line.
fn explain(Malformed { line, error }: Malformed, text: &str) -> Mistake {
    let lines = || text.lines().zip(1..);
    if let Some((_, line)) = lines().find(|(text, _)| has_false_blank(text)) {
        return Problem::InvisibleCharacter.on_line(line);
    }
    let mut from_there = lines().skip(line.saturating_sub(1));
    let tabbed = from_there
        .find(|(text, _)| error == YamlError::Tab && text.trim_start_matches(' ').starts_with('\t'));
    Problem::Yaml(error).on_line(tabbed.map_or(line, |(_, line)| line))
}

/// Whether a look-alike stands where YAML needs a space: in the indentation, or after the key.
fn has_false_blank(line: &str) -> bool {
    let content = line.split('#').next().unwrap_or_default().trim_start_matches(' ');
    content.starts_with(INVISIBLE)
        || content.split_once(':').is_some_and(|(_, value)| value.starts_with(INVISIBLE))
}

fn read_vcenters(body: &Node, document: &mut Document, warnings: &mut Warnings) -> Result<(), Mistake> {
    for (key, body) in entries(body)? {
        let mut entry = VCenterEntry { origin: Origin::Line(key.line), settings: Settings::default() };
        assign(Section::VCenter, body, &mut entry.settings, warnings)?;
        let name = key.text().filter(|name| !name.is_empty()).map(str::to_owned);
        let name = name.or_else(|| entry.settings.text(keys::SERVER)).unwrap_or_default();
        document.vcenters.insert(name, entry);
    }
    Ok(())
}

fn assign(
    section: Section,
    body: &Node,
    settings: &mut Settings,
    warnings: &mut Warnings,
) -> Result<(), Mistake> {
    for (name, value) in entries(body)? {
        match Syntax::Yaml.key(section, name.text().unwrap_or_default()) {
            Ok(key) if key.kind == Kind::Unused => {}
            Ok(key) => {
                settings.set_from_file(key, Syntax::Yaml, text_of(key, value)?, name.line, warnings)?
            }
            // Installers write out every key that they know, and an empty one asks for nothing.
            Err(_) if matches!(&value.value, Value::Text(text) if text.is_empty()) => {}
            Err(warning) => warnings.add(Origin::Line(name.line), warning),
        }
    }
    Ok(())
}

fn entries(node: &Node) -> Result<&[(Node, Node)], Mistake> {
    match node.value {
        Value::Mapping(_) | Value::Null => Ok(node.entries()),
        _ => Err(Problem::NotAMapping.on_line(node.line)),
    }
}

fn text_of(key: Key, node: &Node) -> Result<String, Mistake> {
    match &node.value {
        Value::Null => Ok(String::new()),
        Value::Text(text) => Ok(text.to_string()),
        Value::List(items) if matches!(key.kind, Kind::TextList | Kind::WordList) => {
            let items = items.iter().map(|item| text_of(key, item)).collect::<Result<Vec<_>, _>>()?;
            Ok(items.join(if key.kind == Kind::TextList { "\n" } else { "," }))
        }
        _ => Err(Problem::NotAScalar(key.name(Syntax::Yaml)).on_line(node.line)),
    }
}

/// Templates leave sections behind whose values are all empty.
fn holds_anything(node: &Node) -> bool {
    node.text().is_some_and(|text| !matches!(text, "" | "false"))
        || node.entries().iter().any(|(_, value)| holds_anything(value))
}
