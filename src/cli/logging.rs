//! Sets up the log on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::flags::{Format, LoggingFlags};

/// A command that is run by hand keeps quiet about its routine.
pub fn init(flags: &LoggingFlags, is_run_by_hand: bool) {
    let level = match flags.verbosity {
        0 if is_run_by_hand => Level::WARN,
        0..4 => Level::INFO,
        4..6 => Level::DEBUG,
        6.. => Level::TRACE,
    };
    // Libraries stay silent at every level: they log whole objects, and some of those are Secrets.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let lines = match flags.logging_format {
        Format::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}

pub fn fatal(flags: &LoggingFlags, error: &anyhow::Error) {
    match flags.logging_format {
        Format::Text => eprintln!("error: {error:#}"),
        Format::Json => tracing::error!("{error:#}"),
    }
}
