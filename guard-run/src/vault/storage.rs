//! Reads and replaces files with real values in them, in folders that a run can change.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use guard_host::secrets::MAX_BYTES;
use guard_sys::files::{HOLD, through_proc};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

pub(crate) fn open_real(path: &Path, flags: OFlag) -> io::Result<File> {
    let how =
        OpenHow::new().flags(flags | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    Ok(openat2(AT_FDCWD, path, how)?.into())
}

/// A held file's contents, up to one byte more than a file of settings has.
pub fn read_held(file: impl AsFd) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(through_proc(&file))?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map(|_| bytes)
}

/// The same for a regular file at a path with no link in it.
pub fn read_real(path: &Path) -> io::Result<Vec<u8>> {
    let held = open_real(path, HOLD)?;
    if !held.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    read_held(held)
}

/// Puts a new file at a real path, all at once, and returns it. No descriptor or link that a run
/// has leads to that one. Hold the tree's lock, so that the run cannot make it readable meanwhile.
pub fn replace_file(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    modified: SystemTime,
) -> io::Result<File> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let held = open_real(folder, HOLD | OFlag::O_DIRECTORY)?;
    let folder = Path::new(&through_proc(&held)).to_owned();
    // If a crash leaves it behind, the default policy still redacts it.
    let mut new = tempfile::Builder::new()
        .prefix(".env.guard-")
        .permissions(Permissions::from_mode(0o200))
        .tempfile_in(&folder)?;
    new.write_all(bytes)?;
    new.as_file().set_modified(modified)?;
    new.as_file().sync_data()?;
    let file = new.persist(folder.join(name))?;
    file.set_permissions(Permissions::from_mode(mode & 0o7777)).map(|()| file)
}
