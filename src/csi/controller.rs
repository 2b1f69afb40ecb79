//! The controller service.

use k8s_openapi::api::core::v1::ObjectReference;
use tonic::{Request, Response};

use super::field::{missing, required, signed, unsigned};
use super::options::ControllerOptions;
use super::page::{Listing, Page};
use super::proto::controller_capabilities::{Capability, Feature, Rpc};
use super::proto::list_volumes_response::{Entry, Status};
use super::proto::*;
use super::status::{Reply, reply, reply_to_operation};
use super::{capability, snapshots, topology};
use crate::actors::vcenter::VCenters;
use crate::error::Error;
use crate::k8s::Recorder;
use crate::node::identity::ProviderId;
use crate::node::notice::Notice;
use crate::services::nodes::{NodeRef, NodeService};
use crate::services::volumes::{AttachOptions, ContentSource as Source, NewVolume, Takeover, VolumeService};
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::outcome::{self, Created, Publication};
use crate::volume::parameters::{Parameters, SizeRange, mutable_policy};
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;
use crate::volume::record::{DISK_UUID_KEY, MIGRATION_DRIVER, POLICY_KEY};
use crate::volume::refusal::Refusal;

const FEATURES: [Feature; 11] = [
    Feature::CreateDeleteSnapshot,
    Feature::ListSnapshots,
    Feature::CloneVolume,
    Feature::ExpandVolume,
    Feature::CreateDeleteVolume,
    Feature::PublishUnpublishVolume,
    Feature::ListVolumes,
    Feature::ListVolumesPublishedNodes,
    Feature::GetCapacity,
    Feature::SingleNodeMultiWriter,
    Feature::ModifyVolume,
];
/// CSI migration makes an old-style PV from this key alone, and discards the volume's id.
const PATH_KEY: &str = "initialvolumefilepath";
const EVENT_SOURCE: &str = "vsphere-provider-csi";
/// In the context of a volume whose class has opted out of protection, with the value `false`.
const PROTECTION_KEY: &str = "keepafterdeletevm";
/// What VMware's driver puts in the contexts of its volumes.
const BLOCK_TYPE: (&str, &str) = ("type", "vSphere CNS Block Volume");
const FILE_TYPE: (&str, &str) = ("type", "vSphere CNS File Volume");

pub struct Controller {
    pub options: ControllerOptions,
    pub volumes: VolumeService,
    pub nodes: NodeService,
    pub vcenters: VCenters,
    pub recorder: Recorder,
    pub volume_listing: Listing<Publication>,
    pub snapshot_listing: Listing<outcome::Snapshot>,
}

/// Older node plugins register under the Node's name.
fn node_of(node_id: &str) -> NodeRef {
    match ProviderId::parse(node_id).uuid() {
        Some(_) => NodeRef::ProviderId(node_id.into()),
        None => NodeRef::Named(node_id.into()),
    }
}

/// The provisioner names the claim only with `--extra-create-metadata`.
fn claim_of(request: &CreateVolumeRequest) -> Option<ObjectReference> {
    Some(ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("PersistentVolumeClaim".into()),
        namespace: Some(request.parameters.get("csi.storage.k8s.io/pvc/namespace")?.clone()),
        name: Some(request.parameters.get("csi.storage.k8s.io/pvc/name")?.clone()),
        uid: request.name.strip_prefix("pvc-").map(str::to_owned),
        ..ObjectReference::default()
    })
}

impl Controller {
    async fn create(&self, request: CreateVolumeRequest) -> Result<CreateVolumeResponse, Error> {
        let name = required("name", &request.name)?;
        let mut parameters = Parameters::parse(&request.parameters)?;
        if let Some(policy) = mutable_policy(&request.mutable_parameters)? {
            (parameters.policy, parameters.vsan) = (Some(policy), None);
        }
        let form = self.options.form(&parameters, &request.volume_capabilities)?;
        let source = match request.volume_content_source.as_ref().and_then(|source| source.r#type.as_ref()) {
            Some(content_source::Type::Volume(source)) => {
                Some(Source::Volume(VolumeHandle::parse(&source.id)?))
            }
            Some(content_source::Type::Snapshot(source)) => {
                let missing = || Refusal::NoSnapshot(format!("{:?}", source.id));
                Some(Source::Snapshot(SnapshotHandle::parse(&source.id).ok_or_else(missing)?))
            }
            None => None,
        };
        let claim = claim_of(&request);
        let (policy, size) = (parameters.policy.clone(), request.capacity_range.unwrap_or_default());
        let size = SizeRange { least: unsigned(size.required_bytes)?, most: unsigned(size.limit_bytes)? };
        let opt_out = parameters.is_unprotected.then_some((PROTECTION_KEY, "false"));
        let zones = topology::selectors(
            &self.vcenters.config(),
            &request.accessibility_requirements.unwrap_or_default(),
        )?;
        let volume = self.volumes.create(NewVolume {
            name: name.into(),
            size: capability::fit_size(&request.volume_capabilities, size)?,
            parameters,
            accessibility: Accessibility::AnyOf(zones),
            source,
            form,
            claim: claim.clone().and_then(|claim| claim.namespace.zip(claim.name)),
        });
        let Created { volume, notices, affinity } = volume.await?;
        for (claim, notice) in claim.iter().cycle().zip(notices) {
            self.recorder.record(claim.clone(), EVENT_SOURCE, notice);
        }
        let context = match VolumeHandle::parse(&volume.path)? {
            VolumeHandle::Path(_) => {
                let own = [
                    Some((PATH_KEY, &*volume.path)),
                    policy.as_deref().map(|policy| (POLICY_KEY, policy)),
                    opt_out,
                ];
                context(own.into_iter().flatten())
            }
            VolumeHandle::Disk(_) => context([BLOCK_TYPE]),
            VolumeHandle::Share(_) => context([FILE_TYPE]),
        };
        let volume = Volume {
            capacity_bytes: signed(volume.bytes),
            volume_context: context,
            // The provisioner deletes a clone whose source is not echoed.
            content_source: request.volume_content_source,
            accessible_topology: affinity
                .iter()
                .map(|it| topology::segment(&self.options.driver, it))
                .collect(),
            volume_id: volume.path,
        };
        Ok(CreateVolumeResponse { volume: Some(volume) })
    }

    async fn delete(&self, request: DeleteVolumeRequest) -> Result<Empty, Error> {
        if let Some(volume) = VolumeHandle::parse_if_any(required("volume id", &request.volume_id)?)? {
            self.volumes.delete(volume, Caller::Kubernetes).await?;
        }
        Ok(Empty {})
    }

    async fn publish(
        &self,
        request: ControllerPublishVolumeRequest,
    ) -> Result<ControllerPublishVolumeResponse, Error> {
        let (path, node) =
            (required("volume id", &request.volume_id)?, node_of(required("node id", &request.node_id)?));
        let wanted = request.volume_capability.as_ref().ok_or_else(|| missing("volume capability"))?;
        let volume = VolumeHandle::parse(path)?;
        capability::check_for(&volume, wanted)?;
        if matches!(volume, VolumeHandle::Share(_)) {
            let access_point = self.volumes.access_point(&volume).await?;
            let publish_context = context([(capability::ACCESS_POINT_KEY, &*access_point), FILE_TYPE]);
            return Ok(ControllerPublishVolumeResponse { publish_context });
        }
        if request.readonly {
            return Err(Error::Invalid(
                "a disk cannot be attached read-only; mount it read-only instead".into(),
            ));
        }
        let policy = match request.volume_context.get(POLICY_KEY).filter(|name| !name.is_empty()) {
            None if *self.options.driver == *MIGRATION_DRIVER => {
                self.volumes.policy_of_class(&volume).await?
            }
            given => given.cloned(),
        };
        let has_opted_out = request.volume_context.iter().any(|(key, value)| {
            key.eq_ignore_ascii_case(PROTECTION_KEY) && value.eq_ignore_ascii_case("false")
        });
        let skips_protection = has_opted_out || !self.options.protects_on_attach;
        let registers_path = self.options.registers_paths();
        let options = AttachOptions {
            policy,
            takeover: Takeover::IfAbandoned,
            skips_protection,
            registers_path,
            ..AttachOptions::default()
        };
        let attachment = self.volumes.attach(volume, node.clone(), options).await?;
        if let Some(risk) = attachment.warning
            && let Some(node) = self.nodes.node(&node).await
        {
            self.recorder.on_node(&node, EVENT_SOURCE, Notice::warning("VolumeNotProtected", risk));
        }
        if !attachment.is_uuid_visible {
            self.report_hidden_uuid(path, &node).await;
        }
        Ok(ControllerPublishVolumeResponse {
            publish_context: context([(DISK_UUID_KEY, &*attachment.disk_uuid), BLOCK_TYPE]),
        })
    }

    async fn report_hidden_uuid(&self, path: &str, node: &NodeRef) {
        let message = format!(
            "{path} is attached, but the guest cannot find it: the VM lacks disk.EnableUUID. Power the VM off, set \
             disk.EnableUUID to TRUE in its advanced settings, and start it again"
        );
        tracing::warn!(instance = ?node, "{message}");
        if let Some(node) = self.nodes.node(node).await {
            self.recorder.on_node(&node, EVENT_SOURCE, Notice::warning("DiskUUIDNotEnabled", message));
        }
    }

    async fn unpublish(&self, request: ControllerUnpublishVolumeRequest) -> Result<Empty, Error> {
        if let Some(volume) = VolumeHandle::parse_if_any(required("volume id", &request.volume_id)?)? {
            let node = (!request.node_id.is_empty()).then(|| node_of(&request.node_id));
            self.volumes.detach(volume, node, Caller::Kubernetes).await?;
        }
        Ok(Empty {})
    }

    async fn expand(
        &self,
        request: ControllerExpandVolumeRequest,
    ) -> Result<ControllerExpandVolumeResponse, Error> {
        let path = required("volume id", &request.volume_id)?;
        let range = request.capacity_range.ok_or_else(|| missing("capacity range"))?;
        let range =
            SizeRange { least: unsigned(range.required_bytes)?.max(1), most: unsigned(range.limit_bytes)? };
        let (bytes, volume) = (range.pick()?, VolumeHandle::parse(path)?);
        // Raw block too: the guest sees a disk's new size only after a rescan.
        let node_expansion_required = !matches!(volume, VolumeHandle::Share(_));
        let bytes = self.volumes.grow(volume, bytes).await?;
        Ok(ControllerExpandVolumeResponse { capacity_bytes: signed(bytes), node_expansion_required })
    }

    async fn modify(&self, request: ControllerModifyVolumeRequest) -> Result<Empty, Error> {
        let volume = VolumeHandle::parse(required("volume id", &request.volume_id)?)?;
        match mutable_policy(&request.mutable_parameters)? {
            Some(policy) => self.volumes.change_policy(volume, policy).await?,
            None => self.volumes.ensure_exists(&volume).await?,
        }
        Ok(Empty {})
    }

    async fn validate(&self, request: ValidateRequest) -> Result<ValidateResponse, Error> {
        let ValidateRequest { volume_id, volume_context, volume_capabilities } = request;
        let path = required("volume id", &volume_id)?;
        volume_capabilities.first().ok_or_else(|| missing("volume capability"))?;
        let volume = VolumeHandle::parse(path)?;
        self.volumes.ensure_exists(&volume).await?;
        Ok(match volume_capabilities.iter().try_for_each(|it| capability::check_for(&volume, it)) {
            Ok(()) => {
                let confirmed = validate_response::Confirmed { volume_context, volume_capabilities };
                ValidateResponse { confirmed: Some(confirmed), message: String::new() }
            }
            Err(why) => ValidateResponse { confirmed: None, message: why.to_string() },
        })
    }

    async fn list(&self, request: ListVolumesRequest) -> Result<ListVolumesResponse, Error> {
        let page = Page::parse(request.max_entries, &request.starting_token)?;
        let form = self.options.disk_form(&Parameters::default());
        let volumes = self
            .volume_listing
            .for_page(&page, self.volumes.publications(&self.options.driver, form))
            .await?;
        let (listed, next_token) = page.of(&volumes);
        Ok(ListVolumesResponse { entries: listed.into_iter().map(entry).collect(), next_token })
    }

    async fn capacity(&self, request: GetCapacityRequest) -> Result<GetCapacityResponse, Error> {
        let zones = Vec::from_iter(
            request
                .accessible_topology
                .as_ref()
                .and_then(|it| topology::selector(&self.vcenters.config(), it)),
        );
        // The provisioner asks with a capability that has no access mode.
        let mut stated = request.volume_capabilities;
        stated.retain(|it| it.access_mode.is_some_and(|access| access.mode != 0));
        let parameters = Parameters::parse(&request.parameters)?;
        let form = match stated.is_empty() {
            true => Ok(self.options.disk_form(&parameters)),
            false => self.options.form(&parameters, &stated),
        };
        let bytes = match form {
            Ok(form) => self.volumes.capacity(form, &parameters, &Accessibility::AnyOf(zones)).await?,
            Err(_) => 0,
        };
        Ok(GetCapacityResponse { available_capacity: signed(bytes) })
    }
}

fn entry((handle, Publication { node_ids, condition }): (&String, &Publication)) -> Entry {
    Entry {
        volume: Some(Volume { volume_id: handle.clone(), ..Volume::default() }),
        status: Some(Status {
            published_node_ids: node_ids.clone(),
            volume_condition: condition.clone().map(|message| Condition { abnormal: true, message }),
        }),
    }
}

fn context<'a, M: FromIterator<(String, String)>>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> M {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

#[tonic::async_trait]
impl controller_server::Controller for Controller {
    async fn create_volume(&self, request: Request<CreateVolumeRequest>) -> Reply<CreateVolumeResponse> {
        reply_to_operation(self.create(request.into_inner())).await
    }

    async fn delete_volume(&self, request: Request<DeleteVolumeRequest>) -> Reply<Empty> {
        reply_to_operation(self.delete(request.into_inner())).await
    }

    async fn controller_publish_volume(
        &self,
        request: Request<ControllerPublishVolumeRequest>,
    ) -> Reply<ControllerPublishVolumeResponse> {
        reply_to_operation(self.publish(request.into_inner())).await
    }

    async fn controller_unpublish_volume(
        &self,
        request: Request<ControllerUnpublishVolumeRequest>,
    ) -> Reply<Empty> {
        reply_to_operation(self.unpublish(request.into_inner())).await
    }

    async fn validate_volume_capabilities(
        &self,
        request: Request<ValidateRequest>,
    ) -> Reply<ValidateResponse> {
        reply("ValidateVolumeCapabilities", self.validate(request.into_inner())).await
    }

    async fn list_volumes(&self, request: Request<ListVolumesRequest>) -> Reply<ListVolumesResponse> {
        reply("ListVolumes", self.list(request.into_inner())).await
    }

    async fn get_capacity(&self, request: Request<GetCapacityRequest>) -> Reply<GetCapacityResponse> {
        reply("GetCapacity", self.capacity(request.into_inner())).await
    }

    async fn controller_expand_volume(
        &self,
        request: Request<ControllerExpandVolumeRequest>,
    ) -> Reply<ControllerExpandVolumeResponse> {
        reply_to_operation(self.expand(request.into_inner())).await
    }

    async fn controller_modify_volume(
        &self,
        request: Request<ControllerModifyVolumeRequest>,
    ) -> Reply<Empty> {
        reply_to_operation(self.modify(request.into_inner())).await
    }

    async fn create_snapshot(
        &self,
        request: Request<CreateSnapshotRequest>,
    ) -> Reply<CreateSnapshotResponse> {
        reply_to_operation(snapshots::create(&self.volumes, request.into_inner())).await
    }

    async fn delete_snapshot(&self, request: Request<DeleteSnapshotRequest>) -> Reply<Empty> {
        reply_to_operation(snapshots::delete(&self.volumes, request.into_inner())).await
    }

    async fn list_snapshots(&self, request: Request<ListSnapshotsRequest>) -> Reply<ListSnapshotsResponse> {
        reply("ListSnapshots", snapshots::list(&self.volumes, &self.snapshot_listing, request.into_inner()))
            .await
    }

    async fn controller_get_capabilities(&self, _: Request<Empty>) -> Reply<ControllerCapabilities> {
        let capabilities = FEATURES.map(|feature| Capability { rpc: Some(Rpc { r#type: feature.into() }) });
        Ok(Response::new(ControllerCapabilities { capabilities: capabilities.into() }))
    }
}
