//! The `selftest` command. None of these tests has an API server.

mod contradictions;
mod logins;
mod other_runs;
mod recording;
pub mod scene;
mod whole_run;
