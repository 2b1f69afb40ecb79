//! The bed that the run's parts share, and what they have made of it so far.
//!
//! Locks are taken in the order of the fields.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::Rc;
use std::time::Duration;

use testbed::*;
use tokio::sync::RwLock;

use super::machines::{self, Machine};
use super::run_log::RunLog;
use crate::support::*;

pub const POLICY: &str = "gold";
/// The product's pauses add up after a storm, and the machine may be busy.
pub const WAIT_LIMIT: Duration = Duration::from_secs(180);

pub struct Environment {
    /// Written while the API server restarts.
    pub cluster: RwLock<Cluster>,
    /// Written while the controller restarts.
    pub driver: RwLock<Rc<Driver>>,
    /// Those whose VMs exist, by name.
    pub machines: RwLock<BTreeMap<String, Machine>>,
    /// The roomier comes first. Written during an outage.
    pub datastores: RwLock<[Datastore; 2]>,
    pub vcenter: VCenter,
    pub command: ControllerCommand,
    /// What killed controllers had no chance to close.
    pub orphaned: Cell<Usage>,
    pub log: RunLog,
    serial: Cell<usize>,
}

impl Environment {
    pub async fn start() -> Self {
        let bed = VolumeBed::builder()
            .zone("DC0_C0", "a")
            .datastore(DatastoreSpec::named("blue").vsan().free_bytes(900 * GIB))
            .datastore("red")
            .policy(POLICY, &["blue", "red"])
            // Without a grace period, one wrong verdict is enough to delete a Node.
            .flag("--node-deletion-grace=0s")
            .flag("--vcenter-timeout=3s")
            .start()
            .await;
        let (command, datastores) = (bed.command(), ["blue", "red"].map(|name| bed.datastore(name).clone()));
        let VolumeBed { cluster, vcenter, .. } = bed;
        vcenter.set_task_duration(Duration::from_millis(50)).await;

        let env = Self {
            driver: RwLock::new(Driver::start(&command).await.into()),
            cluster: cluster.into(),
            machines: RwLock::default(),
            datastores: datastores.into(),
            vcenter,
            command,
            orphaned: Cell::default(),
            log: RunLog::start(),
            serial: Cell::new(0),
        };
        machines::populate(&env).await;
        env
    }

    /// A number that no other call gives.
    pub fn serial(&self) -> usize {
        self.serial.replace(self.serial.get() + 1)
    }

    pub async fn metrics(&self) -> Metrics {
        self.driver.read().await.process.metrics().await
    }
}

pub async fn wait_until<T: Debug>(
    what: &str,
    probe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    eventually_within(WAIT_LIMIT, what, probe, accept).await
}
