//! The `support-bundle` command: one archive of what a bug report needs.
//!
//! Two things keep secrets out of it. [`objects`] copies no field in which people put them, and [`redaction`] then
//! replaces each credential that is known, in every file.

mod archive;
mod credentials;
mod objects;
mod parts;
mod redaction;

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, bail};
use clap::Args;
use serde_json::json;

use self::archive::{Contents, Listing};
use self::parts::Collector;
use super::connection::ConnectionFlags;
use super::output::{DOUBTFUL, Format, paint, print, printable, spinner};
use super::replicas::Replica;
use super::signals::StopSignals;
use crate::check::count;

#[derive(Debug, Args)]
pub struct SupportBundleFlags {
    /// The archive to write, which must not exist [default: vsphere-provider-support-TIME.tar.gz]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Read status and metrics from this --http-address, and not through the cluster; repeat it for more
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

pub async fn run(flags: SupportBundleFlags) -> anyhow::Result<()> {
    let replicas = flags.urls.iter().map(|url| Replica::at_url(url)).collect::<anyhow::Result<_>>()?;
    let now = SystemTime::now();
    let time = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
    let folder = format!("vsphere-provider-support-{time}");
    let path = flags.file.unwrap_or_else(|| format!("{folder}.tar.gz").into());
    let signals = StopSignals::listen()?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let file =
        file.with_context(|| format!("cannot create {}; name a new file with --file", path.display()))?;

    let written = collect(&flags.connection, replicas, signals).await.and_then(|contents| {
        contents.write(file, &folder, now).with_context(|| format!("cannot write {}", path.display()))
    });
    let listing = written.inspect_err(|_| _ = fs::remove_file(&path))?;
    let name = path.display().to_string();
    let value = json!({"file": name, "files": listing.files, "missing": listing.missing});
    print(flags.output, &value, |_| text(&name, &listing))
}

async fn collect(
    connection: &ConnectionFlags,
    replicas: Vec<Replica>,
    mut signals: StopSignals,
) -> anyhow::Result<Contents> {
    let mut collector = Collector::new(connection, spinner("Collecting")?)?;
    tokio::select! {
        () = collector.read_cluster(replicas) => {}
        () = signals.next() => bail!("interrupted"),
    }
    // The check heeds the signals itself, because it must log out.
    collector.run_check().await;
    Ok(collector.finish())
}

fn text(name: &str, Listing { files, missing }: &Listing) -> String {
    let mut text = format!("Wrote {}, with {}.", printable(name), count(files.len(), "file"));
    if !missing.is_empty() {
        text += &format!("\n\n{}", paint(DOUBTFUL, "These parts are missing:"));
        text.extend(
            missing.iter().map(|it| format!("\n  {}: {}", printable(&it.part), printable(&it.reason))),
        );
    }
    text + "\n\nCredentials are left out, but names and addresses are not. Read it before you send it."
}
