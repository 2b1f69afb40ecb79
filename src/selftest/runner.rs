//! One run: it looks and says what it would make, then tries the lines, and then cleans up.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::lines::{self, Line, Trial};
use super::report::{Finding, Report};
use super::run_id::{ABANDONED_AFTER, Claim, LONGEST_RUN, RunId};
use super::scratch::{DISK_BYTES, Scratch, ScratchVm};
use super::site::{Options, Site};
use super::sweep::Sweep;
use super::trials::logins::{Login, is_answer};
use super::trials::path_disks::THICK_BYTES;
use super::trials::role;
use super::verdict::{Unconfirmed, Verdict};
use crate::error::Error;
use crate::services::Services;
use crate::vclib::EmptyVm;

const LONGEST_LINE: Duration = Duration::from_secs(600);

/// A run that has changed nothing yet.
pub struct Selftest<'a> {
    run: RunId,
    lines: Vec<&'static Line>,
    login: Login,
    /// The error is why no line about storage can be tried.
    scratch: Result<Scratch<'a>, Unconfirmed>,
    /// Runs that are over and have left something, each with the references of its datastores.
    abandoned: Vec<(Claim, Vec<String>)>,
    notes: Vec<String>,
}

impl<'a> Selftest<'a> {
    /// `services` are started from a [`scratch_config`](super::scratch_config), with the run as their cluster.
    pub async fn prepare(services: &'a Services, options: &'a Options, run: RunId) -> Result<Self, Error> {
        let config = services.config();
        let name =
            &config.vcenters.first().ok_or_else(|| Error::Invalid("the config has no vCenter".into()))?.name;
        let api = services.actors.vcenters.api(name)?;
        let session = api.session.login(None).await;
        let reads_tags =
            config.zones.is_some() || config.cns.topology.as_ref().is_ok_and(|it| !it.is_empty());
        let login =
            Login { api: api.clone(), credentials: services.actors.credentials_of(name).await, reads_tags };
        let (lines, scratch) = (lines::select(&options.only), Err(Unconfirmed::skipped("there is no login")));
        let mut selftest = Self { run, lines, login, scratch, abandoned: Vec::new(), notes: Vec::new() };
        let client = match session {
            Ok(session) => session.client,
            // That contradicts a line, so it belongs in the report.
            Err(error) if selftest.login.has_certificate() && is_answer(&error) => return Ok(selftest),
            Err(error) => return Err(api.explain(error)),
        };
        if selftest.lines.iter().any(|line| matches!(line.trial, Trial::Storage(_))) {
            let site = Site::find(services, &api, options).await?;
            selftest.look_for_other_runs().await?;
            selftest.scratch =
                Ok(Scratch { services, options, run, api, client, site, serial: Cell::new(0) });
        }
        Ok(selftest)
    }

    async fn look_for_other_runs(&mut self) -> Result<(), Error> {
        for (run, datastores) in Sweep::look(&self.login.api).await?.runs().await {
            match run.claim_if_over() {
                Some(claim) => self.abandoned.push((claim, datastores)),
                None => self.notes.push(format!(
                    "{run} may still be running, and is left alone. If it was killed on another machine, a run \
                     there removes it, and so does any run once it is {} old",
                    humantime::format_duration(ABANDONED_AFTER)
                )),
            }
        }
        Ok(())
    }

    pub(super) fn scratch(&self) -> Option<&Scratch<'a>> {
        self.scratch.as_ref().ok()
    }

    /// What it will do, for the user to agree to.
    pub fn plan(&self) -> String {
        let (run, vcenter) = (self.run, self.login.api.name());
        let Some(Scratch { site, options, .. }) = self.scratch() else {
            return format!("The self-test will make nothing in vCenter {vcenter}.");
        };
        let datastores =
            Vec::from_iter(site.stores().map(|store| store.datastore.name.as_str())).join(" and ");
        let mut plan = vec![
            format!("The self-test will make these in vCenter {vcenter}, and remove them again:"),
            format!("- the VM {run} on host {}, and up to 6 more whose names begin so.", site.host_name),
            format!("  Each has {} MiB of memory and no network, and may be powered on", EmptyVm::MEMORY_MIB),
            format!(
                "- up to 50 disks of at most {} MiB and one of {} MiB on {datastores},",
                (3 * DISK_BYTES) >> 20,
                THICK_BYTES >> 20
            ),
            "  with that name in theirs. Some become First Class Disks or CNS volumes, and get snapshots"
                .into(),
        ];
        if site.stores().any(|store| store.datastore.has_namespaces) {
            plan.push(format!(
                "- the folder {}, and 3 empty file shares if vSAN has its file service on",
                run.folder()
            ));
        }
        plan.extend(
            options
                .policy
                .iter()
                .map(|policy| format!("- a carrier VM, for a disk with the policy {policy}")),
        );
        plan.push("The datastores' folders kubevols and fcd are made if they are missing, and stay.".into());
        plan.extend(
            self.abandoned
                .iter()
                .map(|(claim, _)| format!("It will first remove what {} has left.", claim.run)),
        );
        plan.join("\n")
    }

    /// Once `stop` is cancelled, it begins no further line. `announce` is told each step.
    pub async fn run(mut self, stop: &CancellationToken, announce: impl Fn(&str)) -> Report {
        let (release, notes) = (self.login.api.session.product_version(), std::mem::take(&mut self.notes));
        let mut report = Report { run: self.run.to_string(), release, notes, ..Report::default() };
        for (claim, datastores) in std::mem::take(&mut self.abandoned) {
            announce("what an earlier run has left");
            self.clean_up(claim, &datastores, true, &mut report).await;
        }
        let claim = self.scratch().map(|_| self.run.begin());
        announce("the scratch VM");
        let node = self.make_node(stop, &mut report).await;
        let mut is_stuck = false;
        for line in &self.lines {
            announce(line.name);
            let trial = async {
                self.may_go_on(stop, is_stuck)?;
                self.try_line(line, &node, &report.lines).await
            };
            let verdict = timeout(LONGEST_LINE, trial).await.unwrap_or_else(|_| {
                is_stuck = true;
                Err(Unconfirmed::Failed(format!("it took over {}", humantime::format_duration(LONGEST_LINE))))
            });
            report.lines.push(Finding::new(line.name, line.claim, line.feature, verdict));
        }
        announce("cleaning up");
        match claim.zip(self.scratch()) {
            // The operation goes on, and could make a disk behind the sweep.
            Some(_) if is_stuck => {
                report.left_behind.push(left_behind(self.run, "an operation is still running"))
            }
            Some((claim, Scratch { site, .. })) => {
                let datastores =
                    Vec::from_iter(site.stores().map(|store| store.datastore.reference.to_string()));
                let may_have_lost_tasks = report.lines.iter().any(Finding::is_trouble);
                self.clean_up(claim, &datastores, may_have_lost_tasks, &mut report).await;
            }
            None => {}
        }
        report
    }

    fn may_go_on(&self, stop: &CancellationToken, is_stuck: bool) -> Verdict {
        match (stop.is_cancelled(), is_stuck || self.run.age() > LONGEST_RUN) {
            (true, _) => Err(Unconfirmed::Failed("the run was interrupted".into())),
            (_, true) => Err(Unconfirmed::Failed("the run has taken too long".into())),
            (false, false) => Ok(()),
        }
    }

    async fn make_node(
        &self,
        stop: &CancellationToken,
        report: &mut Report,
    ) -> Result<(&Scratch<'a>, ScratchVm), Unconfirmed> {
        let scratch = self.scratch.as_ref().map_err(Clone::clone)?;
        self.may_go_on(stop, false)?;
        let node = scratch.make_node().await?;
        if let Err(why) = scratch.power_on(&node).await {
            report.notes.push(format!("The scratch VM stayed off, so no disk was hot-plugged: {why}"));
        }
        Ok((scratch, node))
    }

    async fn try_line(
        &self,
        line: &Line,
        node: &Result<(&Scratch<'a>, ScratchVm), Unconfirmed>,
        earlier: &[Finding],
    ) -> Verdict {
        let node = node.as_ref().map_err(Clone::clone);
        match line.trial {
            Trial::Never(why) => Err(Unconfirmed::skipped(why)),
            Trial::Login(trial) => trial(&self.login).await,
            Trial::Storage(trial) => {
                let (scratch, node) = node?;
                trial(scratch, node).await
            }
            Trial::Role => {
                let (scratch, node) = node?;
                let operations = Vec::from_iter(earlier.iter().filter(|it| lines::is_operation(it.line)));
                role::suffices(scratch, node, &operations).await
            }
        }
    }

    async fn clean_up(&self, claim: Claim, datastores: &[String], awaits_tasks: bool, report: &mut Report) {
        let (run, api) = (claim.run, &self.login.api);
        let sweep = async {
            let store = |reference: &String| {
                let mut all = self.scratch().into_iter().flat_map(|scratch| &scratch.site.all);
                let unseen = || {
                    Error::Unknown(format!("its datastore {reference} is not in the config's datacenters"))
                };
                all.find(|store| store.datastore.reference.value() == reference).ok_or_else(unseen)
            };
            let stores = datastores.iter().map(store).collect::<Result<Vec<_>, _>>()?;
            if awaits_tasks {
                Sweep::await_tasks(api).await?;
            }
            Sweep::look(api).await?.remove(run, &stores).await
        };
        match sweep.await {
            Ok(()) => {
                report.notes.extend((run != self.run).then(|| format!("What {run} had left is removed")));
                claim.finish();
            }
            Err(error) => report.left_behind.push(left_behind(run, &error.to_string())),
        }
    }
}

fn left_behind(run: RunId, why: &str) -> String {
    format!("Objects of {run} are left: {why}. The next run tries again to remove them")
}
