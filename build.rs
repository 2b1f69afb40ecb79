//! Generates the CSI services from `proto/`, with no need for protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["csi.proto", "node.proto"], ["proto"])?;
    Ok(tonic_prost_build::configure().build_client(false).btree_map(".").compile_fds(descriptors)?)
}
