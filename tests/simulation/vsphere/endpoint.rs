//! A vCenter's HTTP endpoint: checks the session, and hands each SOAP call to the code for its method.

use std::cell::RefCell;
use std::time::Duration;

use hyper::Response;
use hyper::header::{COOKIE, SET_COOKIE};
use tokio::time::{Instant, timeout_at};

use super::collector::{Caller, SHARED_COLLECTOR};
use super::inventory::{ROOT, VSphere};
use super::value::{Argument, Outcome, Ref, Value, data};
use super::{cns, files, policies};
use crate::simulation::journal::{self, Encounter, note};

const COOKIE_NAME: &str = "vmware_soap_session";
const API_VERSION: &str = "8.0.3.0";
/// The first in which the client chooses the id of a CNS volume.
const RELEASE: &str = "9.1.0";

pub async fn serve(
    vsphere: &'static RefCell<VSphere>,
    site: usize,
    request: &reqwest::Request,
    body: &str,
    is_late: bool,
) -> Response<Vec<u8>> {
    let (url, cookie) = (request.url(), request.headers().get(COOKIE));
    let session = cookie.and_then(|it| it.to_str().ok()?.rsplit('=').next()?.parse().ok());
    let caller = Caller { site, session: session.unwrap_or_default() };
    if body.is_empty() {
        let versions = |api, version| {
            format!(
                "<namespaces><namespace><name>{api}</name><version>{version}</version></namespace></namespaces>"
            )
        };
        let page = match url.path() {
            "/sdk/vimServiceVersions.xml" => Ok(versions("urn:vim25", API_VERSION)),
            "/sdk/vsanServiceVersions.xml" => Ok(versions("urn:vsan", "vSAN 9.1")),
            path if !path.starts_with("/folder/") => {
                panic!("the simulated vCenter does not know the path {path}")
            }
            _ if authenticate(vsphere, caller).is_err() => Err(401),
            _ => vsphere.borrow().descriptor(url),
        };
        let (status, page) = page.map_or_else(|status| (status, String::new()), |page| (200, page));
        return Response::builder().status(status).body(page.into()).unwrap();
    }

    let document = roxmltree::Document::parse(body).unwrap();
    let call = Argument(Argument(document.root_element()).get("Body").0.first_element_child().unwrap());
    let (method, mut response) = (call.name(), Response::builder());
    let outcome = match method {
        "RetrieveServiceContent" => Ok(returned(service_content())),
        "Login" => {
            let session = vsphere.borrow_mut().login(site, url.port().unwrap());
            note!("session {session} begins");
            response = response.header(SET_COOKIE, format!("{COOKIE_NAME}={session}; Path=/"));
            Ok(String::new())
        }
        "WaitForUpdatesEx" => wait_for_updates(vsphere, caller, call).await,
        _ => authenticate(vsphere, caller).and_then(|()| dispatch(vsphere, caller, call, is_late)),
    };
    let (status, content) = match outcome {
        Ok(content) => (200, format!("<{method}Response>{content}</{method}Response>")),
        Err(fault) => {
            note!("{method} is refused: {fault:?}");
            let mut detail = String::new();
            fault.write("fault", &mut detail);
            (
                500,
                format!("<s:Fault><faultcode>ServerFaultCode</faultcode><detail>{detail}</detail></s:Fault>"),
            )
        }
    };
    let envelope = format!(
        "<s:Envelope xmlns:s=\"http://schemas.xmlsoap.org/soap/envelope/\" \
         xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\"><s:Body>{content}</s:Body></s:Envelope>"
    );
    response.status(status).body(envelope.into()).unwrap()
}

fn authenticate(vsphere: &RefCell<VSphere>, caller: Caller) -> Outcome<()> {
    match vsphere.borrow_mut().sessions.get_mut(&caller.session).filter(|session| session.site == caller.site)
    {
        Some(session) => {
            session.was_used = true;
            Ok(())
        }
        None => {
            journal::encounter(Encounter::Object(caller.session));
            Err(data!(NotAuthenticated {}))
        }
    }
}

fn returned(value: Value) -> String {
    let mut xml = String::new();
    value.write("returnval", &mut xml);
    xml
}

fn dispatch(
    shared: &'static RefCell<VSphere>,
    caller: Caller,
    call: Argument<'_>,
    is_late: bool,
) -> Outcome<String> {
    let job = shared.borrow().vm_job(caller.site, call).transpose()?;
    if let Some(job) = job.or_else(|| files::job(call)).or_else(|| cns::job(call)) {
        return Ok(returned(job.start(shared, caller.site, is_late).into()));
    }
    let mut vsphere = shared.borrow_mut();
    let outcome = match call.name() {
        "RetrievePropertiesEx" => return vsphere.retrieve(caller, call),
        "Logout" => {
            vsphere.change(|this| this.sessions.remove(&caller.session));
            Some(Ok(Value::Unset))
        }
        "RetrieveContent" => Some(Ok(data!(VslmServiceInstanceContent {
            vStorageObjectManager: Ref::new("VslmVStorageObjectManager", 0)
        }))),
        "CnsQueryAllVolume" => Some(Ok(vsphere.query_volumes(call.get("filter")))),
        _ => vsphere
            .call_collector(caller, call)
            .or_else(|| vsphere.call_on_file(call))
            .or_else(|| vsphere.search(caller, call))
            .or_else(|| policies::call(call).map(Ok)),
    };
    outcome
        .unwrap_or_else(|| panic!("the simulated vCenter does not know the method {}", call.name()))
        .map(returned)
}

async fn wait_for_updates(vsphere: &RefCell<VSphere>, caller: Caller, call: Argument<'_>) -> Outcome<String> {
    let deadline = Instant::now() + Duration::from_secs(call.get("options").number("maxWaitSeconds"));
    authenticate(vsphere, caller)?;
    let turn = vsphere.borrow_mut().next_turn(caller, call.get("_this").reference())?;
    let mut changes = vsphere.borrow().changes.subscribe();
    loop {
        authenticate(vsphere, caller)?;
        let updates = vsphere.borrow_mut().updates(caller, call, turn)?;
        if !updates.is_empty() || Instant::now() >= deadline {
            return Ok(updates);
        }
        _ = timeout_at(deadline, changes.changed()).await;
    }
}

fn service_content() -> Value {
    let manager = |kind| Ref::new(kind, 0);
    data!(ServiceContent {
        rootFolder: ROOT,
        propertyCollector: SHARED_COLLECTOR,
        viewManager: manager("ViewManager"),
        about: data!(AboutInfo {
            version: RELEASE,
            build: "1",
            apiType: "VirtualCenter",
            apiVersion: API_VERSION
        }),
        sessionManager: manager("SessionManager"),
        authorizationManager: manager("AuthorizationManager"),
        taskManager: manager("TaskManager"),
        searchIndex: manager("SearchIndex"),
        fileManager: manager("FileManager"),
        virtualDiskManager: manager("VirtualDiskManager"),
        vStorageObjectManager: manager("VcenterVStorageObjectManager"),
    })
}
