//! From bytes as an editor saved them to text with `\n` line ends, and which syntax that text is in.

use super::error::{Mistake, Problem};
use super::keys::Syntax;
use super::limits::MAX_BYTES;
use super::origin::Origin;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// No-break and zero-width spaces, which come along when text is pasted from a web page.
pub(super) const INVISIBLE: [char; 4] = ['\u{a0}', '\u{202f}', '\u{200b}', BYTE_ORDER_MARK];

/// Undecodable bytes become U+FFFD. They are harmless in a comment, and refused in a value.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::TooLarge.at(Origin::File));
    }
    let text = match bytes {
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    let mut clean = String::with_capacity(text.len());
    let lines = text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    for (line, number) in lines.zip(1..) {
        if line.contains('\0') {
            return Err(Problem::NotText.on_line(number));
        }
        // Concatenated files carry a mark at the start of each part.
        clean.push_str(line.trim_start_matches(BYTE_ORDER_MARK));
        clean.push('\n');
    }
    Ok(clean)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    let mut text = String::from_utf16_lossy(&units);
    text.extend(odd_byte.first().map(|_| char::REPLACEMENT_CHARACTER));
    text
}

/// The first line that only one syntax could hold decides, so that a broken file is reported in
/// the terms that it was written in.
pub(super) fn syntax_of(text: &str) -> Syntax {
    let mut lines = text.lines().map(str::trim_start).filter(|line| !line.starts_with(['#', ';']));
    let telling_mark = lines.find_map(|line| line.chars().find(|c| matches!(c, '[' | '=' | '{' | ':')));
    if matches!(telling_mark, Some('[' | '=')) { Syntax::Ini } else { Syntax::Yaml }
}
