//! The objects that VMware's CSI driver keeps in the cluster. We read and write them as it does, so that a cluster
//! can switch in either direction.

mod cluster_id;
mod migrations;
mod operation_requests;
mod resource;
mod volume_infos;

pub use cluster_id::{CLUSTER_ID_CONFIG_MAP, generate_cluster_id, generated_cluster_id};
pub use migrations::{Migration, dry_run_migration, migrations, remove_migration, write_migration};
pub use operation_requests::{RunningTask, remove_running_task, running_task, write_running_task};
pub use volume_infos::{remove_volume_info, volume_infos, write_volume_info};
