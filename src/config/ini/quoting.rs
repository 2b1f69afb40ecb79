//! Quotes and backslashes in values and headers.

use super::lines::is_name;
use crate::config::error::IniError;

const WRONG_QUOTES: [char; 6] = ['\'', '‘', '’', '“', '”', '„'];

/// Single quotes, or the typographic ones that a word processor puts in.
pub(super) fn has_wrong_quotes(value: &str) -> bool {
    value.strip_prefix(WRONG_QUOTES).is_some_and(|rest| rest.ends_with(WRONG_QUOTES))
}

pub(super) fn unquote(value: &str) -> Result<String, IniError> {
    // Only a certificate or key has a use for line breaks. Elsewhere `\n` is `DOMAIN\nick`.
    let is_pem = value.contains("-----BEGIN ");
    let mut text = String::with_capacity(value.len());
    let mut is_quoted = false;
    let mut chars = value.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => text.push(match chars.next() {
                Some(escaped @ ('\\' | '"')) => escaped,
                Some('n') if is_pem => '\n',
                Some('n') => return Err(IniError::ControlEscape("line break")),
                Some('t') => return Err(IniError::ControlEscape("tab")),
                _ => return Err(IniError::UnknownEscape),
            }),
            '\\' if chars.peek() == Some(&'\\') => return Err(IniError::UnquotedDoubleBackslash),
            '\\' => text.push(chars.next_if_eq(&'"').unwrap_or('\\')),
            _ => text.push(c),
        }
    }
    Ok(text)
}

/// Splits what stands between a header's brackets into its name and its quoted subsection.
pub(super) fn split_header(header: &str) -> Result<(&str, Option<String>), IniError> {
    let (name, quoted) = header.split_at(header.find('"').unwrap_or(header.len()));
    let name = name.trim();
    match quoted.trim_end() {
        _ if !is_name(name) => Err(IniError::MalformedHeader),
        "" => Ok((name, None)),
        quoted if quoted.ends_with('"') => Ok((name, Some(unquote(quoted)?))),
        _ => Err(IniError::MalformedHeader),
    }
}
