//! Collects each part of the bundle. One that cannot be had is noted, and stops no other.

use anyhow::{Context, anyhow};
use futures::{AsyncReadExt, StreamExt, stream};
use indicatif::ProgressBar;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, LogParams};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::archive::{Content, Contents};
use super::credentials;
use super::objects::{self, Kind, MOST_OBJECTS};
use crate::cli::check::{self, CheckFlags};
use crate::cli::connection::ConnectionFlags;
use crate::cli::inherited;
use crate::cli::replicas::{REPLICAS_AT_ONCE, Replica, STATUS_PATH};
use crate::config::{Config, CredentialSource, VCenter};
use crate::k8s::installation::{ControllerPod, Installation};
use crate::k8s::{DEADLINE, with_deadline};

const MOST_LOG_LINES: i64 = 10_000;
const MAX_LOG_MIB: usize = 8;
const REDACTION: &str = "redaction";

pub struct Collector<'a> {
    connection: &'a ConnectionFlags,
    progress: ProgressBar,
    installation: Option<Installation>,
    contents: Contents,
}

impl<'a> Collector<'a> {
    pub fn new(connection: &'a ConnectionFlags, progress: ProgressBar) -> anyhow::Result<Self> {
        Ok(Self { connection, progress, installation: None, contents: Contents::new()? })
    }

    pub fn finish(self) -> Contents {
        self.contents
    }

    /// If no replica is named, the installation's pods are asked.
    pub async fn read_cluster(&mut self, mut replicas: Vec<Replica>) {
        let kube = self.connect().await;
        let config = self.contents.or_note("config.json", self.connection.config());
        if let Some(config) = &config {
            self.contents.add("config.json", Ok(Content::Json(summary_of(config))));
        }
        if let Some(kube) = &kube {
            let found = self.connection.cluster.find_installation(kube).await;
            self.installation = self.contents.or_note("the controller's pods", found);
        }
        let pods = self.installation.as_ref().map(|it| it.pods.clone()).unwrap_or_default();
        self.learn_credentials(config.as_ref(), kube.as_ref(), &pods).await;
        if let Some(kube) = &kube {
            if replicas.is_empty() {
                let opening = stream::iter(&pods).map(|pod| Replica::in_pod(kube, pod));
                replicas = opening.buffered(REPLICAS_AT_ONCE).collect().await;
            }
            self.read_logs(kube, &pods).await;
            self.read_objects(kube).await;
        }
        self.read_pages(&replicas).await;
    }

    pub async fn run_check(&mut self) {
        self.progress.set_message("check");
        let offered = self.installation.as_ref().map(|it| inherited::flags_of(it, false)).unwrap_or_default();
        let report =
            async { check::examine(&CheckFlags::inheriting(self.connection, &offered)?).await }.await;
        if let Some(report) = self.contents.or_note("check.txt", report) {
            let text = anstream::adapter::strip_str(&check::render(&report, usize::MAX)).to_string();
            self.contents.add("check.txt", Ok(Content::Text(text + "\n")));
            self.contents.add("check.json", Ok(Content::Json(json!({"findings": report.findings()}))));
        }
    }

    /// An API server that does not answer costs one wait, and not one for each kind.
    async fn connect(&mut self) -> Option<kube::Client> {
        let connecting = async {
            let kube = self.connection.cluster.connect_without_retries().await?;
            let version = with_deadline(kube.apiserver_version()).await?;
            anyhow::Ok((kube, serde_json::to_value(version)?))
        };
        let connected = connecting.await;
        let (kube, version) = self.contents.or_note("the cluster's objects and logs", connected)?;
        self.contents.add("cluster/version.json", Ok(Content::Json(version)));
        Some(kube)
    }

    async fn learn_credentials(
        &mut self,
        config: Option<&Config>,
        kube: Option<&kube::Client>,
        pods: &[ControllerPod],
    ) {
        let redactor = &mut self.contents.redactor;
        let mut failures = match config {
            Some(config) => credentials::of_config(redactor, config, kube).await,
            None => vec!["the config's credentials".into()],
        };
        for (kube, pod) in kube.into_iter().flat_map(|kube| pods.iter().map(move |pod| (kube, pod))) {
            failures
                .extend(credentials::of_pod(redactor, kube, pod).await.err().map(|error| error.to_string()));
        }
        for failure in failures {
            self.contents.note(REDACTION, format!("the files were not searched for {failure}"));
        }
    }

    async fn read_pages(&mut self, replicas: &[Replica]) {
        self.progress.set_message("status and metrics");
        let read =
            async |replica: &Replica| tokio::join!(replica.read(STATUS_PATH), replica.read("/metrics"));
        let pages: Vec<_> = stream::iter(replicas).map(read).buffered(REPLICAS_AT_ONCE).collect().await;
        for (replica, (status, metrics)) in replicas.iter().zip(pages) {
            replica.token().iter().for_each(|token| self.contents.redactor.learn(token.expose()));
            let status = status.and_then(|text| serde_json::from_str(&text).context("its reply is not JSON"));
            let folder = folder_of(&replica.name);
            self.contents.add(&format!("{folder}/status.json"), status.map(Content::Json));
            self.contents.add(&format!("{folder}/metrics.txt"), metrics.map(Content::Text));
        }
    }

    async fn read_logs(&mut self, kube: &kube::Client, pods: &[ControllerPod]) {
        self.progress.set_message("logs");
        let mut wanted = Vec::new();
        for pod in pods {
            let statuses = pod.object.status.iter().flat_map(|it| it.container_statuses.iter().flatten());
            for container in pod.object.spec.iter().flat_map(|spec| &spec.containers) {
                wanted.push((pod, &*container.name, false));
                if statuses.clone().any(|it| it.name == container.name && it.restart_count > 0) {
                    wanted.push((pod, &*container.name, true));
                }
            }
        }
        let reading =
            stream::iter(&wanted).map(|&(pod, container, previous)| log(kube, pod, container, previous));
        let logs: Vec<_> = reading.buffered(REPLICAS_AT_ONCE).collect().await;
        for ((pod, container, previous), log) in wanted.into_iter().zip(logs) {
            let ending = if previous { "previous.log" } else { "log" };
            self.contents
                .add(&format!("{}/{container}.{ending}", folder_of(&pod.name())), log.map(Content::Text));
        }
    }

    async fn read_objects(&mut self, kube: &kube::Client) {
        let installation = self.installation.clone();
        let driver = installation.as_ref().and_then(|it| it.newest_pod.flag("csi-driver-name"));
        for kind in &objects::CLUSTER_WIDE {
            self.list(kube, kind, ListParams::default(), |object| kind.concerns_us(object, driver)).await;
        }
        let namespace = installation.as_ref().map(|it| it.namespace.as_str());
        let warnings = ListParams::default().fields("type=Warning");
        self.list(kube, &objects::EVENTS, warnings, |event| objects::is_relevant_event(event, namespace))
            .await;
        if let Some(installation) = &installation {
            let query =
                ListParams::default().fields(&format!("metadata.namespace={}", installation.namespace));
            // The label brings in the node plugin's pods, and those that have ended.
            let is_ours = |pod: &Value| {
                pod["metadata"]["labels"]["app.kubernetes.io/name"] == "vsphere-provider"
                    || installation.pods.iter().any(|ours| pod["metadata"]["name"] == ours.name())
            };
            self.list(kube, &objects::PODS, query, is_ours).await;
        }
    }

    async fn list(
        &mut self,
        kube: &kube::Client,
        kind: &Kind,
        query: ListParams,
        keep: impl Fn(&Value) -> bool,
    ) {
        self.progress.set_message(kind.plural);
        let name = format!("cluster/{}.json", kind.plural);
        if let Some(listed) = self.contents.or_note(&name, kind.list(kube, query, keep).await) {
            if listed.is_cut_short {
                self.contents.note(&name, format!("the listing stops after {MOST_OBJECTS} objects"));
            }
            self.contents.add(&name, Ok(Content::Json(listed.objects.into())));
        }
    }
}

fn folder_of(replica: &str) -> String {
    format!("replicas/{}", replica.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"))
}

async fn log(
    kube: &kube::Client,
    pod: &ControllerPod,
    container: &str,
    previous: bool,
) -> anyhow::Result<String> {
    let (container, tail_lines) = (Some(container.to_owned()), Some(MOST_LOG_LINES));
    let query = LogParams { container, previous, tail_lines, timestamps: true, ..LogParams::default() };
    let (api, limit) = (Api::<Pod>::namespaced(kube.clone(), &pod.namespace()), MAX_LOG_MIB << 20);
    let (name, mut bytes) = (pod.name(), Vec::new());
    let mut stream = Box::pin(with_deadline(api.log_stream(&name, &query)).await?.take(limit as u64));
    timeout(DEADLINE, stream.read_to_end(&mut bytes))
        .await
        .map_err(|_| anyhow!("it took over {DEADLINE:?}"))??;
    if bytes.len() == limit {
        // Half a line could end in half a credential, which would not be recognised.
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').unwrap_or_default());
        bytes.extend(
            format!("\n[the rest is left out, as the log is larger than {MAX_LOG_MIB} MiB]\n").bytes(),
        );
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Each field is named here, so that no credential can come along.
fn summary_of(config: &Config) -> Value {
    let vcenter = |vcenter: &VCenter| {
        json!({
            "name": vcenter.name,
            "server": vcenter.endpoint.to_string(),
            "credentials": match &vcenter.credentials {
                CredentialSource::Inline { .. } => "in the config or its variables".into(),
                CredentialSource::Secret(secret) => format!("Secret {secret}"),
                CredentialSource::Directory(path) => format!("directory {}", path.display()),
            },
            "insecure": vcenter.insecure,
            "caFiles": Vec::from_iter(vcenter.ca_files.iter().map(|path| path.display().to_string())),
            "hasThumbprint": vcenter.thumbprint.is_some(),
            "datacenters": vcenter.datacenters,
            "ipFamilies": Vec::from_iter(vcenter.ip_families.iter().map(|family| format!("{family:?}"))),
        })
    };
    let (addresses, storage) = (&config.addresses, &config.storage);
    let texts = |subnets: &[ipnet::IpNet]| Vec::from_iter(subnets.iter().map(ToString::to_string));
    let [internal, external] = [&addresses.internal, &addresses.external].map(|side| {
        json!({"subnets": texts(&side.subnets), "excluded": texts(&side.excluded), "network": side.network})
    });
    json!({
        "vcenters": Vec::from_iter(config.vcenters.iter().map(vcenter)),
        "addresses": {"internal": internal, "external": external, "publicNetwork": addresses.public_network},
        "zones": config.zones.as_ref().map(|it| json!({"zone": it.zone, "region": it.region})),
        "workspace": {
            "vcenter": storage.vcenter,
            "datacenter": storage.datacenter,
            "folder": storage.folder,
            "defaultDatastore": storage.default_datastore,
    "excludedDatastores": storage.excluded_datastores,
            "resourcePool": storage.resource_pool,
        },
        "warnings": config.warnings(),
    })
}
