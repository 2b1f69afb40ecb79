//! `CredentialActor`: what it takes to log in to each vCenter, now.
//!
//! Secrets are watched by name. Files are read again every second, because a mounted Secret changes by
//! a symlink swap that file notifications miss. A source that turns unusable leaves the last good
//! value in force.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::watch;
#[cfg(not(test))]
use tokio::task::spawn_blocking;

use super::mailbox::{labels, metered};
use crate::config::{self, Config, CredentialSource, SecretRef, VCenter};
use crate::k8s::secrets::{self, SecretData};
#[cfg(test)]
use crate::simulation::spawn_blocking;
use crate::vclib::{self, Credentials, Endpoint, Trust};

const FILE_POLL: Duration = Duration::from_secs(1);
const RUN_IN_POD: &str = "pass --cloud-config, or run the command in the controller's pod";

/// Everything that a login depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub endpoint: Endpoint,
    pub trust: Trust,
    pub credentials: Credentials,
}

/// `None` until its sources have been read once.
pub type CurrentAccess = Option<vclib::Result<Arc<Access>>>;

pub struct CredentialActor {
    kube: Option<kube::Client>,
    config: Arc<Config>,
    secrets: HashMap<SecretRef, WatchedSecret>,
    entries: HashMap<Arc<str>, Entry>,
    is_reading: bool,
    is_outdated: bool,
}

struct WatchedSecret {
    data: Option<SecretData>,
    feed: SpawnHandle,
}

#[derive(Default)]
struct Entry {
    access: watch::Sender<CurrentAccess>,
    complaint: Option<String>,
}

impl Entry {
    fn update(&mut self, vcenter: &str, read: Result<Access, String>) {
        let has_fallback = matches!(*self.access.borrow(), Some(Ok(_)));
        let complaint = read.as_ref().err().cloned();
        if let Some(problem) = complaint.as_ref().filter(|_| has_fallback && complaint != self.complaint) {
            tracing::error!(vcenter, "keeping the last good credentials: {problem}");
        }
        self.complaint = complaint;
        let next = Some(read.map(Arc::new).map_err(vclib::Error::Credentials));
        if !(has_fallback && self.complaint.is_some()) && *self.access.borrow() != next {
            self.access.send_replace(next);
        }
    }
}

impl CredentialActor {
    pub fn new(config: Arc<Config>, kube: Option<kube::Client>) -> Self {
        Self {
            kube,
            config,
            secrets: HashMap::new(),
            entries: HashMap::new(),
            is_reading: false,
            is_outdated: false,
        }
    }

    fn follow_secrets(&mut self, context: &mut Context<Self>) {
        let config = self.config.clone();
        let wanted = config.secrets_to_read();
        for (_, unwanted) in self.secrets.extract_if(|secret, _| !wanted.contains(&secret)) {
            context.cancel_future(unwanted.feed);
        }
        for secret in wanted {
            self.secrets.entry(secret.clone()).or_insert_with(|| {
                let name = secret.clone();
                let feed = fut::wrap_stream(secrets::watch(self.kube.clone(), secret));
                let feed = feed.map(move |data, this: &mut Self, context| {
                    this.secrets.entry(name.clone()).and_modify(|secret| secret.data = Some(data));
                    this.refresh(context);
                });
                WatchedSecret { data: None, feed: context.spawn(feed.finish()) }
            });
        }
    }

    fn refresh(&mut self, context: &mut Context<Self>) {
        self.is_outdated = self.is_reading;
        if std::mem::replace(&mut self.is_reading, true) {
            return;
        }
        let config = self.config.clone();
        let secrets: HashMap<SecretRef, SecretData> = self
            .secrets
            .iter()
            .filter_map(|(name, secret)| Some((name.clone(), secret.data.clone()?)))
            .collect();
        let reading = spawn_blocking(move || {
            let read = |vcenter: &VCenter| Some((vcenter.name.clone(), read_access(vcenter, &secrets)?));
            config.vcenters.iter().filter_map(read).collect::<Vec<_>>()
        });
        context.spawn(reading.into_actor(self).map(|read, this, context| {
            for (vcenter, access) in read.unwrap_or_default() {
                this.entries.entry(vcenter.clone()).or_default().update(&vcenter, access);
            }
            this.is_reading = false;
            if this.is_outdated {
                this.refresh(context);
            }
        }));
    }
}

fn read_access(
    vcenter: &VCenter,
    secrets: &HashMap<SecretRef, SecretData>,
) -> Option<Result<Access, String>> {
    let pick = |data: &BTreeMap<_, _>| {
        config::credentials_in(data, &vcenter.endpoint).map_err(|error| error.to_string())
    };
    let credentials = match &vcenter.credentials {
        CredentialSource::Inline { user, password } => {
            Ok(Credentials::from_pair(user.clone(), password.clone()))
        }
        CredentialSource::Secret(name) => secrets
            .get(name)?
            .clone()
            .and_then(|data| pick(&data))
            .map_err(|why| format!("Secret {name}: {why}")),
        CredentialSource::Directory(path) if vcenter.in_pod.is_some() => Err(format!(
            "secrets directory {}: the pod mounts no whole Secret there; {RUN_IN_POD}",
            path.display()
        )),
        CredentialSource::Directory(path) => config::read_secrets_directory(path)
            .map_err(|error| error.to_string())
            .and_then(|data| pick(&data))
            .map_err(|why| format!("secrets directory {}: {why}", path.display())),
    };
    Some(credentials.and_then(|credentials| {
        // The login would send this machine's own token to a URL that the cluster has named.
        if vcenter.in_pod.is_some() && matches!(credentials, Credentials::SessionManager { token: None, .. })
        {
            return Err(format!("the session manager takes the token of the controller's pod; {RUN_IN_POD}"));
        }
        Ok(Access { endpoint: vcenter.endpoint.clone(), trust: read_trust(vcenter)?, credentials })
    }))
}

pub fn read_trust(vcenter: &VCenter) -> Result<Trust, String> {
    let mut roots: Option<Vec<u8>> = None;
    for path in vcenter.ca_files.iter().filter(|_| !vcenter.insecure) {
        let pem = match &vcenter.in_pod {
            Some(pod) => {
                let read = pod.ca_files.get(path).cloned().unwrap_or_else(|| Err("it was not read".into()));
                read.map_err(|why| format!("{why}; {RUN_IN_POD}"))
            }
            None => config::read_limited(path).map_err(|error| error.to_string()),
        };
        let pem = pem.map_err(|why| format!("CA file {}: {why}", path.display()))?;
        roots.get_or_insert_default().extend(pem.into_iter().chain(*b"\n"));
    }
    Ok(Trust { insecure: vcenter.insecure, roots, thumbprint: vcenter.thumbprint.clone() })
}

impl Actor for CredentialActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.follow_secrets(context);
        self.refresh(context);
        context.run_interval(FILE_POLL, Self::refresh);
    }
}

metered!(CredentialActor => "CredentialActor");
labels! {
    Subscribe => "Subscribe",
    Reconfigure => "Reconfigure",
}

/// A vCenter's current access, and each change to it.
#[derive(Message)]
#[rtype(result = "watch::Receiver<CurrentAccess>")]
pub struct Subscribe(pub Arc<str>);

impl Handler<Subscribe> for CredentialActor {
    type Result = MessageResult<Subscribe>;

    fn handle(&mut self, Subscribe(vcenter): Subscribe, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.entries.entry(vcenter).or_default().access.subscribe())
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct Reconfigure(pub Arc<Config>);

impl Handler<Reconfigure> for CredentialActor {
    type Result = ();

    fn handle(&mut self, Reconfigure(config): Reconfigure, context: &mut Context<Self>) {
        self.entries.retain(|name, _| config.vcenter(name).is_some());
        self.config = config;
        self.follow_secrets(context);
        self.refresh(context);
    }
}
