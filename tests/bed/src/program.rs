//! Kubernetes' own programs, such as the CSI sidecars, as child processes.

use std::path::Path;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use nix::unistd::geteuid;

use crate::process::Process;
use crate::scratch::Scratch;

/// A running program, killed when dropped.
pub struct Program {
    process: Process,
    _scratch: Scratch,
}

impl Program {
    /// Starts it under a host name of its own. The sidecars hold their Leases under that name, so on one host
    /// all of them would lead at once. Without root, this takes a user namespace.
    pub fn start(host_name: &str, program: &Path, arguments: &[String]) -> Self {
        let scratch = Scratch::new();
        let as_root: &[&str] = if geteuid().is_root() { &[] } else { &["--user", "--map-root-user"] };
        let renaming = ["--uts", "sh", "-c", r#"hostname "$0" && exec "$@""#, host_name];
        let wrapper = [&["unshare"], as_root, &renaming].concat();
        let process = Process::spawn_through(&wrapper, program, &scratch, |command| {
            command.args(arguments).env("GOGC", "400");
        });
        Self { process, _scratch: scratch }
    }

    /// Standard output and standard error so far.
    pub fn logs(&self) -> String {
        self.process.log()
    }

    /// Sends a signal, unless the process has ended.
    pub fn signal_if_running(&self, signal: Signal) {
        self.process.signal_if_running(signal);
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.exit_status()
    }
}
