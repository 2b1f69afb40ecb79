//! Reads and writes what VMware's CSI driver keeps in the cluster.

use crate::error::Error;
use crate::k8s::ApiError;
use crate::k8s::cns_records::{self, CLUSTER_ID_CONFIG_MAP, Migration, RunningTask};
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsOwner, VolumeId};
use crate::volume::handle::DiskName;
use crate::volume::path::DiskPath;

const FORBIDDEN: u16 = 403;

/// A missing right or namespace will not pass by itself.
pub fn explain(what: &str, error: &ApiError) -> Error {
    match error.code() {
        Some(FORBIDDEN) => Error::Blocked(format!("{what}: {error}; grant the rights that CNS volumes need")),
        Some(404) => {
            Error::Blocked(format!("{what}: {error}; create the namespace, or pass --csi-namespace"))
        }
        _ => Error::Cluster(format!("{what}: {error}")),
    }
}

/// An install without the rights on a kind of record has written none.
fn none_if_forbidden<T: Default>(what: &str, answer: Result<T, ApiError>) -> Result<T, Error> {
    match answer {
        Err(error) if error.code() == Some(FORBIDDEN) => Ok(T::default()),
        answer => answer.map_err(|error| explain(what, &error)),
    }
}

impl Storage {
    /// The id that CNS knows this cluster by, if it has one yet.
    pub async fn cns_cluster_id(&self) -> Result<Option<String>, Error> {
        let (config, namespace) = (self.vcenters.config(), &self.csi_namespace);
        match (&config.cns.cluster_id, &self.kube) {
            (None, Some(kube)) => cns_records::generated_cluster_id(kube, namespace)
                .await
                .map_err(|it| self.explain_cluster_id(&it)),
            (configured, _) => Ok(configured.clone()),
        }
    }

    /// Generates the cluster's id if neither the config nor the ConfigMap has one. VMware's driver refuses to
    /// start when both have.
    pub async fn cns_owner(&self) -> Result<CnsOwner, Error> {
        let config = self.vcenters.config();
        if let Some(fault) = &config.cns.cluster_id_fault {
            return Err(Error::Blocked(fault.clone()));
        }
        // Its syncer would drop our volumes and records, whatever our driver's name.
        self.ensure_sole_driver().await?;
        let mut cluster_id = self.cns_cluster_id().await?;
        if cluster_id.is_none() {
            let generated = cns_records::generate_cluster_id(self.kube()?, &self.csi_namespace).await;
            generated.map_err(|error| self.explain_cluster_id(&error))?;
            cluster_id = self.cns_cluster_id().await?;
        }
        let empty = || {
            Error::Blocked(format!(
                "{} has no clusterID; put the cluster's id in it",
                self.cluster_id_place()
            ))
        };
        Ok(CnsOwner {
            cluster_id: cluster_id.ok_or_else(empty)?,
            distribution: config.cns.distribution.clone(),
        })
    }

    fn explain_cluster_id(&self, error: &ApiError) -> Error {
        explain(&format!("the config has no cluster-id, so CNS needs {}", self.cluster_id_place()), error)
    }

    fn cluster_id_place(&self) -> String {
        format!("the ConfigMap {}/{CLUSTER_ID_CONFIG_MAP}", self.csi_namespace)
    }

    /// The disks that have a migration record, each with its old path.
    pub(in crate::services::volumes) async fn migrated_disks(&self) -> Result<Vec<DiskName>, Error> {
        let Some(kube) = &self.kube else { return Ok(Vec::new()) };
        let records = none_if_forbidden("CnsVSphereVolumeMigrations", cns_records::migrations(kube).await)?;
        let name =
            |Migration { id, path }| Some(DiskName { id, old_path: Some(DiskPath::parse(&path).ok()?) });
        Ok(records.into_iter().filter_map(name).collect())
    }

    /// `None` also with one vCenter, where no volume has a CNSVolumeInfo.
    fn kube_for_volume_infos(&self) -> Option<&kube::Client> {
        self.kube.as_ref().filter(|_| self.vcenters.config().vcenters.len() > 1)
    }

    /// Only VMware's driver needs this record, and its full sync makes a missing one.
    pub(in crate::services::volumes) async fn note_vcenter(&self, id: &VolumeId, vcenter: &str) {
        if let Some(kube) = self.kube_for_volume_infos()
            && let Err(error) = cns_records::write_volume_info(kube, &self.csi_namespace, id, vcenter).await
        {
            tracing::warn!("{}", explain("cannot write the volume's CNSVolumeInfo", &error));
        }
    }

    /// The volumes that have a CNSVolumeInfo.
    pub(in crate::services::volumes) async fn volumes_with_vcenter_noted(
        &self,
    ) -> Result<Vec<VolumeId>, Error> {
        let Some(kube) = self.kube_for_volume_infos() else {
            return Ok(Vec::new());
        };
        let records = cns_records::volume_infos(kube, &self.csi_namespace).await;
        Ok(none_if_forbidden("CNSVolumeInfos", records)?.into_iter().map(|(id, _)| id).collect())
    }

    /// For a volume that is gone. The migration record goes last, since a retry learns a path's id only from it.
    pub(in crate::services::volumes) async fn remove_records(&self, id: &VolumeId) -> Result<(), Error> {
        let Some(kube) = &self.kube else { return Ok(()) };
        let removed = cns_records::remove_volume_info(kube, &self.csi_namespace, id).await;
        none_if_forbidden("its CNSVolumeInfo", removed)?;
        none_if_forbidden("its CnsVSphereVolumeMigration", cns_records::remove_migration(kube, id).await)
    }

    /// The task that either driver has noted under this name.
    pub(super) async fn noted_task(&self, name: &str) -> Result<Option<RunningTask>, Error> {
        let Some(kube) = &self.kube else { return Ok(None) };
        none_if_forbidden(
            "CnsVolumeOperationRequests",
            cns_records::running_task(kube, &self.csi_namespace, name).await,
        )
    }

    /// Our own retries find the task without this note, so a failure stops nothing.
    pub(super) async fn note_task(&self, name: &str, task: Option<&RunningTask>) {
        let Some(kube) = &self.kube else { return };
        let written = match task {
            Some(task) => cns_records::write_running_task(kube, &self.csi_namespace, name, task).await,
            None => cns_records::remove_running_task(kube, &self.csi_namespace, name).await,
        };
        if let Err(error) = written {
            tracing::warn!("{}", explain("cannot keep the volume's CnsVolumeOperationRequest", &error));
        }
    }
}
