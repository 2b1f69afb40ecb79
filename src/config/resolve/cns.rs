//! The settings of VMware's CSI driver. No mistake in them keeps a file from loading.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use crate::config::cns::{
    CnsSettings, DEFAULT_SNAPSHOT_LIMIT, NetPermission, ShareAccess, SnapshotLimits, TopologyLabel,
};
use crate::config::document::{Document, NamedSection, Setting, Settings};
use crate::config::error::{Mistake, Problem};
use crate::config::keys::{self, Key, Section};
use crate::config::limits::{MAX_CLUSTER_ID_BYTES, MAX_TOPOLOGY_CATEGORIES};
use crate::config::origin::Origin;
use crate::config::warnings::{Warning, Warnings};
use crate::config::{ini, values};

const DEFAULT_REFRESH_MINUTES: u32 = 5;
const VMWARE_DOMAIN: &str = "topology.csi.vmware.com";
const BETA_DOMAIN: &str = "failure-domain.beta.kubernetes.io";
const LABEL_DOMAINS: [&str; 3] = [VMWARE_DOMAIN, BETA_DOMAIN, "topology.kubernetes.io"];

pub(super) fn resolve(document: &Document, warnings: &mut Warnings) -> CnsSettings {
    let global = document.global();
    let (cluster_id, cluster_id_fault) = match cluster_id(global) {
        Ok(id) => (id, None),
        Err(mistake) => (global.text(keys::CLUSTER_ID), Some(refuse("CNS volumes", mistake, warnings))),
    };
    let mut refresh = |key| {
        let minutes = warnings.tolerate(count(global, key)).flatten().unwrap_or(DEFAULT_REFRESH_MINUTES);
        Duration::from_secs(u64::from(minutes) * 60)
    };
    CnsSettings {
        cluster_id,
        cluster_id_fault,
        privilege_life: refresh(keys::PRIVILEGE_INTERVAL),
        tag_life: refresh(keys::PREFERENCE_INTERVAL),
        distribution: tolerated_text(global, keys::CLUSTER_DISTRIBUTION, warnings),
        snapshot_limits: snapshot_limits(document.section(Section::Snapshot), warnings),
        net_permissions: net_permissions(document).map_err(|it| refuse("new file shares", it, warnings)),
        // Only a flag puts these keys to use, and the flag then refuses the file.
        topology: topology(document).map_err(|mistake| mistake.describe()),
    }
}

pub(super) fn tolerated_text(settings: &Settings, key: Key, warnings: &mut Warnings) -> Option<String> {
    Some(warnings.tolerate(read(settings, key))??.text)
}

/// Warns of the mistake, and returns the reason to give to those who ask for `work`.
fn refuse(work: &'static str, mistake: Mistake, warnings: &mut Warnings) -> String {
    let why = mistake.describe();
    warnings.add(mistake.origin, Warning::StopsWork { problem: mistake.problem, work });
    why
}

/// The reader leaves these values in their quotes, since a mistake there must not stop it.
fn read(settings: &Settings, key: Key) -> Result<Option<Setting>, Mistake> {
    let Some(setting) = settings.get(key) else { return Ok(None) };
    let text = match setting.origin {
        Origin::Line(line) => ini::plain_text(&setting.text).map_err(|error| error.on_line(line))?,
        Origin::File | Origin::Variable(_) => setting.text.clone(),
    };
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(setting.mistake(Problem::Undecodable(setting.name)));
    }
    Ok((!text.is_empty()).then(|| Setting { text, ..setting.clone() }))
}

/// Zero stands for the default, as it does for VMware's driver.
fn count(settings: &Settings, key: Key) -> Result<Option<u32>, Mistake> {
    Ok(read(settings, key)?.as_ref().map(values::count).transpose()?.filter(|count| *count > 0))
}

fn cluster_id(global: &Settings) -> Result<Option<String>, Mistake> {
    match read(global, keys::CLUSTER_ID)? {
        Some(id) if id.text.len() > MAX_CLUSTER_ID_BYTES => Err(id.mistake(Problem::ClusterIdTooLong)),
        id => Ok(id.map(|id| id.text)),
    }
}

fn snapshot_limits(section: &Settings, warnings: &mut Warnings) -> SnapshotLimits {
    let mut fault = None;
    let mut limit = |key| match count(section, key) {
        Ok(limit) => limit.map(|limit| limit as usize),
        Err(mistake) => {
            fault = Some(refuse("new snapshots", mistake, warnings));
            None
        }
    };
    let [global, vsan, vvol] =
        [keys::MOST_SNAPSHOTS, keys::MOST_SNAPSHOTS_ON_VSAN, keys::MOST_SNAPSHOTS_ON_VVOL].map(&mut limit);
    SnapshotLimits { global: global.unwrap_or(DEFAULT_SNAPSHOT_LIMIT), vsan, vvol, fault }
}

fn net_permissions(document: &Document) -> Result<Vec<NetPermission>, Mistake> {
    let permissions: Vec<_> =
        document.named_sections(Section::NetPermissions).map(net_permission).collect::<Result<_, _>>()?;
    Ok(if permissions.is_empty() { vec![net_permission(&NamedSection::default())?] } else { permissions })
}

fn net_permission(NamedSection { settings, unknown_key }: &NamedSection) -> Result<NetPermission, Mistake> {
    // Each default is the widest, so a misspelt key would open the share to more than was meant.
    if let Some(origin) = unknown_key {
        return Err(Problem::UnknownPermissionKey.at(origin.clone()));
    }
    let ips = match read(settings, keys::IPS)? {
        Some(ips) if !names_clients(ips.text.trim()) => return Err(ips.mistake(Problem::NotClients)),
        ips => ips.map_or_else(|| "*".into(), |ips| ips.text.trim().to_owned()),
    };
    let access = read(settings, keys::PERMISSIONS)?.map_or(Ok(ShareAccess::ReadWrite), |setting| {
        [ShareAccess::ReadWrite, ShareAccess::ReadOnly, ShareAccess::NoAccess]
            .into_iter()
            .find(|access| access.as_str().eq_ignore_ascii_case(setting.text.trim()))
            .ok_or_else(|| setting.mistake(Problem::NotAnAccess))
    })?;
    let squashes_root = read(settings, keys::ROOT_SQUASH)?.as_ref().map_or(Ok(false), values::boolean)?;
    Ok(NetPermission { ips, access, allows_root: !squashes_root })
}

/// Everyone, an address, a subnet with a prefix length or a mask, or a range.
fn names_clients(text: &str) -> bool {
    let is_address = |text: &str| text.trim().parse::<IpAddr>().is_ok();
    text == "*"
        || is_address(text)
        || text.parse::<IpNet>().is_ok()
        || text.split_once(['-', '/']).is_some_and(|(first, second)| is_address(first) && is_address(second))
}

/// VMware's driver refuses `topology-categories` beside `zone` and `region`. Here one file may also be the cloud
/// provider's, so the list wins and the pair only labels Nodes.
fn topology(document: &Document) -> Result<Vec<TopologyLabel>, Mistake> {
    let labels = document.section(Section::Labels);
    if let Some(listed) = read(labels, keys::TOPOLOGY_CATEGORIES)?.filter(|it| it.items().next().is_some()) {
        if listed.items().count() > MAX_TOPOLOGY_CATEGORIES {
            return Err(listed.mistake(Problem::TooManyCategories));
        }
        let label =
            |name: &str| TopologyLabel { category: name.into(), key: format!("{VMWARE_DOMAIN}/{name}") };
        return Ok(listed.items().map(label).collect());
    }
    let (Some(zone), Some(region)) = (labels.get(keys::ZONE), labels.get(keys::REGION)) else {
        return Ok(Vec::new());
    };
    let mut pair = vec![paired_label(document, zone)?, paired_label(document, region)?];
    // Of one category that is named twice, VMware's driver reports only the zone.
    pair.dedup_by(|region, zone| region.category == zone.category);
    if BTreeSet::from_iter(pair.iter().map(|label| &label.key)).len() < pair.len() {
        return Err(region.mistake(Problem::SharedTopologyLabel));
    }
    Ok(pair)
}

/// The label for `zone` or `region`, whose key is also the last part of its default label.
fn paired_label(document: &Document, setting: &Setting) -> Result<TopologyLabel, Mistake> {
    let category = setting.text.trim();
    let section = document.named.get(&(Section::TopologyCategory, category.to_owned()));
    let key = match section.map(|section| read(&section.settings, keys::LABEL)).transpose()?.flatten() {
        None => format!("{BETA_DOMAIN}/{}", setting.name),
        Some(label) => match label.text.split_once('/') {
            Some((domain, _)) if LABEL_DOMAINS.contains(&domain) => label.text,
            _ => return Err(label.mistake(Problem::ForeignTopologyLabel)),
        },
    };
    Ok(TopologyLabel { category: category.into(), key })
}
