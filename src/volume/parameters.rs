//! A StorageClass's parameters, in the words of the in-tree provider, of CSI migration, or of VMware's
//! own driver.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::path::DatastoreName;
use crate::error::Error;
use crate::vclib::DiskFormat;

const MIB: u64 = 1 << 20;
const DEFAULT_BYTES: u64 = 10 << 30;
/// vSphere's limit for one virtual disk.
const MAX_BYTES: u64 = 62 << 40;

/// For a parameter's key and value together. Errors quote them, and those go into logs and events.
const MAX_PARAMETER_BYTES: usize = 4096;

const MIGRATION_SUFFIX: &str = "-migrationparam";
const OWN_KEYS: [&str; 7] = [
    "csimigration",
    "datastore",
    "datastores",
    "datastoreurl",
    "diskformat",
    "keepafterdeletevm",
    "storagepolicyname",
];
/// The filesystem reaches the node plugin in the volume's capability.
const IGNORED_KEYS: [&str; 5] = [
    "fstype",
    "csi.storage.k8s.io/fstype",
    "csi.storage.k8s.io/pvc/name",
    "csi.storage.k8s.io/pvc/namespace",
    "csi.storage.k8s.io/pv/name",
];
/// The key, vSAN's name for it, its range, and what vSAN wants it multiplied by.
const VSAN_KEYS: [(&str, &str, RangeInclusive<u32>, u32); 6] = [
    ("hostfailurestotolerate", "hostFailuresToTolerate", 0..=3, 1),
    ("forceprovisioning", "forceProvisioning", 0..=1, 1),
    ("cachereservation", "cacheReservation", 0..=100, 10_000),
    ("diskstripes", "stripeWidth", 1..=12, 1),
    ("objectspacereservation", "proportionalCapacity", 0..=100, 1),
    ("iopslimit", "iopsLimit", 0..=i32::MAX as u32, 1),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// A datastore, or a datastore cluster.
    pub datastore: Option<DatastoreName>,
    /// Several of those, any of which will do.
    pub datastores: Vec<DatastoreName>,
    pub datastore_url: Option<String>,
    pub format: DiskFormat,
    pub policy: Option<String>,
    /// Inline vSAN capabilities, as vSAN reads them.
    pub vsan: Option<String>,
    pub is_unprotected: bool,
    /// CSI migration has translated an in-tree class.
    pub is_migrated: bool,
}

impl Parameters {
    pub fn parse(given: &BTreeMap<String, String>) -> Result<Self, Error> {
        require_short(given)?;
        let mut values = BTreeMap::new();
        for (key, value) in given {
            let lower = key.to_lowercase();
            let name = lower.strip_suffix(MIGRATION_SUFFIX).unwrap_or(&lower);
            let Some(known) = known_keys().find(|known| *known == name) else {
                return Err(unknown_key(key, name));
            };
            if !value.trim().is_empty()
                && values.insert(known, value.as_str()).is_some_and(|other| other != value)
            {
                return Err(Error::Invalid(format!(
                    "the parameter {known} is given twice, with different values"
                )));
            }
        }
        let parameters = Self {
            datastore: values.get("datastore").map(|name| datastore_name(name)).transpose()?,
            datastores: values
                .get("datastores")
                .map(|list| datastore_names(list))
                .transpose()?
                .unwrap_or_default(),
            datastore_url: values.get("datastoreurl").map(|url| url.trim().to_owned()),
            format: values
                .get("diskformat")
                .map(|format| disk_format(format))
                .transpose()?
                .unwrap_or_default(),
            policy: values.get("storagepolicyname").map(|name| name.to_string()),
            is_unprotected: match values
                .get("keepafterdeletevm")
                .map(|value| value.trim().to_lowercase())
                .as_deref()
            {
                None | Some("true") => false,
                Some("false") => true,
                Some(other) => {
                    return Err(Error::Invalid(format!(
                        "keepAfterDeleteVm is {other:?}; it must be true or false"
                    )));
                }
            },
            is_migrated: values.get("csimigration").is_some_and(|it| it.trim().eq_ignore_ascii_case("true")),
            vsan: vsan_capabilities(&values)?,
        };
        if parameters.policy.is_some() && parameters.vsan.is_some() {
            return Err(Error::Invalid(
                "give either storagepolicyname or vSAN capabilities, not both".into(),
            ));
        }
        if !parameters.datastores.is_empty()
            && (parameters.datastore.is_some() || parameters.datastore_url.is_some())
        {
            return Err(Error::Invalid("give datastores without datastore and without datastoreurl".into()));
        }
        Ok(parameters)
    }
}

/// The policy that a VolumeAttributesClass names. Nothing else about a volume can be changed that way.
pub fn mutable_policy(given: &BTreeMap<String, String>) -> Result<Option<String>, Error> {
    require_short(given)?;
    match given.keys().find(|key| !key.eq_ignore_ascii_case("storagepolicyname")) {
        Some(key) => Err(Error::Invalid(format!(
            "a VolumeAttributesClass cannot set {key:?}; it takes only storagepolicyname"
        ))),
        None => Ok(Parameters::parse(given)?.policy),
    }
}

fn require_short(given: &BTreeMap<String, String>) -> Result<(), Error> {
    match given.iter().find(|(key, value)| key.len() + value.len() > MAX_PARAMETER_BYTES) {
        Some((key, _)) => Err(Error::Invalid(format!(
            "the parameter {:?} is longer than {MAX_PARAMETER_BYTES} bytes; shorten it",
            String::from_iter(key.chars().take(40))
        ))),
        None => Ok(()),
    }
}

fn known_keys() -> impl Iterator<Item = &'static str> {
    OWN_KEYS.into_iter().chain(VSAN_KEYS.map(|(key, ..)| key)).chain(IGNORED_KEYS)
}

fn unknown_key(key: &str, name: &str) -> Error {
    let nearest = known_keys().min_by_key(|known| strsim::levenshtein(known, name)).unwrap_or_default();
    Error::Invalid(format!("the parameter {key:?} is not known; the nearest is {nearest}"))
}

fn datastore_name(value: &str) -> Result<DatastoreName, Error> {
    DatastoreName::parse(value)
        .ok_or_else(|| Error::Invalid(format!("datastore is {value:?}; write it as name or Cluster/name")))
}

fn datastore_names(list: &str) -> Result<Vec<DatastoreName>, Error> {
    let names = Vec::from_iter(list.split(',').filter_map(DatastoreName::parse));
    match names.is_empty() {
        true => Err(Error::Invalid(format!("datastores is {list:?}; write it as name, name"))),
        false => Ok(names),
    }
}

fn disk_format(value: &str) -> Result<DiskFormat, Error> {
    match value.trim().to_lowercase().as_str() {
        "thin" => Ok(DiskFormat::Thin),
        "zeroedthick" => Ok(DiskFormat::ZeroedThick),
        "eagerzeroedthick" => Ok(DiskFormat::EagerZeroedThick),
        _ => Err(Error::Invalid(format!(
            "diskformat is {value:?}; it must be thin, zeroedthick or eagerzeroedthick"
        ))),
    }
}

fn vsan_capabilities(values: &BTreeMap<&str, &str>) -> Result<Option<String>, Error> {
    let mut capabilities = String::new();
    for (key, capability, range, scale) in VSAN_KEYS {
        let Some(value) = values.get(key) else { continue };
        let number = value.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            Error::Invalid(format!(
                "{key} is {value:?}; it must be a whole number from {} to {}",
                range.start(),
                range.end()
            ))
        })?;
        capabilities += &format!(" (\"{capability}\" i{})", number * scale);
    }
    Ok((!capabilities.is_empty()).then(|| format!("({capabilities})")))
}

/// The sizes that a caller accepts. Zero leaves a bound open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SizeRange {
    pub least: u64,
    pub most: u64,
}

impl SizeRange {
    /// In whole MiB, which vVols need.
    pub fn pick(self) -> Result<u64, Error> {
        let most = if self.most == 0 { MAX_BYTES } else { self.most.min(MAX_BYTES) };
        let bytes = if self.least == 0 {
            DEFAULT_BYTES.min(most / MIB * MIB)
        } else {
            self.least.div_ceil(MIB).saturating_mul(MIB)
        };
        (MIB..=most).contains(&bytes).then_some(bytes).ok_or_else(|| {
            Error::OutOfRange(format!(
                "no disk has between {} and {most} bytes; sizes are whole MiB, up to 62 TiB",
                self.least
            ))
        })
    }

    pub fn contains(self, bytes: u64) -> bool {
        bytes >= self.least && (self.most == 0 || bytes <= self.most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pairs: &[(&str, &str)]) -> Result<Parameters, Error> {
        Parameters::parse(&pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
    }

    #[test]
    fn in_tree_and_migrated_keys_mean_the_same() {
        let in_tree = parse(&[
            ("Datastore", " Pool/ds "),
            ("diskformat", "zeroedthick"),
            ("cacheReservation", "20"),
            ("diskStripes", "2"),
            ("fstype", "xfs"),
        ]);
        let migrated = parse(&[
            ("datastore-migrationparam", "Pool/ds"),
            ("diskformat-migrationparam", "zeroedthick"),
            ("cachereservation-migrationparam", "20"),
            ("diskstripes-migrationparam", "2"),
            ("csimigration", "true"),
            ("csi.storage.k8s.io/pvc/name", "data"),
        ]);
        let parameters = in_tree.unwrap();
        assert!(!parameters.is_migrated);
        assert_eq!(Ok(Parameters { is_migrated: true, ..parameters.clone() }), migrated);
        assert_eq!(parameters.vsan.unwrap(), r#"( ("cacheReservation" i200000) ("stripeWidth" i2))"#);
        assert_eq!(
            (parameters.datastore.unwrap().name.as_str(), parameters.format),
            ("ds", DiskFormat::ZeroedThick)
        );
    }

    #[test]
    fn a_wrong_parameter_is_named_with_its_remedy() {
        for (pairs, remedy) in [
            (&[("datastor", "a")][..], "the nearest is datastore"),
            (&[("diskformat", "thick")], "thin, zeroedthick or"),
            (&[("datastore", "/")], "Cluster/name"),
            (&[("diskstripes", "0")], "from 1 to 12"),
            (&[("iopslimit", "1) (\"x\" i1")], "whole number"),
            (&[("storagepolicyname", "gold"), ("iopslimit", "5")], "not both"),
            (&[("datastore", "a"), ("DataStore", "b")], "given twice"),
        ] {
            assert!(matches!(parse(pairs), Err(Error::Invalid(why)) if why.contains(remedy)), "{pairs:?}");
        }
    }

    #[test]
    fn sizes_round_up_to_whole_mib_within_their_bounds() {
        let pick = |least, most| SizeRange { least, most }.pick().ok();
        assert_eq!(
            [pick(1, 0), pick(MIB + 1, 0), pick(0, 0), pick(0, 3 * MIB + 1)],
            [MIB, 2 * MIB, 10 << 30, 3 * MIB].map(Some)
        );
        assert_eq!([pick(MIB + 1, MIB + 2), pick(0, 5), pick(u64::MAX, 0), pick(2 * MIB, MIB)], [None; 4]);
    }
}
