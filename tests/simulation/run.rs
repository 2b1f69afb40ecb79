//! One run: three replicas and some workloads go through a few storms, with a calm after each.

use std::rc::Rc;
use std::time::Duration;
use std::{fmt, process, thread};

use futures::future::join_all;
use tokio::time::sleep;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use super::faults::{self, Fault};
use super::journal::{self, note};
use super::random::{one_of, pause};
use super::replicas::Process;
use super::workload::Workload;
use super::world::{Shape, World};
use super::{clock, incidents, invariants, machines, seams};

/// A run's output ends with a line that has one of these.
pub const FAILURE: &str = "FAILURE: ";
pub const REPORT: &str = "REPORT: ";

const REPLICAS: usize = 3;
const MACHINES: usize = 4;
const WORKLOADS: usize = 8;
const STORMS: usize = 5;
/// The seeds below this have only their first storm, so that an unoptimised build can run them in seconds.
const SHORT_SEEDS: u64 = 10;
const STORM_LENGTH: Duration = Duration::from_secs(90);
/// Longer than any request is held back, and any task then takes.
const AFTERMATH: Duration = Duration::from_secs(240);
const FIRST_PROCESS: u16 = 1001;
/// An unoptimised volume operation is a deep nest of futures.
const STACK_BYTES: usize = 64 << 20;
/// In real time. A task that never yields, or never sleeps, would stop the simulated clock.
const LONGEST_RUN: Duration = Duration::from_secs(300);

pub fn run(seed: u64, is_traced: bool) {
    // Tokio would catch the panic of a task, and carry on without it.
    std::panic::set_hook(Box::new(|panic| {
        let (message, place) = (panic.payload_as_str().unwrap_or_default(), panic.location().unwrap());
        println!("\n{FAILURE}{message} (after {:.3} s, in {place})", clock::elapsed().as_secs_f64());
        process::exit(1);
    }));
    thread::spawn(|| {
        thread::sleep(LONGEST_RUN);
        panic!("a task spins: the run has taken {LONGEST_RUN:?} of real time");
    });
    let simulate = move || {
        fastrand::seed(seed);
        if is_traced {
            trace();
        }
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        let world = World::new(Shape::of(seed));
        seams::enter(world);
        let main = world.tasks.spawn_local(async move {
            clock::start();
            go_through_storms(world, if seed < SHORT_SEEDS { 1 } else { STORMS }).await;
            journal::count("simulated seconds", clock::elapsed().as_secs());
        });
        world.tasks.block_on(&runtime, main).unwrap();
        println!("\n{REPORT}{}", serde_json::to_string(&journal::report()).unwrap());
        process::exit(0)
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn::<_, ()>(simulate).unwrap().join().unwrap();
}

/// Prints the simulation's notes and the product's log, by the simulated clock.
fn trace() {
    journal::IS_TRACED.set(true);
    let timer: fn(&mut Writer<'_>) -> fmt::Result =
        |line| write!(line, "{:9.3}", clock::elapsed().as_secs_f64());
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false).with_timer(timer);
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::DEBUG);
    tracing_subscriber::registry().with(lines).with(filter).init();
}

async fn go_through_storms(world: &'static World, storms: usize) {
    let grace = one_of(&["--node-deletion-grace=0s", "--node-deletion-grace=30s"]);
    let kind = if world.shape.makes_cns_volumes { "--new-volumes=cns" } else { "--new-volumes=vmdk" };
    note!("{:?} {grace}", world.shape);
    (0..MACHINES).for_each(|number| machines::join(world, number % world.shape.vcenters));
    world.tasks.spawn_local(invariants::check_continuously(world));
    for _ in 0..REPLICAS {
        world.tasks.spawn_local(keep_replica(world, [grace, kind, "--container-volumes-interval=0s"]));
    }
    let mut workloads = Vec::from_iter((0..WORKLOADS).map(|_| Workload::new(world)));
    for storm in 0..storms {
        let kinds = faults::begin_storm(storm == 0);
        note!("STORM of {kinds:?}");
        let incident = |kind| if let Fault::Incident(incident) = kind { Some(incident) } else { None };
        let incidents = Vec::from_iter(kinds.into_iter().filter_map(incident));
        let storm = async {
            tokio::join!(incidents::cause(world, &incidents, STORM_LENGTH), sleep(STORM_LENGTH));
            faults::end_storm();
            note!("CALM");
        };
        tokio::join!(storm, join_all(workloads.iter_mut().map(Workload::work)));
        invariants::settle(world, REPLICAS).await;
    }
    join_all(workloads.iter_mut().map(Workload::remove_volume)).await;
    sleep(AFTERMATH).await;
    invariants::settle(world, REPLICAS).await;
    invariants::count_excused_leftovers(world);
}

/// Starts the replica again whenever it has ended, as its kubelet would.
async fn keep_replica(world: &World, flags: [&str; 3]) {
    loop {
        let process = Rc::new(Process::new(FIRST_PROCESS + world.processes.borrow().len() as u16));
        world.processes.borrow_mut().push(process.clone());
        process.run(world.shape.vcenters, &flags).await;
        pause(200..=10_000).await;
    }
}
