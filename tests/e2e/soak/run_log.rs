//! What the run has done and met: totals for its summary, and the latest steps for a failure.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::{Duration, Instant};

const STEPS_KEPT: usize = 150;

pub struct RunLog {
    started: Instant,
    totals: RefCell<BTreeMap<&'static str, BTreeMap<String, usize>>>,
    steps: RefCell<VecDeque<String>>,
}

impl RunLog {
    pub fn start() -> Self {
        Self { started: Instant::now(), totals: RefCell::default(), steps: RefCell::default() }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Counts a step, and keeps it for a failure's report.
    pub fn record(&self, group: &'static str, kind: impl fmt::Display, detail: impl fmt::Display) {
        self.note(format!("{group} {kind} {detail}"));
        self.update(group, kind, |total| total + 1);
    }

    pub fn note(&self, step: String) {
        let mut steps = self.steps.borrow_mut();
        if steps.len() == STEPS_KEPT {
            steps.pop_front();
        }
        steps.push_back(format!("{:7.2} {step}", self.elapsed().as_secs_f32()));
    }

    pub fn update(&self, group: &'static str, kind: impl fmt::Display, change: impl FnOnce(usize) -> usize) {
        let mut totals = self.totals.borrow_mut();
        let total = totals.entry(group).or_default().entry(kind.to_string()).or_default();
        *total = change(*total);
    }

    pub fn total(&self, group: &str) -> usize {
        self.totals.borrow().get(group).map_or(0, |kinds| kinds.values().sum())
    }

    /// Those of `kinds` that have not been counted yet.
    pub fn lacking(&self, group: &str, kinds: &[impl fmt::Debug]) -> Vec<String> {
        let is_counted =
            |kind: &String| self.totals.borrow().get(group).is_some_and(|it| it.contains_key(kind));
        kinds.iter().map(|kind| format!("{kind:?}")).filter(|kind| !is_counted(kind)).collect()
    }
}

impl fmt::Display for RunLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>10}: {:.0?}", "time", self.elapsed())?;
        for (group, kinds) in self.totals.borrow().iter() {
            let totals = Vec::from_iter(kinds.iter().map(|(kind, total)| format!("{kind} {total}")));
            write!(f, "\n{group:>10}: {}", totals.join(", "))?;
        }
        Ok(())
    }
}

impl Drop for RunLog {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let steps = self.steps.get_mut().make_contiguous().join("\n");
            eprintln!("--- the run's last steps\n{steps}\n{self}");
        }
    }
}
