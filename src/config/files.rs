//! Blocking reads with a size limit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use super::limits::MAX_BYTES;

/// Reads a file of at most 1 MiB. It counts what arrives, since a device or pipe states no size.
pub(crate) fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// Reads a mounted Secret: each file's name is a key. Names and contents may total 1 MiB.
///
/// An unreadable file may belong to another server, so it is an error only if no file can be read.
pub(crate) fn read_secrets_directory(path: &Path) -> io::Result<BTreeMap<String, Vec<u8>>> {
    // The kubelet rotates a Secret by repointing `..data`. Resolving that link once keeps a user
    // from being paired with another version's password.
    let version = fs::canonicalize(path.join("..data")).unwrap_or_else(|_| path.to_owned());
    let mut data = BTreeMap::new();
    let mut total_bytes = 0;
    let mut unreadable = None;
    for entry in fs::read_dir(version)? {
        let entry = entry?;
        let Ok(key) = entry.file_name().into_string() else { continue };
        if !entry.path().is_file() {
            continue;
        }
        match read_limited(&entry.path()) {
            Ok(value) => {
                total_bytes += key.len() + value.len();
                data.insert(key, value);
            }
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(error),
            Err(error) => unreadable = Some(error),
        }
        if total_bytes > MAX_BYTES {
            return Err(too_large());
        }
    }
    match unreadable {
        Some(error) if data.is_empty() => Err(error),
        _ => Ok(data),
    }
}

fn too_large() -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, "it is larger than the limit of 1 MiB")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_limit_is_exactly_one_mebibyte() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, vec![b'#'; MAX_BYTES]).unwrap();
        assert_eq!(read_limited(file.path()).unwrap().len(), MAX_BYTES);
        fs::write(&file, vec![b'#'; MAX_BYTES + 1]).unwrap();
        assert_eq!(read_limited(file.path()).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }

    #[test]
    fn an_endless_device_is_refused() {
        assert_eq!(read_limited(Path::new("/dev/zero")).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }

    #[test]
    fn an_endless_pipe_is_refused() {
        let (reader, mut writer) = io::pipe().unwrap();
        let feeder = std::thread::spawn(move || io::copy(&mut io::repeat(b'#'), &mut writer));
        let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
        assert_eq!(read_limited(Path::new(&path)).unwrap_err().kind(), ErrorKind::FileTooLarge);
        drop(reader);
        assert_eq!(feeder.join().unwrap().unwrap_err().kind(), ErrorKind::BrokenPipe);
    }

    #[test]
    fn a_kubelet_mount_is_read_at_its_current_version() {
        let mount = tempfile::tempdir().unwrap();
        for version in ["..old", "..new"] {
            fs::create_dir(mount.path().join(version)).unwrap();
            fs::write(mount.path().join(version).join("vc.password"), version).unwrap();
        }
        symlink("..new", mount.path().join("..data")).unwrap();
        symlink("..data/vc.password", mount.path().join("vc.password")).unwrap();
        let expected = BTreeMap::from([("vc.password".to_owned(), b"..new".to_vec())]);
        assert_eq!(read_secrets_directory(mount.path()).unwrap(), expected);
    }

    #[test]
    fn subdirectories_and_dangling_links_are_skipped() {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("nested")).unwrap();
        symlink("gone", directory.path().join("dangling")).unwrap();
        fs::write(directory.path().join("vc.username"), "reader").unwrap();
        let keys: Vec<_> = read_secrets_directory(directory.path()).unwrap().into_keys().collect();
        assert_eq!(keys, ["vc.username"]);
    }

    #[test]
    fn the_limit_of_a_directory_covers_all_its_files() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["a", "b"] {
            fs::write(directory.path().join(name), vec![0; MAX_BYTES / 2 + 1]).unwrap();
        }
        assert_eq!(read_secrets_directory(directory.path()).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }
}
