//! Reads tags. They are not properties, so they cannot be watched, and only direct attachments are
//! returned. Tags that the account may not read are left out without a word.

use std::collections::HashMap;

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::vclib::auth::{Dialect, RestClient};
use crate::vclib::wire::{Error, FaultKind, MoRef, Result, unless};

/// Keeps a reply well under vCenter's limit of 7 MB.
const OBJECTS_A_REQUEST: usize = 2000;

#[derive(Clone, Debug, Deserialize)]
pub struct Tag {
    pub name: String,
    pub category_id: String,
}

#[derive(Deserialize)]
struct Category {
    name: String,
}

#[derive(Serialize, Deserialize)]
struct DynamicId {
    #[serde(rename = "type")]
    kind: String,
    id: String,
}

#[derive(Deserialize)]
struct Attachments {
    object_id: DynamicId,
    tag_ids: Option<Vec<String>>,
}

impl RestClient {
    /// The ids of the tags on each object. An object that has none may be left out.
    pub async fn attached_tags(&self, objects: &[MoRef]) -> Result<HashMap<MoRef, Vec<String>>> {
        let path = match self.dialect {
            Dialect::Api => "/api/cis/tagging/tag-association?action=list-attached-tags-on-objects",
            Dialect::Rest => {
                "/rest/com/vmware/cis/tagging/tag-association?~action=list-attached-tags-on-objects"
            }
        };
        let mut attached = HashMap::new();
        for some in objects.chunks(OBJECTS_A_REQUEST) {
            let ids =
                some.iter().map(|object| DynamicId { kind: object.kind().into(), id: object.value().into() });
            let request = self.request(Method::POST, path).json(&json!({"object_ids": Vec::from_iter(ids)}));
            let reply: Option<Vec<Attachments>> = self.send("ListAttachedTags", request).await?;
            attached.extend(reply.into_iter().flatten().map(|Attachments { object_id, tag_ids }| {
                (MoRef::new(&object_id.kind, &object_id.id), tag_ids.unwrap_or_default())
            }));
        }
        Ok(attached)
    }

    /// `None` if the account may not read it, or it has been deleted.
    pub async fn tag(&self, id: &str) -> Result<Option<Tag>> {
        self.get("GetTag", "tag", id).await
    }

    /// Those that the account may read.
    pub async fn category_ids(&self) -> Result<Vec<String>> {
        let path = match self.dialect {
            Dialect::Api => "/api/cis/tagging/category",
            Dialect::Rest => "/rest/com/vmware/cis/tagging/category",
        };
        let ids: Option<_> = self.send("ListCategories", self.request(Method::GET, path)).await?;
        Ok(ids.unwrap_or_default())
    }

    /// `None` if the account may not read it, or it has been deleted.
    pub async fn category_name(&self, id: &str) -> Result<Option<String>> {
        Ok(self.get("GetCategory", "category", id).await?.map(|Category { name }| name))
    }

    async fn get<T: DeserializeOwned>(
        &self,
        label: &'static str,
        resource: &str,
        id: &str,
    ) -> Result<Option<T>> {
        if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":-_".contains(&byte)) {
            return Err(Error::malformed(format!("the id of a {resource} is not a URN")));
        }
        let path = match self.dialect {
            Dialect::Api => format!("/api/cis/tagging/{resource}/{id}"),
            Dialect::Rest => format!("/rest/com/vmware/cis/tagging/{resource}/id:{id}"),
        };
        match self.send(label, self.request(Method::GET, &path)).await {
            Err(Error::Http(404)) => Ok(None),
            read => unless(FaultKind::NoPermission, read),
        }
    }
}
