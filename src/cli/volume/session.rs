//! What the `volume` and `snapshot` commands work with, and what they give back.

use std::io::{IsTerminal, stderr};

use anyhow::bail;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::actors::Settings;
use crate::cli::connection::ConnectionFlags;
use crate::cli::output::{Format, print, printable, spinner};
use crate::services::Services;

pub struct Session<'a> {
    pub services: &'a Services,
    pub is_dry_run: bool,
    percent: watch::Sender<Option<u8>>,
}

impl Session<'_> {
    /// On a terminal, it shows how far vCenter's task has come meanwhile.
    pub async fn doing<T, E: Into<anyhow::Error>>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> anyhow::Result<T> {
        let (spinner, mut percent) = (spinner("")?, self.percent.subscribe());
        spinner.set_prefix(if self.is_dry_run { "Planning".into() } else { printable(what) });
        let showing = async {
            while percent.changed().await.is_ok() {
                spinner.set_message(
                    percent.borrow().map(|percent: u8| format!("{percent}%")).unwrap_or_default(),
                );
            }
            std::future::pending().await
        };
        tokio::select! {
            outcome = work => outcome.map_err(Into::into),
            never = showing => never,
        }
    }
}

pub struct Answer {
    json: Value,
    text: String,
    /// For work on many volumes, of which some failed. It is told after the rest.
    failure: Option<String>,
}

impl Answer {
    pub fn new(json: Value, text: String) -> Self {
        Self { json, text, failure: None }
    }

    pub fn failing(self, failure: Option<String>) -> Self {
        Self { failure, ..self }
    }

    pub fn of_dry_run(steps: Vec<String>) -> Self {
        let lines = Vec::from_iter(steps.iter().map(|step| format!("would {}", printable(step))));
        let text = if lines.is_empty() { "nothing would change".into() } else { lines.join("\n") };
        Self::new(json!({"dryRun": true, "steps": steps}), text)
    }
}

pub struct Options {
    pub output: Format,
    pub is_dry_run: bool,
    /// Only then may the cluster's id be created. A refusal must leave nothing behind.
    pub makes_volume: bool,
}

pub async fn run(
    connection: &ConnectionFlags,
    Options { output, is_dry_run, makes_volume }: Options,
    work: impl AsyncFnOnce(&Session<'_>) -> anyhow::Result<Answer>,
) -> anyhow::Result<()> {
    let percent = watch::Sender::new(None);
    let progress = stderr().is_terminal().then(|| percent.clone());
    let settings = Settings { is_read_only: is_dry_run || !makes_volume, progress, ..Settings::default() };
    let work = async |services: &Services| work(&Session { services, is_dry_run, percent }).await;
    let Answer { json, text, failure } = connection.run(settings, work).await?;
    print(output, &json, |_| text)?;
    match failure {
        Some(failure) => bail!(failure),
        None => Ok(()),
    }
}
