//! A VM with its Node, as the run has made it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Deref;
use std::rc::Rc;

use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};
use testbed::*;

use super::chart::ZONE_KEY;
use super::zone::Zone;
use crate::support::*;

pub struct Machine {
    pub name: String,
    /// Its index among the zones.
    pub zone: usize,
    pub vm: RefCell<Vm>,
    pub address: RefCell<String>,
    pub host: Cell<&'static str>,
    pub health: Cell<Health>,
    pub is_host_lost: Cell<bool>,
    /// The handles of the volumes that its pods have, or wait for.
    pub volumes_in_use: RefCell<BTreeSet<String>>,
    is_reserved: Cell<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Ready,
    /// The VM runs, and its kubelet does not.
    Silent,
    Off,
}

impl Machine {
    pub fn new(vm: Vm, zone: usize, host: &'static str, address: &str) -> Self {
        Self {
            name: vm.name.clone(),
            zone,
            vm: vm.into(),
            address: address.to_owned().into(),
            host: host.into(),
            health: Health::Ready.into(),
            is_host_lost: false.into(),
            volumes_in_use: RefCell::default(),
            is_reserved: false.into(),
        }
    }

    pub fn vm(&self) -> Vm {
        self.vm.borrow().clone()
    }

    /// What its kubelet reports, or Kubernetes concludes from its silence.
    pub fn status(&self) -> Value {
        let is_ready = self.health.get() == Health::Ready && !self.is_host_lost.get();
        let condition = json!({"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }});
        let unique_name = |handle| format!("kubernetes.io/csi/{DRIVER}^{handle}");
        let in_use = Vec::from_iter(self.volumes_in_use.borrow().iter().map(unique_name));
        json!({"conditions": [condition], "volumesInUse": in_use})
    }

    pub fn is_bound(&self, node: &Node, zone: &Zone) -> bool {
        node.is_initialized() && node.annotation(VM_ANNOTATION) == Some(&binding(&zone.vcenter, &self.vm()))
    }

    /// Whether the Node says all that it should.
    pub fn is_shown_by(&self, node: &Node, zone: &Zone) -> bool {
        let is_tainted = node.has_taint(SHUTDOWN_TAINT);
        let has_address = node.addresses("InternalIP") == [&*self.address.borrow()];
        self.is_bound(node, zone)
            && node.label(ZONE_KEY) == Some(zone.name)
            && node.label("vsphere-provider/host") == Some(self.host.get())
            && match self.health.get() {
                Health::Ready => has_address && !is_tainted,
                Health::Silent => has_address,
                Health::Off => is_tainted,
            }
    }

    pub fn reserve(self: Rc<Self>) -> Option<Reserved> {
        (!self.is_reserved.replace(true)).then(|| Reserved(self))
    }
}

impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, vm, address, host, health, .. } = self;
        let id = &vm.borrow().reference.id;
        write!(f, "{name} ({id} on {}, {}, {:?})", host.get(), address.borrow(), health.get())
    }
}

/// While one part of the run has this, no other changes the machine or gives it a volume.
#[derive(Debug)]
pub struct Reserved(Rc<Machine>);

impl Deref for Reserved {
    type Target = Rc<Machine>;

    fn deref(&self) -> &Rc<Machine> {
        &self.0
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.0.is_reserved.set(false);
    }
}
