//! Fuzz targets for what the product reads from outside. `FUZZ_TARGET` names one.
//!
//! The readers are private, so their sources are compiled into this crate, under the names that they have
//! at home. Without the feature `libfuzzer`, the program runs the target on the files that it is given.

#![cfg_attr(feature = "libfuzzer", no_main)]

mod replies;
mod targets;

#[allow(unused)]
#[path = "../../src/config/mod.rs"]
mod config;
#[allow(unused)]
#[path = "../../src/error.rs"]
mod error;
#[allow(unused)]
#[path = "../../src/node"]
mod node {
    pub mod identity;
}
include!(concat!(env!("OUT_DIR"), "/declare_vclib.rs"));
#[allow(unused)]
#[path = "../../src/volume"]
mod volume {
    pub mod path;
}

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("ini" | "yaml") => targets::config,
    Ok("secret") => targets::secret,
    Ok("xml") => targets::xml,
    Ok("reply") => replies::read,
    Ok("path") => targets::path,
    _ => panic!("set FUZZ_TARGET to ini, yaml, secret, xml, reply or path"),
});

#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

#[cfg(not(feature = "libfuzzer"))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|file| std::fs::read(file).map(|input| TARGET(&input)))
}
