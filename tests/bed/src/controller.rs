//! The product's binary as a child process.

use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::metrics::Metrics;
use crate::process::Process;
use crate::scratch::Scratch;
use crate::wait::eventually;

const CONFIG_FILE: &str = "vsphere.conf";
const NO_HTTPS: (&str, &str) = ("--secure-port", "0");
const DEFAULT_FLAGS: &[(&str, &str)] = &[("--http-address", "127.0.0.1:0"), NO_HTTPS];

/// How to run the controller. It can be started many times, for restarts and replicas.
#[derive(Clone)]
pub struct ControllerCommand {
    binary: PathBuf,
    kubeconfig: PathBuf,
    config: Vec<u8>,
    flags: Vec<String>,
    default_flags: &'static [(&'static str, &'static str)],
    environment: Vec<(String, OsString)>,
}

impl ControllerCommand {
    /// Adds a flag, written `--name=value`. It replaces a default flag of that name.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Leaves out `--http-address`, which other controllers lack. Start it with [`Self::spawn`].
    pub fn without_http(self) -> Self {
        Self { default_flags: &[NO_HTTPS], ..self }
    }

    /// Adds a variable to those that the controller's image sets.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// Starts the controller and waits until it serves HTTP.
    pub async fn start(&self) -> Controller {
        let controller = self.spawn();
        controller.http_address().await;
        controller
    }

    /// Starts the controller without waiting, for tests in which it should refuse to run.
    pub fn spawn(&self) -> Controller {
        let scratch = Scratch::new();
        let config = scratch.write(CONFIG_FILE, &self.config);
        let defaults = self
            .default_flags
            .iter()
            .filter(|(name, _)| !self.flags.iter().any(|flag| flag.starts_with(name)));
        let process = Process::spawn(&self.binary, &scratch, |command| {
            command.arg("--cloud-config").arg(config).arg("--kubeconfig").arg(&self.kubeconfig);
            command.args(defaults.map(|(name, value)| format!("{name}={value}"))).args(&self.flags);
            command.envs(self.environment.iter().cloned());
        });
        Controller::new(process.showing_on_failure(200), scratch)
    }
}

/// The variables that the Dockerfile sets, which change how much memory the process keeps.
fn image_environment() -> Vec<(String, OsString)> {
    let lines = include_str!("../../../Dockerfile").lines();
    let variables = lines.filter_map(|line| line.strip_prefix("ENV ")?.split_once('='));
    variables.map(|(name, value)| (name.into(), value.into())).collect()
}

/// A running controller, killed when dropped.
pub struct Controller {
    process: Process,
    http: reqwest::Client,
    http_port: OnceLock<u16>,
    scratch: Scratch,
}

impl Controller {
    /// Describes a run of `binary` with the cloud config `config`.
    pub fn command(
        binary: impl AsRef<Path>,
        kubeconfig: &Path,
        config: impl AsRef<[u8]>,
    ) -> ControllerCommand {
        ControllerCommand {
            binary: binary.as_ref().into(),
            kubeconfig: kubeconfig.into(),
            config: config.as_ref().into(),
            flags: Vec::new(),
            default_flags: DEFAULT_FLAGS,
            environment: image_environment(),
        }
    }

    /// Starts another project's program, which takes none of our flags. `configure` gets the config's path.
    pub fn spawn_other(binary: &Path, config: &str, configure: impl FnOnce(&mut Command, &Path)) -> Self {
        let scratch = Scratch::new();
        let config = scratch.write(CONFIG_FILE, config);
        let process = Process::spawn(binary, &scratch, |command| configure(command, &config));
        Self::new(process, scratch)
    }

    fn new(process: Process, scratch: Scratch) -> Self {
        Self { process, http: crate::net::http_client(), http_port: OnceLock::new(), scratch }
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Where the cloud config is.
    pub fn config_path(&self) -> PathBuf {
        self.scratch.path().join(CONFIG_FILE)
    }

    /// Replaces the cloud config in one step.
    pub fn write_config(&self, config: impl AsRef<[u8]>) {
        self.scratch.write(CONFIG_FILE, config);
    }

    /// Standard output and standard error so far.
    pub fn logs(&self) -> String {
        self.process.log()
    }

    /// Waits for a log line that contains `text`, and returns the first.
    pub async fn wait_for_log(&self, text: &str) -> String {
        self.process.wait_for_line(&format!("{text:?}"), |line| line.contains(text)).await
    }

    /// The address of `/metrics`, `/healthz` and `/readyz`.
    pub async fn http_address(&self) -> SocketAddr {
        let line =
            self.process.wait_for_line("its HTTP address", |line| announced_port(line).is_some()).await;
        (Ipv4Addr::LOCALHOST, announced_port(&line).unwrap()).into()
    }

    /// The status and body of a GET.
    pub async fn get(&self, path: &str) -> (u16, String) {
        let url = format!("http://{}{path}", self.http_address().await);
        let reply = self.http.get(&url).send().await.unwrap_or_else(|error| panic!("GET {url}: {error:?}"));
        (reply.status().as_u16(), reply.text().await.expect("the body arrives"))
    }

    /// Scrapes `/metrics`.
    pub async fn metrics(&self) -> Metrics {
        let (status, text) = self.get("/metrics").await;
        assert_eq!(status, 200, "/metrics answered {text}");
        Metrics { text }
    }

    /// Scrapes `/metrics`, unless the process is still starting, has ended, or does not answer in time.
    pub async fn metrics_within(&self, deadline: Duration) -> Option<Metrics> {
        let port = match self.http_port.get() {
            Some(port) => *port,
            None => {
                let log = self.logs();
                let port =
                    log.split_inclusive('\n').filter(|it| it.ends_with('\n')).find_map(announced_port)?;
                *self.http_port.get_or_init(|| port)
            }
        };
        // The port of a process that has ended may be a stranger's by now.
        if self.exit_status().is_some() {
            return None;
        }
        let reply = self.http.get(format!("http://127.0.0.1:{port}/metrics")).timeout(deadline).send().await;
        Some(Metrics { text: reply.ok()?.error_for_status().ok()?.text().await.ok()? })
    }

    /// Whether `/healthz` answers 200.
    pub async fn is_healthy(&self) -> bool {
        self.get("/healthz").await.0 == 200
    }

    /// Whether `/readyz` answers 200.
    pub async fn is_ready(&self) -> bool {
        self.get("/readyz").await.0 == 200
    }

    /// Sends a signal, such as `SIGKILL`, `SIGSTOP` or `SIGCONT`.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Sends a signal, unless the process has ended.
    pub fn signal_if_running(&self, signal: Signal) {
        self.process.signal_if_running(signal);
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait_for_exit().await
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.exit_status()
    }

    /// Waits for the process to end.
    pub async fn wait_for_exit(&self) -> ExitStatus {
        eventually("the controller to exit", async || self.exit_status(), Option::is_some).await.unwrap()
    }
}

/// Reads text and JSON log lines alike.
fn announced_port(line: &str) -> Option<u16> {
    if !line.contains("serving HTTP") || line.contains("serving HTTPS") {
        return None;
    }
    let (_, after_host) = line.split_once("127.0.0.1:")?;
    after_host.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
