//! Copies the vSphere client's sources, and puts a scripted transport in place of the real one.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const ORIGINAL: &str = "../src/vclib";
const SCRIPTED_TRANSPORT: &str = "src/scripted_transport.rs";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ORIGINAL}");
    println!("cargo::rerun-if-changed={SCRIPTED_TRANSPORT}");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let copy = output.join("vclib");
    // A file left over from an earlier build could clash with a folder of the same name.
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    copy_folder(Path::new(ORIGINAL), &copy)?;
    fs::copy(SCRIPTED_TRANSPORT, copy.join("wire/transport.rs"))?;

    // The targets reach into `wire`, which the product keeps private.
    make_public(&copy.join("mod.rs"), "wire")?;
    make_public(&copy.join("wire/mod.rs"), "transport")?;
    // `#[path]` takes only a literal, so the declaration that points to the copy is written here.
    let declaration = format!("#[allow(unused)] #[path = {:?}] mod vclib;", copy.join("mod.rs"));
    fs::write(output.join("declare_vclib.rs"), declaration)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let destination = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &destination)?;
        } else {
            fs::copy(entry.path(), destination)?;
        }
    }
    Ok(())
}

fn make_public(parent: &Path, module: &str) -> io::Result<()> {
    let text = fs::read_to_string(parent)?;
    fs::write(parent, text.replace(&format!("\nmod {module};"), &format!("\npub mod {module};")))
}
