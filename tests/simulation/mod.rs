//! Runs the whole controller against a simulated clock, vCenter and API server, under faults that follow from a seed.
//!
//! It is compiled into the crate's unit tests, because it needs what the crate does not export.
//! `docs/contributing/testing.md` says how to run it, and what it leaves out.

mod api_server;
mod clock;
mod faults;
mod incidents;
mod invariants;
mod journal;
mod launcher;
mod machines;
mod network;
mod random;
mod replicas;
mod run;
mod seams;
mod sidecars;
mod vsphere;
mod workload;
mod world;

use std::env;

pub use seams::{api_client, is_running, offer_controller, send_to_vcenter, spawn_blocking};

use self::launcher::{Launcher, Tally};
use self::world::SHAPES;

fn number(variable: &str) -> u64 {
    let text = env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run `make simulate`"));
    text.parse().unwrap_or_else(|_| panic!("{variable} must be a number, and is {text:?}"))
}

#[test]
fn the_invariants_hold_in_each_shape_of_cluster() {
    let (launcher, mut tally) = (Launcher::new(), Tally::default());
    (0..SHAPES).for_each(|seed| tally.add(seed, launcher.run(seed)));
    tally.conclude();
    // Three storms are too few to be sure of meeting the rarest faults.
    tally.require_variety(8);
}

#[test]
fn one_seed_gives_the_same_trace_twice() {
    let launcher = Launcher::new();
    let (first, second) = (launcher.trace(4), launcher.trace(4));
    assert!(first.lines().count() > 1000, "the trace is too short to show anything:\n{first}");
    assert_eq!(first.lines().zip(second.lines()).find(|(one, other)| one != other), None);
    assert_eq!(first.len(), second.len());
    // A failure is found without a trace and replayed with one, so tracing must change nothing.
    let digest = launcher.run(4).unwrap().digest;
    assert!(
        first.contains(&digest),
        "the run without a trace has the digest {digest}, which the trace lacks"
    );
}

#[test]
#[ignore = "`make simulate` runs it"]
fn many_faults() {
    let faults = number("SIMULATION_FAULTS");
    let tally = Launcher::new().run_until(number("SIMULATION_SEED"), faults);
    tally.conclude();
    if faults >= 50_000 {
        tally.require_variety(0);
    }
}

#[test]
#[ignore = "`make replay` runs it"]
fn replay() {
    let trace = Launcher::new().trace(number("SIMULATION_SEED"));
    println!("{trace}");
    assert!(!trace.contains(run::FAILURE), "the run has failed; its trace ends with the reason");
}

#[test]
#[ignore = "the other tests start it, in a process of its own"]
fn one_run() {
    run::run(number("SIMULATION_SEED"), env::var_os("SIMULATION_TRACE").is_some());
}
