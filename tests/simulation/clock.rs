//! Simulated time. Tokio's paused clock jumps to the next timer whenever no task can run, and the time of day follows it.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

/// `preload.c` reads the time of day from this file in the working directory.
pub const FILE: &str = "clock";
/// When each run starts, in milliseconds since 1970.
pub const START: u64 = 1_800_000_000_000;

thread_local! {
    static STARTED: OnceCell<(Instant, File)> = const { OnceCell::new() };
    static SHOWN: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn start() {
    let is_preloaded = SystemTime::now() == UNIX_EPOCH + Duration::from_millis(START);
    assert!(is_preloaded, "preload.c is not loaded, so no run would repeat; use `make simulate`");
    let file = File::options().write(true).open(FILE).unwrap();
    STARTED.with(|started| started.set((Instant::now(), file)).unwrap());
}

pub fn elapsed() -> Duration {
    STARTED.with(|started| started.get().map(|(at, _)| at.elapsed()).unwrap_or_default())
}

/// Brings `SystemTime::now` up to date.
pub fn show_time_of_day() {
    let now = elapsed();
    if SHOWN.replace(now) != now {
        let bytes = (START + now.as_millis() as u64).to_ne_bytes();
        STARTED.with(|started| started.get().unwrap().1.write_all_at(&bytes, 0).unwrap());
    }
}
