//! INI in the dialect of gcfg, the Go library that upstream reads it with.
//!
//! No setting makes rust-ini agree with gcfg. So [`lines`] reduces the text to what both read
//! alike, rust-ini splits that, and [`quoting`] gives values their meaning.

mod lines;
mod quoting;

use ini::{Ini, ParseOption};

use self::lines::{Comment, Line};
use super::document::{Document, Settings, VCenterEntry};
use super::error::{IniError, Mistake, Problem};
use super::keys::{self, Key, Kind, Section, Syntax};
use super::origin::Origin;
use super::warnings::{Warning, Warnings};

struct Assignment<'a> {
    name: &'a str,
    value: &'a str,
    line: &'a Line,
}

pub(super) fn read(text: &str, warnings: &mut Warnings) -> Result<Document, Mistake> {
    let lines = lines::split(text)?;
    let ini = parse(&lines)?;
    // rust-ini keeps no positions, but it keeps the order, and each line made one header or entry.
    let mut lines = lines.iter();
    let mut document = Document::new(Syntax::Ini);
    for (header, entries) in &ini {
        let Some(header) = header else { continue };
        let Some(line) = lines.next() else { break };
        let assignments =
            entries.iter().zip(&mut lines).map(|((name, value), line)| Assignment { name, value, line });
        read_section(header, line.number, &assignments.collect::<Vec<_>>(), &mut document, warnings)?;
    }
    Ok(document)
}

/// The meaning of a value of [`Kind::Deferred`].
pub(super) fn plain_text(value: &str) -> Result<String, IniError> {
    if quoting::has_wrong_quotes(value) { Err(IniError::WrongQuotes) } else { quoting::unquote(value) }
}

fn parse(lines: &[Line]) -> Result<Ini, Mistake> {
    // The space keeps rust-ini from taking a final backslash for a continuation.
    let text: String = lines.iter().flat_map(|line| [line.text.as_str(), " \n"]).collect();
    let verbatim = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
    Ini::load_from_str_opt(&text, verbatim).map_err(|error| {
        let line = lines.get(error.line.saturating_sub(1));
        Problem::Ini(IniError::NotAnAssignment)
            .at(line.map_or(Origin::File, |line| Origin::Line(line.number)))
    })
}

fn read_section(
    header: &str,
    line: usize,
    assignments: &[Assignment],
    document: &mut Document,
    warnings: &mut Warnings,
) -> Result<(), Mistake> {
    let origin = Origin::Line(line);
    let (name, subsection) = quoting::split_header(header).map_err(|error| error.on_line(line))?;
    match (Syntax::Ini.section(name), subsection) {
        (Err(warning), _) => warnings.add(origin, warning),
        (Ok((_, Section::Foreign)), _) => {}
        (Ok((_, Section::LoadBalancer)), class) => {
            let is_set = |assignment: &Assignment| !matches!(assignment.value, "" | "\"\"");
            document.has_load_balancer |= class.is_some() || assignments.iter().any(is_set);
        }
        (Ok((_, Section::VCenter)), name) => {
            let name = name.filter(|name| !name.is_empty()).ok_or(IniError::UnnamedVCenter.on_line(line))?;
            let entry = document
                .vcenters
                .entry(name)
                .or_insert(VCenterEntry { origin, settings: Settings::default() });
            assign(Section::VCenter, assignments, &mut entry.settings, warnings)?;
        }
        (Ok((_, section @ (Section::NetPermissions | Section::TopologyCategory))), name) => {
            let named = document.named.entry((section, name.unwrap_or_default())).or_default();
            for assignment in assignments {
                if section == Section::NetPermissions && Syntax::Ini.key(section, assignment.name).is_err() {
                    named.unknown_key.get_or_insert(Origin::Line(assignment.line.number));
                } else {
                    assign(section, std::slice::from_ref(assignment), &mut named.settings, warnings)?;
                }
            }
        }
        (Ok((spelling, _)), Some(_)) => warnings.add(origin, Warning::NamedSection(spelling)),
        (Ok((_, section)), None) => assign(section, assignments, document.section_mut(section), warnings)?,
    }
    Ok(())
}

fn assign(
    section: Section,
    assignments: &[Assignment],
    settings: &mut Settings,
    warnings: &mut Warnings,
) -> Result<(), Mistake> {
    for assignment in assignments {
        let line = assignment.line.number;
        match Syntax::Ini.key(section, assignment.name) {
            Ok(key) => {
                let text = value_of(key, assignment, warnings).map_err(|error| error.on_line(line))?;
                settings.set_from_file(key, Syntax::Ini, text, line, warnings)?;
            }
            Err(warning) => warnings.add(Origin::Line(line), warning),
        }
    }
    Ok(())
}

fn value_of(key: Key, assignment: &Assignment, warnings: &mut Warnings) -> Result<String, IniError> {
    let Assignment { value, line, .. } = *assignment;
    match (key.kind, line.comment) {
        _ if key == keys::ROOT_SQUASH && line.is_bare_key => return Ok(true.to_string()),
        (Kind::Unused | Kind::Deferred, _) => return Ok(value.to_owned()),
        (Kind::Flag, _) if line.is_bare_key => return Ok(true.to_string()),
        _ if line.is_bare_key => return Err(IniError::NoValue(key.name(Syntax::Ini))),
        (Kind::Text | Kind::TextList, Comment::TouchingValue) => return Err(IniError::AmbiguousComment),
        (_, Comment::InPlaceOfValue) if key == keys::PASSWORD => return Err(IniError::AmbiguousComment),
        _ => {}
    }
    if quoting::has_wrong_quotes(value) {
        // To gcfg they are ordinary characters, and a working password may begin and end with them.
        if key != keys::PASSWORD || value.contains('\\') {
            return Err(IniError::WrongQuotes);
        }
        warnings.add(Origin::Line(line.number), Warning::QuotesInPassword);
    }
    quoting::unquote(value)
}
