//! Runs the commands that an operator types.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::BINARY;

pub struct Operator {
    config: NamedTempFile,
    kubeconfig: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

impl Operator {
    pub fn new(kubeconfig: &Path, config: impl AsRef<[u8]>) -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        Self { config: file, kubeconfig: kubeconfig.into() }
    }

    /// The flags that name the config and the kubeconfig.
    pub fn connection(&self) -> [String; 2] {
        [("--cloud-config", self.config.path()), ("--kubeconfig", &self.kubeconfig)]
            .map(|(flag, path)| format!("{flag}={}", path.display()))
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_with(&Vec::from_iter(line.split_whitespace()))
    }

    fn command_with(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.env_clear().args(arguments).args(self.connection()).kill_on_drop(true);
        command
    }

    pub async fn run(&self, line: &str) -> Ran {
        Ran::of(line, &mut self.command(line)).await
    }

    /// For arguments with spaces in them, such as a volume's path.
    pub async fn run_with(&self, arguments: &[&str]) -> Ran {
        Ran::of(&arguments.join(" "), &mut self.command_with(arguments)).await
    }

    /// What reaches the screen. `variables` are assignments, as in `NO_COLOR=1`.
    pub async fn run_on_terminal(&self, variables: &str, line: &str) -> String {
        let typed = format!("{variables} '{BINARY}' {line} '{}' 2>/dev/null", self.connection().join("' '"));
        let mut script = Command::new("script");
        script.args(["--quiet", "--command", &typed, "/dev/null"]).env_clear().env("TERM", "xterm");
        Ran::of(line, &mut script).await.output
    }
}

impl Ran {
    pub async fn of(line: &str, command: &mut Command) -> Self {
        let ran = command.stdin(Stdio::null()).output().await.unwrap();
        let [output, errors] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        eprintln!("$ vsphere-provider {line}\n{output}{errors}");
        Self { status: ran.status.code().unwrap(), output, errors }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.output).unwrap()
    }

    /// The lines of the output, with single spaces between their words.
    pub fn lines(&self) -> Vec<String> {
        self.output.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
    }

    #[track_caller]
    pub fn assert_fails_with(&self, texts: &[&str]) {
        assert!(self.status != 0 && texts.iter().all(|text| self.errors.contains(text)), "{self:?}");
    }

    #[track_caller]
    pub fn assert_shows(&self, texts: &[&str]) {
        let shown = self.lines().join("\n");
        for text in texts {
            assert!(shown.contains(text), "{text:?} is not in:\n{shown}");
        }
    }
}

/// Runs the command with nobody to read what it writes, and returns its exit status.
pub async fn status_with_closed_pipes(mut command: Command) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    command.stdout(writer.try_clone().unwrap()).stderr(writer).status().await.unwrap().code()
}
