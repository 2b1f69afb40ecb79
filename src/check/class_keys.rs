//! The mistakes in a StorageClass that show without a look at vSphere.

use k8s_openapi::api::storage::v1::StorageClass;

use crate::csi::check_filesystem_name;
use crate::volume::parameters::Parameters;

pub const IN_TREE_PROVISIONER: &str = "kubernetes.io/vsphere-volume";
/// The provisioner keeps such keys to itself, and refuses a claim if it does not know one of them.
const RESERVED_PREFIX: &str = "csi.storage.k8s.io/";

pub fn mistake_in(class: &StorageClass) -> Option<String> {
    let mut given = class.parameters.clone()?;
    for (key, value) in &given {
        let reserved = key.strip_prefix(RESERVED_PREFIX);
        if reserved == Some("fstype") || key.eq_ignore_ascii_case("fstype") {
            if let Err(error) = check_filesystem_name(value) {
                return Some(error.to_string());
            }
        } else if reserved
            .is_some_and(|it| !it.ends_with("-secret-name") && !it.ends_with("-secret-namespace"))
        {
            return Some(format!(
                "the parameter {key:?} is not known; the provisioner takes only {RESERVED_PREFIX}fstype and the keys of Secrets"
            ));
        }
    }
    // CSI migration turns an in-tree class's zones into topology.
    let is_zone = |key: &str| {
        class.provisioner == IN_TREE_PROVISIONER && matches!(&*key.to_lowercase(), "zone" | "zones")
    };
    given.retain(|key, _| !key.starts_with(RESERVED_PREFIX) && !is_zone(key));
    Parameters::parse(&given).err().map(|error| error.to_string())
}
