//! Restates the vSphere client's list of modules, with a scripted transport in place of the real one.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let here = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let vclib = here.join("../src/vclib");
    let source_of = |module: &str| match vclib.join(module).with_extension("rs") {
        _ if module == "transport" => here.join("src/scripted_transport.rs"),
        file if file.exists() => file,
        _ => vclib.join(module).join("mod.rs"),
    };
    let restate = |line: &str| match line.strip_prefix("mod ").and_then(|rest| rest.strip_suffix(';')) {
        Some(module) => format!("#[path = {:?}] pub mod {module};\n", source_of(module)),
        None => format!("{line}\n"),
    };
    println!("cargo::rerun-if-changed=../src/vclib/mod.rs");
    let original = fs::read_to_string(vclib.join("mod.rs"))?;
    let restated: String = original.lines().filter(|line| !line.starts_with("//!")).map(restate).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("vclib.rs"), restated)
}
