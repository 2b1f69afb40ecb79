//! The name that marks all that one run makes, and how to tell whether that run is over.
//!
//! vCenter keeps a killed process's session for half an hour, so it cannot tell. A run therefore locks a file
//! on its own machine, which the kernel unlocks when it ends. A run of another machine is judged by its age.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fmt};

const PREFIX: &str = "vsphere-provider-selftest-";
/// A run begins no line after this.
pub const LONGEST_RUN: Duration = Duration::from_secs(3600);
/// The difference from the longest run allows for its last line, its clean-up and a wrong clock.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(3 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunId {
    /// Seconds since 1970.
    began: u64,
    random: u32,
}

/// The right to make and to remove a run's objects.
pub struct Claim {
    pub run: RunId,
    _lock: Option<File>,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl RunId {
    /// What a recording has in the place of its run's id.
    pub(super) const RECORDED: Self = Self { began: 0, random: 0 };

    pub fn generate() -> Self {
        Self { began: now(), random: uuid::Uuid::new_v4().as_fields().0 }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (began, random) = text.strip_prefix(PREFIX)?.split_once('-')?;
        let id = Self { began: began.parse().ok()?, random: u32::from_str_radix(random, 16).ok()? };
        (id.to_string() == text).then_some(id)
    }

    pub(super) fn age(self) -> Duration {
        Duration::from_secs(now().saturating_sub(self.began))
    }

    /// Whether this run gave the name, or vSphere derived it from one that this run gave.
    pub(super) fn owns(self, name: &str) -> bool {
        name.strip_prefix(&self.to_string()).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }

    /// How the annotation of each scratch VM begins. The references of the run's datastores follow, one a line.
    pub(super) fn mark(self) -> String {
        format!("Scratch VM of {self}, which has disks on:")
    }

    /// The top-level folder that it makes on vSAN.
    pub(super) fn folder(self) -> String {
        format!("{self}-folder")
    }

    fn lock_path(self) -> PathBuf {
        env::temp_dir().join(format!("{self}.lock"))
    }

    /// For this process's own run. Without a place for the file, what a kill leaves waits until it is old.
    pub(super) fn begin(self) -> Claim {
        Claim {
            run: self,
            _lock: File::create_new(self.lock_path()).ok().filter(|file| file.try_lock().is_ok()),
        }
    }

    /// `None` while the run may be going on, or another is cleaning up after it.
    pub(super) fn claim_if_over(self) -> Option<Claim> {
        match File::open(self.lock_path()) {
            Ok(file) => file.try_lock().is_ok().then(|| Claim { run: self, _lock: Some(file) }),
            Err(_) => (self.age() > ABANDONED_AFTER).then_some(Claim { run: self, _lock: None }),
        }
    }
}

impl Claim {
    /// For a run of which nothing is left.
    pub fn finish(self) {
        _ = fs::remove_file(self.run.lock_path());
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{:010}-{:08x}", self.began, self.random)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_id_and_names_that_go_on_from_it_are_a_runs() {
        let run = RunId::generate();
        assert_eq!(RunId::parse(&run.to_string()), Some(run));
        for near in [format!("{run}-vm1"), format!("{run}0"), format!("{PREFIX}1-1"), PREFIX.into()] {
            assert_eq!(RunId::parse(&near), None, "{near}");
        }
        assert!(run.owns(&run.to_string()) && run.owns(&format!("{run}-dynamic-v1.vmdk")));
        assert!(!run.owns(&format!("{run}0")) && !run.owns(&format!("copy-of-{run}")));
    }

    #[test]
    fn a_run_is_over_once_its_lock_is_free_or_without_a_lock_once_it_is_old() {
        let old = RunId { began: now() - ABANDONED_AFTER.as_secs() - 1, ..RunId::generate() };
        assert!(RunId::generate().claim_if_over().is_none() && old.claim_if_over().is_some());

        let running = old.begin();
        assert!(old.claim_if_over().is_none());
        running.finish();

        let killed = RunId::generate();
        drop(killed.begin());
        let cleaner = killed.claim_if_over().unwrap();
        assert!(killed.claim_if_over().is_none());
        cleaner.finish();
    }
}
