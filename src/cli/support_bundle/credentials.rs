//! Gathers the credentials that the controller may have, so that they can be replaced wherever they turn up.

use anyhow::anyhow;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::redaction::Redactor;
use crate::cli::installed::variables_of;
use crate::config::{self, Config, CredentialSource};
use crate::k8s::installation::ControllerPod;
use crate::k8s::with_deadline;

/// A shorter name, such as `k8s` or `vsphere`, is a part of too many other words.
const SHORTEST_USER: usize = 8;

/// From each vCenter's source. It goes on past a source that cannot be read, and returns those errors.
pub async fn of_config(redactor: &mut Redactor, config: &Config, kube: Option<&kube::Client>) -> Vec<String> {
    let mut failures = Vec::new();
    for vcenter in &config.vcenters {
        let read: anyhow::Result<Vec<(String, Vec<u8>)>> = match (&vcenter.credentials, kube) {
            (CredentialSource::Inline { user, password }, _) => Ok(vec![
                ("username".into(), user.expose().into()),
                ("password".into(), password.expose().into()),
            ]),
            (CredentialSource::Secret(name), Some(kube)) => {
                let secrets = Api::<Secret>::namespaced(kube.clone(), &name.namespace);
                let secret = with_deadline(secrets.get(&name.name)).await.map_err(anyhow::Error::from);
                secret.map(|it| it.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect())
            }
            (CredentialSource::Directory(path), _) if vcenter.in_pod.is_none() => {
                config::read_secrets_directory(path).map(Vec::from_iter).map_err(Into::into)
            }
            _ => Err(anyhow!("they are out of reach")),
        };
        match read {
            Ok(entries) => {
                entries.iter().for_each(|(key, it)| of_entry(redactor, key, &String::from_utf8_lossy(it)))
            }
            Err(error) => failures.push(format!("the credentials of vCenter {}: {error}", vcenter.name)),
        }
    }
    failures
}

/// From the flags and variables whose names suggest one.
pub async fn of_pod(redactor: &mut Redactor, kube: &kube::Client, pod: &ControllerPod) -> anyhow::Result<()> {
    let flags = pod.flags.iter().filter_map(|flag| Some((&flag.name, flag.value.as_ref()?)));
    let containers = pod.object.spec.iter().flat_map(|spec| &spec.containers);
    let spelt_out = containers.flat_map(|it| it.env.iter().flatten());
    of_settings(redactor, flags.chain(spelt_out.filter_map(|it| Some((&it.name, it.value.as_ref()?)))));
    of_settings(redactor, &variables_of(kube, pod).await?);
    Ok(())
}

fn of_settings<'a>(redactor: &mut Redactor, settings: impl IntoIterator<Item = (&'a String, &'a String)>) {
    const ENDINGS: [&str; 8] = ["password", "passwd", "pass", "token", "secret", "key", "user", "username"];
    for (name, value) in settings {
        let name = name.to_lowercase();
        if name.rsplit(['-', '_', '.']).next().is_some_and(|last| ENDINGS.contains(&last)) {
            of_entry(redactor, &name, value);
        }
    }
}

fn of_entry(redactor: &mut Redactor, key: &str, value: &str) {
    let is_numbered = |prefix| key.starts_with(prefix) && !key.contains('.') && !key.contains("pass");
    let is_user = is_numbered("username_") || key.ends_with("username") || key.ends_with("user");
    let is_harmless = is_numbered("server_") || (is_user && value.trim().len() < SHORTEST_USER);
    if !is_harmless {
        redactor.learn(value);
    }
}
