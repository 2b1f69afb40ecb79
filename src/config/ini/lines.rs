//! The pre-pass: drops comments, joins continuations, completes bare keys and records line numbers.

use crate::config::error::{IniError, Mistake};
use crate::config::keys::Syntax;

/// Exactly one `[header]` or `key = value`, still quoted.
pub(super) struct Line {
    pub number: usize,
    pub text: String,
    pub is_bare_key: bool,
    pub comment: Comment,
}

/// Whether a line's comment could have been meant as part of its value.
#[derive(Clone, Copy)]
pub(super) enum Comment {
    AbsentOrClear,
    /// `key = ab#cd`
    TouchingValue,
    /// `key = #cd`
    InPlaceOfValue,
}

enum Ending {
    Complete(Comment),
    Continued,
}

pub(super) fn split(text: &str) -> Result<Vec<Line>, Mistake> {
    let mut physical = text.lines().zip(1..);
    let mut lines = Vec::new();
    while let Some((first, number)) = physical.next() {
        let (text, comment) = join(first, number, &mut physical)?;
        if text.is_empty() {
            continue;
        }
        let line = complete(text, number, comment).map_err(|error| error.on_line(number))?;
        if lines.is_empty() && !line.text.starts_with('[') {
            return Err(IniError::KeyOutsideSection.on_line(number));
        }
        lines.push(line);
    }
    Ok(lines)
}

fn join<'a>(
    mut line: &'a str,
    mut number: usize,
    following: &mut impl Iterator<Item = (&'a str, usize)>,
) -> Result<(String, Comment), Mistake> {
    let mut text = String::new();
    loop {
        let (content, ending) = scan(line).map_err(|error| error.on_line(number))?;
        text.push_str(content);
        if let Ending::Complete(comment) = ending {
            return Ok((text.trim().to_owned(), comment));
        }
        let next = following.next().filter(|(next, _)| !stands_alone(next));
        (line, number) = next.ok_or(IniError::StrayContinuation.on_line(number))?;
    }
}

/// After a backslash, such a line shows that the backslash was the end of a password.
fn stands_alone(line: &str) -> bool {
    line.trim_start().starts_with('[')
        || line.split_once('=').is_some_and(|(name, _)| Syntax::Ini.has_key(name.trim()))
}

/// The part of a physical line before its comment or continuation mark.
fn scan(line: &str) -> Result<(&str, Ending), IniError> {
    let mut is_quoted = false;
    let mut last_quote_end = None;
    let mut chars = line.char_indices().peekable();
    while let Some((index, c)) = chars.next() {
        match c {
            '"' => {
                is_quoted = !is_quoted;
                last_quote_end = Some(index + 1);
            }
            '\\' if !is_quoted && chars.peek().is_none() => return Ok((&line[..index], Ending::Continued)),
            '\\' => drop(chars.next_if(|(_, escaped)| matches!(escaped, '"' | '\\'))),
            '#' | ';' if !is_quoted => {
                let (content, comment) = (&line[..index], &line[index + 1..]);
                let follows_quotes = last_quote_end == Some(index);
                let comment =
                    if follows_quotes { Comment::AbsentOrClear } else { classify(content, comment) };
                return Ok((content, Ending::Complete(comment)));
            }
            _ => {}
        }
    }
    if is_quoted {
        Err(IniError::UnclosedQuote)
    } else {
        Ok((line, Ending::Complete(Comment::AbsentOrClear)))
    }
}

fn classify(content: &str, comment: &str) -> Comment {
    let is_ink = |c: char| !c.is_whitespace();
    let value = content.split_once('=').map_or(content, |(_, value)| value);
    if value.ends_with(is_ink) {
        Comment::TouchingValue
    } else if value.trim().is_empty() && comment.starts_with(is_ink) {
        Comment::InPlaceOfValue
    } else {
        Comment::AbsentOrClear
    }
}

fn complete(mut text: String, number: usize, comment: Comment) -> Result<Line, IniError> {
    if text.starts_with('[') {
        let is_closed = text.ends_with(']');
        return is_closed
            .then_some(Line { number, text, is_bare_key: false, comment })
            .ok_or(IniError::MalformedHeader);
    }
    let is_bare_key = !text.contains('=');
    if is_bare_key {
        text.push('=');
    }
    let has_name = text.split_once('=').is_some_and(|(name, _)| is_name(name.trim_end()));
    has_name.then_some(Line { number, text, is_bare_key, comment }).ok_or(IniError::NotAnAssignment)
}

/// Wider than gcfg's names, so that `ca_file` gets a suggestion instead of a syntax error.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
}
