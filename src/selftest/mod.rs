//! The self-test. It tries the driver's assumptions and operations on the user's vCenter, with scratch objects.
//!
//! The volume service runs as it does in the controller, for a cluster that exists only in this process: its id is
//! the run's, and its one Node is the scratch VM.

mod lines;
mod privileges;
mod recording;
mod redaction;
mod report;
mod run_id;
mod runner;
mod scratch;
mod site;
mod sweep;
mod trials;
mod verdict;

pub use lines::line_names;
pub use recording::Recording;
pub use report::{Finding, Outcome, Report};
pub use run_id::RunId;
pub use runner::Selftest;
pub use site::{Options, scratch_config};
