//! The file that `--record` writes: what was asked for, what was found, and each request with its reply.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::ensure;
use reqwest::Url;
use serde::Serialize;
use tokio::sync::mpsc::UnboundedReceiver;

use super::redaction::Redactor;
use super::report::{Outcome, Report};
use super::run_id::RunId;
use super::runner::Selftest;
use super::scratch::Scratch;
use crate::vclib::{Exchange, Recorder, ScsiControllerType, rewrite_texts};
use crate::volume::naming::carrier_mark;

/// The bodies of these requests and of their replies are made of secrets, and are left out whole.
const LOGINS: [&str; 6] =
    ["Login", "LoginByToken", "CloneSession", "IssueToken", "LookupServiceContent", "LookupList"];

pub struct Recording {
    recorder: Recorder,
    exchanges: UnboundedReceiver<Exchange>,
    run: RunId,
    own_texts: Vec<String>,
    /// The flags and config keys that decide which requests are made.
    names: BTreeMap<&'static str, String>,
    scsi_controller: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    version: &'static str,
    release: Option<&'a str>,
    names: BTreeMap<&'static str, String>,
    scsi_controller: &'static str,
    outcomes: BTreeMap<&'static str, Outcome>,
    exchanges: Vec<Redacted>,
}

#[derive(Serialize)]
struct Redacted {
    method: &'static str,
    /// The file that was asked for, and then its datacenter and its datastore.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    file: Vec<String>,
    request: Option<String>,
    status: u16,
    reply: Option<String>,
}

impl Recording {
    pub fn new(run: RunId) -> Self {
        let ((recorder, exchanges), own_texts) = (Recorder::new(), vec![carrier_mark(&run.to_string())]);
        Self { recorder, exchanges, run, own_texts, names: BTreeMap::new(), scsi_controller: "pvscsi" }
    }

    pub fn recorder(&self) -> Recorder {
        self.recorder.clone()
    }

    /// Notes what a replay needs to make the same requests.
    pub fn describe(&mut self, selftest: &Selftest<'_>) {
        let Some(scratch @ Scratch { site, options, services, .. }) = selftest.scratch() else { return };
        let config = services.config();
        let datacenters =
            config.vcenters.first().map(|it| it.datacenters.join(",")).filter(|it| !it.is_empty());
        let names = [
            ("datastore", Some(site.first.datastore.name.clone())),
            ("second-datastore", site.second.as_ref().map(|store| store.datastore.name.clone())),
            ("host", Some(site.host_name.clone())),
            ("storage-policy", options.policy.clone()),
            ("datacenters", datacenters),
            ("datacenter", config.storage.datacenter.clone()),
            ("folder", config.storage.folder.clone()),
            ("resourcepool-path", config.storage.resource_pool.clone()),
        ];
        self.names.extend(names.into_iter().filter_map(|(key, name)| Some((key, name?))));
        self.own_texts.push(scratch.annotation());
        self.scsi_controller = match config.storage.scsi_controller {
            ScsiControllerType::Paravirtual => "pvscsi",
            ScsiControllerType::LsiLogic => "lsiLogic",
            ScsiControllerType::LsiLogicSas => "lsiLogic-sas",
        };
    }

    /// The reasons in the report quote vCenter, so only the outcomes are written.
    pub fn write(mut self, report: &Report, mut to: impl Write) -> anyhow::Result<()> {
        let mut redactor = Redactor::new(self.run, self.own_texts)?;
        let exchanges = std::iter::from_fn(|| self.exchanges.try_recv().ok());
        let file = File {
            version: env!("CARGO_PKG_VERSION"),
            release: report.release.as_deref(),
            names: self.names.iter().map(|(key, name)| (*key, redactor.text(name))).collect(),
            scsi_controller: self.scsi_controller,
            outcomes: report.lines.iter().map(|finding| (finding.line, finding.outcome)).collect(),
            exchanges: exchanges.map(|exchange| redact(&exchange, &mut redactor)).collect(),
        };
        serde_json::to_writer_pretty(&mut to, &file)?;
        to.flush()?;
        ensure!(
            !self.recorder.is_full(),
            "it holds only the first {} MiB; record fewer lines with --only",
            Recorder::MAX_MIB
        );
        Ok(())
    }
}

/// A body that is neither SOAP nor a descriptor is left out, which covers the REST API and a proxy's pages.
fn redact(Exchange { label, url, request, status, reply }: &Exchange, redactor: &mut Redactor) -> Redacted {
    let bare = Redacted { method: label, file: Vec::new(), request: None, status: *status, reply: None };
    if *label == "GetDescriptor" {
        let reply = (*status == 200).then(|| redactor.descriptor(&String::from_utf8_lossy(reply)));
        return Redacted { file: file_in(url).map(|part| redactor.text(&part)).collect(), reply, ..bare };
    }
    let mut rewrite = |body: &[u8]| rewrite_texts(body, |field| redactor.field(field));
    if LOGINS.contains(label) {
        bare
    } else {
        Redacted { request: rewrite(request), reply: rewrite(reply), ..bare }
    }
}

fn file_in(url: &Url) -> impl Iterator<Item = String> {
    [url.path().to_owned()].into_iter().chain(url.query_pairs().map(|(_, value)| value.into_owned()))
}
