//! Measures one piece of work from outside the controller, and prints it as a row.

use std::time::{Duration, Instant};

use testbed::*;

/// Work is over when neither server has been asked for anything new for this long.
const QUIET: Duration = Duration::from_secs(4);
/// A controller that polls is never quiet.
const LONGEST_SETTLING: Duration = Duration::from_secs(30);

pub fn print_heading(title: &str) {
    println!("\n### {title}\n");
    println!("| Work | By | Time | vCenter requests | kB | Node writes | Other writes | CPU s | Peak MiB |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
}

pub fn in_words(time: Duration) -> String {
    if time < Duration::from_secs(1) { format!("{time:.0?}") } else { format!("{time:.1?}") }
}

pub struct Meter<'a> {
    pub audit: AuditTail,
    vcenter: &'a VCenter,
    cpu_before: Duration,
}

impl<'a> Meter<'a> {
    /// For a process that is about to start.
    pub fn new(cluster: &Cluster, vcenter: &'a VCenter) -> Self {
        vcenter.forget_requests();
        Self { audit: cluster.follow_controller_calls(), vcenter, cpu_before: Duration::ZERO }
    }

    pub fn on(process: &Controller, cluster: &Cluster, vcenter: &'a VCenter) -> Self {
        Self { cpu_before: cpu_time(process), ..Self::new(cluster, vcenter) }
    }

    /// Waits for what the work has set off, such as events and the watch's first read, so that it counts.
    pub async fn settle(&mut self) {
        let (started, mut last_seen, mut since) = (Instant::now(), None, Instant::now());
        while since.elapsed() < QUIET && started.elapsed() < LONGEST_SETTLING {
            let seen = Some((self.vcenter.total_requests(), self.writes()));
            if std::mem::replace(&mut last_seen, seen) != seen {
                since = Instant::now();
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    pub fn print(mut self, work: &str, by: &str, time: Duration, process: &Controller) {
        let (requests, kilobytes) =
            (self.vcenter.total_requests(), self.vcenter.total_bytes().div_ceil(1000));
        let ((node_writes, other_writes), time) = (self.writes(), in_words(time));
        let (cpu, memory) = ((cpu_time(process) - self.cpu_before).as_secs_f64(), peak_mib(process));
        println!(
            "| {work} | {by} | {time} | {requests} | {kilobytes} | {node_writes} | {other_writes} | {cpu:.2} | {memory:.1} |"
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

fn cpu_time(process: &Controller) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.pid())).unwrap();
    // The name may hold spaces. User and system time are the 12th and 13th fields after it.
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    TICK * fields.skip(11).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}

fn peak_mib(process: &Controller) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    kib.unwrap().parse::<f64>().unwrap() / 1024.0
}
