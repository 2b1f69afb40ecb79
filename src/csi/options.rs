//! How the controller service is set up, and what follows from that for a request.

use std::sync::Arc;

use super::capability;
use super::proto::VolumeCapability;
use crate::error::Error;
use crate::services::volumes::Form;
use crate::volume::parameters::Parameters;
use crate::volume::record::MIGRATION_DRIVER;

/// What CreateVolume makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewVolumes {
    Vmdk,
    Cns,
}

pub struct ControllerOptions {
    pub driver: Arc<str>,
    pub new_volumes: NewVolumes,
    pub protects_on_attach: bool,
}

impl ControllerOptions {
    /// It also checks the capabilities against that form.
    pub(super) fn form(
        &self,
        parameters: &Parameters,
        capabilities: &[VolumeCapability],
    ) -> Result<Form, Error> {
        match (self.disk_form(parameters), capability::wants_share(capabilities)) {
            (Form::CnsDisk, true) => capability::check_all_shares(capabilities).map(|()| Form::Share),
            (Form::Path, true) if !parameters.is_migrated => Err(Error::Invalid(
                "a VMDK serves one Node at a time; ask for ReadWriteOnce or ReadWriteOncePod, or run the controller \
                 with --new-volumes cns to get a vSAN file share"
                    .into(),
            )),
            (form, _) => capability::check_all(capabilities).map(|()| form),
        }
    }

    /// Kubernetes turns a migrated class's volume into an in-tree PersistentVolume, which must have a path.
    pub(super) fn disk_form(&self, parameters: &Parameters) -> Form {
        match self.new_volumes {
            NewVolumes::Cns if !parameters.is_migrated => Form::CnsDisk,
            NewVolumes::Cns if self.registers_paths() && !parameters.is_unprotected => Form::RegisteredPath,
            NewVolumes::Cns | NewVolumes::Vmdk => Form::Path,
        }
    }

    /// Whether we stand in for VMware's driver, which needs every path to be in CNS.
    pub(super) fn registers_paths(&self) -> bool {
        self.new_volumes == NewVolumes::Cns && *self.driver == *MIGRATION_DRIVER
    }
}
