//! Loop devices that stand in for attached VMDKs. They need root.

use std::fs::File;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::scratch::Scratch;

pub(crate) const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

/// A sparse file behind a loop device, which the kernel frees however the test ends.
pub struct LoopDisk {
    /// 32 hex digits.
    pub uuid: String,
    link: PathBuf,
    device: PathBuf,
    opened: File,
    backing: File,
    _scratch: Scratch,
}

impl LoopDisk {
    pub(crate) fn attach(links: &Path, uuid: &str, bytes: u64) -> Self {
        let scratch = Scratch::new();
        let image = scratch.write("image", "");
        let backing = File::options().write(true).open(&image).expect("the image opens");
        backing.set_len(bytes).expect("the image takes its size");
        let device =
            PathBuf::from(output_of(Command::new("losetup").args(["--find", "--show"]).arg(&image)).trim());
        let opened = File::options().read(true).write(true).open(&device).expect("the loop device opens");
        // While the device is open, this only marks it to be freed at its last close.
        output_of(Command::new("losetup").arg("--detach").arg(&device));
        let link = links.join(format!("wwn-0x{uuid}"));
        symlink(&device, &link).expect("the UUID is not in use");
        Self { uuid: uuid.into(), link, device, opened, backing, _scratch: scratch }
    }

    /// Runs a shell script in which `$1` is the device, and returns what it prints.
    pub fn shell(&self, script: &str) -> String {
        output_of(Command::new("sh").args(["-ec", script, "sh"]).arg(&self.device))
    }

    /// Its capacity.
    pub fn bytes(&self) -> u64 {
        self.backing.metadata().expect("the image is there").len()
    }

    /// Changes its capacity, and tells the kernel.
    pub fn resize(&self, bytes: u64) {
        self.backing.set_len(bytes).expect("the image takes its size");
        self.shell(r#"losetup --set-capacity "$1""#);
    }

    /// Writes through to the disk.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) {
        self.opened
            .write_all_at(bytes, offset)
            .and_then(|()| self.opened.sync_all())
            .expect("the disk takes it");
    }

    /// Every byte of it.
    pub fn contents(&self) -> Vec<u8> {
        std::fs::read(&self.device).expect("the disk can be read")
    }
}

impl Drop for LoopDisk {
    fn drop(&mut self) {
        // The link goes first, since the device's name may pass to anyone once it is closed.
        let _ = std::fs::remove_file(&self.link);
    }
}

pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command
        .env("PATH", SYSTEM_PATH)
        .output()
        .expect("the program runs; make tools names what is missing");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
