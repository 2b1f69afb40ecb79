//! What the attach/detach controller and the kubelets do when pods come and go.

use serde_json::{Value, json};
use testbed::*;

use crate::soak::environment::Environment;
use crate::soak::kubernetes::ATTACHMENTS;
use crate::soak::machine::{Health, Machine, Reserved};
use crate::soak::promises::{Attachment, Kind, Volume};
use crate::soak::random::Random;
use crate::soak::wait::wait_for;
use crate::support::DRIVER;

/// Leaves the volume detached if the chosen machine is destroyed first.
pub async fn attach(env: &Environment, random: &mut Random, volume: &mut Volume) {
    let attachment = begin_anywhere(env, random, volume).await;
    let is_over = |it: &Value| is_attached(it) || env.machine(&attachment.node).is_none();
    let status = &env.kubernetes.wait_for(ATTACHMENTS, &attachment.name, is_over).await["status"];
    if status["attached"] != true {
        return end(env, volume, &attachment).await;
    }
    let (key, expected) = match volume.kind() {
        Kind::Path | Kind::Disk => ("diskUUID", Some(volume.uuid.clone())),
        Kind::Share => {
            let share = env.storage().await.cns.into_iter().find(|share| share.id == volume.handle);
            ("Nfsv4AccessPoint", share.and_then(|share| share.access_point))
        }
    };
    assert_eq!(
        status["attachmentMetadata"][key],
        json!(expected),
        "the guest would mount another than {volume:?}"
    );
    volume.attachment = Some(attachment);
}

/// The pod is deleted as soon as the attacher has taken its volume up, whatever comes of that.
pub async fn abandon_attach(env: &Environment, random: &mut Random, volume: &Volume) {
    let attachment = begin_anywhere(env, random, volume).await;
    let is_begun =
        |it: &Value| it["metadata"]["finalizers"].is_array() || env.machine(&attachment.node).is_none();
    env.kubernetes.wait_for(ATTACHMENTS, &attachment.name, is_begun).await;
    end(env, volume, &attachment).await;
}

pub async fn detach(env: &Environment, volume: &mut Volume) {
    let attachment = volume.attachment.take().expect("it is attached");
    env.promise(volume);
    end(env, volume, &attachment).await;
}

/// At first vCenter will not show the VM's disks, so there is no telling whether this one is among them.
pub async fn detach_unseen(env: &Environment, random: &mut Random, volume: &mut Volume) {
    let attachment = volume.attachment.take().expect("it is attached");
    env.promise(volume);
    if let Some(machine) = env.machine(&attachment.node) {
        let (vcenter, id) = (&env.zones[machine.zone].vcenter, format!(">{}<", machine.vm().reference.id));
        let reads = Rule::when(move |it| it.body.contains(&id) && it.body.contains("config.hardware.device"));
        let rule = vcenter.add_rule(if random.chance(50) { reads.unavailable() } else { reads.reset() });
        release(env, volume, &attachment).await;
        let is_answered = |it: &Value| it.is_null() || it["status"]["detachError"].is_object();
        env.kubernetes.wait_for(ATTACHMENTS, &attachment.name, is_answered).await;
        vcenter.remove_rule(rule);
    }
    end(env, volume, &attachment).await;
}

/// A share must be given to the second Node, and a disk refused. Returns whether it could be tried.
pub async fn attach_elsewhere_too(env: &Environment, random: &mut Random, volume: &Volume) -> bool {
    let node = &volume.attachment.as_ref().expect("it is attached").node;
    let Some(home) = env.machine(node).and_then(Machine::reserve) else { return false };
    let Some(rival) = reserve_for(env, random, volume).await else { return false };
    if volume.kind() == Kind::Share {
        let attachment = begin(env, volume, &rival).await;
        env.kubernetes.wait_for(ATTACHMENTS, &attachment.name, is_attached).await;
        end(env, volume, &attachment).await;
    } else {
        // A VM that is off locks no disk, so only the driver stands in the way.
        env.set_health(&home, Health::Off).await;
        attach_in_vain(env, volume, &rival, "FailedPrecondition").await;
    }
    true
}

/// The driver must refuse with this code, and never agree.
pub async fn attach_in_vain(env: &Environment, volume: &Volume, machine: &Reserved, code: &str) {
    let attachment = begin(env, volume, machine).await;
    let is_refused = |it: &Value| {
        assert!(!is_attached(it), "a false \"attached\": {} was given {volume:?}", machine.name);
        it["status"]["attachError"]["message"].as_str().is_some_and(|message| message.contains(code))
    };
    env.kubernetes.wait_for(ATTACHMENTS, &attachment.name, is_refused).await;
    end(env, volume, &attachment).await;
}

pub async fn reserve_for(env: &Environment, random: &mut Random, volume: &Volume) -> Option<Reserved> {
    env.reserve_machine(random, |machine| volume.kind() == Kind::Share || machine.zone == volume.zone).await
}

/// Does nothing if the machine is gone.
pub async fn set_in_use(env: &Environment, volume: &Volume, node: &str, is_in_use: bool) {
    let Some(machine) = env.machine(node) else { return };
    match is_in_use {
        true => machine.volumes_in_use.borrow_mut().insert(volume.handle.clone()),
        false => machine.volumes_in_use.borrow_mut().remove(&volume.handle),
    };
    env.post_status(&machine).await;
}

async fn begin_anywhere(env: &Environment, random: &mut Random, volume: &Volume) -> Attachment {
    let machine = wait_for("a Node for a pod", async || reserve_for(env, random, volume).await).await;
    begin(env, volume, &machine).await
}

async fn begin(env: &Environment, volume: &Volume, machine: &Reserved) -> Attachment {
    let (name, node) = (format!("{}-pod-{}", volume.claim, env.serial()), machine.name.clone());
    set_in_use(env, volume, &node, true).await;
    let spec = json!({"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": volume.pv}});
    env.kubernetes.create(ATTACHMENTS, json!({"metadata": {"name": name}, "spec": spec})).await;
    Attachment { name, node }
}

async fn release(env: &Environment, volume: &Volume, attachment: &Attachment) {
    set_in_use(env, volume, &attachment.node, false).await;
    env.kubernetes.delete(ATTACHMENTS, &attachment.name).await;
}

async fn end(env: &Environment, volume: &Volume, attachment: &Attachment) {
    let Attachment { name, node } = attachment;
    release(env, volume, attachment).await;
    env.kubernetes.wait_for(ATTACHMENTS, name, Value::is_null).await;
    let is_left = env.storage().await.holders(volume).contains(node) && env.machine(node).is_some();
    assert!(!is_left, "a false \"detached\": {volume:?} is still on {node}");
}

fn is_attached(attachment: &Value) -> bool {
    attachment["status"]["attached"] == true
}
