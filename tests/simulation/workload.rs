//! One user of volumes, with the objects that Kubernetes would keep for it. It checks each answer as it comes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::api_server::Key;
use super::faults::{Fault, is_stormy, strikes};
use super::journal::{self, note};
use super::random::{self, chance, one_of, pause, pick};
use super::sidecars::{call, is_final, repeat};
use super::vsphere::{POLICY, Vm};
use super::world::{Volume, World};
use super::{invariants, machines};
use crate::csi::DEFAULT_DRIVER_NAME;
use crate::csi::in_process::volume_capability::{AccessMode, AccessType, Mode};
use crate::csi::in_process::*;

const GIB: u64 = 1 << 30;

pub struct Workload {
    world: &'static World,
    /// The name of its PersistentVolume.
    volume: Option<String>,
    attached_to: Option<Vm>,
}

fn capability() -> VolumeCapability {
    let access_mode = Some(AccessMode { mode: Mode::SingleNodeWriter.into() });
    VolumeCapability { access_mode, access_type: Some(AccessType::Block(Empty {})) }
}

fn at_least(bytes: u64) -> Option<CapacityRange> {
    Some(CapacityRange { required_bytes: bytes as i64, limit_bytes: 0 })
}

fn attachment_key(volume: &str, node: &Vm) -> Key {
    Key::of("volumeattachments", &format!("{volume}-{}", node.name))
}

impl Workload {
    pub fn new(world: &'static World) -> Self {
        Self { world, volume: None, attached_to: None }
    }

    /// Returns once the storm is over and its last call has been answered.
    pub async fn work(&mut self) {
        while is_stormy() {
            self.step().await;
            pause(10..=2000).await;
        }
    }

    pub async fn remove_volume(&mut self) {
        let Some(name) = self.volume.take() else { return };
        if let Some(node) = self.attached_to.take() {
            self.detach(&name, &node).await;
        }
        self.delete(&name).await;
    }

    async fn step(&mut self) {
        let Some(name) = self.volume.clone() else {
            self.volume = self.create(None).await;
            return;
        };
        if strikes(Fault::DeleteOfBoundVolume, 1) {
            return self.delete_while_bound(&name).await;
        }
        let other_nodes = machines::initialised(self.world).into_iter();
        let other_node =
            pick(other_nodes.filter(|it| self.attached_to.as_ref().is_none_or(|own| own.name != it.name)));
        match (self.attached_to.clone(), other_node, fastrand::u32(..10)) {
            (Some(_), Some(second), _) if strikes(Fault::SecondAttachment, 2) => {
                journal::met(Fault::SecondAttachment);
                self.attach(&name, &second, 100).await;
                self.detach(&name, &second).await;
            }
            (_, _, 0) => self.grow(&name).await,
            (Some(_), _, 1) => _ = call(self.world, &ListVolumesRequest::default()).await,
            (Some(node), ..) => {
                self.detach(&name, &node).await;
                self.attached_to = None;
            }
            (None, _, 1 | 2) => self.remove_volume().await,
            (None, _, 3) if !self.world.shape.makes_cns_volumes => {
                if let Some(clone) = self.create(Some(&name)).await {
                    self.volume = Some(clone);
                    self.delete(&name).await;
                }
            }
            (None, Some(node), _) => match self.attach(&name, &node, 25).await {
                true => {
                    self.edit(&name, |volume| volume.attached_to = Some(node.name.clone()));
                    self.attached_to = Some(node);
                }
                false => self.detach(&name, &node).await,
            },
            (None, None, _) => {}
        }
    }

    fn get(&self, name: &str) -> Volume {
        self.world.volumes.borrow()[name].clone()
    }

    /// Records what Kubernetes now believes, which must be true.
    fn edit<T>(&self, name: &str, edit: impl FnOnce(&mut Volume) -> T) {
        edit(self.world.volumes.borrow_mut().get_mut(name).unwrap());
        invariants::check_volumes(self.world);
    }

    /// `None` if the claim was deleted after a refusal.
    async fn create(&self, source: Option<&str>) -> Option<String> {
        let (world, name, source) =
            (self.world, format!("pvc-{}", random::uuid()), source.map(|it| self.get(it)));
        let bytes = source.as_ref().map_or(GIB, |source| source.bytes) + one_of(&[0, GIB]);
        let parameter =
            one_of(&[None, None, Some(("datastore", "ds1")), Some(("storagepolicyname", POLICY))]);
        let copy_of =
            |it: &Volume| content_source::Type::Volume(content_source::Id { id: it.handle.clone() });
        let request = CreateVolumeRequest {
            name: name.clone(),
            capacity_range: at_least(bytes),
            volume_capabilities: vec![capability()],
            parameters: BTreeMap::from_iter(parameter.map(|(key, value)| (key.into(), value.into()))),
            volume_content_source: source.as_ref().map(|it| ContentSource { r#type: Some(copy_of(it)) }),
            ..Default::default()
        };
        let gives_up = |status: &tonic::Status| {
            if is_final(status) {
                invariants::check_refusal(world, &name, status);
            }
            is_final(status) && is_stormy() && chance(30)
        };
        let created = repeat(world, &request, gives_up).await?.volume.unwrap();
        let (handle, answered) = (created.volume_id, created.capacity_bytes as u64);
        assert!(
            answered >= bytes,
            "a false OK: {name} was made with {answered} bytes, and {bytes} were asked for"
        );
        let disk = invariants::created_disk(world, &name, &handle, source.map(|source| source.disk));
        journal::count("clones", request.volume_content_source.is_some().into());
        let pv = json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "spec": {
                "claimRef": {"namespace": "default", "name": name},
                "csi": {"driver": DEFAULT_DRIVER_NAME, "volumeHandle": handle, "volumeAttributes": created.volume_context},
            },
            "status": {"phase": "Bound"},
        });
        world.api.borrow_mut().create(Key::of("persistentvolumes", &name), pv);
        note!("{name} is disk {disk}");
        let wanted_on = BTreeSet::new();
        let volume =
            Volume { handle, disk, bytes: answered, is_released: false, wanted_on, attached_to: None };
        world.volumes.borrow_mut().insert(name.clone(), volume);
        invariants::check_volumes(world);
        Some(name)
    }

    /// After each failure in a storm, the pod is deleted with a chance of `impatience` percent.
    async fn attach(&self, name: &str, node: &Vm, impatience: u32) -> bool {
        let (world, key) = (self.world, attachment_key(name, node));
        let attachment = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "VolumeAttachment",
            "metadata": {"annotations": {"csi.alpha.kubernetes.io/node-id": node.uuid}},
            "spec": {"attacher": DEFAULT_DRIVER_NAME, "nodeName": node.name, "source": {"persistentVolumeName": name}},
            "status": {"attached": false},
        });
        world.api.borrow_mut().create(key.clone(), attachment);
        self.edit(name, |volume| volume.wanted_on.insert(node.name.clone()));
        let pv = world.api.borrow().get(&Key::of("persistentvolumes", name)).unwrap().clone();
        let request = ControllerPublishVolumeRequest {
            volume_id: self.get(name).handle,
            node_id: node.uuid.clone(),
            volume_capability: Some(capability()),
            volume_context: serde_json::from_value(pv["spec"]["csi"]["volumeAttributes"].clone()).unwrap(),
            readonly: false,
        };
        let is_gone = || !world.vsphere.borrow().machines().any(|vm| vm.name == node.name);
        let gives_up = |_: &_| is_gone() || ((is_stormy() || impatience == 100) && chance(impatience));
        let Some(response) = repeat(world, &request, gives_up).await else { return false };
        invariants::check_attached(world, name, &node.name, &response.publish_context["diskUUID"]);
        let status = json!({"status": {"attached": true, "attachmentMetadata": response.publish_context}});
        world.api.borrow_mut().patch(&key, &status);
        true
    }

    async fn detach(&self, name: &str, node: &Vm) {
        let key = attachment_key(name, node);
        let deletion = json!({"metadata": {"deletionTimestamp": format!("{:.0}", jiff::Timestamp::now())}});
        self.world.api.borrow_mut().patch(&key, &deletion);
        self.edit(name, |volume| volume.attached_to.take_if(|it| *it == node.name));
        let request =
            ControllerUnpublishVolumeRequest { volume_id: self.get(name).handle, node_id: node.uuid.clone() };
        repeat(self.world, &request, |_| false).await;
        self.edit(name, |volume| volume.wanted_on.remove(&node.name));
        self.world.api.borrow_mut().delete(&key);
    }

    async fn grow(&self, name: &str) {
        let Volume { handle: volume_id, bytes, .. } = self.get(name);
        let request = ControllerExpandVolumeRequest { volume_id, capacity_range: at_least(bytes + GIB) };
        let answered = repeat(self.world, &request, |_| false).await.unwrap().capacity_bytes as u64;
        self.edit(name, |volume| volume.bytes = answered.max(bytes + GIB));
    }

    async fn delete(&self, name: &str) {
        let key = Key::of("persistentvolumes", name);
        self.world.api.borrow_mut().patch(&key, &json!({"status": {"phase": "Released"}}));
        self.edit(name, |volume| volume.is_released = true);
        repeat(self.world, &DeleteVolumeRequest { volume_id: self.get(name).handle }, |_| false).await;
        invariants::check_deleted(self.world, name);
        self.world.volumes.borrow_mut().remove(name);
        self.world.api.borrow_mut().delete(&key);
    }

    /// As when a second PersistentVolume names the same disk, and is deleted.
    async fn delete_while_bound(&self, name: &str) {
        journal::met(Fault::DeleteOfBoundVolume);
        if call(self.world, &DeleteVolumeRequest { volume_id: self.get(name).handle }).await.is_ok() {
            invariants::check_deleted(self.world, name);
        }
    }
}
