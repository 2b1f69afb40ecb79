//! A workload has one volume at a time, and takes it through life. Every answer of the driver is held
//! against what vCenter really has.

use std::cell::Cell;

use testbed::csi::proto::{
    CapacityRange, ContentSource, ControllerExpandVolumeRequest, CreateVolumeRequest, content_source,
};
use testbed::*;
use tonic::Status;

use super::environment::{Environment, POLICY};
use super::invariants;
use super::machines::Machine;
use super::random::Random;
use super::run_log::RunLog;
use super::sidecars::{Sidecar, is_final};
use crate::support::*;

/// What the driver's answers so far promise.
#[derive(Debug)]
pub struct Volume {
    pub name: String,
    pub handle: String,
    pub uuid: String,
    pub bytes: u64,
    pub attachment: Option<Attachment>,
}

#[derive(Debug)]
pub struct Attachment {
    pub vm: Vm,
    /// The name of its VolumeAttachment.
    record: String,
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

pub fn undone(log: &RunLog) -> Vec<String> {
    log.lacking("volume", &[WITHOUT_VOLUME, WHILE_DETACHED, WHILE_ATTACHED].concat())
}

pub struct Workload<'a> {
    pub volume: Option<Volume>,
    env: &'a Environment,
    sidecar: Sidecar<'a>,
    random: Random,
}

impl<'a> Workload<'a> {
    pub fn new(env: &'a Environment, mut random: Random) -> Self {
        Self { volume: None, env, sidecar: Sidecar { env, random: random.split() }, random }
    }

    pub async fn churn(&mut self, is_storm_on: &Cell<bool>) {
        while is_storm_on.get() {
            let possible = match &self.volume {
                None => WITHOUT_VOLUME,
                Some(Volume { attachment: None, .. }) => WHILE_DETACHED,
                Some(_) => WHILE_ATTACHED,
            };
            // Left to chance, the rarest step would keep the first storm waiting.
            let is_new = |step: &Step| !self.env.log.lacking("volume", &[step]).is_empty();
            let step = self.random.one_of(possible);
            let new = self.random.pick(possible.iter().copied().filter(is_new));
            self.take(new.unwrap_or(step)).await;
        }
    }

    pub async fn clean_up(&mut self) {
        while let Some(volume) = &self.volume {
            self.take(if volume.attachment.is_some() { Step::Detach } else { Step::Delete }).await;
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
                return self.env.log.record("volume", "Delete", volume.name);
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
        let place = volume.attachment.as_ref().map_or("no VM", |attachment| &attachment.vm.name);
        self.env.log.record("volume", format!("{step:?}"), format!("{}, on {place}", volume.name));
        invariants::check_volume(self.env, &volume).await;
        self.volume = Some(volume);
    }

    async fn create(&mut self, parameters: &[(&str, &str)], original: Option<&Volume>) -> Volume {
        let (env, name) = (self.env, format!("pvc-{}", self.env.serial()));
        let source = |original: &Volume| ContentSource {
            r#type: Some(content_source::Type::Volume(content_source::Id { id: original.handle.clone() })),
        };
        let request =
            CreateVolumeRequest { volume_content_source: original.map(source), ..claim(&name, parameters) };
        let check_refusal = async |status: &Status| {
            if is_final(status) {
                let disks = disks_for(&env.vcenter, &name).await;
                assert!(
                    disks.is_empty(),
                    "a disk is lost: {disks:?} exists, yet the answer is final: {status:?}"
                );
            }
            false
        };
        let call = async |driver: &Driver| driver.create(request.clone()).await;
        let created =
            self.sidecar.retry_unless(&format!("create {name}"), call, check_refusal).await.unwrap();

        let (handle, mut files) = (created.volume_id, env.vcenter.disk_files().await.into_iter());
        let file =
            files.find(|file| file.path == handle).unwrap_or_else(|| panic!("{handle} was never made"));
        env.cluster.read().await.create_csi_pv(&name, DRIVER, &handle).await;
        Volume {
            name,
            handle,
            uuid: file.uuid,
            bytes: created.capacity_bytes.cast_unsigned(),
            attachment: None,
        }
    }

    async fn delete(&mut self, Volume { name, handle, .. }: &Volume) {
        self.sidecar.retry(&format!("delete {name}"), async |driver| driver.delete(handle).await).await;
        let left = disks_for(&self.env.vcenter, name).await;
        assert!(left.is_empty(), "{name} was answered as deleted, but {left:?} is left");
        self.env.cluster.read().await.delete_pv(name).await;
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
        self.sidecar.retry(&format!("grow {}", volume.name), call).await;
    }

    async fn attach(&mut self, volume: &mut Volume) {
        let (env, attachment) = (self.env, self.begin_attachment(volume).await);
        let Attachment { vm, record, .. } = &attachment;
        let is_gone = async |_: &Status| !env.machines.read().await.contains_key(&vm.name);
        let call = async |driver: &Driver| driver.attach(&volume.handle, vm).await;
        let what = format!("attach {} to {}", volume.name, vm.name);
        let Some(uuid) = self.sidecar.retry_unless(&what, call, is_gone).await else {
            return self.end_attachment(volume, attachment).await;
        };
        assert_eq!(uuid, volume.uuid, "the guest would look for another disk than {}", volume.name);
        let cluster = env.cluster.read().await;
        cluster.delete_attachment(record).await;
        cluster.create_attachment(attachment_of(volume, vm).metadata("diskUUID", &uuid)).await;
        volume.attachment = Some(attachment);
    }

    /// The pod is deleted after one try, whatever came of that.
    async fn abandon_attach(&mut self, volume: &Volume) {
        let attachment = self.begin_attachment(volume).await;
        let call = async |driver: &Driver| driver.attach(&volume.handle, &attachment.vm).await;
        let what = format!("attach {} to {} once", volume.name, attachment.vm.name);
        self.sidecar.retry_unless(&what, call, async |_| true).await;
        self.end_attachment(volume, attachment).await;
    }

    async fn detach(&mut self, volume: &mut Volume) {
        let attachment = volume.attachment.take().expect("it is attached");
        self.end_attachment(volume, attachment).await;
    }

    /// vCenter will not show the VM's disks, so there is no telling whether this one is among them.
    async fn detach_unseen(&mut self, volume: &mut Volume) {
        let (vcenter, vm) = (&self.env.vcenter, &volume.attachment.as_ref().expect("it is attached").vm);
        let id = format!(">{}<", vm.reference.id);
        let reads = Rule::when(move |it| it.body.contains(&id) && it.body.contains("config.hardware.device"));
        let rule = vcenter.add_rule(if self.random.chance(50) { reads.unavailable() } else { reads.reset() });
        let call = async |driver: &Driver| driver.detach(&volume.handle, vm).await;
        let what = format!("detach {} from {} unseen", volume.name, vm.name);
        if self.sidecar.retry_unless(&what, call, async |_| true).await.is_some() {
            invariants::check_detached(self.env, volume, vm).await;
        }
        vcenter.remove_rule(rule);
        self.detach(volume).await;
    }

    /// A VM that is off locks no disk, so only the driver stands in the way. Returns whether it could be tried.
    async fn attach_elsewhere_too(&mut self, volume: &Volume) -> bool {
        let (env, home) = (self.env, &volume.attachment.as_ref().expect("it is attached").vm);
        {
            let (cluster, mut machines) = (env.cluster.read().await, env.machines.write().await);
            let Some(machine) = machines.get_mut(&home.name).filter(|it| !it.is_reserved) else {
                return false;
            };
            machine.is_reserved = true;
            machine.power_off(&cluster, &env.vcenter).await;
        }
        let rival = self.begin_attachment(volume).await;
        let call = async |driver: &Driver| driver.attach(&volume.handle, &rival.vm).await;
        let what = format!("attach {} to {} as well as {}", volume.name, rival.vm.name, home.name);
        let answer = self.sidecar.retry_unless(&what, call, async |status| is_final(status)).await;
        assert!(answer.is_none(), "attached twice: the driver agreed to {what}");
        self.end_attachment(volume, rival).await;
        self.change_machine(home, |machine| machine.is_reserved = false).await;
        true
    }

    /// Returns whether it could be done.
    async fn storage_vmotion(&mut self, volume: &mut Volume) -> bool {
        let (vcenter, attachment) = (&self.env.vcenter, volume.attachment.as_mut().expect("it is attached"));
        let machines = self.env.machines.read().await;
        let (Some(_), Ok(datastores)) = (machines.get(&attachment.vm.name), self.env.datastores.try_read())
        else {
            return false;
        };
        let from = &disks_for(vcenter, &volume.name).await[0];
        let file = format!("moved-{}/{}", self.env.serial(), from.rsplit('/').next().unwrap());
        vcenter.storage_vmotion(&attachment.vm, from, &datastores[self.random.below(2)].path(&file)).await;
        true
    }

    /// Chooses an initialised Node that the volume is not on, and writes the VolumeAttachment.
    async fn begin_attachment(&mut self, volume: &Volume) -> Attachment {
        let env = self.env;
        let home = volume.attachment.as_ref().map(|attachment| &attachment.vm.name);
        loop {
            let cluster = env.cluster.read().await;
            let nodes = cluster.nodes().await.into_iter().filter(|node| node.is_initialized());
            let names = nodes.filter_map(|node| node.metadata.name).filter(|name| Some(name) != home);
            let mut machines = env.machines.write().await;
            if let Some(machine) = self.random.pick(names).and_then(|name| machines.get_mut(&name)) {
                machine.volumes += 1;
                let vm = machine.vm.clone();
                let record = cluster.create_attachment(attachment_of(volume, &vm).pending()).await;
                return Attachment { vm, record };
            }
        }
    }

    async fn end_attachment(&mut self, volume: &Volume, Attachment { vm, record }: Attachment) {
        let what = format!("detach {} from {}", volume.name, vm.name);
        self.sidecar.retry(&what, async |driver| driver.detach(&volume.handle, &vm).await).await;
        invariants::check_detached(self.env, volume, &vm).await;
        self.env.cluster.read().await.delete_attachment(&record).await;
        self.change_machine(&vm, |machine| machine.volumes -= 1).await;
    }

    async fn change_machine(&self, vm: &Vm, change: impl FnOnce(&mut Machine)) {
        self.env.machines.write().await.get_mut(&vm.name).map(change);
    }
}

fn attachment_of(volume: &Volume, vm: &Vm) -> TestAttachment {
    TestAttachment::new(DRIVER, &volume.name, &vm.name).node_id(&vm.uuid)
}
