//! The files and variables that a container gets from ConfigMaps and Secrets, read through the API into memory.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{ConfigMap, EnvVarSource, KeyToPath, Secret, VolumeMount};
use kube::Api;

use super::pod::{ControllerPod, expand};
use crate::config::SecretRef;
use crate::k8s::request::with_deadline;

type Data = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    ConfigMap,
    Secret,
}

/// An object that a volume or a variable draws on.
#[derive(Clone, Copy)]
struct Source<'a> {
    kind: Kind,
    name: &'a str,
    is_optional: bool,
    /// If there are none, each key is a file of its own name.
    items: &'a [KeyToPath],
}

impl<'a> Source<'a> {
    fn new(kind: Kind, name: &'a str, optional: Option<bool>, items: &'a Option<Vec<KeyToPath>>) -> Self {
        Self { kind, name, is_optional: optional == Some(true), items: items.as_deref().unwrap_or_default() }
    }

    fn key_of<'p>(&'p self, file: &'p Path) -> Option<&'p str> {
        match self.items {
            [] => file.to_str(),
            items => items.iter().find(|item| Path::new(&item.path) == file).map(|item| &*item.key),
        }
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}

pub struct PodFiles<'a> {
    pub kube: &'a kube::Client,
    pub pod: &'a ControllerPod,
}

impl PodFiles<'_> {
    pub async fn read(&self, path: &Path) -> Result<Vec<u8>, String> {
        let (sources, file) = self.locate(path).unwrap_or_default();
        // Of two sources that have the file, the kubelet writes the later one's.
        for source in sources.iter().rev() {
            if let Some(key) = source.key_of(&file)
                && let Some(content) = self.data(*source).await?.remove(key)
            {
                return Ok(content);
            }
        }
        Err(format!("no ConfigMap or Secret gives pod {} this file", self.pod.name()))
    }

    /// The Secret whose keys, all of them and no others, are the files of this directory.
    pub fn secret_at(&self, directory: &Path) -> Option<SecretRef> {
        let (sources, inside) = self.locate(directory)?;
        match sources[..] {
            [Source { kind: Kind::Secret, name, items: [], .. }] if inside == Path::new("") => {
                Some(SecretRef { namespace: self.pod.namespace(), name: name.into() })
            }
            _ => None,
        }
    }

    /// The mount points, and the files that their volumes name.
    pub fn known_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for mount in self.mounts() {
            let (point, sources) = (Path::new(&mount.mount_path), self.sources_of(mount));
            paths.push(point.to_owned());
            paths.extend(sources.iter().flat_map(|it| it.items).map(|item| point.join(&item.path)));
        }
        paths
    }

    /// Those from `envFrom` and then those from `env`, as the kubelet sets them.
    pub async fn variables(&self) -> Result<BTreeMap<String, String>, String> {
        let mut variables = BTreeMap::new();
        for from in self.pod.container.env_from.iter().flatten() {
            let map = from.config_map_ref.iter().map(|it| (Kind::ConfigMap, &it.name, it.optional));
            let secret = from.secret_ref.iter().map(|it| (Kind::Secret, &it.name, it.optional));
            for (kind, name, optional) in map.chain(secret) {
                let prefix = from.prefix.as_deref().unwrap_or_default();
                for (key, value) in self.data(Source::new(kind, name, optional, &None)).await? {
                    variables.insert(format!("{prefix}{key}"), String::from_utf8_lossy(&value).into_owned());
                }
            }
        }
        for variable in self.pod.container.env.iter().flatten() {
            let value = match &variable.value_from {
                Some(source) => self.value_from(source).await?,
                None => Some(expand(variable.value.as_deref().unwrap_or_default(), &variables)),
            };
            variables.extend(value.map(|value| (variable.name.clone(), value)));
        }
        Ok(variables)
    }

    async fn value_from(&self, from: &EnvVarSource) -> Result<Option<String>, String> {
        let (kind, name, key, optional) = match (&from.secret_key_ref, &from.config_map_key_ref) {
            (Some(it), _) => (Kind::Secret, &it.name, &it.key, it.optional),
            (_, Some(it)) => (Kind::ConfigMap, &it.name, &it.key, it.optional),
            // Of a pod's own fields, only the namespace is of use to a config.
            (None, None) => {
                let field = from.field_ref.as_ref().filter(|it| it.field_path == "metadata.namespace");
                return Ok(field.map(|_| self.pod.namespace()));
            }
        };
        let source = Source::new(kind, name, optional, &None);
        match self.data(source).await?.remove(key) {
            None if !source.is_optional => Err(format!("{source} has no key {key}")),
            value => Ok(value.map(|value| String::from_utf8_lossy(&value).into_owned())),
        }
    }

    fn mounts(&self) -> impl Iterator<Item = &VolumeMount> {
        self.pod.container.volume_mounts.iter().flatten()
    }

    /// The sources of the innermost volume over this path, and the path within that volume.
    fn locate(&self, path: &Path) -> Option<(Vec<Source<'_>>, PathBuf)> {
        let working_directory = self.pod.container.working_dir.as_deref().unwrap_or("/");
        let path = Path::new(working_directory).join(path);
        let over =
            self.mounts().filter_map(|mount| Some((mount, path.strip_prefix(&mount.mount_path).ok()?)));
        let (mount, rest) = over.min_by_key(|(_, rest)| rest.components().count())?;
        let sub_path = Path::new(mount.sub_path.as_deref().unwrap_or_default());
        Some((self.sources_of(mount), sub_path.components().chain(rest.components()).collect()))
    }

    fn sources_of(&self, mount: &VolumeMount) -> Vec<Source<'_>> {
        let mut volumes = self.pod.object.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let Some(volume) = volumes.find(|volume| volume.name == mount.name) else { return Vec::new() };
        let mut sources = Vec::new();
        if let Some(it) = &volume.config_map {
            sources.push(Source::new(Kind::ConfigMap, &it.name, it.optional, &it.items));
        }
        if let Some(it) = &volume.secret {
            let name = it.secret_name.as_deref().unwrap_or_default();
            sources.push(Source::new(Kind::Secret, name, it.optional, &it.items));
        }
        for projection in volume.projected.iter().flat_map(|it| it.sources.iter().flatten()) {
            if let Some(it) = &projection.config_map {
                sources.push(Source::new(Kind::ConfigMap, &it.name, it.optional, &it.items));
            }
            if let Some(it) = &projection.secret {
                sources.push(Source::new(Kind::Secret, &it.name, it.optional, &it.items));
            }
        }
        sources
    }

    async fn data(&self, source: Source<'_>) -> Result<Data, String> {
        let (kube, namespace) = (self.kube.clone(), self.pod.namespace());
        let read: Result<Data, _> = match source.kind {
            Kind::Secret => with_deadline(Api::<Secret>::namespaced(kube, &namespace).get(source.name))
                .await
                .map(|it| it.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()),
            Kind::ConfigMap => with_deadline(Api::<ConfigMap>::namespaced(kube, &namespace).get(source.name))
                .await
                .map(|it| {
                    let texts = it.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
                    texts.chain(it.binary_data.into_iter().flatten().map(|(key, it)| (key, it.0))).collect()
                }),
        };
        match read {
            Err(error) if error.code() == Some(404) && source.is_optional => Ok(Data::new()),
            read => read.map_err(|error| format!("{source} in {namespace} cannot be read: {error}")),
        }
    }
}
