//! Sets up the log on standard error.

use std::fmt;
use std::io::stderr;

use anstream::{AutoStream, ColorChoice};
use tracing::Level;
use tracing::field::Field;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

use super::flags::LoggingFlags;
use super::output::{Format, remark, steers};
use crate::services::volumes::OPERATION_LOG;

const MAX_FIELD_BYTES: usize = 8192;

pub fn init(flags: &LoggingFlags, usual_level: Level) {
    let level = match flags.verbosity {
        0 => usual_level,
        1..4 => Level::INFO,
        4..6 => Level::DEBUG,
        6.. => Level::TRACE,
    };
    // Libraries stay silent at every level: they log whole objects, and some of those are Secrets.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(LevelFilter::OFF);
    let filter = filter.with_target(OPERATION_LOG, if level >= Level::INFO { level } else { Level::ERROR });
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let lines = match flags.logging_format {
        Format::Text => lines
            .with_ansi(AutoStream::choice(&stderr()) != ColorChoice::Never)
            .fmt_fields(debug_fn(write_field).delimited(" "))
            .boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}

/// Fields quote guests, vCenter and callers. None of those may start a line of its own, or fill the log.
fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(line, "{field}=")?;
    }
    let text = format!("{value:?}");
    let end = text.floor_char_boundary(MAX_FIELD_BYTES);
    for character in text[..end].chars() {
        match steers(character) {
            true => write!(line, "{}", character.escape_default())?,
            false => line.write_char(character)?,
        }
    }
    if end < text.len() { write!(line, "… ({} more bytes)", text.len() - end) } else { Ok(()) }
}

pub fn fatal(flags: &LoggingFlags, error: &anyhow::Error) {
    match flags.logging_format {
        Format::Text => remark(&format!("error: {error:#}")),
        Format::Json => tracing::error!("{error:#}"),
    }
}
