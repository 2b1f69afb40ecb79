//! What `cargo install` gives a user.

use std::path::Path;

use testbed::*;

use super::binaries;
use crate::support::*;

async fn initialises_a_node(binary: &Path) {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let controller =
        Controller::command(binary, cluster.controller_kubeconfig(), vcenter.ini()).start().await;

    let node = cluster.wait_for_node("wrk-1", |node| node.is_initialized()).await;
    assert_eq!(node.addresses("InternalIP"), ["192.0.2.1"]);
    assert_eq!(node.spec.unwrap().provider_id, Some(format!("vsphere://{}", vm.uuid)));
    assert!(controller.terminate().await.success());
}

#[tokio::test]
#[ignore = "needs an installed binary; `make test-install` runs it"]
async fn the_binary_from_the_packaged_crate_initialises_a_node() {
    initialises_a_node(&binaries::from_package()).await;
}

#[tokio::test]
#[ignore = "needs an installed binary; `make test-install` runs it"]
async fn the_binary_from_a_git_url_initialises_a_node() {
    initialises_a_node(&binaries::from_git()).await;
}
