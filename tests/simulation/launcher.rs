//! Starts each run in a new process with `preload.c`, and adds up the reports.
//!
//! Tokio and the standard library seed their generators from counters that last as long as the process. So only a run
//! that has a process to itself can be repeated without the runs before it.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;
use std::{env, fs, thread};

use tempfile::TempDir;

use super::clock;
use super::faults::Fault;
use super::journal::Report;
use super::run::{FAILURE, REPORT};
use super::sidecars::CALLS;

const LIBRARY: &str = "preload.so";
/// One bug fails many runs, so a long simulation stops after this many.
const MOST_FAILURES: usize = 40;

pub struct Launcher(TempDir);

impl Launcher {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let mut command = Command::new("cc");
        command.args(["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-x", "c", "-", "-ldl", "-o", LIBRARY]);
        let mut compiler =
            command.current_dir(&directory).stdin(Stdio::piped()).spawn().expect("cc is installed");
        compiler.stdin.take().unwrap().write_all(include_bytes!("preload.c")).unwrap();
        assert!(compiler.wait().unwrap().success(), "preload.c does not compile");
        Self(directory)
    }

    pub fn run(&self, seed: u64) -> Result<Report, String> {
        let output = self.output_of(seed, None);
        match (output.lines().find_map(|line| line.strip_prefix(REPORT)), output.split_once(FAILURE)) {
            (Some(report), None) => Ok(serde_json::from_str(report).unwrap()),
            (_, failure) => Err(failure.map_or(&*output, |(_, why)| why).trim().to_owned()),
        }
    }

    pub fn trace(&self, seed: u64) -> String {
        self.output_of(seed, Some(("SIMULATION_TRACE", "1")))
    }

    fn output_of(&self, seed: u64, variable: Option<(&str, &str)>) -> String {
        let directory = TempDir::new_in(&self.0).unwrap();
        fs::write(directory.path().join(clock::FILE), clock::START.to_ne_bytes()).unwrap();
        let output = Command::new(env::current_exe().unwrap())
            .args(["simulation::one_run", "--exact", "--ignored", "--nocapture"])
            .current_dir(&directory)
            .env_clear()
            .env("LD_PRELOAD", self.0.path().join(LIBRARY))
            .env("SIMULATION_SEED", seed.to_string())
            .envs(variable)
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let is_explained = output.status.success() || text.contains(FAILURE);
        if is_explained { text } else { format!("{text}\n{FAILURE}the run has crashed: {}", output.status) }
    }

    /// Runs one seed after another, on every core, until the runs that have held have met this many faults.
    pub fn run_until(&self, first_seed: u64, faults: u64) -> Tally {
        let (mut seeds, mut tally, started) = (first_seed..first_seed, Tally::default(), Instant::now());
        let (cores, (results, received)) =
            (thread::available_parallelism().map_or(1, usize::from), mpsc::channel());
        let mut running = 0;
        thread::scope(|scope| {
            loop {
                while running < cores && tally.fault_count() < faults && tally.failures.len() < MOST_FAILURES
                {
                    let (seed, results) = (seeds.end, results.clone());
                    scope.spawn(move || results.send((seed, self.run(seed))).ok());
                    (seeds.end, running) = (seed + 1, running + 1);
                }
                if running == 0 {
                    break;
                }
                let (seed, result) = received.recv().unwrap();
                let tenths_before = 10 * tally.fault_count() / faults;
                tally.add(seed, result);
                if 10 * tally.fault_count() / faults > tenths_before {
                    println!("{} faults after {} s.", tally.fault_count(), started.elapsed().as_secs());
                }
                running -= 1;
            }
        });
        println!("The seeds {seeds:?} took {} s on {cores} cores.", started.elapsed().as_secs());
        tally
    }
}

/// What some runs add up to. Only those that have held are counted.
#[derive(Default)]
pub struct Tally {
    faults: BTreeMap<String, u64>,
    work: BTreeMap<String, u64>,
    failures: Vec<u64>,
}

impl Tally {
    pub fn add(&mut self, seed: u64, result: Result<Report, String>) {
        match result {
            Ok(report) => {
                report
                    .faults
                    .into_iter()
                    .for_each(|(kind, count)| *self.faults.entry(kind).or_default() += count);
                report
                    .work
                    .into_iter()
                    .for_each(|(kind, count)| *self.work.entry(kind).or_default() += count);
            }
            Err(why) => {
                println!("Seed {seed} fails: {why}");
                self.failures.push(seed);
            }
        }
    }

    fn fault_count(&self) -> u64 {
        self.faults.values().sum()
    }

    /// Prints the figures, and fails if any run has.
    pub fn conclude(&self) {
        for (title, counts) in [("Faults met", &self.faults), ("Work done", &self.work)] {
            println!("{title}:");
            counts.iter().for_each(|(kind, count)| println!("{count:>12} {kind}"));
        }
        println!("{} faults in all.", self.fault_count());
        let failures = &self.failures;
        assert!(
            failures.is_empty(),
            "the seeds {failures:?} fail; for a trace: make replay SEED={}",
            failures[0]
        );
    }

    /// Fails unless every kind of call has succeeded, and all but `most_unmet` kinds of fault were met.
    pub fn require_variety(&self, most_unmet: usize) {
        let failed =
            Vec::from_iter(CALLS.iter().filter(|call| self.work.get(**call).is_none_or(|count| *count == 0)));
        assert!(failed.is_empty(), "these calls never succeeded: {failed:?}");
        let unmet =
            Vec::from_iter(Fault::all().filter(|fault| !self.faults.contains_key(&format!("{fault:?}"))));
        assert!(unmet.len() <= most_unmet, "these faults were never met: {unmet:?}");
    }
}
