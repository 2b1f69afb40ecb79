//! Requests to the driver, and checks of its answers.

use testbed::GIB;
use testbed::csi::proto::volume_capability::{AccessMode, AccessType, Mode, Mount};
use testbed::csi::proto::{CapacityRange, CreateVolumeRequest, VolumeCapability};
use tonic::Status;

pub fn filesystem(kind: &str) -> VolumeCapability {
    VolumeCapability {
        access_mode: Some(AccessMode { mode: Mode::SingleNodeWriter.into() }),
        access_type: Some(AccessType::Mount(Mount { fs_type: kind.into(), mount_flags: Vec::new() })),
    }
}

pub fn gib(count: u64) -> Option<CapacityRange> {
    Some(CapacityRange { required_bytes: (count * GIB) as i64, limit_bytes: 0 })
}

/// A request for 1 GiB.
pub fn claim(name: &str, parameters: &[(&str, &str)]) -> CreateVolumeRequest {
    CreateVolumeRequest {
        name: name.into(),
        capacity_range: gib(1),
        volume_capabilities: vec![filesystem("")],
        parameters: parameters.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        ..Default::default()
    }
}

/// The name of the datastore in a handle, with any cluster before it.
pub fn datastore_of(handle: &str) -> &str {
    &handle[1..handle.find(']').unwrap()]
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Status>, code: tonic::Code, texts: &[&str]) {
    let status = result.unwrap_err();
    assert!(status.code() == code && texts.iter().all(|text| status.message().contains(text)), "{status:?}");
}
