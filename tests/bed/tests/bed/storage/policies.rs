use reqwest::Method;
use testbed::{DatastoreSpec, Reply};

use super::Site;
use super::soap::{Outcome, Session};

const MANAGER: &str = r#"<_this type="PbmProfileProfileManager">ProfileManager</_this>"#;
const STORAGE: &str = "<resourceType><resourceType>STORAGE</resourceType></resourceType>";

async fn call_with_key(session: &Session, key: &str, method: &str, fields: &str) -> Outcome {
    let header =
        format!("<soapenv:Header><vcSessionCookie>{key}</vcSessionCookie></soapenv:Header><soapenv:Body>");
    let envelope = Reply::soap(&format!(r#"<{method} xmlns="urn:pbm">{fields}</{method}>"#)).body;
    let request = session.client.request(Method::POST, "/pbm").header("SOAPAction", "urn:pbm/6.5");
    let response = request.body(envelope.replace("<soapenv:Body>", &header)).send().await.unwrap();
    Outcome(Reply::new(response.status().as_u16(), "text/xml", response.text().await.unwrap()))
}

async fn call(session: &Session, method: &str, fields: &str) -> Outcome {
    call_with_key(session, session.client.cookie.split('"').nth(1).unwrap(), method, fields).await
}

#[tokio::test]
async fn a_policy_marks_the_hubs_that_do_not_satisfy_it() {
    let Site { vcenter, session, datastore: slow, .. } = Site::start().await;
    let fast = vcenter.create_datastore(DatastoreSpec::named("fast")).await;
    let id = vcenter.create_policy("gold", &[&fast]).await;

    let instance = r#"<_this type="PbmServiceInstance">ServiceInstance</_this>"#;
    let solver = call(&session, "PbmRetrieveServiceContent", instance).await.value("placementSolver");
    let query = format!("{MANAGER}{STORAGE}<profileCategory>REQUIREMENT</profileCategory>");
    assert!(call(&session, "PbmQueryProfile", &query).await.0.values("uniqueId").contains(&id));
    let ids = format!("{MANAGER}<profileIds><uniqueId>{id}</uniqueId></profileIds>");
    assert_eq!(call(&session, "PbmRetrieveContent", &ids).await.value("name"), "gold");

    for (datastore, errors) in [(fast, 0), (slow, 1)] {
        let fields = format!(
            r#"<_this type="PbmPlacementSolver">{solver}</_this>
            <hubsToSearch><hubType>Datastore</hubType><hubId>{}</hubId></hubsToSearch>
            <placementSubjectRequirement xsi:type="PbmPlacementCapabilityProfileRequirement">
            <profileId><uniqueId>{id}</uniqueId></profileId></placementSubjectRequirement>"#,
            datastore.reference.id
        );
        let results = call(&session, "PbmCheckRequirements", &fields).await.0;
        assert_eq!((results.values("returnval").len(), results.values("error").len()), (1, errors));
    }
}

#[tokio::test]
async fn pbm_needs_a_session_and_a_valid_request() {
    let Site { vcenter, session, .. } = Site::start().await;
    let anonymous = call_with_key(&session, "", "PbmQueryProfile", &format!("{MANAGER}{STORAGE}")).await;
    assert_eq!(anonymous.verdict(), "NotAuthenticated");
    call(&session, "PbmQueryProfile", MANAGER).await;
    let [violation] = vcenter.take_violations().try_into().unwrap();
    assert!(violation.contains("lacks resourceType"), "{violation}");
}
