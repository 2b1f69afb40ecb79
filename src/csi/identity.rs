//! The identity service.

use std::sync::Arc;

use tonic::{Request, Response};

use super::proto::plugin_capabilities::capability::Type;
use super::proto::plugin_capabilities::{Capability, Expansion, Feature, Service, expansion};
use super::proto::{Empty, PluginCapabilities, PluginInfo, identity_server};
use super::status::Reply;

pub struct Identity {
    pub driver: Arc<str>,
    pub has_zones: Box<dyn Fn() -> bool + Send + Sync>,
}

#[tonic::async_trait]
impl identity_server::Identity for Identity {
    async fn get_plugin_info(&self, _: Request<Empty>) -> Reply<PluginInfo> {
        Ok(Response::new(PluginInfo {
            name: self.driver.to_string(),
            vendor_version: env!("CARGO_PKG_VERSION").into(),
        }))
    }

    async fn get_plugin_capabilities(&self, _: Request<Empty>) -> Reply<PluginCapabilities> {
        // With topology on offer, the provisioner fails every claim while Nodes report no zone.
        let topology = (self.has_zones)().then_some(Feature::VolumeAccessibilityConstraints);
        let features = [Feature::ControllerService].into_iter().chain(topology);
        let services = features.map(|feature| Type::Service(Service { r#type: feature.into() }));
        let growth = Type::VolumeExpansion(Expansion { r#type: expansion::Kind::Online.into() });
        let capabilities = services.chain([growth]).map(|kind| Capability { r#type: Some(kind) });
        Ok(Response::new(PluginCapabilities { capabilities: capabilities.collect() }))
    }

    /// Never looks at vCenter: a failed probe restarts the pod, which would not bring vCenter back.
    async fn probe(&self, _: Request<Empty>) -> Reply<Empty> {
        Ok(Response::new(Empty {}))
    }
}
