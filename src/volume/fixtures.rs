//! Disks and datastores, for unit tests.

use proptest::test_runner::{Config, RngSeed};

use super::identity::Identity;
use super::path::DiskPath;
use crate::vclib::{Disk, DiskUuid, Slot};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..Config::default() }
}

pub fn identity(handle: &str) -> Identity {
    Identity::of(DiskPath::parse(handle).unwrap())
}

pub fn uuid(number: i32) -> DiskUuid {
    DiskUuid::parse(&format!("{number:032x}")).unwrap()
}

/// In that unit of controller 1000, with the UUID of that number.
pub fn disk(unit: i32, files: &[&str]) -> Disk {
    Disk {
        key: 2000 + unit,
        slot: Slot { controller: 1000, unit },
        files: files.iter().map(|file| file.to_string()).collect(),
        uuid: Some(uuid(unit)),
        bytes: 1 << 20,
        mode: "independent_persistent".into(),
        is_thin: Some(true),
    }
}
