//! Measures one piece of work from outside the controller, and prints it as a row.

use std::time::{Duration, Instant};

use testbed::*;

/// Work is over when neither server has been asked for anything new, and vcsim has rested, for this long.
const QUIET: Duration = Duration::from_millis(1500);
/// A controller that polls is never quiet.
const LONGEST_SETTLING: Duration = Duration::from_secs(30);

pub fn print_heading(title: &str) {
    println!("\n### {title}\n");
    println!(
        "| Work | By | Time | vCenter requests | kB | Node writes | Other writes | CPU s | Peak MiB \
         | API server CPU s | vcsim CPU s |\n|---|---|{}",
        "--:|".repeat(9)
    );
}

pub fn in_words(time: Duration) -> String {
    if time < Duration::from_secs(1) { format!("{time:.0?}") } else { format!("{time:.1?}") }
}

pub struct Meter<'a> {
    pub audit: AuditTail,
    vcenter: &'a VCenter,
    api_server: CpuClock,
    simulator: CpuClock,
    cpu_before: f64,
    /// A second process whose CPU time and memory count as the controller's.
    helper: Option<CpuClock>,
}

impl<'a> Meter<'a> {
    /// For a process that is about to start.
    pub fn new(cluster: &Cluster, vcenter: &'a VCenter) -> Self {
        vcenter.forget_requests();
        Self {
            audit: cluster.follow_controller_calls(),
            vcenter,
            api_server: CpuClock::start(cluster.pid()),
            simulator: CpuClock::start(vcenter.pid()),
            cpu_before: 0.0,
            helper: None,
        }
    }

    pub fn on(process: &Controller, cluster: &Cluster, vcenter: &'a VCenter) -> Self {
        Self { cpu_before: cpu_seconds(process.pid()), ..Self::new(cluster, vcenter) }
    }

    pub fn including(self, helper: Option<&Controller>) -> Self {
        Self { helper: helper.map(|process| CpuClock::start(process.pid())), ..self }
    }

    /// The sum of each process's highest resident size so far.
    pub fn peak_mib(&self, process: &Controller) -> f64 {
        peak_mib(process.pid()).unwrap()
            + self.helper.as_ref().map_or(0.0, |helper| peak_mib(helper.pid).unwrap())
    }

    /// Waits for what the work has set off, such as events and the watch's first read, so that it counts.
    pub async fn settle(&mut self) {
        let started = Instant::now();
        while started.elapsed() < LONGEST_SETTLING {
            let (before, simulator) =
                ((self.vcenter.total_requests(), self.writes()), CpuClock::start(self.vcenter.pid()));
            tokio::time::sleep(QUIET).await;
            if before == (self.vcenter.total_requests(), self.writes()) && simulator.seconds() < 0.1 {
                return;
            }
        }
    }

    pub fn print(mut self, work: &str, by: &str, time: Duration, process: &Controller) {
        let (requests, kilobytes) =
            (self.vcenter.total_requests(), self.vcenter.total_bytes().div_ceil(1000));
        let ((node_writes, other_writes), time) = (self.writes(), in_words(time));
        let helping = self.helper.as_ref().map_or(0.0, CpuClock::seconds);
        let (cpu, memory) = (cpu_seconds(process.pid()) - self.cpu_before + helping, self.peak_mib(process));
        let (api_server, simulator) = (self.api_server.seconds(), self.simulator.seconds());
        println!(
            "| {work} | {by} | {time} | {requests} | {kilobytes} | {node_writes} | {other_writes} | {cpu:.2} \
             | {memory:.1} | {api_server:.2} | {simulator:.2} |"
        );
        if std::env::var_os("BY_METHOD").is_some() {
            eprintln!("{:?}", self.vcenter.counts());
        }
    }

    /// Of Nodes, and of all else but the Lease.
    fn writes(&mut self) -> (usize, usize) {
        let writes = self.audit.calls().iter().filter(|call| call.is_write() && call.resource != "leases");
        let of_nodes = writes.clone().filter(|call| call.is_node_write()).count();
        (of_nodes, writes.count() - of_nodes)
    }
}

pub struct CpuClock {
    pid: u32,
    at_start: f64,
}

impl CpuClock {
    pub fn start(pid: u32) -> Self {
        Self { pid, at_start: cpu_seconds(pid) }
    }

    pub fn seconds(&self) -> f64 {
        cpu_seconds(self.pid) - self.at_start
    }
}

fn cpu_seconds(pid: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    // The name may hold spaces. User and system time are the 12th and 13th fields after it.
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

/// `None` once the process has ended.
pub fn peak_mib(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    Some(kib.parse::<f64>().unwrap() / 1024.0)
}
