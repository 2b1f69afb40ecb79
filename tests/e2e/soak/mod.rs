//! The seeded fault run. Three replicas with Kubernetes' sidecars serve two vCenters, while machines and volumes
//! churn through a storm of faults. Then the faults stop, and everything must settle. The long run repeats that.
//!
//! A seed fixes what each part chooses to do. How the parts interleave is up to the machine.

#![expect(clippy::disallowed_types, reason = "the run's parts take turns on the bed, and are no actors")]

mod calm;
mod chart;
mod control_plane;
mod environment;
mod faults;
mod invariants;
mod kubernetes;
mod machine;
mod machines;
mod promises;
mod random;
mod run_log;
mod storm;
mod wait;
mod workload;
mod zone;

use std::time::Duration;

use futures::future::join_all;

use environment::Environment;
use promises::Kind;
use random::Random;
use storm::Storm;
use workload::{Step, Workload};

const WORKLOADS: [Kind; 5] = [Kind::Path, Kind::Path, Kind::Disk, Kind::Disk, Kind::Share];

#[tokio::test]
async fn no_live_node_and_no_disk_is_lost_in_a_storm_of_faults() {
    run(1, Duration::ZERO).await;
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

async fn run(seed: u64, length: Duration) {
    println!("seed {seed}");
    let env = Box::pin(Environment::start(seed)).await;
    tokio::select! {
        () = Box::pin(storms(&env, Random::new(seed), length)) => println!("seed {seed} passed\n{}", env.log),
        never = Box::pin(invariants::check_continuously(&env)) => never,
        never = env.control_plane.supervise() => never,
    }
}

/// Starts storms until `length` has passed, and always one.
async fn storms(env: &Environment, mut random: Random, length: Duration) {
    machines::populate(env).await;
    let mut workloads = WORKLOADS.map(|kind| Workload::new(env, kind, random.split()));
    let mut storm = Storm::with_every_fault();
    for number in 1.. {
        Box::pin(storm.run(env, &mut workloads, random.split())).await;
        calm::settle(env).await;
        env.log.update("storms", "weathered", |_| number);
        env.log.note(format!("storm {number} has settled"));
        println!("storm {number} has settled after {:.0?}", env.log.elapsed());
        if env.log.elapsed() > length {
            break;
        }
        storm = Storm::with_some_faults(&mut random);
    }
    // A workload that is ready to create a volume has none.
    join_all(workloads.iter_mut().map(|workload| workload.prepare_for(Step::Create))).await;
    calm::settle(env).await;
}
