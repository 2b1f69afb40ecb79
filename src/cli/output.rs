//! Prints what commands have to say.

use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const HEADING: Style = Style::new().bold();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Prints `value` as JSON, or else the text that is made of it.
pub fn print<T: Serialize>(format: Format, value: &T, text: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
    write_line(&if format == Format::Json { json(value)? } else { text(value) })
}

/// Drops what [`paint`] added, unless standard output is a terminal and `NO_COLOR` is unset.
pub fn write_line(text: &str) -> anyhow::Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes to standard error. If that is closed, there is nobody left to tell.
pub fn remark(text: &str) {
    text.lines().for_each(|line| _ = writeln!(io::stderr(), "{}", printable(line)));
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// Draws nothing unless standard error is a terminal, and clears itself when dropped.
pub fn spinner(doing: &'static str) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {prefix} {msg} {elapsed}")?;
    let spinner =
        ProgressBar::new_spinner().with_style(style).with_prefix(doing).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    Ok(spinner)
}

/// Names come from vCenter, and must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if steers(c) { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// A control character, or one that reverses the text after it.
pub fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// serde escapes only the controls below the space, and a terminal obeys others too.
fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut escaped = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        if character != '\n' && steers(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}

/// In kubectl's manner.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: String| if text.is_empty() { "-".to_owned() } else { printable(&text) };
    let rows = Vec::from_iter([header.map(str::to_owned)].into_iter().chain(rows).map(|row| row.map(cell)));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded =
            |(cell, width): (&String, usize)| format!("{cell}{}   ", " ".repeat(width - cell.width()));
        String::from_iter(row.iter().zip(widths).map(padded))
    };
    Vec::from_iter(rows.iter().map(|row| line(row).trim_end().to_owned())).join("\n")
}

/// The time since then, in its largest unit, or nothing if that is not known.
pub fn age(since: Option<Timestamp>) -> String {
    let Some(seconds) = since.map(|since| Timestamp::now().duration_since(since).as_secs().max(0)) else {
        return String::new();
    };
    let unit = [(86_400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(length, _)| seconds >= 2 * length);
    unit.map_or_else(|| format!("{seconds}s"), |(length, name)| format!("{}{name}", seconds / length))
}

/// In the largest binary unit that divides it.
pub fn size(bytes: u64) -> String {
    let unit = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or_else(|| bytes.to_string(), |(shift, name)| format!("{}{name}", bytes >> shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_beside_characters_that_are_twice_as_wide() {
        let rows = [["東京", "a"], ["osaka", "b"]].map(|row| row.map(str::to_owned));
        assert_eq!(table(["VM", "X"], rows), "VM      X\n東京    a\nosaka   b");
    }
}
