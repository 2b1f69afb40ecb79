//! What the run has done and met: totals for its summary, and its steps and logs for a failure.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const STEPS_SHOWN: usize = 100;

pub struct RunLog {
    seed: u64,
    /// Holds every step, and the whole log of each process.
    folder: PathBuf,
    started: Instant,
    totals: RefCell<BTreeMap<&'static str, BTreeMap<String, usize>>>,
    /// The kinds of step that the present storm still waits for, each with its group.
    due: RefCell<BTreeSet<(&'static str, String)>>,
    steps: RefCell<VecDeque<String>>,
}

impl RunLog {
    pub fn start(seed: u64) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("soak-{seed}"));
        _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        let (totals, due, steps) = Default::default();
        Self { seed, folder, started: Instant::now(), totals, due, steps }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Counts a step, and keeps it for a failure's report.
    pub fn record(&self, group: &'static str, kind: impl fmt::Debug, detail: impl fmt::Display) {
        let kind = format!("{kind:?}");
        self.note(format!("{group} {kind} {detail}"));
        self.update(group, &kind, |total| total + 1);
        self.due.borrow_mut().remove(&(group, kind));
    }

    pub fn note(&self, step: String) {
        let (mut steps, line) =
            (self.steps.borrow_mut(), format!("{:7.2} {step}\n", self.elapsed().as_secs_f32()));
        self.save("steps", &line);
        if steps.len() == STEPS_SHOWN {
            steps.pop_front();
        }
        steps.push_back(line);
    }

    /// Appends to `<name>.log`.
    pub fn save(&self, name: &str, text: &str) {
        let file = File::options().create(true).append(true).open(self.folder.join(format!("{name}.log")));
        file.and_then(|mut file| file.write_all(text.as_bytes())).unwrap();
    }

    pub fn update(&self, group: &'static str, kind: &str, change: impl FnOnce(usize) -> usize) {
        let mut totals = self.totals.borrow_mut();
        let total = totals.entry(group).or_default().entry(kind.into()).or_default();
        *total = change(*total);
    }

    pub fn total(&self, group: &str) -> usize {
        self.totals.borrow().get(group).map_or(0, |kinds| kinds.values().sum())
    }

    pub fn make_due(&self, group: &'static str, kinds: &[impl fmt::Debug]) {
        self.due.borrow_mut().extend(kinds.iter().map(|kind| (group, format!("{kind:?}"))));
    }

    pub fn is_due(&self, group: &'static str, kind: impl fmt::Debug) -> bool {
        self.due.borrow().contains(&(group, format!("{kind:?}")))
    }

    pub fn due(&self) -> BTreeSet<(&'static str, String)> {
        self.due.borrow().clone()
    }
}

impl fmt::Display for RunLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>12}: {:.0?}", "time", self.elapsed())?;
        for (group, kinds) in self.totals.borrow().iter() {
            let totals = Vec::from_iter(kinds.iter().map(|(kind, total)| format!("{kind} {total}")));
            write!(f, "\n{group:>12}: {}", totals.join(", "))?;
        }
        Ok(())
    }
}

impl Drop for RunLog {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let steps = self.steps.get_mut().make_contiguous().concat();
            eprintln!("--- the run's last steps\n{steps}{self}");
            eprintln!("seed {} failed; all steps and logs are in {}", self.seed, self.folder.display());
        }
    }
}
