//! Measures controllers on the test bed, and prints a table for each estate. `docs/reference/performance.md` has the
//! method.

mod chart;
mod cns;
mod cold_start;
mod estate;
mod load;
mod many_volumes;
mod meter;
mod nodes;
mod outages;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
mod vmware_driver;
mod volumes;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Parser, ValueEnum};
use estate::{Estate, Shape};
use nodes::Run;
use vmware_driver::VmwareDriver;

#[derive(Parser)]
struct Arguments {
    /// The clusters to measure on [default: all]
    #[arg(long, value_delimiter = ',')]
    estates: Vec<Shape>,
    /// The kinds of work to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    work: Vec<Work>,
    /// How often to measure the cold start and its floor, of which the medians count
    #[arg(long, default_value = "1")]
    runs: NonZeroUsize,
    /// Another controller's binary, to measure on Nodes with the same flags, or VMware's CSI driver
    #[arg(long, value_parser = existing)]
    other: Option<PathBuf>,
    /// The syncer of VMware's CSI driver. It makes --other that driver, to measure on CNS volumes
    #[arg(long, value_parser = existing, requires = "other")]
    syncer: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Work {
    /// All other work on Nodes starts with this too
    Cold,
    Idle,
    Address,
    Shutdown,
    Join,
    Restart,
    Handover,
    Failover,
    Password,
    Volumes,
    Cns,
    Outages,
    ManyVolumes,
    Load,
}

impl Work {
    fn follows_cold_start(self) -> bool {
        !matches!(
            self,
            Self::Password | Self::Volumes | Self::Cns | Self::Outages | Self::ManyVolumes | Self::Load
        )
    }
}

#[tokio::main]
async fn main() {
    let arguments = Arguments::parse();
    let (shapes, work) = (or_all(arguments.estates), or_all(arguments.work));
    let mut subjects = vec![("vsphere-provider", PathBuf::from(support::BINARY))];
    let mut vmware = None;
    match (arguments.other, arguments.syncer) {
        (Some(driver), Some(syncer)) => vmware = Some(VmwareDriver { driver, syncer }),
        (other, _) => subjects.extend(other.map(|path| ("other", path))),
    }

    let (mut bars, mut has_measured) = (Vec::new(), false);
    for shape in shapes {
        if work.iter().any(|work| work.follows_cold_start()) {
            meter::print_heading(&shape.to_string());
            bars.extend(measure_nodes(shape, &subjects, &work, arguments.runs).await);
            has_measured = true;
        }
        if work.contains(&Work::Password) && shape == Shape::Hundred {
            meter::print_heading("10 Nodes, and a stale password in the Secret");
            for (name, binary) in &subjects {
                nodes::stale_password(name, binary).await;
            }
            has_measured = true;
        }
        if work.contains(&Work::Outages) && shape == Shape::Hundred {
            meter::print_heading("10 volumes from creation to deletion, among 100 Nodes");
            outages::measure().await;
            has_measured = true;
        }
        if work.contains(&Work::Volumes) && shape.has_volumes() {
            meter::print_heading(&format!("Volumes among {} Nodes", shape.nodes()));
            volumes::measure(shape.nodes()).await;
            has_measured = true;
        }
        if work.contains(&Work::ManyVolumes) && shape == Shape::Thousand {
            meter::print_heading("Attached volumes on 1,000 Nodes");
            many_volumes::measure(shape.nodes()).await;
            has_measured = true;
        }
        if work.contains(&Work::Load) && shape == Shape::Hundred {
            meter::print_heading("Load on one door");
            load::measure().await;
            has_measured = true;
        }
        if work.contains(&Work::Cns) && shape == Shape::Hundred {
            meter::print_heading("CNS volumes among 100 Nodes");
            cns::measure(shape.nodes(), vmware.as_ref()).await;
            has_measured = true;
        }
    }
    assert!(has_measured, "none of the chosen kinds of work is measured on the chosen estates");
    if !bars.is_empty() {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cold-start.svg");
        std::fs::write(&path, chart::draw(&bars)).unwrap();
        println!("\nThe chart is in {}", path.display());
    }
}

async fn measure_nodes(
    shape: Shape,
    subjects: &[(&'static str, PathBuf)],
    work: &[Work],
    runs: NonZeroUsize,
) -> Vec<chart::Bar> {
    let bar = |subject, time| chart::Bar { group: shape.to_string(), subject, time };
    let mut bars = Vec::new();
    for (name, binary) in subjects {
        // The work changes the VMs, so each controller gets its own.
        let estate = Estate::build(shape).await;
        let (mut floors, mut times) = (Vec::new(), Vec::new());
        let mut run = loop {
            if bars.is_empty() {
                floors.push(cold_start::floor(&estate).await);
            }
            let (run, time) = Run::start(&estate, name, binary).await;
            times.push(time);
            if times.len() == runs.get() {
                break run;
            }
            run.stop().await;
        };
        let time = median(times);
        if bars.is_empty() {
            let floor = median(floors);
            let (ratio, words) = (time.div_duration_f64(floor), meter::in_words(time));
            println!(
                "| Cold start, median of {runs}: {ratio:.2} times the floor | {name} | {words} |{}",
                " |".repeat(8)
            );
            bars.push(bar("floor", floor));
        }
        bars.push(bar(name, time));
        for work in work {
            match work {
                Work::Idle => run.idle().await,
                Work::Address => run.change_addresses().await,
                Work::Shutdown => run.power_off().await,
                Work::Join => run.join().await,
                Work::Restart => run.restart().await,
                Work::Handover => run.hand_over().await,
                Work::Failover => run.fail_over().await,
                Work::Cold
                | Work::Password
                | Work::Volumes
                | Work::Cns
                | Work::Outages
                | Work::ManyVolumes
                | Work::Load => {}
            }
        }
        // The tests hold us to VMware's schema. Another controller is only measured.
        estate.vcenter.take_violations();
    }
    bars
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The path must be absolute, because each process runs in a folder of its own.
fn existing(path: &str) -> std::io::Result<PathBuf> {
    Path::new(path).canonicalize()
}

fn or_all<T: ValueEnum>(chosen: Vec<T>) -> Vec<T> {
    if chosen.is_empty() { T::value_variants().to_vec() } else { chosen }
}
