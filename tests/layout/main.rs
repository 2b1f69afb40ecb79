//! Holds `src/` to its layers, and keeps the files of each folder from importing each other in a circle.
//!
//! An import is a path in a `use` or in code, and it leads to the file that defines the item, through any
//! re-exports. `mod x;` and `pub use` are not imports themselves, and `#[cfg(test)]` code is left out.
//! The checker reads paths and knows no types, so it does not see a method call or a path inside a string.

mod checker_tests;
mod circles;
mod imports;
mod layers;
mod modules;

use std::fs;
use std::path::Path;

use imports::Imports;
use layers::Layers;

/// From the top. An import may only go to a lower row.
const LAYERS: &Layers = &[
    &["cli"],
    &["check", "selftest"],
    &["provider", "controllers", "csi", "http"],
    &["services"],
    &["actors"],
    &["k8s"],
    &["volume"],
    &["node"],
    &["config", "metrics"],
    &["error", "backoff"],
    &["vclib"],
];

const ACTORS_AND_KUBERNETES: &[&str] = &["actix", "kube", "k8s_openapi"];

/// The parts of `kube` that are left out of this list only describe objects.
const RUNTIMES_AND_CLIENTS: &[&str] = &[
    "tokio",
    "tokio_stream",
    "tokio_util",
    "actix",
    "kube::Api",
    "kube::api::Api",
    "kube::Client",
    "kube::client",
    "kube::runtime",
];

fn product() -> Imports {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let imports = Imports::read(&|file| fs::read_to_string(source.join(file)).ok());
    assert!(!imports.internal.is_empty(), "no import was found under {}", source.display());
    imports
}

#[track_caller]
fn assert_none(findings: &[String]) {
    assert!(findings.is_empty(), "\n{}\n", findings.join("\n"));
}

#[test]
fn imports_run_down_the_layers() {
    assert_none(&layers::violations(&product(), LAYERS));
}

#[test]
fn no_folder_has_an_import_circle() {
    assert_none(&circles::find(&product()));
}

#[test]
fn the_vsphere_client_knows_neither_actors_nor_kubernetes() {
    assert_none(&layers::forbidden_uses(&product(), "vclib", ACTORS_AND_KUBERNETES));
}

#[test]
fn decisions_about_nodes_and_volumes_need_no_runtime_and_no_client() {
    let product = product();
    let findings = ["node", "volume"].map(|it| layers::forbidden_uses(&product, it, RUNTIMES_AND_CLIENTS));
    assert_none(&findings.concat());
}
