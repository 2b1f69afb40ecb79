//! The bundle's files. They stay in memory until the last credential is known, and reach the disk only redacted.

use std::fs::File;
use std::time::{SystemTime, UNIX_EPOCH};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Value, json};

use super::redaction::Redactor;

pub enum Content {
    Text(String),
    Json(Value),
}

#[derive(Serialize)]
pub struct Missing {
    pub part: String,
    pub reason: String,
}

/// What an archive holds, and what it lacks.
pub struct Listing {
    pub files: Vec<String>,
    pub missing: Vec<Missing>,
}

pub struct Contents {
    files: Vec<(String, Content)>,
    missing: Vec<Missing>,
    pub redactor: Redactor,
}

impl Contents {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { files: Vec::new(), missing: Vec::new(), redactor: Redactor::new()? })
    }

    /// Adds the file, or else notes why it is missing.
    pub fn add(&mut self, name: &str, content: anyhow::Result<Content>) {
        let content = self.or_note(name, content);
        self.files.extend(content.map(|content| (name.to_owned(), content)));
    }

    pub fn or_note<T>(&mut self, part: &str, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.note(part, format!("{:#}", error.into()))).ok()
    }

    pub fn note(&mut self, part: &str, reason: String) {
        self.missing.push(Missing { part: part.into(), reason });
    }

    pub fn write(self, file: File, folder: &str, time: SystemTime) -> anyhow::Result<Listing> {
        let Self { mut files, mut missing, redactor } = self;
        missing.iter_mut().for_each(|it| it.reason = redactor.text(&it.reason));
        let about = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "time": humantime::format_rfc3339_seconds(time).to_string(),
            "missing": missing,
        });
        files.insert(0, ("bundle.json".into(), Content::Json(about)));

        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
        let mut names = Vec::new();
        for (name, content) in files {
            let text = match content {
                Content::Text(text) => redactor.text(&text),
                Content::Json(value) => format!("{:#}\n", redactor.json(value)),
            };
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o600);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
            archive.append_data(&mut header, format!("{folder}/{name}"), text.as_bytes())?;
            names.push(name);
        }
        archive.into_inner()?.finish()?.sync_all()?;
        Ok(Listing { files: names, missing })
    }
}
