//! Blocking helpers for work on the operating system.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use crate::error::Error;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub trait Cannot<T> {
    /// Words a failure as "cannot `action` `path`".
    fn or_cannot(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Display> Cannot<T> for Result<T, E> {
    fn or_cannot(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::Refused(format!("cannot {action} {}: {error}", path.display())))
    }
}

pub fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// `None` if `probe` has found nothing by the end of `patience`.
pub fn poll<T>(
    patience: Duration,
    mut probe: impl FnMut() -> Result<Option<T>, Error>,
) -> Result<Option<T>, Error> {
    let start = Instant::now();
    loop {
        match probe()? {
            None if start.elapsed() < patience => std::thread::sleep(POLL_INTERVAL),
            outcome => return Ok(outcome),
        }
    }
}

/// Runs a program to its end, and fails unless it exits with one of `good_codes`.
pub fn run(command: &mut Command, good_codes: &[i32]) -> Result<Output, Error> {
    let program = Path::new(command.get_program()).to_owned();
    let output = command.output().or_cannot("run", &program)?;
    if output.status.code().is_some_and(|code| good_codes.contains(&code)) {
        return Ok(output);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = Vec::from_iter(complaint.split_whitespace()).join(" ");
    Err(Error::Refused(format!("{} ended with {}: {complaint}", program.display(), output.status)))
}
