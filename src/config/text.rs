//! From bytes as an editor saved them to text with `\n` line ends, and which syntax that text is in.

use super::error::{Mistake, Problem};
use super::keys::Syntax;
use super::limits::MAX_BYTES;
use super::origin::Origin;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// No-break and zero-width spaces, which come along when text is pasted from a web page.
pub(super) const INVISIBLE: [char; 4] = ['\u{a0}', '\u{202f}', '\u{200b}', BYTE_ORDER_MARK];

/// The bytes are UTF-8, unless a byte-order mark says that they are UTF-16.
///
/// Undecodable bytes become U+FFFD. They are harmless in a comment, and refused in a value.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::TooLarge.at(Origin::File));
    }
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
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

/// The first line that only one syntax could hold decides, so that a broken file is reported in
/// the terms that it was written in.
pub(super) fn syntax_of(text: &str) -> Syntax {
    let mut lines = text.lines().map(str::trim_start).filter(|line| !line.starts_with(['#', ';']));
    let telling_mark = lines.find_map(|line| line.chars().find(|c| matches!(c, '[' | '=' | '{' | ':')));
    if matches!(telling_mark, Some('[' | '=')) { Syntax::Ini } else { Syntax::Yaml }
}
