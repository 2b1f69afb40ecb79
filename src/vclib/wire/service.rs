//! The service content, which is the first thing that a client asks a server for.

use super::error::Result;
use super::reference::MoRef;
use super::request::Xml;
use super::transport::Transport;
use super::xml::Element;
use super::{soap, version};

/// What the server says about itself. Its singletons have other ids on ESXi than on vCenter.
pub struct Service {
    pub api_version: String,
    pub product_version: String,
    pub build: String,
    /// A standalone ESXi host has no tags, storage policies or single sign-on.
    pub is_vcenter: bool,
    pub root_folder: MoRef,
    content: Element,
}

impl Service {
    /// The server gives this without a login.
    pub async fn retrieve(transport: &Transport) -> Result<Self> {
        const METHOD: &str = "RetrieveServiceContent";
        let api_version = version::negotiate(transport).await?;
        let this = MoRef::new("ServiceInstance", "ServiceInstance");
        let request = soap::vim_request(transport, &api_version, METHOD, &this, Xml::new())?;
        let response = transport.exchange(METHOD, request, |reply| soap::response(METHOD, &reply)).await?;
        let content = response.required("returnval")?;
        let about = content.required("about")?;
        Ok(Self {
            api_version,
            product_version: about.text_of("version").unwrap_or_default().to_owned(),
            build: about.text_of("build").unwrap_or_default().to_owned(),
            is_vcenter: about.text_of("apiType") != Some("HostAgent"),
            root_folder: MoRef::read_child(content, "rootFolder")?,
            content: content.clone(),
        })
    }

    /// The singleton that the service content lists under `field`.
    pub(in crate::vclib) fn manager(&self, field: &str) -> Result<MoRef> {
        MoRef::read_child(&self.content, field)
    }
}
