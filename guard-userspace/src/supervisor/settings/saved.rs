//! What is at a path, in a form that can be compared and put back.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use guard_host::files::read_small;
use guard_undo::{Change, Journal};
use nix::unistd::{AccessFlags, access};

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

    /// Puts this in place of a file or link. The file is new, so it has no other name.
    pub fn put(&self, path: &Path, journal: Option<&Journal>) -> io::Result<()> {
        let name = path.as_os_str().as_bytes();
        // Safety comes before undo, so a journal that is full stops nothing.
        let announce = |change| journal.map(|journal| journal.before(change));
        if path.symlink_metadata().is_ok() {
            announce(Change::Remove(name));
            fs::remove_file(path)?;
        }
        announce(Change::Create(name));
        match self {
            Self::File { bytes, mode } => {
                let mut file = fs::File::create_new(path)?;
                file.set_permissions(Permissions::from_mode(*mode))?;
                file.write_all(bytes)
            }
            Self::Link(target) => symlink(target, path),
            Self::Nothing | Self::Folder | Self::Unreadable => Ok(()),
        }
    }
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
