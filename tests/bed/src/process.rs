//! Child processes that cannot outlive the test, and whose logs explain its failure.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, mpsc};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::scratch::Scratch;
use crate::wait::eventually;

pub(crate) struct Process {
    name: String,
    child: Mutex<Child>,
    log_path: PathBuf,
    lines_shown_on_failure: usize,
    _keeps_parent_thread: mpsc::Sender<()>,
}

impl Process {
    /// Starts `program` in `scratch`, with an environment that holds only what `configure` adds.
    pub fn spawn(program: &Path, scratch: &Scratch, configure: impl FnOnce(&mut Command)) -> Self {
        Self::spawn_through(&[], program, scratch, configure)
    }

    /// `wrapper` is a command that ends by executing its further arguments.
    pub fn spawn_through(
        wrapper: &[&str],
        program: &Path,
        scratch: &Scratch,
        configure: impl FnOnce(&mut Command),
    ) -> Self {
        let name = program.file_name().expect("a program has a name").to_string_lossy().into_owned();
        let log_path = scratch.path().join(format!("{name}.log"));
        let log = File::create(&log_path).expect("the log can be created");

        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "--"]).args(wrapper).arg(program);
        command.current_dir(scratch.path()).env_clear().process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone().expect("the log can be shared")).stderr(log);
        configure(&mut command);

        let (child, keeps_parent_thread) = spawn_from_own_thread(command);
        Self {
            name,
            child: Mutex::new(child),
            log_path,
            lines_shown_on_failure: 15,
            _keeps_parent_thread: keeps_parent_thread,
        }
    }

    pub fn showing_on_failure(mut self, lines: usize) -> Self {
        self.lines_shown_on_failure = lines;
        self
    }

    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log_path).unwrap_or_default()).into_owned()
    }

    /// Returns the first whole line that `accept` takes. Fails early if the process ends without one.
    pub async fn wait_for_line(&self, what: &str, accept: impl Fn(&str) -> bool) -> String {
        let probe = async || {
            let exit = self.exit_status();
            let log = self.log();
            let line = log.split_inclusive('\n').find(|line| line.ends_with('\n') && accept(line));
            if let (None, Some(status)) = (line, exit) {
                panic!("{} ended with {status} and never logged {what}", self.name);
            }
            line.map(|line| line.trim_end().to_owned())
        };
        eventually(&format!("{} to log {what}", self.name), probe, Option::is_some).await.unwrap()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().expect("the child is ours")
    }

    pub fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended with {status}", self.name);
        }
    }

    pub fn signal(&self, signal: Signal) {
        // Once the child has been reaped, its id may belong to a stranger.
        self.assert_running();
        kill(Pid::from_raw(self.id().cast_signed()), signal).expect("the child takes signals");
    }

    pub fn signal_if_running(&self, signal: Signal) {
        if self.exit_status().is_none() {
            kill(Pid::from_raw(self.id().cast_signed()), signal).expect("the child takes signals");
        }
    }

    pub async fn kill(&self) {
        self.signal(Signal::SIGKILL);
        eventually(&format!("{} to exit", self.name), async || self.exit_status(), Option::is_some).await;
    }

    /// Whether SIGSTOP has reached each of its threads.
    pub fn is_paused(&self) -> bool {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id())).expect("the child runs");
        threads.flatten().all(|thread| {
            std::fs::read_to_string(thread.path().join("status")).is_ok_and(|it| it.contains("State:\tT"))
        })
    }
}

/// The parent-death signal fires when the spawning *thread* ends, so each child gets a thread that
/// lasts as long as the returned sender.
fn spawn_from_own_thread(mut command: Command) -> (Child, mpsc::Sender<()>) {
    let (report, spawned) = mpsc::channel();
    let (keep_alive, released) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = report.send(command.spawn());
        let _ = released.recv();
    });
    let child = spawned.recv().expect("the thread reports");
    (child.unwrap_or_else(|error| panic!("cannot run setpriv ({error}): run make tools")), keep_alive)
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(child) = self.child.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let shown = &lines[lines.len().saturating_sub(self.lines_shown_on_failure)..];
            eprintln!(
                "--- {}: last {} of {} lines\n{}",
                self.name,
                shown.len(),
                lines.len(),
                shown.join("\n")
            );
        }
    }
}
