//! The vcsim process and its control API.

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::VCenterOptions;
use crate::process::Process;
use crate::scratch::Scratch;
use crate::tools::tool;

pub struct Simulator {
    pub url: String,
    http: reqwest::Client,
    pub process: Process,
}

impl Simulator {
    pub async fn start(options: &VCenterOptions, scratch: &Scratch) -> Self {
        const ANNOUNCEMENT: &str = "listening on ";
        let process = Process::spawn(&tool("vcsim"), scratch, |command| {
            command.args(["-l=127.0.0.1:0", "-tls=false", "-control"]).args(options.flags());
            command.env("TMPDIR", scratch.path()).env("GOGC", "400");
        })
        .showing_on_failure(60);
        let line = process.wait_for_line("its address", |line| line.starts_with(ANNOUNCEMENT)).await;
        Self { url: line[ANNOUNCEMENT.len()..].to_owned(), http: crate::net::http_client(), process }
    }

    pub async fn ask<T: DeserializeOwned>(&self, operation: &str, request: impl Serialize) -> T {
        let sent = self.http.post(format!("{}/control/{operation}", self.url)).json(&request).send().await;
        let reply = sent.unwrap_or_else(|error| panic!("vcsim did not answer {operation}: {error:?}"));
        let (status, body) = (reply.status(), reply.text().await.expect("the reply arrives"));
        assert!(status.is_success(), "vcsim refused {operation}: {body}");
        serde_json::from_str(&body).unwrap_or_else(|error| panic!("vcsim answered {body}: {error}"))
    }

    pub async fn tell(&self, operation: &str, request: impl Serialize) {
        self.ask::<IgnoredAny>(operation, request).await;
    }
}
