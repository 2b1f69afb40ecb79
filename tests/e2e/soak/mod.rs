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

use environment::{Environment, wait_until};
use faults::{ComponentFault, WireFault};
use random::Random;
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
    let mut random = Random::new(seed);
    let env = Environment::start().await;
    let mut workloads = Vec::from_iter((0..WORKLOADS).map(|_| Workload::new(&env, random.split())));
    let storms = async {
        let mut faults = (WireFault::SHUFFLED.to_vec(), ComponentFault::ALL.to_vec());
        loop {
            storm(&env, faults, &mut workloads, random.split()).await;
            invariants::settle(&env, &workloads).await;
            if env.log.elapsed() > length {
                break;
            }
            // Some faults wipe out the traces of others, so later storms each go without a few.
            faults = (random.some_of(WireFault::SHUFFLED, 70), random.some_of(ComponentFault::ALL, 50));
        }
        join_all(workloads.iter_mut().map(Workload::clean_up)).await;
        invariants::settle(&env, &workloads).await;
    };
    tokio::select! {
        () = storms => println!("seed {seed} passed\n{}", env.log),
        never = invariants::check_continuously(&env) => never,
    }
}

/// Lasts until each fault has been met and each kind of work has been done.
async fn storm(
    env: &Environment,
    (wire_faults, component_faults): (Vec<WireFault>, Vec<ComponentFault>),
    workloads: &mut [Workload<'_>],
    mut random: Random,
) {
    let (is_storm_on, started) = (&Cell::new(true), Instant::now());
    let [mut wire_random, mut component_random, machine_random] = [(); 3].map(|()| random.split());
    let on_the_wire = async {
        for fault in wire_random.shuffled(wire_faults) {
            fault.inject(env, &mut wire_random).await;
        }
    };
    let elsewhere = async {
        for fault in component_random.shuffled(component_faults) {
            fault.inject(env, &mut component_random).await;
        }
    };
    let faults = async {
        tokio::join!(on_the_wire, elsewhere);
        WireFault::LostCleanUp.inject(env, &mut random).await;
        let undone = async || [machines::undone(&env.log), volumes::undone(&env.log)].concat();
        wait_until("every kind of work", undone, Vec::is_empty).await;
        is_storm_on.set(false);
    };
    let volumes = join_all(workloads.iter_mut().map(|workload| workload.churn(is_storm_on)));
    tokio::join!(faults, volumes, machines::churn(env, machine_random, is_storm_on));
    env.log.record("storm", "Weathered", format!("in {:.0?}", started.elapsed()));
}
