//! Finds the file that a path means to the caller.
//!
//! The kernel does it in one call where it can. That gives the supervisor's own view of `/proc`,
//! so a path that leads through there is [walked](super::walk) name by name.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use guard_audit::Kind;
use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::Mode;

use super::walk::{MAX_LINKS, walk};
use crate::call::Call;
use crate::held::{DirEntry, HOLD, Object, join};

/// A folder from which paths are looked up. Use it only while the tree is locked.
pub struct Start<'a> {
    call: &'a Call<'a>,
    /// `None` for the root.
    folder: Option<OwnedFd>,
    /// The limits that the caller set with `openat2`.
    limits: ResolveFlag,
}

/// The file that a call of the `*at` family names, with its usual flags.
pub fn object_at(call: &Call, folder: i32, path: &[u8], flags: i32) -> nix::Result<Object> {
    if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
        return of_descriptor(call, hold_descriptor(call, folder)?);
    }
    let how =
        if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlag::empty() } else { OFlag::O_NOFOLLOW };
    Start::new(call, folder, path, ResolveFlag::empty())?.object(path, how)
}

/// The name that a call of the `*at` family makes or removes.
pub fn entry_at(call: &Call, folder: i32, path: &[u8]) -> nix::Result<DirEntry> {
    Start::new(call, folder, path, ResolveFlag::empty())?.entry(path)
}

/// A file that was reached through one of the run's descriptors.
pub fn of_descriptor(call: &Call, file: OwnedFd) -> nix::Result<Object> {
    let path = call.supervisor.own.locate(file.as_fd()).map_err(|error| match error {
        Errno::ENAMETOOLONG => {
            let reason = "A file this deep can be judged by its name, but not by a descriptor.";
            call.forbid(Kind::Syscall, format!("syscall:{}", call.name), reason)
        }
        error => error,
    })?;
    Ok(Object { by_descriptor: true, ..Object::new(file, path)? })
}

/// One of the caller's descriptors, or for `AT_FDCWD` its working folder.
pub fn hold_descriptor(call: &Call, fd: i32) -> nix::Result<OwnedFd> {
    if fd != libc::AT_FDCWD {
        return call.file_of(fd);
    }
    openat(&call.supervisor.own.proc, &*format!("{}/cwd", call.caller.thread), HOLD, Mode::empty())
}

impl<'a> Start<'a> {
    /// Where the lookup of `path` starts.
    pub fn new(
        call: &'a Call<'a>,
        folder: i32,
        path: &[u8],
        limits: ResolveFlag,
    ) -> nix::Result<Self> {
        let is_absolute = *path.first().ok_or(Errno::ENOENT)? == b'/';
        let from_root = is_absolute && !limits.contains(ResolveFlag::RESOLVE_IN_ROOT);
        let folder = if from_root { None } else { Some(hold_descriptor(call, folder)?) };
        Ok(Self { call, folder, limits })
    }

    /// The file at a path. `how` may have `O_NOFOLLOW` and `O_DIRECTORY`.
    pub fn object(&self, path: &[u8], how: OFlag) -> nix::Result<Object> {
        let hold =
            |limits| openat2(self.folder(), path, OpenHow::new().flags(HOLD | how).resolve(limits));
        if self.limits.is_empty() {
            match self.open_without_links(path, HOLD | how) {
                Ok(file) => return Object::new(file, self.presumed_path(path)?),
                Err(Errno::ELOOP) => {}
                Err(error) => return Err(error),
            }
        }
        match hold(self.limits | ResolveFlag::RESOLVE_NO_MAGICLINKS) {
            Ok(file) => {
                if let Ok(real) = self.call.supervisor.own.locate(file.as_fd())
                    && let object = Object::new(file, real)?
                    && !object.is_in_proc()
                {
                    return Ok(object);
                }
            }
            Err(error) if !self.limits.is_empty() => return Err(error),
            Err(_) => {}
        }
        let start = Object::new(
            self.folder().try_clone_to_owned().map_err(|_| Errno::EMFILE)?,
            self.path()?,
        )?;
        let is_own_root = self.limits.contains(ResolveFlag::RESOLVE_IN_ROOT);
        let inside = &path
            [if is_own_root { path.iter().take_while(|byte| **byte == b'/').count() } else { 0 }..];
        walk(self.call, start, inside, how)
    }

    /// Where a path leads if it passes through no link.
    pub fn presumed_path(&self, path: &[u8]) -> nix::Result<Vec<u8>> {
        Ok(if path.starts_with(b"/") { join(b"/", path) } else { join(&self.path()?, path) })
    }

    /// Opens a path, unless it passes through a link.
    pub fn open_without_links(&self, path: &[u8], flags: OFlag) -> nix::Result<OwnedFd> {
        let how = OpenHow::new().flags(flags | OFlag::O_CLOEXEC);
        openat2(self.folder(), path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
    }

    /// The last name of a path, in its folder.
    pub fn entry(&self, path: &[u8]) -> nix::Result<DirEntry> {
        let (above, given) = split(path);
        let folder =
            self.object(if above.is_empty() { b"." } else { above }, OFlag::O_DIRECTORY)?;
        Ok(DirEntry { path: join(&folder.path, given), folder, given: given.to_vec() })
    }

    /// Where a file that is opened to be created will be: a link to nothing is followed.
    pub fn entry_behind_links(&self, path: &[u8]) -> nix::Result<DirEntry> {
        let mut path = path.to_vec();
        for _ in 0..MAX_LINKS {
            let entry = self.entry(&path)?;
            let Ok(target) = readlinkat(&entry.folder.file, entry.name()) else { return Ok(entry) };
            let above = if target.as_bytes().starts_with(b"/") { b"" } else { split(&path).0 };
            path = [above, target.as_bytes()].concat();
        }
        Err(Errno::ELOOP)
    }

    fn folder(&self) -> BorrowedFd<'_> {
        self.folder.as_ref().unwrap_or(&self.call.supervisor.own.root).as_fd()
    }

    fn path(&self) -> nix::Result<Vec<u8>> {
        self.folder
            .as_ref()
            .map_or(Ok(b"/".to_vec()), |folder| self.call.supervisor.own.locate(folder.as_fd()))
    }
}

impl Drop for Start<'_> {
    fn drop(&mut self) {
        self.folder.take().into_iter().for_each(|folder| self.call.close_later(folder));
    }
}

/// Cuts a path before its last name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let Some(last) = path.iter().rposition(|byte| *byte != b'/') else { return (path, b".") };
    path.split_at(path[..last].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1))
}
