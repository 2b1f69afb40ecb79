//! Everything that one run simulates. A run has a process to itself, so its world lives for ever.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tokio::task::LocalSet;

use super::api_server::ApiServer;
use super::journal::Server;
use super::replicas::Process;
use super::vsphere::VSphere;

/// Any this many seeds in a row have every [`Shape`].
pub const SHAPES: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// They share their datastores.
    pub vcenters: usize,
    pub makes_cns_volumes: bool,
}

impl Shape {
    pub fn of(seed: u64) -> Self {
        Self { vcenters: if seed % SHAPES == 1 { 2 } else { 1 }, makes_cns_volumes: seed % SHAPES == 2 }
    }
}

/// What Kubernetes has been told of a volume.
#[derive(Clone, Debug)]
pub struct Volume {
    pub handle: String,
    /// The number of its disk in [`VSphere`].
    pub disk: u32,
    pub bytes: u64,
    /// Its claim is gone, so it may be deleted.
    pub is_released: bool,
    /// The Nodes that have a VolumeAttachment for it.
    pub wanted_on: BTreeSet<String>,
    /// The Node whose attach was answered with OK, until its detach is asked for.
    pub attached_to: Option<String>,
}

pub struct World {
    pub shape: Shape,
    /// The simulation's own tasks. Those of each replica are in a set of their own.
    pub tasks: LocalSet,
    pub vsphere: RefCell<VSphere>,
    pub api: RefCell<ApiServer>,
    /// Every process that has been started, dead or alive.
    pub processes: RefCell<Vec<Rc<Process>>>,
    pub servers_down: RefCell<BTreeSet<Server>>,
    /// Those that have a PersistentVolume, by its name.
    pub volumes: RefCell<BTreeMap<String, Volume>>,
}

impl World {
    pub fn new(shape: Shape) -> &'static Self {
        Box::leak(Box::new(Self {
            shape,
            tasks: LocalSet::new(),
            vsphere: VSphere::new().into(),
            api: RefCell::default(),
            processes: RefCell::default(),
            servers_down: RefCell::default(),
            volumes: RefCell::default(),
        }))
    }

    pub fn process(&self, number: u16) -> Rc<Process> {
        self.processes.borrow().iter().rfind(|process| process.number == number).unwrap().clone()
    }

    /// Those that are neither dead nor paused.
    pub fn running_processes(&self) -> Vec<Rc<Process>> {
        self.processes.borrow().iter().filter(|process| process.is_running()).cloned().collect()
    }
}
