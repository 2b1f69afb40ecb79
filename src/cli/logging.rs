//! Sets up the log on standard error.

use std::fmt;
use std::io::{self, Write, stderr};

use anstream::{AutoStream, ColorChoice};
use serde_json::Value;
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
        Format::Json => lines.json().flatten_event(true).with_writer(|| JsonLines).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}

/// Fields quote guests, vCenter and callers. None of those may start a line of its own, or fill the log.
fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(line, "{field}=")?;
    }
    let mut text = format!("{value:?}");
    cut(&mut text);
    for character in text.chars() {
        match steers(character) {
            true => write!(line, "{}", character.escape_default())?,
            false => line.write_char(character)?,
        }
    }
    Ok(())
}

fn cut(text: &mut String) {
    let end = text.floor_char_boundary(MAX_FIELD_BYTES);
    if end < text.len() {
        text.replace_range(end.., &format!("… ({} more bytes)", text.len() - end));
    }
}

/// The JSON format has no hook for fields, but writes each line whole, so a long one is cut afterwards.
struct JsonLines;

impl Write for JsonLines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if line.len() > MAX_FIELD_BYTES {
            let mut event: Value = serde_json::from_slice(line)?;
            cut_fields(&mut event);
            stderr().write_all(format!("{event}\n").as_bytes())?;
        } else {
            stderr().write_all(line)?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}

fn cut_fields(value: &mut Value) {
    match value {
        Value::String(text) => cut(text),
        Value::Array(items) => items.iter_mut().for_each(cut_fields),
        Value::Object(fields) => fields.values_mut().for_each(cut_fields),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

pub fn fatal(flags: &LoggingFlags, error: &anyhow::Error) {
    match flags.logging_format {
        Format::Text => remark(&format!("error: {error:#}")),
        Format::Json => tracing::error!("{error:#}"),
    }
}
