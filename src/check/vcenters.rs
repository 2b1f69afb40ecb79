//! The way into one vCenter: its certificate, the login and the datacenters.

use super::report::{Outcome, Report, Topic};
use crate::actors::logins::refusal;
use crate::actors::read_trust;
use crate::actors::vcenter::VCenterApi;
use crate::config::{CredentialSource, VCenter};
use crate::services::Services;
use crate::vclib::{self, Client, Datacenter, Error, FaultKind, Service, Transport};

const MOST_NAMED: usize = 20;

/// A vCenter that has accepted the login.
pub struct ConnectedVCenter {
    pub name: String,
    pub api: VCenterApi,
    /// Those of the config that exist.
    pub datacenters: Vec<Datacenter>,
    pub has_every_datacenter: bool,
}

/// Why a check that needs a login was not made.
pub fn no_login(vcenter: &str) -> String {
    format!("vCenter {vcenter}: there is no login")
}

pub async fn visit(
    services: &Services,
    vcenter: &VCenter,
    has_cluster: bool,
) -> (Report, Option<ConnectedVCenter>) {
    let (mut report, name) = (Report::default(), &vcenter.name);
    let Ok(api) = services.actors.vcenters.api(name) else { return (report, None) };
    let (service, login) = tokio::join!(greet(services, vcenter), api.session.login(None));
    // A login that went through has shown that the connection works, whatever befell the greeting.
    let service = login.as_ref().map(|login| describe(login.client.service())).or(service);
    judge_connection(&mut report, vcenter, &service);
    let (outcome, message) = match login {
        Ok(_) => (Outcome::Passed, format!("accepted the credentials {}", source(vcenter))),
        Err(_) if service.is_err() => (Outcome::Unchecked, "there is no connection".into()),
        Err(_) if !has_cluster && matches!(vcenter.credentials, CredentialSource::Secret(_)) => (
            Outcome::Unchecked,
            format!("the credentials {} cannot be read without the cluster", source(vcenter)),
        ),
        Err(_) if is_only_in_pod(&vcenter.credentials) => (
            Outcome::Unchecked,
            format!(
                "the credentials {} exist only in the controller's pod; leave out --cloud-config to use them",
                source(vcenter)
            ),
        ),
        Err(error @ Error::LoginWithheld(_)) => (Outcome::Unchecked, error.to_string()),
        Err(error) if error == refusal() => {
            (Outcome::Failed, format!("{} (they come {})", with_remedy(&error), source(vcenter)))
        }
        Err(error) => (Outcome::Failed, with_remedy(&error)),
    };
    report.add(Topic::Login, outcome, format!("vCenter {name}: {message}"));
    if outcome != Outcome::Passed {
        [Topic::Datacenters, Topic::Privileges, Topic::Vms]
            .into_iter()
            .for_each(|it| report.skip(it, no_login(name)));
        return (report, None);
    }
    let all = api
        .session
        .call(|client: Client| async move { client.datacenters(&[]).await?.into_iter().collect() });
    let (datacenters, has_every_datacenter) = judge_datacenters(&mut report, vcenter, all.await);
    (report, Some(ConnectedVCenter { name: name.to_string(), api, datacenters, has_every_datacenter }))
}

/// Outside a pod, a secrets directory that is missing says nothing about the one that the controller has.
fn is_only_in_pod(credentials: &CredentialSource) -> bool {
    matches!(credentials, CredentialSource::Directory(path) if !path.exists()) && !is_in_pod()
}

pub fn is_in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// Sends no credentials, so the certificate is checked even when those are missing.
async fn greet(services: &Services, vcenter: &VCenter) -> vclib::Result<String> {
    let trust =
        read_trust(vcenter).map_err(|why| Error::Tls(format!("{why}; correct its path in the config")))?;
    let (deadline, observer) =
        (services.actors.settings.request_deadline, services.metrics.request_observer(&vcenter.name));
    let transport = Transport::new(vcenter.endpoint.clone(), &trust, deadline, observer)?;
    Ok(describe(&Service::retrieve(&transport).await?))
}

fn describe(service: &Service) -> String {
    format!("{} {}", if service.is_vcenter { "vCenter Server" } else { "ESXi" }, service.product_version)
}

fn judge_connection(report: &mut Report, vcenter: &VCenter, service: &vclib::Result<String>) {
    let VCenter { name, endpoint, .. } = vcenter;
    let (outcome, message) = match service {
        Ok(product) if vcenter.insecure => (
            Outcome::Warning,
            format!(
                "{product} at {endpoint}, whose certificate is not verified; set a CA file or a thumbprint, \
                 and turn the insecure flag off"
            ),
        ),
        Ok(product) => (Outcome::Passed, format!("{product} at {endpoint}, with a trusted certificate")),
        Err(error) => (Outcome::Failed, with_remedy(error)),
    };
    report.add(Topic::Connection, outcome, format!("vCenter {name}: {message}"));
}

fn source(vcenter: &VCenter) -> String {
    match &vcenter.credentials {
        CredentialSource::Inline { .. } => "from the config".into(),
        CredentialSource::Secret(secret) => format!("from Secret {secret}"),
        CredentialSource::Directory(path) => format!("from {}", path.display()),
    }
}

/// The client's errors give a remedy only where it is the same for every caller.
pub fn with_remedy(error: &Error) -> String {
    if *error == refusal() {
        // The controller's wording promises a pause, which a command that is typed again does not keep.
        return "the login was refused: the credentials are wrong or expired, or the account is locked; \
                correct them before you try again, since by default 5 refusals in 3 minutes lock it"
            .into();
    }
    let remedy = match error {
        Error::TimedOut(_) => "; check the firewall and the proxy variables, or raise --vcenter-timeout",
        Error::Interrupted(_) => "; check what stands between here and vCenter, and try again",
        Error::Malformed(_) => "; check that the server and the port are vCenter's",
        _ if error.is(FaultKind::NoPermission) => "; the account needs at least the Read-only role",
        _ => "",
    };
    format!("{error}{remedy}")
}

/// Returns those that are searched, and whether that is all that the config asks for.
fn judge_datacenters(
    report: &mut Report,
    vcenter: &VCenter,
    all: vclib::Result<Vec<Datacenter>>,
) -> (Vec<Datacenter>, bool) {
    let name = &vcenter.name;
    let chosen = match &all {
        Err(error) => vec![Err(error.clone())],
        Ok(all) if !vcenter.datacenters.is_empty() => {
            Datacenter::select_each(all, "datacenter", &vcenter.datacenters)
        }
        Ok(all) if all.is_empty() => vec![Err(Error::Inventory(
            "the account sees no datacenter; give it the Read-only role on those that hold the Nodes".into(),
        ))],
        Ok(all) => all.iter().cloned().map(Ok).collect(),
    };
    let searched = Vec::from_iter(chosen.iter().flatten().cloned());
    if !searched.is_empty() {
        let others = Vec::from_iter(all.into_iter().flatten().filter(|it| !searched.contains(it)));
        let others = if others.is_empty() { String::new() } else { format!(", and not {}", paths(&others)) };
        report.pass(Topic::Datacenters, format!("vCenter {name}: searching {}{others}", paths(&searched)));
    }
    for error in chosen.iter().filter_map(|it| it.as_ref().err()) {
        report.fail(Topic::Datacenters, format!("vCenter {name}: {}", with_remedy(error)));
    }
    (searched, chosen.iter().all(Result::is_ok))
}

fn paths(datacenters: &[Datacenter]) -> String {
    let named = datacenters.iter().take(MOST_NAMED).map(|it| format!("/{}", it.path()));
    let more = datacenters.len().checked_sub(MOST_NAMED + 1).map(|more| format!("{} more", more + 1));
    Vec::from_iter(named.chain(more)).join(", ")
}
