//! The in-tree provider's settings for volumes.

use std::sync::Arc;

use super::form::Form;
use crate::config::document::{Document, Setting};
use crate::config::keys::{self, Section};
use crate::config::model::{Storage, VCenter};
use crate::config::warnings::{Warning, Warnings};
use crate::config::{host, values};

pub(super) fn resolve(
    document: &Document,
    form: Form,
    vcenters: &[VCenter],
    warnings: &mut Warnings,
) -> Storage {
    let workspace = document.section(Section::Workspace);
    let setting = |old_key, key| match form {
        Form::InTreeOld => document.global().get(old_key),
        _ => workspace.get(key),
    };
    let text = |old_key, key| setting(old_key, key).map(|setting| setting.text.clone());
    let controller = document.section(Section::Disk).get(keys::SCSI_CONTROLLER);
    let excluded = workspace.get(keys::EXCLUDED_DATASTORES).into_iter().flat_map(Setting::entries);
    Storage {
        vcenter: setting(keys::SERVER, keys::SERVER)
            .and_then(|server| vcenter_name(server, vcenters, warnings)),
        datacenter: text(keys::DATACENTER, keys::WORKSPACE_DATACENTER),
        folder: text(keys::WORKING_DIR, keys::FOLDER).map(|folder| clean_path(&folder)),
        default_datastore: text(keys::DATASTORE, keys::DEFAULT_DATASTORE),
        excluded_datastores: excluded
            .flat_map(|entry| entry.split(','))
            .map(|name| name.trim().to_owned())
            .collect(),
        resource_pool: workspace.text(keys::RESOURCE_POOL),
        scsi_controller: controller
            .and_then(|setting| warnings.tolerate(values::scsi_controller(setting)))
            .unwrap_or_default(),
    }
}

fn vcenter_name(server: &Setting, vcenters: &[VCenter], warnings: &mut Warnings) -> Option<Arc<str>> {
    let by_name = vcenters.iter().find(|vcenter| *vcenter.name == server.text);
    let found =
        by_name.or_else(|| vcenters.iter().find(|vcenter| host::same(&vcenter.endpoint.host, &server.text)));
    if found.is_none() {
        warnings.add(server.origin.clone(), Warning::UnknownWorkspaceServer);
    }
    found.map(|vcenter| vcenter.name.clone())
}

/// Resolves `.`, `..` and repeated or trailing slashes.
fn clean_path(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let root = if path.starts_with('/') { "/" } else { "" };
    format!("{root}{}", names.join("/"))
}
