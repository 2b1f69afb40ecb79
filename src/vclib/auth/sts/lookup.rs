//! Finds the token service, whose path ends in the name of the single sign-on domain.
//!
//! Only the path of its registration is used. The host there is vCenter's own idea of its name, or a
//! linked vCenter's, and the configured trust vouches for neither.

use reqwest::Url;

use crate::vclib::wire::{Element, Error, MoRef, Result, Transport, Xml, soap};

const DEFAULT_PATH: &str = "/sts/STSService";

pub async fn token_service_path(transport: &Transport) -> String {
    registered_path(transport).await.unwrap_or_else(|error| {
        tracing::debug!("trying {DEFAULT_PATH}, since the lookup service names no token service: {error}");
        DEFAULT_PATH.to_owned()
    })
}

async fn registered_path(transport: &Transport) -> Result<String> {
    let instance = MoRef::new("LookupServiceInstance", "ServiceInstance");
    let content =
        call(transport, "LookupServiceContent", "RetrieveServiceContent", &instance, Xml::new()).await?;
    let registry = MoRef::read_child(content.required("returnval")?, "serviceRegistration")?;

    let service = Xml::new().text("product", "com.vmware.cis").text("type", "cs.identity");
    let endpoint = Xml::new().text("protocol", "wsTrust").text("type", "com.vmware.cis.cs.identity.sso");
    let filter = Xml::new().nest("serviceType", service).nest("endpointType", endpoint);
    let listed =
        call(transport, "LookupList", "List", &registry, Xml::new().nest("filterCriteria", filter)).await?;

    let url = listed.required("returnval")?.required("serviceEndpoints")?.required("url")?;
    // Without its leading slash, a path would become part of the host that it is appended to.
    let url = url.value::<Url>().filter(|url| url.path().starts_with('/'));
    url.map(|url| url.path().to_owned()).ok_or_else(|| Error::malformed("its <url> has no path"))
}

async fn call(
    transport: &Transport,
    label: &'static str,
    method: &'static str,
    this: &MoRef,
    arguments: Xml,
) -> Result<Element> {
    let envelope = soap::envelope("", &soap::call("urn:lookup", method, this, arguments)?);
    let request = soap::post(transport, "/lookupservice/sdk", "urn:lookup/2.0", envelope);
    transport.exchange(label, request, |reply| soap::response(method, &reply)).await
}
