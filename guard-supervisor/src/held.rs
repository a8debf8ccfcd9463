//! Files that the supervisor holds, and where they are.

use std::collections::VecDeque;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::sync::{Mutex, OnceLock};

pub use guard_sys::files::{HOLD, through_proc};
use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, open, openat, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstat, fstatat, lstat};
use nix::sys::statfs::{FsType, PROC_SUPER_MAGIC, fstatfs};

/// A folder's path this long leaves no room for the longest name.
const DEEP_BYTES: usize = libc::PATH_MAX as usize - 256;
const DEEP_FOLDERS: usize = 16;
const HELD_LINKS: usize = 128;
/// How many folders beyond `PATH_MAX` one may lie. Each costs a search of its parent, at every call.
const MAX_CLIMB: usize = 32;

/// A file of any type. Whatever happens to its name, the descriptor stays on what was judged.
pub struct Object {
    pub file: OwnedFd,
    pub stat: FileStat,
    /// Its real path. A pipe or a socket has a description instead, with no slash in front.
    pub path: Vec<u8>,
    /// Whether it was reached through a descriptor that the run has, and not by a name.
    pub by_descriptor: bool,
}

impl Object {
    pub fn new(file: OwnedFd, path: Vec<u8>) -> nix::Result<Self> {
        Ok(Self { stat: fstat(&file)?, file, path, by_descriptor: false })
    }

    /// One of the `S_IF` constants.
    pub fn kind(&self) -> u32 {
        self.stat.st_mode & libc::S_IFMT
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == libc::S_IFDIR
    }

    /// Whether it is in no folder and never was, like a pipe or a memfd.
    pub fn is_anonymous(&self) -> bool {
        let is_memfd = self.stat.st_nlink == 0 && self.path.starts_with(b"/memfd:");
        is_memfd || !self.path.starts_with(b"/")
    }

    /// Its file system, if that could be one of the kernel's own. Those have no device and no
    /// blocks, which saves asking a disk or a server.
    pub fn virtual_system(&self) -> Option<FsType> {
        let could_be = libc::major(self.stat.st_dev) == 0 && self.stat.st_blocks == 0;
        could_be.then(|| fstatfs(&self.file).ok()).flatten().map(|about| about.filesystem_type())
    }

    pub fn is_in_proc(&self) -> bool {
        self.virtual_system() == Some(PROC_SUPER_MAGIC)
    }
}

/// A name in a held folder, which may not exist.
pub struct DirEntry {
    pub folder: Object,
    /// The name as it was given. Slashes after it mean something to the kernel.
    pub given: Vec<u8>,
    pub path: Vec<u8>,
}

impl DirEntry {
    pub fn name(&self) -> &[u8] {
        self.given.split(|byte| *byte == b'/').next().unwrap_or_default()
    }

    /// What is there now, without following a link.
    pub fn stat(&self) -> nix::Result<FileStat> {
        fstatat(&self.folder.file, self.name(), AtFlags::AT_SYMLINK_NOFOLLOW)
    }
}

pub fn is_same(a: &FileStat, b: &FileStat) -> bool {
    (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino)
}

/// Where `rest`, which passes through no link, leads from the real path `start`.
pub fn join(start: &[u8], rest: &[u8]) -> Vec<u8> {
    let mut path = Vec::with_capacity(start.len() + rest.len() + 1);
    path.extend(start.strip_suffix(b"/").unwrap_or(start));
    for name in rest.split(|byte| *byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => path.truncate(path.iter().rposition(|byte| *byte == b'/').unwrap_or(0)),
            _ => {
                path.push(b'/');
                path.extend(name);
            }
        }
    }
    if path.is_empty() { b"/".to_vec() } else { path }
}

/// The folders from which the supervisor starts its own lookups.
pub struct OwnFiles {
    pub root: OwnedFd,
    pub proc: OwnedFd,
    descriptors: OwnedFd,
    /// The links in that folder for the lowest numbers. Each follows whatever has its number, so
    /// holding it saves looking it up.
    links: [OnceLock<Option<OwnedFd>>; HELD_LINKS],
    /// The latest folders in which a file's path can be longer than the kernel will tell.
    deep: Mutex<VecDeque<OwnedFd>>,
}

impl OwnFiles {
    pub fn open() -> nix::Result<Self> {
        let hold = |path: &str| open(path, HOLD, Mode::empty());
        let (descriptors, deep) = (hold("/proc/self/fd")?, Mutex::default());
        let links = [const { OnceLock::new() }; HELD_LINKS];
        Ok(Self { root: hold("/")?, proc: hold("/proc")?, descriptors, links, deep })
    }

    /// Opens a held file, with the kernel's usual checks.
    pub fn reopen(&self, object: &Object, flags: OFlag) -> nix::Result<OwnedFd> {
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY;
        openat(&self.descriptors, &*object.file.as_raw_fd().to_string(), flags, Mode::empty())
    }

    /// Where a held file is, or was when it was deleted. Beyond `PATH_MAX` it is found only if it
    /// is a folder, or in one that was located lately.
    pub fn locate(&self, file: BorrowedFd) -> nix::Result<Vec<u8>> {
        match self.climb(file) {
            Err(Errno::ENAMETOOLONG) => {
                let (stat, deep) = (fstat(file)?, self.deep.lock().unwrap());
                let within = |folder: &OwnedFd| {
                    let name = name_in(folder, &stat).ok()?;
                    Some([self.climb(folder.as_fd()).ok()?, name].join(&b'/'))
                };
                deep.iter().find_map(within).ok_or(Errno::ENAMETOOLONG)
            }
            Ok(path) if path.len() >= DEEP_BYTES => {
                if let Ok(folder) = openat(file, ".", HOLD, Mode::empty()) {
                    let mut deep = self.deep.lock().unwrap();
                    deep.push_front(folder);
                    deep.truncate(DEEP_FOLDERS);
                }
                Ok(path)
            }
            found => found,
        }
    }

    fn climb(&self, file: BorrowedFd) -> nix::Result<Vec<u8>> {
        let (mut names, mut above) = (Vec::new(), None::<OwnedFd>);
        loop {
            let here = above.as_ref().map_or(file, AsFd::as_fd);
            match self.shown_path(here) {
                Err(Errno::ENAMETOOLONG) if names.len() < MAX_CLIMB => {}
                start => {
                    names.push(start?);
                    names.reverse();
                    return Ok(names.join(&b'/'));
                }
            }
            let parent =
                openat(here, "..", HOLD, Mode::empty()).map_err(|_| Errno::ENAMETOOLONG)?;
            names.push(name_in(&parent, &fstat(here)?)?);
            above = Some(parent);
        }
    }

    fn shown_path(&self, file: BorrowedFd) -> nix::Result<Vec<u8>> {
        let name = || file.as_raw_fd().to_string();
        let hold =
            || openat(&self.descriptors, &*name(), HOLD | OFlag::O_NOFOLLOW, Mode::empty()).ok();
        let path = match self.links.get(file.as_raw_fd() as usize).map(|it| it.get_or_init(hold)) {
            Some(Some(link)) => readlinkat(link, ""),
            _ => readlinkat(&self.descriptors, &*name()),
        }?
        .into_vec();
        match path.strip_suffix(b" (deleted)") {
            // The ending is the kernel's remark, unless the file really has that name.
            Some(former)
                if !lstat(&*path)
                    .is_ok_and(|there| fstat(file).is_ok_and(|held| is_same(&there, &held))) =>
            {
                Ok(former.to_vec())
            }
            _ => Ok(path),
        }
    }
}

fn name_in(parent: &OwnedFd, child: &FileStat) -> nix::Result<Vec<u8>> {
    let mut listing = Dir::openat(parent, ".", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())?;
    let is_child = |entry: &nix::dir::Entry| {
        fstatat(parent, entry.file_name(), AtFlags::AT_SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| is_same(&stat, child))
    };
    let found = listing.iter().flatten().find(is_child);
    found.map(|entry| entry.file_name().to_bytes().to_vec()).ok_or(Errno::ENOENT)
}

#[cfg(test)]
mod tests {
    #[test]
    fn joining_follows_dots_and_stops_at_the_root() {
        for (start, rest, joined) in [
            ("/", "a//b/", "/a/b"),
            ("/a/b", "./../c", "/a/c"),
            ("/a", "../../..", "/"),
            ("/a", "...", "/a/..."),
        ] {
            assert_eq!(super::join(start.as_bytes(), rest.as_bytes()), joined.as_bytes());
        }
    }
}
