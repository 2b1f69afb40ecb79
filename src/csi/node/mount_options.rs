//! Splits mount flags into those of the kernel and those of the filesystem.
//!
//! They go to mount(2) and never to a program, so `bind`, `loop` or `helper=` is only a word that the
//! filesystem refuses. They may hold secrets, so the type is neither `Debug` nor `Display`.

use nix::mount::MsFlags;

/// The words that set and clear each flag.
const SWITCHES: [(&str, &str, MsFlags); 11] = [
    ("ro", "rw", MsFlags::MS_RDONLY),
    ("nosuid", "suid", MsFlags::MS_NOSUID),
    ("nodev", "dev", MsFlags::MS_NODEV),
    ("noexec", "exec", MsFlags::MS_NOEXEC),
    ("noatime", "atime", MsFlags::MS_NOATIME),
    ("nodiratime", "diratime", MsFlags::MS_NODIRATIME),
    ("relatime", "norelatime", MsFlags::MS_RELATIME),
    ("strictatime", "nostrictatime", MsFlags::MS_STRICTATIME),
    ("lazytime", "nolazytime", MsFlags::MS_LAZYTIME),
    ("sync", "async", MsFlags::MS_SYNCHRONOUS),
    ("iversion", "noiversion", MsFlags::MS_I_VERSION),
];
/// mount(8) keeps these to itself, so old volumes may well carry them.
const FSTAB_WORDS: [&str; 7] = ["", "defaults", "auto", "noauto", "nofail", "nouser", "_netdev"];
/// The flags that belong to one mount, not to the filesystem, and that the mount table shows as given.
const PER_MOUNT: MsFlags = MsFlags::MS_RDONLY
    .union(MsFlags::MS_NOSUID)
    .union(MsFlags::MS_NODEV)
    .union(MsFlags::MS_NOEXEC)
    .union(MsFlags::MS_NOATIME)
    .union(MsFlags::MS_NODIRATIME);

pub struct MountOptions {
    pub flags: MsFlags,
    pub for_filesystem: Vec<String>,
}

impl MountOptions {
    pub fn parse(entries: &[impl AsRef<str>]) -> Self {
        let mut options = Self { flags: MsFlags::empty(), for_filesystem: Vec::new() };
        for word in entries.iter().flat_map(|entry| words(entry.as_ref())) {
            match SWITCHES.iter().find(|(on, off, _)| word == *on || word == *off) {
                Some((on, _, flag)) => options.flags.set(*flag, word == *on),
                None if FSTAB_WORDS.contains(&word) || word.starts_with("x-") => {}
                None => options.for_filesystem.push(word.to_owned()),
            }
        }
        if options.flags.contains(MsFlags::MS_STRICTATIME) {
            // As in the kernel, where strictatime wins whatever the order.
            options.flags.remove(MsFlags::MS_NOATIME);
        }
        options
    }

    pub fn read_only(self) -> Self {
        Self { flags: self.flags | MsFlags::MS_RDONLY, ..self }
    }

    pub fn is_read_only(&self) -> bool {
        self.flags.contains(MsFlags::MS_RDONLY)
    }

    pub fn per_mount(&self) -> MsFlags {
        self.flags & PER_MOUNT
    }
}

/// An SELinux context has commas inside its quotes.
fn words(entry: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_separator = move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    entry.split(is_separator).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_wins_and_unknown_words_go_to_the_filesystem_whole() {
        let context = r#"context="u:r:t:s0:c1,ro,c2""#;
        let options = MountOptions::parse(&["ro,noexec", "defaults", context, "rw,bind", "x-systemd.a"]);
        assert_eq!(options.flags, MsFlags::MS_NOEXEC);
        assert_eq!(options.for_filesystem, [context, "bind"]);
    }

    #[test]
    fn no_flag_makes_a_read_only_volume_writable() {
        assert!(MountOptions::parse(&["rw"]).read_only().is_read_only());
    }
}
