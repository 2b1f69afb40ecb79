//! Reaches CNS, which vCenter serves along with vSAN's own API.

use std::sync::Arc;

use reqwest::Method;

use crate::vclib::client::{Client, SideService};
use crate::vclib::property::TaskResult;
use crate::vclib::wire::{Element, Error, MoRef, Reply, Result, Xml, version};

const NAMESPACE: &str = "urn:vsan";
/// 7.0 Update 3 is the first with snapshots.
const OLDEST_RELEASE: &str = "7.0.3";
const FIRST_WITH_SHARES: &str = "7.0";

impl TaskResult {
    /// The one entry in the result of a change through CNS. Without it, the outcome is not known.
    pub(super) fn cns_entry(&self) -> Result<&Element> {
        self.0
            .child("volumeResults")
            .ok_or_else(|| Error::malformed("the task of CNS has ended without a result"))
    }

    pub fn confirmed_by_cns(&self) -> Result<()> {
        self.cns_entry().map(drop)
    }
}

impl Client {
    /// Fails with [`Error::Unsupported`] if this server cannot serve CNS volumes.
    pub async fn require_cns(&self) -> Result<()> {
        self.cns_action().await.map(drop)
    }

    /// The same login, for reading the tasks of CNS. The vSphere API's own schema lacks their types.
    pub async fn speaking_cns(&self) -> Result<Self> {
        Ok(Self { action: Some(self.cns_action().await?.clone()), ..self.clone() })
    }

    pub fn is_release_with_shares(&self) -> bool {
        self.service.is_vcenter && version::is_at_least(&self.service.product_version, FIRST_WITH_SHARES)
    }

    /// Whether the vSAN cluster can serve file shares.
    pub async fn has_file_service(&self, cluster: &MoRef) -> Result<bool> {
        let system = MoRef::new("VsanVcClusterConfigSystem", "vsan-cluster-config-system");
        let reply =
            self.call_vsan("VsanClusterGetConfig", &system, Xml::new().reference("cluster", cluster)).await?;
        let service = reply.required("returnval")?.child("fileServiceConfig");
        Ok(service.and_then(|it| it.child("enabled")).is_some_and(Element::is_true))
    }

    pub(super) async fn call_cns(&self, method: &'static str, arguments: Xml) -> Result<Element> {
        self.call_vsan(method, &MoRef::new("CnsVolumeManager", "cns-volume-manager"), arguments).await
    }

    pub(super) async fn start_cns(&self, method: &'static str, arguments: Xml) -> Result<MoRef> {
        MoRef::read_child(&self.call_cns(method, arguments).await?, "returnval")
    }

    async fn call_vsan(&self, method: &'static str, this: &MoRef, arguments: Xml) -> Result<Element> {
        let action = self.cns_action().await?;
        let vsan = SideService {
            path: "/vsanHealth",
            namespace: NAMESPACE,
            action,
            takes_cookie_in_envelope: false,
        };
        self.call_service(vsan, method, this, arguments).await
    }

    async fn cns_action(&self) -> Result<&Arc<str>> {
        let release = &self.service.product_version;
        if !self.service.is_vcenter {
            return Err(unsupported("it is a standalone ESXi host"));
        }
        if !version::is_at_least(release, OLDEST_RELEASE) {
            return Err(unsupported(&format!("it is release {release}")));
        }
        let negotiate = || {
            let request = self.transport.request(Method::GET, "/sdk/vsanServiceVersions.xml");
            self.transport.exchange("VsanServiceVersions", request, read_action)
        };
        self.learnt.cns_action.get_or_try_init(negotiate).await
    }
}

/// The versions are names such as `vSAN 7.0U3`, which cannot be compared, so the server's own is used.
fn read_action(reply: Reply) -> Result<Arc<str>> {
    let namespaces = match reply.status {
        200 => Element::parse(&reply.body)?,
        404 => Element::default(),
        status => return Err(Error::Http(status)),
    };
    let vsan = namespaces.all("namespace").find(|namespace| namespace.text_of("name") == Some(NAMESPACE));
    let version =
        vsan.and_then(|it| it.text_of("version")).ok_or_else(|| unsupported("it does not offer CNS"))?;
    Ok(format!("{NAMESPACE}/{}", version.trim()).into())
}

fn unsupported(why: &str) -> Error {
    Error::Unsupported(format!(
        "{why}, and CNS volumes need vCenter 7.0 Update 3 or later; upgrade it, or keep to VMDK paths there \
         (--new-volumes vmdk)"
    ))
}
