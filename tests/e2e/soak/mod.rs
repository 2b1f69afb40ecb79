//! The seeded fault run. Machines and volumes churn through a storm of faults; then the faults stop, and
//! everything must settle. The long run repeats that.
//!
//! A seed fixes what each part chooses to do. How the parts interleave is up to the machine.

#![expect(clippy::disallowed_types, reason = "the run's parts take turns on the bed, and are no actors")]

mod environment;
mod faults;
mod invariants;
mod machines;
mod random;
mod run_log;
mod sidecars;
mod volumes;

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::future::join_all;

use environment::{World, patiently};
use faults::{Mishap, WireFault};
use random::Dice;
use volumes::Workload;

const WORKLOADS: usize = 5;

#[tokio::test]
async fn no_live_node_and_no_disk_is_lost_in_a_storm_of_faults() {
    run(1, Duration::ZERO).await;
}

#[tokio::test]
async fn no_live_node_and_no_disk_is_lost_in_another_storm() {
    run(2, Duration::ZERO).await;
}

#[tokio::test]
#[ignore = "takes minutes; `make soak` runs it"]
async fn no_live_node_and_no_disk_is_lost_in_storm_after_storm() {
    let number = |name| {
        let text = std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `make soak`"));
        text.parse::<u64>().unwrap_or_else(|_| panic!("{name} is {text:?}, and no whole number"))
    };
    run(number("SOAK_SEED"), Duration::from_secs(60 * number("SOAK_MINUTES"))).await;
}

/// Starts storms until `length` has passed, and always one.
async fn run(seed: u64, length: Duration) {
    println!("seed {seed}");
    let mut dice = Dice::new(seed);
    let world = World::start().await;
    let mut workloads = Vec::from_iter((0..WORKLOADS).map(|_| Workload::new(&world, dice.split())));
    let storms = async {
        let mut faults = (WireFault::SHUFFLED.to_vec(), Mishap::ALL.to_vec());
        loop {
            storm(&world, faults, &mut workloads, dice.split()).await;
            invariants::settle(&world, &workloads).await;
            if world.tally.elapsed() > length {
                break;
            }
            // Some faults wipe out the traces of others, so later storms each go without a few.
            faults = (dice.some_of(WireFault::SHUFFLED, 70), dice.some_of(Mishap::ALL, 50));
        }
        join_all(workloads.iter_mut().map(Workload::wind_up)).await;
        invariants::settle(&world, &workloads).await;
    };
    tokio::select! {
        () = storms => println!("seed {seed} passed\n{}", world.tally),
        never = invariants::keep_watch(&world) => never,
    }
}

/// Lasts until each fault has been met and each kind of work has been done.
async fn storm(
    world: &World,
    (wire_faults, mishaps): (Vec<WireFault>, Vec<Mishap>),
    workloads: &mut [Workload<'_>],
    mut dice: Dice,
) {
    let (is_raging, started) = (&Cell::new(true), Instant::now());
    let [mut wire_dice, mut mishap_dice, machine_dice] = [(); 3].map(|()| dice.split());
    let on_the_wire = async {
        for fault in wire_dice.shuffled(wire_faults) {
            fault.inject(world, &mut wire_dice).await;
        }
    };
    let elsewhere = async {
        for mishap in mishap_dice.shuffled(mishaps) {
            mishap.inject(world, &mut mishap_dice).await;
        }
    };
    let faults = async {
        tokio::join!(on_the_wire, elsewhere);
        WireFault::LostCleanUp.inject(world, &mut dice).await;
        let undone = async || [machines::undone(&world.tally), volumes::undone(&world.tally)].concat();
        patiently("every kind of work", undone, Vec::is_empty).await;
        is_raging.set(false);
    };
    let volumes = join_all(workloads.iter_mut().map(|workload| workload.churn(is_raging)));
    tokio::join!(faults, volumes, machines::churn(world, machine_dice, is_raging));
    world.tally.record("storm", "Weathered", format!("in {:.0?}", started.elapsed()));
}
