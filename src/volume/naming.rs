//! The names of what we create. They are a stored format: a retry after an upgrade must find them.

use std::collections::HashSet;

use crate::node::labels::short_digest;
use crate::vclib::VolumeId;

pub const FOLDER: &str = "kubevols";
const DYNAMIC: &str = "-dynamic-";
const CNS_FILE: &str = "-cns-";
const PARTIAL: &str = ".partial.vmdk";
const CARRIER_PREFIX: &str = "vsphere-k8s-";
const MAX_PLAIN_NAME: usize = 128;
const MAX_CNS_NAME: usize = 80;
const DIGEST_BYTES: usize = 12;
const CNS_KEY_PREFIX: &str = "cns:";
const SNAPSHOT_KEY_PREFIX: &str = "snapshot:";
const CLONE_SNAPSHOT_PREFIX: &str = "vsphere-provider-clone-";
/// vSphere takes a file that ends like this for a part of another disk.
const PART_SUFFIXES: [&str; 7] = ["-flat", "-delta", "-sesparse", "-ctk", "-digest", "-rdm", "-rdmp"];

/// What the names of this cluster's disks start with.
pub fn file_prefix(cluster_id: &str) -> String {
    format!("{cluster_id}{DYNAMIC}")
}

/// The id of the cluster that made a disk, or its name if the in-tree provider did. A static disk has neither.
///
/// A provisioned disk's name ends in its claim's UID, so no unrelated file has that name.
pub fn maker_of(file_name: &str) -> Option<&str> {
    Some(file_name.split_once(DYNAMIC)?.0)
}

/// The name that a provisioned disk was asked for under, if a PersistentVolume can have it.
pub fn volume_name_in(file_name: &str) -> Option<&str> {
    let name = file_name.split_once(DYNAMIC)?.1.trim_end_matches(".vmdk");
    (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then_some(name)
}

/// Whether vSphere may give this name to another disk, as it calls those in a VM's folder `<VM>_<number>.vmdk`.
pub fn is_reusable_name(file_name: &str) -> bool {
    let number = file_name.trim_end_matches(".vmdk").rsplit_once('_').map(|(_, number)| number);
    maker_of(file_name).is_none() && number.is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Any name gives a safe file name, and different names give different ones.
pub fn file_name(cluster_id: &str, volume: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let is_plain = volume.len() <= MAX_PLAIN_NAME
        && volume.chars().all(is_safe)
        && !PART_SUFFIXES.iter().any(|suffix| format!("-{volume}").ends_with(suffix));
    let stem: String =
        volume.chars().map(|c| if is_safe(c) { c } else { '_' }).take(MAX_PLAIN_NAME).collect();
    // No plain name has a dot, so none can be mistaken for one with a digest.
    let digest = if is_plain { String::new() } else { format!(".{}", short_digest(volume, DIGEST_BYTES)) };
    format!("{}{stem}{digest}.vmdk", file_prefix(cluster_id))
}

/// For a CNS volume that starts as a file. Its PersistentVolume has an id, so under a path volume's name it
/// would pass for an orphan.
pub fn cns_file_name(cluster_id: &str, volume: &str) -> String {
    file_name(cluster_id, volume).replacen(DYNAMIC, CNS_FILE, 1)
}

/// The name that one of this cluster's files was asked for under, unless that had to be changed to fit.
pub fn own_volume_name<'a>(cluster_id: &str, file_name: &'a str) -> Option<&'a str> {
    let rest = file_name.strip_prefix(cluster_id)?;
    let name = rest.strip_prefix(DYNAMIC).or(rest.strip_prefix(CNS_FILE))?;
    name.strip_suffix(PARTIAL).or(name.strip_suffix(".vmdk"))
}

/// The disk that a file is a snapshot's delta of, if it is named like one: `<disk>-000001.vmdk`.
pub fn base_of_delta(file_name: &str) -> Option<String> {
    let (base, number) = file_name.strip_suffix(".vmdk")?.rsplit_once('-')?;
    (number.len() == 6 && number.bytes().all(|byte| byte.is_ascii_digit())).then(|| format!("{base}.vmdk"))
}

/// What CNS calls a volume. Different names give different ones, however long they are.
pub fn cns_name(volume: &str) -> String {
    if volume.len() <= MAX_CNS_NAME && !volume.contains(char::is_control) {
        return volume.to_owned();
    }
    let stem = volume.chars().filter(char::is_ascii_graphic).take(MAX_CNS_NAME - 2 * DIGEST_BYTES - 1);
    format!("{}.{}", String::from_iter(stem), short_digest(volume, DIGEST_BYTES))
}

/// The claim's UID, which VMware's driver gives a volume as its id where vCenter allows that.
pub fn claim_uid(volume: &str) -> Option<VolumeId> {
    let uid = uuid::Uuid::try_parse(volume.strip_prefix("pvc-")?).ok()?;
    Some(VolumeId::new(&uid.to_string()))
}

/// The key of a CNS volume in the record of creations. No file's name has a colon.
pub fn cns_key(cns_name: &str) -> String {
    format!("{CNS_KEY_PREFIX}{cns_name}")
}

pub fn snapshot_key(snapshot: &str) -> String {
    format!("{SNAPSHOT_KEY_PREFIX}{}", cns_name(snapshot))
}

pub fn is_file_key(key: &str) -> bool {
    !key.starts_with(CNS_KEY_PREFIX) && !key.starts_with(SNAPSHOT_KEY_PREFIX)
}

/// As VMware's driver writes it. It is all that ties a snapshot to its name.
pub fn snapshot_description(snapshot: &str, volume: &VolumeId) -> String {
    format!("{}-{volume}", cns_name(snapshot))
}

/// The UID of the VolumeSnapshot that a snapshot was taken for, by either driver.
pub fn snapshot_uid<'a>(description: &'a str, volume: &VolumeId) -> Option<&'a str> {
    description.strip_prefix("snapshot-")?.strip_suffix(volume.as_str())?.strip_suffix('-')
}

/// The description of the temporary snapshot from which an attached volume is cloned.
pub fn clone_description(cns_name: &str) -> String {
    format!("{CLONE_SNAPSHOT_PREFIX}{cns_name}")
}

/// The name of the clone that a snapshot was taken for, if it is a temporary one.
pub fn clone_of(description: &str) -> Option<&str> {
    description.strip_prefix(CLONE_SNAPSHOT_PREFIX)
}

/// What a copy is called until it is whole. No digest reads like this, so no volume's name can.
pub fn partial_name(file: &str) -> String {
    format!("{}{PARTIAL}", file.trim_end_matches(".vmdk"))
}

/// The name that a partial copy was to get.
pub fn whole_name(file_name: &str) -> Option<String> {
    Some(format!("{}.vmdk", file_name.strip_suffix(PARTIAL)?))
}

/// As the in-tree provider named it: by the 32-bit FNV-1a hash of the disk's name.
pub fn carrier_name(file_name: &str) -> String {
    let stem = file_name.trim_end_matches(".vmdk");
    let hash =
        stem.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{CARRIER_PREFIX}{hash}")
}

pub fn is_carrier_name(name: &str) -> bool {
    name.strip_prefix(CARRIER_PREFIX)
        .is_some_and(|hash| hash.parse::<u32>().is_ok_and(|number| number.to_string() == hash))
}

/// The note that marks a VM as one that this cluster may destroy.
pub fn carrier_mark(cluster_id: &str) -> String {
    format!("Temporary VM of vsphere-provider for cluster {cluster_id}")
}

/// The files of one folder, but for the deltas of those that are among them.
pub fn without_deltas<F>(files: &[F], name: fn(&F) -> &String) -> impl Iterator<Item = &F> {
    let names: HashSet<&String> = files.iter().map(name).collect();
    files.iter().filter(move |file| base_of_delta(name(file)).is_none_or(|base| !names.contains(&base)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_format() {
        assert_eq!(file_name("c1", "pvc-7"), "c1-dynamic-pvc-7.vmdk");
        assert_eq!(carrier_name("a.vmdk"), format!("vsphere-k8s-{}", 0xe40c_292c_u32));
        assert_eq!(cns_file_name("c1", "pvc-7"), "c1-cns-pvc-7.vmdk");
        assert_eq!(
            [cns_key(&cns_name("pvc-7")), snapshot_key("snapshot-7")],
            ["cns:pvc-7", "snapshot:snapshot-7"]
        );
        assert_eq!(snapshot_description("snapshot-7", &VolumeId::new("7d3c")), "snapshot-7-7d3c");
        assert_eq!(clone_description("pvc-7"), "vsphere-provider-clone-pvc-7");
    }

    #[test]
    fn long_names_that_begin_alike_stay_apart_in_cns() {
        let [one, other] = ["a", "b"].map(|last| cns_name(&format!("{}{last}", "x".repeat(100))));
        assert!(one != other && one.len() == MAX_CNS_NAME, "{one}");
    }

    #[test]
    fn awkward_names_give_safe_and_distinct_files() {
        let long = "x".repeat(300);
        let names =
            ["../a", "._/a", "a b", "a_b", "a", "a-flat", "flat", "[ds] *", &long, &format!("{long}y")];
        let files = std::collections::BTreeSet::from(names.map(|name| file_name("c1", name)));
        assert_eq!(files.len(), names.len());
        for file in files {
            assert!(
                !file.contains(['/', ' ', '*', '[']) && !file.ends_with("-flat.vmdk") && file.len() < 200,
                "{file}"
            );
        }
    }

    #[test]
    fn only_the_exact_pattern_is_a_carriers_name() {
        assert!(is_carrier_name(&carrier_name("a.vmdk")));
        for other in [
            "vsphere-k8s",
            "vsphere-k8s-",
            "vsphere-k8s-master",
            "vsphere-k8s-01",
            "vsphere-k8s-+1",
            "vsphere-k8s-1-old",
        ] {
            assert!(!is_carrier_name(other), "{other}");
        }
    }
}
