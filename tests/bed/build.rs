//! Generates the CSI clients from the product's `proto/`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let descriptors = protox::compile(["csi.proto", "node.proto"], ["../../proto"])?;
    Ok(tonic_prost_build::configure().build_server(false).btree_map(".").compile_fds(descriptors)?)
}
