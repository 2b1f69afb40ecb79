//! A workload has one volume at a time, and takes it through life. Every answer of the driver is held
//! against what vCenter really has.

use std::cell::Cell;

use testbed::csi::proto::{
    CapacityRange, ContentSource, ControllerExpandVolumeRequest, CreateVolumeRequest, content_source,
};
use testbed::*;
use tonic::Status;

use super::environment::{POLICY, World};
use super::invariants;
use super::machines::Machine;
use super::random::Dice;
use super::run_log::Tally;
use super::sidecars::{Sidecar, is_final};
use crate::support::*;

/// What the driver's answers so far promise.
#[derive(Debug)]
pub struct Volume {
    pub name: String,
    pub handle: String,
    pub uuid: String,
    pub bytes: u64,
    pub seat: Option<Seat>,
}

#[derive(Debug)]
pub struct Seat {
    pub vm: Vm,
    attachment: String,
    has_moved: bool,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Create,
    CreateWithPolicy,
    ReplaceByClone,
    Delete,
    Grow,
    Attach,
    AbandonAttach,
    Detach,
    DetachUnseen,
    AttachElsewhereToo,
    StorageVmotion,
}

const WITHOUT_VOLUME: &[Step] = &[Step::Create, Step::CreateWithPolicy];
const WHILE_DETACHED: &[Step] = &[
    Step::Attach,
    Step::Attach,
    Step::AbandonAttach,
    Step::Delete,
    Step::Delete,
    Step::ReplaceByClone,
    Step::Grow,
];
const WHILE_ATTACHED: &[Step] = &[
    Step::Detach,
    Step::DetachUnseen,
    Step::AttachElsewhereToo,
    Step::AttachElsewhereToo,
    Step::StorageVmotion,
    Step::Grow,
];

pub fn undone(tally: &Tally) -> Vec<String> {
    tally.lacking("volume", &[WITHOUT_VOLUME, WHILE_DETACHED, WHILE_ATTACHED].concat())
}

pub struct Workload<'a> {
    pub volume: Option<Volume>,
    world: &'a World,
    sidecar: Sidecar<'a>,
    dice: Dice,
}

impl<'a> Workload<'a> {
    pub fn new(world: &'a World, mut dice: Dice) -> Self {
        Self { volume: None, world, sidecar: Sidecar { world, dice: dice.split() }, dice }
    }

    pub async fn churn(&mut self, is_raging: &Cell<bool>) {
        while is_raging.get() {
            let possible = match &self.volume {
                None => WITHOUT_VOLUME,
                Some(Volume { seat: None, .. }) => WHILE_DETACHED,
                Some(_) => WHILE_ATTACHED,
            };
            // Left to chance, the rarest step would keep the first storm waiting.
            let is_new = |step: &Step| !self.world.tally.lacking("volume", &[step]).is_empty();
            let step = self.dice.one_of(possible);
            let new = self.dice.pick(possible.iter().copied().filter(is_new));
            self.take(new.unwrap_or(step)).await;
        }
    }

    pub async fn wind_up(&mut self) {
        while let Some(volume) = &self.volume {
            self.take(if volume.seat.is_some() { Step::Detach } else { Step::Delete }).await;
        }
    }

    async fn take(&mut self, step: Step) {
        let mut volume = match (step, self.volume.take()) {
            (_, Some(volume)) => volume,
            (Step::CreateWithPolicy, None) => self.create(&[("storagepolicyname", POLICY)], None).await,
            (_, None) => self.create(&[], None).await,
        };
        match step {
            Step::Create | Step::CreateWithPolicy => {}
            Step::ReplaceByClone => {
                let copy = self.create(&[], Some(&volume)).await;
                self.delete(&std::mem::replace(&mut volume, copy)).await;
            }
            Step::Delete => {
                self.delete(&volume).await;
                return self.world.tally.record("volume", "Delete", volume.name);
            }
            Step::Grow => self.grow(&mut volume).await,
            Step::Attach => self.attach(&mut volume).await,
            Step::AbandonAttach => self.abandon_attach(&volume).await,
            Step::Detach => self.detach(&mut volume).await,
            Step::DetachUnseen => self.detach_unseen(&mut volume).await,
            Step::AttachElsewhereToo if self.attach_elsewhere_too(&volume).await => {}
            Step::StorageVmotion if self.storage_vmotion(&mut volume).await => {}
            // Another part of the run is in the way, and to try again at once would spin.
            Step::AttachElsewhereToo | Step::StorageVmotion => {
                self.volume = Some(volume);
                return Box::pin(self.take(Step::Detach)).await;
            }
        }
        let place = volume.seat.as_ref().map_or("no VM", |seat| &seat.vm.name);
        self.world.tally.record("volume", format!("{step:?}"), format!("{}, on {place}", volume.name));
        invariants::check_volume(self.world, &volume).await;
        self.volume = Some(volume);
    }

    async fn create(&mut self, parameters: &[(&str, &str)], original: Option<&Volume>) -> Volume {
        let (world, name) = (self.world, format!("pvc-{}", self.world.serial()));
        let source = |original: &Volume| ContentSource {
            r#type: Some(content_source::Type::Volume(content_source::Id { id: original.handle.clone() })),
        };
        let request =
            CreateVolumeRequest { volume_content_source: original.map(source), ..claim(&name, parameters) };
        let check_refusal = async |status: &Status| {
            if is_final(status) {
                let disks = disks_for(&world.vcenter, &name).await;
                assert!(
                    disks.is_empty(),
                    "a disk is lost: {disks:?} exists, yet the answer is final: {status:?}"
                );
            }
            false
        };
        world.creations.borrow_mut().insert(name.clone(), false);
        let call = async |driver: &Driver| driver.create(request.clone()).await;
        let created =
            self.sidecar.insist_unless(&format!("create {name}"), call, check_refusal).await.unwrap();
        world.creations.borrow_mut().remove(&name);

        let (handle, mut files) = (created.volume_id, world.vcenter.disk_files().await.into_iter());
        let file =
            files.find(|file| file.path == handle).unwrap_or_else(|| panic!("{handle} was never made"));
        world.cluster.read().await.create_csi_pv(&name, DRIVER, &handle).await;
        Volume { name, handle, uuid: file.uuid, bytes: created.capacity_bytes.cast_unsigned(), seat: None }
    }

    async fn delete(&mut self, Volume { name, handle, .. }: &Volume) {
        self.sidecar.insist(&format!("delete {name}"), async |driver| driver.delete(handle).await).await;
        let left = disks_for(&self.world.vcenter, name).await;
        assert!(left.is_empty(), "{name} was answered as deleted, but {left:?} is left");
        self.world.cluster.read().await.delete_pv(name).await;
    }

    async fn grow(&mut self, volume: &mut Volume) {
        volume.bytes += MIB;
        let request = ControllerExpandVolumeRequest {
            volume_id: volume.handle.clone(),
            capacity_range: Some(CapacityRange {
                required_bytes: volume.bytes.cast_signed(),
                limit_bytes: 0,
            }),
        };
        let call = async |driver: &Driver| driver.client().controller_expand_volume(request.clone()).await;
        self.sidecar.insist(&format!("grow {}", volume.name), call).await;
    }

    async fn attach(&mut self, volume: &mut Volume) {
        let (world, seat) = (self.world, self.book_seat(volume).await);
        let Seat { vm, attachment, .. } = &seat;
        let is_gone = async |_: &Status| !world.machines.read().await.contains_key(&vm.name);
        let call = async |driver: &Driver| driver.attach(&volume.handle, vm).await;
        let what = format!("attach {} to {}", volume.name, vm.name);
        let Some(uuid) = self.sidecar.insist_unless(&what, call, is_gone).await else {
            return self.leave_seat(volume, seat).await;
        };
        assert_eq!(uuid, volume.uuid, "the guest would look for another disk than {}", volume.name);
        let cluster = world.cluster.read().await;
        cluster.delete_attachment(attachment).await;
        cluster.create_attachment(attachment_of(volume, vm).metadata("diskUUID", &uuid)).await;
        volume.seat = Some(seat);
    }

    /// The pod is deleted after one try, whatever came of that.
    async fn abandon_attach(&mut self, volume: &Volume) {
        let seat = self.book_seat(volume).await;
        let call = async |driver: &Driver| driver.attach(&volume.handle, &seat.vm).await;
        let what = format!("attach {} to {} once", volume.name, seat.vm.name);
        self.sidecar.insist_unless(&what, call, async |_| true).await;
        self.leave_seat(volume, seat).await;
    }

    async fn detach(&mut self, volume: &mut Volume) {
        let seat = volume.seat.take().expect("it is attached");
        self.leave_seat(volume, seat).await;
    }

    /// vCenter will not show the VM's disks, so there is no telling whether this one is among them.
    async fn detach_unseen(&mut self, volume: &mut Volume) {
        let (vcenter, vm) = (&self.world.vcenter, &volume.seat.as_ref().expect("it is attached").vm);
        let id = format!(">{}<", vm.reference.id);
        let reads = Rule::when(move |it| it.body.contains(&id) && it.body.contains("config.hardware.device"));
        let rule = vcenter.add_rule(if self.dice.chance(50) { reads.unavailable() } else { reads.reset() });
        let call = async |driver: &Driver| driver.detach(&volume.handle, vm).await;
        let what = format!("detach {} from {} unseen", volume.name, vm.name);
        if self.sidecar.insist_unless(&what, call, async |_| true).await.is_some() {
            invariants::check_detached(self.world, volume, vm).await;
        }
        vcenter.remove_rule(rule);
        self.detach(volume).await;
    }

    /// A VM that is off locks no disk, so only the driver stands in the way. Returns whether it could be tried.
    async fn attach_elsewhere_too(&mut self, volume: &Volume) -> bool {
        let (world, home) = (self.world, &volume.seat.as_ref().expect("it is attached").vm);
        {
            let (cluster, mut machines) = (world.cluster.read().await, world.machines.write().await);
            let Some(machine) = machines.get_mut(&home.name).filter(|it| !it.is_reserved) else {
                return false;
            };
            machine.is_reserved = true;
            machine.power_off(&cluster, &world.vcenter).await;
        }
        let rival = self.book_seat(volume).await;
        let call = async |driver: &Driver| driver.attach(&volume.handle, &rival.vm).await;
        let what = format!("attach {} to {} as well as {}", volume.name, rival.vm.name, home.name);
        let answer = self.sidecar.insist_unless(&what, call, async |status| is_final(status)).await;
        assert!(answer.is_none(), "attached twice: the driver agreed to {what}");
        self.leave_seat(volume, rival).await;
        self.change_machine(home, |machine| machine.is_reserved = false).await;
        true
    }

    /// Returns whether it could be done.
    async fn storage_vmotion(&mut self, volume: &mut Volume) -> bool {
        let (vcenter, seat) = (&self.world.vcenter, volume.seat.as_mut().expect("it is attached"));
        let mut machines = self.world.machines.write().await;
        let (Some(machine), Ok(datastores)) =
            (machines.get_mut(&seat.vm.name), self.world.datastores.try_read())
        else {
            return false;
        };
        machine.moved_tenants += usize::from(!std::mem::replace(&mut seat.has_moved, true));
        let from = &disks_for(vcenter, &volume.name).await[0];
        let file = format!("moved-{}/{}", self.world.serial(), from.rsplit('/').next().unwrap());
        vcenter.storage_vmotion(&seat.vm, from, &datastores[self.dice.below(2)].path(&file)).await;
        true
    }

    /// Chooses an initialised Node that the volume is not on, and writes the VolumeAttachment.
    async fn book_seat(&mut self, volume: &Volume) -> Seat {
        let world = self.world;
        let home = volume.seat.as_ref().map(|seat| &seat.vm.name);
        loop {
            let cluster = world.cluster.read().await;
            let nodes = cluster.nodes().await.into_iter().filter(|node| node.is_initialized());
            let names = nodes.filter_map(|node| node.metadata.name).filter(|name| Some(name) != home);
            let mut machines = world.machines.write().await;
            if let Some(machine) = self.dice.pick(names).and_then(|name| machines.get_mut(&name)) {
                machine.tenants += 1;
                let vm = machine.vm.clone();
                let attachment = cluster.create_attachment(attachment_of(volume, &vm).pending()).await;
                return Seat { vm, attachment, has_moved: false };
            }
        }
    }

    async fn leave_seat(&mut self, volume: &Volume, Seat { vm, attachment, has_moved }: Seat) {
        let what = format!("detach {} from {}", volume.name, vm.name);
        self.sidecar.insist(&what, async |driver| driver.detach(&volume.handle, &vm).await).await;
        invariants::check_detached(self.world, volume, &vm).await;
        self.world.cluster.read().await.delete_attachment(&attachment).await;
        self.change_machine(&vm, |machine| {
            machine.tenants -= 1;
            machine.moved_tenants -= usize::from(has_moved);
        })
        .await;
    }

    async fn change_machine(&self, vm: &Vm, change: impl FnOnce(&mut Machine)) {
        self.world.machines.write().await.get_mut(&vm.name).map(change);
    }
}

fn attachment_of(volume: &Volume, vm: &Vm) -> TestAttachment {
    TestAttachment::new(DRIVER, &volume.name, &vm.name).node_id(&vm.uuid)
}
