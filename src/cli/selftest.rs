//! The `selftest` command.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use clap::builder::PossibleValuesParser;
use tokio_util::sync::CancellationToken;

use super::connection::ConnectionFlags;
use super::output::{BAD, DOUBTFUL, Format, GOOD, paint, print, printable, remark, spinner, table};
use super::question::confirm;
use super::signals::StopSignals;
use super::values::positive_duration;
use crate::actors::Settings;
use crate::selftest::{
    Finding, Options, Outcome, Recording, Report, RunId, Selftest, line_names, scratch_config,
};
use crate::services::Services;

#[derive(Debug, Args)]
pub struct SelftestFlags {
    /// Where the scratch VM and its disks go [default: the config's default-datastore]
    #[arg(long, value_name = "NAME")]
    datastore: Option<String>,
    /// Another datastore, for the lines about moves
    #[arg(long, value_name = "NAME")]
    second_datastore: Option<String>,
    /// A policy that the first datastore satisfies, for the line about policies
    #[arg(long, value_name = "NAME")]
    storage_policy: Option<String>,
    /// The ESXi host of the scratch VM [default: one that mounts the datastores]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The vCenter to test, if the config has several
    #[arg(long, value_name = "NAME")]
    vcenter: Option<String>,
    /// Try only these lines
    #[arg(long, value_name = "LINE", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(line_names()))]
    only: Vec<String>,
    /// How long vCenter may take to show a change
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    patience: Duration,
    /// Save the exchange with vCenter in this new file, with secrets, names and addresses replaced
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Do not ask before making the scratch objects
    #[arg(long)]
    yes: bool,
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

pub async fn run(flags: SelftestFlags) -> anyhow::Result<ExitCode> {
    let (run, connection) = (RunId::generate(), &flags.connection);
    let config = scratch_config(connection.config()?, flags.vcenter.as_deref(), run)?;
    let kube = match config.secrets_to_read().is_empty() {
        true => None,
        false => Some(connection.cluster().connect().await.context("the config names a Secret")?),
    };
    let mut recording = flags.record.is_some().then(|| Recording::new(run));
    let settings = Settings {
        is_one_off: true,
        request_deadline: connection.vcenter_timeout,
        scratch_cluster: Some(run.to_string()),
        recorder: recording.as_ref().map(Recording::recorder),
        ..Settings::default()
    };
    let mut signals = StopSignals::listen()?;
    let services = Services::start(config, kube.map(Into::into), settings).await?;
    let outcome = examine(&flags, &services, run, recording.as_mut(), &mut signals).await;
    services.close().await;

    let (report, file) = outcome?;
    print(flags.output, &report, text)?;
    if let Some((recording, file)) = recording.zip(file) {
        recording.write(&report, BufWriter::new(file)).context("the recording is not whole")?;
    }
    Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Also returns the file for the recording, which is created before anything in vCenter is.
async fn examine(
    flags: &SelftestFlags,
    services: &Services,
    run: RunId,
    recording: Option<&mut Recording>,
    signals: &mut StopSignals,
) -> anyhow::Result<(Report, Option<File>)> {
    let options = Options {
        datastore: flags.datastore.clone(),
        second_datastore: flags.second_datastore.clone(),
        host: flags.host.clone(),
        policy: flags.storage_policy.clone(),
        only: flags.only.clone(),
        patience: flags.patience,
    };
    let agreement = async {
        let selftest = Selftest::prepare(services, &options, run).await?;
        remark(&selftest.plan());
        if !flags.yes {
            confirm("nothing was made").await?;
        }
        anyhow::Ok(selftest)
    };
    let selftest = tokio::select! {
        selftest = agreement => selftest?,
        () = signals.next() => bail!("interrupted; nothing was made"),
    };
    let create =
        |path: &PathBuf| File::create_new(path).with_context(|| format!("cannot create {}", path.display()));
    let file = flags.record.as_ref().map(create).transpose()?;
    if let Some(recording) = recording {
        recording.describe(&selftest);
    }

    let (stop, spinner) = (CancellationToken::new(), spinner("Testing")?);
    let second_signal = async {
        signals.next().await;
        stop.cancel();
        spinner.suspend(|| {
            remark("Cleaning up after this line. Interrupt again to leave that to the next run.")
        });
        signals.next().await;
    };
    tokio::select! {
        report = selftest.run(&stop, |step| spinner.set_message(step.to_owned())) => Ok((report, file)),
        () = second_signal => Err(anyhow!("interrupted; the next run removes what {run} has made")),
    }
}

fn text(report: &Report) -> String {
    let word = |outcome| match outcome {
        Outcome::Confirmed => "confirmed",
        Outcome::Contradicted => "CONTRADICTED",
        Outcome::Skipped => "skipped",
    };
    let row = |it: &Finding| {
        [it.line.into(), word(it.outcome).into(), it.reason.clone().unwrap_or(it.claim.into())]
    };
    let mut lines = vec![table(["LINE", "RESULT", "DETAIL"], report.lines.iter().map(row)), String::new()];
    let unsafe_here =
        |it: &Finding| Some(format!("Unsafe on this vCenter, by {}: {}.", it.line, it.unsafe_feature?));
    lines.extend(report.lines.iter().filter_map(unsafe_here).map(|text| paint(BAD, &text)));
    lines.extend(report.left_behind.iter().map(|why| paint(BAD, &format!("{}.", printable(why)))));
    lines.extend(report.notes.iter().map(|note| paint(DOUBTFUL, &format!("{}.", printable(note)))));
    let counts = [Outcome::Confirmed, Outcome::Contradicted, Outcome::Skipped]
        .map(|outcome| format!("{} {}", report.count(outcome), word(outcome).to_lowercase()));
    let (style, verdict) = if report.has_passed() { (GOOD, "Passed") } else { (BAD, "Not passed") };
    lines.push(paint(style, &format!("{verdict}: {}.", counts.join(", "))));
    lines.join("\n")
}
