//! The controller service.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use tonic::{Request, Response};

use super::field::{missing, required, signed, unsigned};
use super::proto::controller_capabilities::{Capability, Feature, Rpc};
use super::proto::list_volumes_response::{Condition, Entry, Status};
use super::proto::*;
use super::status::{Reply, reply};
use super::{capability, topology};
use crate::actors::vcenter::VCenters;
use crate::error::Error;
use crate::k8s::Recorder;
use crate::node::identity::ProviderId;
use crate::node::notice::Notice;
use crate::services::nodes::{NodeRef, NodeService};
use crate::services::volumes::{AttachOptions, NewVolume, Takeover, VolumeService};
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::outcome::{Created, Publication};
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;
use crate::volume::record::DISK_UUID_KEY;

const FEATURES: [Feature; 8] = [
    Feature::CloneVolume,
    Feature::ExpandVolume,
    Feature::CreateDeleteVolume,
    Feature::PublishUnpublishVolume,
    Feature::ListVolumes,
    Feature::ListVolumesPublishedNodes,
    Feature::GetCapacity,
    Feature::SingleNodeMultiWriter,
];
/// CSI migration makes an old-style PV from this key alone, and discards the volume's id.
const PATH_KEY: &str = "initialvolumefilepath";
const EVENT_SOURCE: &str = "vsphere-provider-csi";
const POLICY_KEY: &str = "storagepolicyname";
/// In the context of a volume whose class has opted out of protection, with the value `false`.
const PROTECTION_KEY: &str = "keepafterdeletevm";
/// Before the last handle of the previous page, so that a page is right even if volumes came and went.
const TOKEN_PREFIX: &str = "after:";

pub struct Controller {
    pub driver: Arc<str>,
    pub volumes: VolumeService,
    pub nodes: NodeService,
    pub vcenters: VCenters,
    pub recorder: Recorder,
    pub protects_on_attach: bool,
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
        capability::check_all(&request.volume_capabilities)?;
        let source = match request.volume_content_source.as_ref().and_then(|source| source.r#type.as_ref()) {
            Some(content_source::Type::Volume(source)) => Some(VolumeHandle::parse(&source.id)?),
            Some(content_source::Type::Snapshot(source)) => {
                let whose = SnapshotHandle::parse(&source.id)
                    .map(|it| format!(", and {it} belongs to VMware's own CSI driver"));
                return Err(Error::Invalid(format!("snapshots are not served{}", whose.unwrap_or_default())));
            }
            None => None,
        };
        if !request.mutable_parameters.is_empty() {
            return Err(Error::Invalid("VolumeAttributesClasses are not served".into()));
        }
        let claim = claim_of(&request);
        let parameters = Parameters::parse(&request.parameters)?;
        let (policy, size) = (parameters.policy.clone(), request.capacity_range.unwrap_or_default());
        let opt_out = parameters.is_unprotected.then(|| (PROTECTION_KEY, "false".to_owned()));
        let zones = topology::selectors(
            &self.vcenters.config(),
            &request.accessibility_requirements.unwrap_or_default(),
        );
        let volume = self.volumes.create(NewVolume {
            name: name.into(),
            size: SizeRange { least: unsigned(size.required_bytes)?, most: unsigned(size.limit_bytes)? },
            parameters,
            accessibility: Accessibility::AnyOf(zones),
            source,
        });
        let Created { volume, notices, affinity } = volume.await?;
        for (claim, notice) in claim.iter().cycle().zip(notices) {
            self.recorder.record(claim.clone(), EVENT_SOURCE, notice);
        }
        let context = [(PATH_KEY, volume.path.clone())]
            .into_iter()
            .chain(policy.map(|policy| (POLICY_KEY, policy)))
            .chain(opt_out);
        let volume = Volume {
            capacity_bytes: signed(volume.bytes),
            volume_context: context.map(|(key, value)| (key.to_owned(), value)).collect(),
            // The provisioner deletes a clone whose source is not echoed.
            content_source: request.volume_content_source,
            accessible_topology: affinity.iter().map(|it| topology::segment(&self.driver, it)).collect(),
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
        capability::check(request.volume_capability.as_ref().ok_or_else(|| missing("volume capability"))?)?;
        if request.readonly {
            return Err(Error::Invalid(
                "a disk cannot be attached read-only; mount it read-only instead".into(),
            ));
        }
        let policy = request.volume_context.get(POLICY_KEY).filter(|name| !name.is_empty()).cloned();
        let has_opted_out = request.volume_context.iter().any(|(key, value)| {
            key.eq_ignore_ascii_case(PROTECTION_KEY) && value.eq_ignore_ascii_case("false")
        });
        let skips_protection = has_opted_out || !self.protects_on_attach;
        let options = AttachOptions { policy, takeover: Takeover::IfAbandoned, skips_protection };
        let attachment = self.volumes.attach(VolumeHandle::parse(path)?, node.clone(), options).await?;
        if let Some(risk) = attachment.warning
            && let Some(node) = self.nodes.node(&node).await
        {
            self.recorder.on_node(&node, EVENT_SOURCE, Notice::warning("VolumeNotProtected", risk));
        }
        if !attachment.is_uuid_visible {
            self.report_hidden_uuid(path, &node).await;
        }
        let context = [(DISK_UUID_KEY, attachment.disk_uuid), ("type", "vSphere CNS Block Volume".into())];
        Ok(ControllerPublishVolumeResponse {
            publish_context: context.map(|(key, value)| (key.to_owned(), value)).into(),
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
        let bytes = range.pick()?;
        let bytes = self.volumes.grow(VolumeHandle::parse(path)?, bytes).await?;
        // Raw block too: the guest sees the new size only after a rescan.
        Ok(ControllerExpandVolumeResponse { capacity_bytes: signed(bytes), node_expansion_required: true })
    }

    async fn validate(&self, request: ValidateRequest) -> Result<ValidateResponse, Error> {
        let ValidateRequest { volume_id, volume_context, volume_capabilities } = request;
        let path = required("volume id", &volume_id)?;
        volume_capabilities.first().ok_or_else(|| missing("volume capability"))?;
        self.volumes.ensure_exists(&VolumeHandle::parse(path)?).await?;
        Ok(match capability::check_all(&volume_capabilities) {
            Ok(()) => {
                let confirmed = validate_response::Confirmed { volume_context, volume_capabilities };
                ValidateResponse { confirmed: Some(confirmed), message: String::new() }
            }
            Err(why) => ValidateResponse { confirmed: None, message: why.to_string() },
        })
    }

    async fn list(&self, request: ListVolumesRequest) -> Result<ListVolumesResponse, Error> {
        let most = match request.max_entries.try_into() {
            Ok(0) => usize::MAX,
            most => most.map_err(|_| Error::Invalid("max_entries is negative".into()))?,
        };
        let start = match request.starting_token.strip_prefix(TOKEN_PREFIX) {
            Some(last) => Bound::Excluded(last),
            None if request.starting_token.is_empty() => Bound::Unbounded,
            None => return Err(Error::Busy("the token is not one of ours; list from the start".into())),
        };
        Ok(page(&self.volumes.publications(&self.driver).await?, start, most))
    }

    async fn capacity(&self, request: GetCapacityRequest) -> Result<GetCapacityResponse, Error> {
        let zones = Vec::from_iter(
            request
                .accessible_topology
                .as_ref()
                .and_then(|it| topology::selector(&self.vcenters.config(), it)),
        );
        // The provisioner asks with a capability that has no access mode.
        let mut stated = request
            .volume_capabilities
            .iter()
            .filter(|it| it.access_mode.is_some_and(|access| access.mode != 0));
        let is_served = stated.all(|capability| capability::check(capability).is_ok());
        let bytes = if is_served {
            self.volumes
                .capacity(&Parameters::parse(&request.parameters)?, &Accessibility::AnyOf(zones))
                .await?
        } else {
            0
        };
        Ok(GetCapacityResponse { available_capacity: signed(bytes) })
    }
}

fn page(volumes: &BTreeMap<String, Publication>, start: Bound<&str>, most: usize) -> ListVolumesResponse {
    let mut rest = volumes.range::<str, _>((start, Bound::Unbounded));
    let listed = Vec::from_iter(rest.by_ref().take(most));
    let next_token = rest.next().and(listed.last()).map(|(last, _)| format!("{TOKEN_PREFIX}{last}"));
    let entries = listed.into_iter().map(|(handle, Publication { node_ids, condition })| Entry {
        volume: Some(Volume { volume_id: handle.clone(), ..Volume::default() }),
        status: Some(Status {
            published_node_ids: node_ids.clone(),
            volume_condition: condition.clone().map(|message| Condition { abnormal: true, message }),
        }),
    });
    ListVolumesResponse { entries: entries.collect(), next_token: next_token.unwrap_or_default() }
}

#[tonic::async_trait]
impl controller_server::Controller for Controller {
    async fn create_volume(&self, request: Request<CreateVolumeRequest>) -> Reply<CreateVolumeResponse> {
        reply("CreateVolume", self.create(request.into_inner())).await
    }

    async fn delete_volume(&self, request: Request<DeleteVolumeRequest>) -> Reply<Empty> {
        reply("DeleteVolume", self.delete(request.into_inner())).await
    }

    async fn controller_publish_volume(
        &self,
        request: Request<ControllerPublishVolumeRequest>,
    ) -> Reply<ControllerPublishVolumeResponse> {
        reply("ControllerPublishVolume", self.publish(request.into_inner())).await
    }

    async fn controller_unpublish_volume(
        &self,
        request: Request<ControllerUnpublishVolumeRequest>,
    ) -> Reply<Empty> {
        reply("ControllerUnpublishVolume", self.unpublish(request.into_inner())).await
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
        reply("ControllerExpandVolume", self.expand(request.into_inner())).await
    }

    async fn controller_get_capabilities(&self, _: Request<Empty>) -> Reply<ControllerCapabilities> {
        let capabilities = FEATURES.map(|feature| Capability { rpc: Some(Rpc { r#type: feature.into() }) });
        Ok(Response::new(ControllerCapabilities { capabilities: capabilities.into() }))
    }
}
