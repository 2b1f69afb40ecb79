//! Each rule of CNS and of the First Class Disks beneath it that vcsim's own CNS lacks.

mod attachments;
mod changes;
mod creation;
mod disks;
mod queries;
mod snapshots;
mod wire;

use std::ops::Deref;

use reqwest::Method;
use testbed::{CnsVolumeSpec, Datastore, MIB, ObjectRef, Reply, VCenterOptions, Vm};

use super::Site;
use super::soap::{Outcome, Session, object, reference};

const OWNER: &str = "<containerCluster><clusterType>KUBERNETES</clusterType><clusterId>cluster-1</clusterId>\
                     <vSphereUser>k8s</vSphereUser></containerCluster>";

/// A [`Site`] with a second session, which speaks the newest version of vsan that the vCenter lists.
struct Cns {
    site: Site,
    vsan: Session,
}

impl Deref for Cns {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Cns {
    async fn start() -> Self {
        Self::start_with(VCenterOptions::default()).await
    }

    async fn start_with(options: VCenterOptions) -> Self {
        let site = Site::start_with(options).await;
        let mut vsan = Session::open(&site.vcenter).await;
        let listing = vsan.client.request(Method::GET, "/sdk/vsanServiceVersions.xml").send().await.unwrap();
        let versions = Reply::new(200, "text/xml", listing.text().await.unwrap()).values("version");
        vsan.client.action = format!("urn:vsan/{}", versions[0]);
        Self { site, vsan }
    }

    async fn call_on(&self, receiver: &ObjectRef, method: &str, fields: &str) -> reqwest::Result<Outcome> {
        let call =
            format!(r#"<{method} xmlns="urn:vsan">{}{fields}</{method}>"#, reference("_this", receiver));
        let client = &self.vsan.client;
        client.post("/vsanHealth", &client.action, Reply::soap(&call).body).await.map(Outcome)
    }

    async fn try_call(&self, method: &str, fields: &str) -> reqwest::Result<Outcome> {
        self.call_on(&object("CnsVolumeManager", "cns-volume-manager"), method, fields).await
    }

    async fn call(&self, method: &str, fields: &str) -> Outcome {
        self.try_call(method, fields).await.unwrap()
    }

    async fn begin(&self, method: &str, fields: &str) -> ObjectRef {
        object("Task", &self.call(method, fields).await.value("returnval"))
    }

    /// The finished task's info, or the SOAP fault.
    async fn run(&self, method: &str, fields: &str) -> Outcome {
        let reply = self.call(method, fields).await;
        if reply.0.status != 200 {
            return reply;
        }
        self.vsan.finish(&object("Task", &reply.value("returnval"))).await
    }

    /// Arranges a volume of 1 GiB, and gives its ID.
    async fn volume(&self) -> String {
        self.vcenter.create_cns_volume(CnsVolumeSpec::block("pvc", &self.datastore)).await.id
    }

    async fn create(&self, spec: Creation<'_>) -> Outcome {
        self.run("CnsCreateVolume", &spec.xml()).await
    }

    async fn attach(&self, id: &str, vm: &Vm) -> Outcome {
        self.run("CnsAttachVolume", &on_vm("attachSpecs", id, vm)).await
    }

    async fn detach(&self, id: &str, vm: &Vm) -> Outcome {
        self.run("CnsDetachVolume", &on_vm("detachSpecs", id, vm)).await
    }

    async fn delete(&self, id: &str, with_disk: bool) -> Outcome {
        let fields = format!("{}<deleteDisk>{with_disk}</deleteDisk>", wrapped("volumeIds", id));
        self.run("CnsDeleteVolume", &fields).await
    }

    async fn extend(&self, id: &str, bytes: u64) -> Outcome {
        let size = format!("<capacityInMb>{}</capacityInMb>", bytes / MIB);
        self.run("CnsExtendVolume", &on_volume("extendSpecs", id, &size)).await
    }

    async fn snapshot(&self, id: &str) -> Outcome {
        self.run("CnsCreateSnapshots", &on_volume("snapshotSpecs", id, "<description>daily</description>"))
            .await
    }
}

/// A spec for `CnsCreateVolume`. The fields hold markup.
#[derive(Clone, Copy)]
struct Creation<'a> {
    chosen_id: &'a str,
    datastores: &'a [&'a Datastore],
    is_share: bool,
    backing: &'a str,
    rest: &'a str,
}

impl<'a> Creation<'a> {
    fn on(datastores: &'a [&'a Datastore]) -> Self {
        Self {
            chosen_id: "",
            datastores,
            is_share: false,
            backing: "<capacityInMb>1024</capacityInMb>",
            rest: "",
        }
    }

    fn xml(&self) -> String {
        let Self { chosen_id, backing, rest, .. } = self;
        let datastores: String =
            self.datastores.iter().map(|it| reference("datastores", &it.reference)).collect();
        let (kind, details) = if self.is_share {
            ("FILE", "CnsVsanFileShareBackingDetails")
        } else {
            ("BLOCK", "CnsBlockBackingDetails")
        };
        format!(
            r#"<createSpecs><name>pvc</name><volumeType>{kind}</volumeType>{chosen_id}{datastores}
            <metadata>{OWNER}</metadata><backingObjectDetails xsi:type="{details}">{backing}</backingObjectDetails>
            {rest}</createSpecs>"#
        )
    }
}

fn wrapped(element: &str, id: &str) -> String {
    format!("<{element}><id>{id}</id></{element}>")
}

fn on_volume(element: &str, id: &str, rest: &str) -> String {
    format!("<{element}>{}{rest}</{element}>", wrapped("volumeId", id))
}

fn on_vm(element: &str, id: &str, vm: &Vm) -> String {
    on_volume(element, id, &reference("vm", &vm.reference))
}

fn profile(id: &str) -> String {
    format!(r#"<profile xsi:type="VirtualMachineDefinedProfileSpec"><profileId>{id}</profileId></profile>"#)
}
