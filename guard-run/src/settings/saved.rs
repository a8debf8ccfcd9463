//! What is at a path, in a form that can be compared and put back.

use std::fs::{
    Permissions, {self},
};
use std::io::{
    Write, {self},
};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use guard_host::files::read_small;
use nix::unistd::{AccessFlags, access};
use tempfile::{Builder, NamedTempFile};

#[derive(Clone, PartialEq, Eq)]
pub enum Saved {
    Nothing,
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    /// It is never followed: it may lead to what the run could not read.
    Link(PathBuf),
    Folder,
    /// A pipe, say, or a file that is too large.
    Unreadable,
}

impl Saved {
    pub fn at(path: &Path) -> Self {
        let Ok(about) = path.symlink_metadata() else { return Self::Nothing };
        let mode = about.permissions().mode() & 0o777;
        match fs::read_link(path) {
            Ok(target) => Self::Link(target),
            Err(_) if about.is_dir() => Self::Folder,
            Err(_) => read_small(path).map_or(Self::Unreadable, |bytes| Self::File { bytes, mode }),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        if let Self::File { bytes, .. } = self { bytes } else { &[] }
    }

    /// As git has them, so that a link's are its target.
    pub fn contents(&self) -> Option<&[u8]> {
        match self {
            Self::File { bytes, .. } => Some(bytes),
            Self::Link(target) => Some(target.as_os_str().as_encoded_bytes()),
            Self::Nothing | Self::Folder | Self::Unreadable => None,
        }
    }

    /// Puts this in place of a file or link, all at once. The file is new, so it has no other name.
    pub fn put(&self, path: &Path) -> io::Result<()> {
        let folder = path.with_file_name("");
        match self {
            Self::File { bytes, mode } => {
                let replace = || {
                    let mut new = NamedTempFile::new_in(folder)?;
                    new.as_file().set_permissions(Permissions::from_mode(*mode))?;
                    new.write_all(bytes)?;
                    new.as_file().sync_data()?;
                    io::Result::Ok(new.persist(path).map(drop)?)
                };
                replace().or_else(|error| shorten(path, bytes).map_err(|_| error))
            }
            Self::Link(target) => {
                Ok(Builder::new().make_in(folder, |aside| symlink(target, aside))?.persist(path)?)
            }
            Self::Nothing | Self::Folder | Self::Unreadable => fs::remove_file(path),
        }
    }
}

/// Gives a file a shorter text in place, which a full disk still has room for.
fn shorten(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut file = fs::File::options().write(true).custom_flags(flags).open(path)?;
    if file.metadata()?.len() <= bytes.len() as u64 {
        return Err(io::ErrorKind::StorageFull.into());
    }
    file.write_all(bytes).and_then(|()| file.set_len(bytes.len() as u64))
}

/// The paths in `inner`, seen from `folder`. A link has none.
pub fn names_in(folder: &Path, inner: &Path) -> Vec<PathBuf> {
    let path = folder.join(inner);
    let entries = (!path.is_symlink()).then(|| fs::read_dir(path).ok()).flatten();
    entries.into_iter().flatten().flatten().map(|entry| inner.join(entry.file_name())).collect()
}

/// Gives back the permissions that a run may have taken away to keep its changes in place.
#[derive(Default)]
pub struct Unlocked(Vec<(PathBuf, Permissions)>);

impl Unlocked {
    /// Returns false unless the path is a folder with no link on the way.
    pub fn reach(&mut self, folder: &Path) -> bool {
        let way: Vec<&Path> = folder.ancestors().collect();
        way.into_iter().rev().all(|step| {
            let all = AccessFlags::R_OK | AccessFlags::W_OK | AccessFlags::X_OK;
            let is_folder = step.symlink_metadata().is_ok_and(|about| about.is_dir());
            if is_folder {
                self.grant(step, if step == folder { all } else { AccessFlags::X_OK });
            }
            is_folder
        })
    }

    fn grant(&mut self, path: &Path, needed: AccessFlags) {
        if access(path, needed).is_err()
            && let Ok(former) = path.metadata().map(|about| about.permissions())
            && fs::set_permissions(path, Permissions::from_mode(former.mode() | 0o700)).is_ok()
        {
            self.0.push((path.to_owned(), former));
        }
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        for (path, former) in self.0.drain(..).rev() {
            let _ = fs::set_permissions(path, former);
        }
    }
}
