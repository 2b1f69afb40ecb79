//! Reads and writes one kind of custom resource of VMware's driver.
//!
//! That driver installs the definitions when it starts. Where it never ran, the first write installs a plain one,
//! which that driver replaces if it ever does.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams};
use serde_json::{Value, json};

use crate::k8s::request::{ApiError, PAGE_SIZE, with_deadline};

const GROUP: &str = "cns.vmware.com";
const VERSION: &str = "v1alpha1";
/// A new definition is served within moments.
const DEFINITION_WAIT: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_max_times(50);

pub struct Records<'a> {
    kube: &'a kube::Client,
    resource: ApiResource,
    /// `None` for a kind that is cluster-wide.
    namespace: Option<&'a str>,
}

impl<'a> Records<'a> {
    pub fn new(kube: &'a kube::Client, kind: &str, plural: &str, namespace: Option<&'a str>) -> Self {
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, kind), plural);
        Self { kube, resource, namespace }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>, ApiError> {
        Ok(unless(404, with_deadline(self.api().get(&object_name(name))).await)?.map(|object| object.data))
    }

    /// Holds only one page of whole objects at a time.
    pub async fn list<T>(&self, keep: impl Fn(&Value) -> Option<T>) -> Result<Vec<T>, ApiError> {
        let (api, mut all, mut page) = (self.api(), Vec::new(), ListParams::default().limit(PAGE_SIZE));
        while let Some(listed) = unless(404, with_deadline(api.list(&page)).await)? {
            all.extend(listed.items.iter().filter_map(|object| keep(&object.data)));
            match listed.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => page = page.continue_token(&token),
                None => break,
            }
        }
        Ok(all)
    }

    /// One that exists already is left as it is.
    pub async fn create(&self, name: &str, content: Value) -> Result<(), ApiError> {
        let (api, params) = (self.api(), PostParams::default());
        let object = DynamicObject::new(&object_name(name), &self.resource).data(content);
        let create = || async { unless(409, with_deadline(api.create(&params, &object)).await).map(drop) };
        match create().await {
            Err(error) if is_undefined(&error) => {
                self.define(&params).await?;
                create.retry(DEFINITION_WAIT).when(is_undefined).await
            }
            created => created,
        }
    }

    /// Fails as [`Records::create`] would, and stores nothing.
    pub async fn dry_run_create(&self, name: &str, content: Value) -> Result<(), ApiError> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let object = DynamicObject::new(&object_name(name), &self.resource).data(content);
        match unless(409, with_deadline(self.api().create(&params, &object)).await) {
            Err(error) if is_undefined(&error) => self.define(&params).await,
            created => created.map(drop),
        }
    }

    pub async fn remove(&self, name: &str) -> Result<(), ApiError> {
        unless(404, with_deadline(self.api().delete(&object_name(name), &DeleteParams::default())).await)
            .map(drop)
    }

    async fn define(&self, params: &PostParams) -> Result<(), ApiError> {
        let ApiResource { kind, plural, .. } = &self.resource;
        let definitions = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "apiextensions.k8s.io",
            "v1",
            "CustomResourceDefinition",
        ));
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition =
            DynamicObject::new(&format!("{plural}.{GROUP}"), &definitions).data(json!({"spec": {
                "group": GROUP,
                "names": {"kind": kind, "plural": plural},
                "scope": if self.namespace.is_some() { "Namespaced" } else { "Cluster" },
                "versions": [{"name": VERSION, "served": true, "storage": true, "schema": schema}],
            }}));
        let api = Api::<DynamicObject>::all_with(self.kube.clone(), &definitions);
        unless(409, with_deadline(api.create(params, &definition)).await).map(drop)
    }

    fn api(&self) -> Api<DynamicObject> {
        match self.namespace {
            Some(namespace) => Api::namespaced_with(self.kube.clone(), namespace, &self.resource),
            None => Api::all_with(self.kube.clone(), &self.resource),
        }
    }
}

/// VMware's driver writes a colon as a hyphen. No other character that a name cannot have gets into the URL either.
fn object_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_ascii_lowercase()
}

/// A missing namespace gives a 404 too, and says so in its details.
fn is_undefined(error: &ApiError) -> bool {
    matches!(error, ApiError::Refused(status) if status.code == 404 && status.details.as_ref().is_none_or(|it| it.kind != "namespaces"))
}

pub fn unless<T>(code: u16, answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.code() == Some(code) => Ok(None),
        other => other.map(Some),
    }
}
