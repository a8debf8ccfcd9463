//! Keeps the contents of files: by a hard link while that will do, and else by a copy.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, OnceLock};

use rustix::fs::{self, AtFlags, Mode, OFlags};

use super::lock;
use crate::files::{self, Unsynced};
use crate::format::{Risk, copy_name, link_name};
use crate::path::{path_of, split};
use crate::state::{self, Inode, State, Time};
use crate::tree::{Tree, reopen};
use crate::{Step, contents};

/// How much a journal holds besides first originals, unless it is told otherwise.
pub const CHECKPOINT_BYTES: u64 = 1 << 30;
/// Checkpoints also go while the disk has less room than this, or than a twentieth of its size.
const SPARE_BYTES: u64 = 256 << 20;

/// File systems on which a file keeps its inode: ext4, XFS, Btrfs, tmpfs, F2FS, ZFS and bcachefs.
/// On others, such as overlayfs, a moved file cannot be recognised, so each is copied at once.
const STEADY: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e];

/// How many files, and bytes, [`Keeper::detach`] may copy in a run.
const DETACHED: (usize, u64) = (1000, 64 << 20);

/// How much the present contents of a file matter.
#[derive(Clone, Copy, PartialEq)]
pub enum Worth {
    /// The run did not write them, so they are never dropped.
    Original,
    Checkpoint,
    Nothing,
}

/// Why a change cannot go ahead yet.
pub enum Stop {
    /// Keeping what it destroys takes longer than others should wait.
    Slow,
    Failed(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Stop {
        Stop::Failed(error)
    }
}

/// How much work may still be done, in bytes copied. `None` is any amount.
pub struct Budget(pub Option<u64>);

impl Budget {
    pub fn spend(&mut self, bytes: u64) -> Result<(), Stop> {
        self.0 = self.0.map(|left| left.checked_sub(bytes).ok_or(Stop::Slow)).transpose()?;
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Held {
    /// Only the file itself has them so far.
    InPlace,
    Link,
    /// With the file's ctime, if that will show a change.
    Copy(Option<Time>),
}

/// The latest contents of an inode that have a number.
#[derive(Clone, Copy)]
struct Version {
    number: u64,
    step: Step,
    held: Held,
    size: u64,
    mtime: Time,
    /// Whether it has been counted towards the cap, or need not be.
    is_counted: bool,
    is_original: bool,
    /// How many of the inode's names are in the journal.
    own_links: u32,
}

struct Counted {
    inode: Inode,
    number: u64,
    step: Step,
    bytes: u64,
}

#[derive(Default)]
struct Inventory {
    versions: HashMap<Inode, Version>,
    /// Those that a thread is working on, and how many threads wait for one.
    busy: HashSet<Inode>,
    waiters: usize,
    last_number: u64,
    is_steady: HashMap<u64, bool>,
    /// Oldest first.
    checkpoints: VecDeque<Counted>,
    checkpoint_bytes: u64,
    dropped_until: Option<Step>,
    /// Originals that have been moved, and how many files and bytes of those have been copied.
    moved: Vec<Inode>,
    detached: (usize, u64),
    unsynced: Unsynced,
}

pub struct Keeper {
    path: PathBuf,
    folder: OnceLock<OwnedFd>,
    pub cap: u64,
    inventory: Mutex<Inventory>,
    released: Condvar,
}

/// The right to work on an inode, and its version, which is put back when this is dropped.
struct Lease<'a> {
    keeper: &'a Keeper,
    inode: Inode,
    version: Option<Version>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut inventory = lock(&self.keeper.inventory);
        inventory.busy.remove(&self.inode);
        inventory.versions.extend(self.version.map(|version| (self.inode, version)));
        if inventory.waiters > 0 {
            self.keeper.released.notify_all();
        }
    }
}

impl Keeper {
    /// The folder is made when it is first needed.
    pub fn new(path: PathBuf) -> Keeper {
        let (folder, inventory, released) = Default::default();
        Keeper { path, folder, cap: CHECKPOINT_BYTES, inventory, released }
    }

    /// Gives the contents of the file at `path` a number, if they are worth one, and keeps them
    /// as far as the risk calls for.
    pub fn keep(
        &self,
        tree: &mut Tree,
        (path, state): (&[u8], &mut State),
        (step, risk): (Step, Risk),
        worth: &mut dyn FnMut(&mut Tree) -> Worth,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let mut lease = self.lease(state.inode, budget)?;
        let own_links = lease.version.map_or(0, |it| it.own_links);
        state.links = state.links.saturating_sub(own_links).max(1);
        let is_current = |it: &Version| match it.held {
            Held::InPlace => true,
            Held::Link => (it.size, it.mtime) == (state.size, state.mtime),
            Held::Copy(ctime) => ctime == Some(state.ctime),
        };
        let mut version = match lease.version.filter(is_current) {
            Some(version) => version,
            None => {
                let is_original = match worth(tree) {
                    Worth::Original => true,
                    Worth::Checkpoint if state.disk <= self.cap => false,
                    _ => return Ok(()),
                };
                let mut inventory = lock(&self.inventory);
                inventory.last_number += 1;
                let (number, size, mtime) = (inventory.last_number, state.size, state.mtime);
                let (held, is_counted) = (Held::InPlace, is_original);
                Version { number, step, held, size, mtime, is_counted, is_original, own_links }
            }
        };
        let secured = self.secure(tree, path, state, risk, &mut version, budget);
        lease.version = Some(version);
        state.contents = version.number;
        secured
    }

    fn secure(
        &self,
        tree: &mut Tree,
        path: &[u8],
        state: &State,
        risk: Risk,
        version: &mut Version,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let takes_name = matches!(risk, Risk::Move | Risk::Name);
        let is_steady = self.is_steady(tree, path, state)?;
        if version.held == Held::InPlace && is_steady {
            if risk == Risk::Attributes {
                return Ok(());
            }
            // A link vouches for the contents only while it has the logged mtime. The link to an
            // original with other names is there for another reason: to join them again.
            let is_shared = state.links > 1 && version.is_original;
            let will_do = takes_name && !is_shared && state.mtime == version.mtime;
            let wants_link = will_do || is_shared && version.own_links == 0;
            let is_linked = wants_link && self.link(tree, path, version);
            if is_linked && will_do {
                version.held = Held::Link;
                let inventory = &mut *lock(&self.inventory);
                if risk == Risk::Move && version.is_original && inventory.detached.0 < DETACHED.0 {
                    inventory.detached.0 += 1;
                    inventory.moved.push(state.inode);
                }
            }
        }
        match version.held {
            Held::Copy(_) => {}
            Held::Link if risk == Risk::Move => {}
            Held::Link if takes_name => self.count(state, version),
            _ => self.copy(tree.handle(path)?.as_fd(), state, version, budget)?,
        }
        Ok(())
    }

    /// Before a held file changes, which may be the very inode that stands for an earlier name.
    pub fn reach(
        &self,
        file: BorrowedFd,
        state: &State,
        risk: Risk,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let mut lease = self.lease(state.inode, budget)?;
        match (&mut lease.version, risk) {
            (Some(version @ Version { held: Held::InPlace, .. }), Risk::Contents) => {
                self.copy(file, state, version, budget)
            }
            (Some(version @ Version { held: Held::Link, .. }), _)
                if (version.size, version.mtime) == (state.size, state.mtime) =>
            {
                self.copy(file, state, version, budget)
            }
            _ => Ok(()),
        }
    }

    /// Copies moved originals, as far as is cheap, so that an edit under their new name does not
    /// change what is kept. Where this fails, the links still hold them.
    pub fn detach(&self) {
        let moved = mem::take(&mut lock(&self.inventory).moved);
        for inode in moved {
            let version = lock(&self.inventory).versions.get(&inode).copied();
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            if let Some((folder, version)) = self.folder.get().zip(version)
                && let Ok(link) =
                    fs::openat(folder, link_name(version.number), flags, Mode::empty())
                && let Ok(state) = State::read(link.as_fd(), b"")
                && state.links > 1
                && lock(&self.inventory).detached.1 + state.disk <= DETACHED.1
            {
                lock(&self.inventory).detached.1 += state.disk;
                let _ = self.reach(link.as_fd(), &state, Risk::Contents, &mut Budget(None));
            }
        }
    }

    /// Drops the oldest checkpoints that are past the cap, or that the disk has no room for.
    /// Returns the latest step that has ever lost one.
    pub fn trim(&self) -> Option<Step> {
        let held = lock(&self.inventory).checkpoint_bytes;
        let disk = self.folder.get().filter(|_| held > 0).and_then(|it| fs::fstatvfs(it).ok());
        let lacking = disk.map_or(0, |disk| {
            let wanted = SPARE_BYTES.min(disk.f_blocks * disk.f_frsize / 20);
            wanted.saturating_sub(disk.f_bavail * disk.f_frsize)
        });
        // More may have been kept meanwhile, which must stay if there is room.
        let room = if lacking == 0 { u64::MAX } else { held.saturating_sub(lacking) };
        self.shrink_to(self.cap.min(room));
        lock(&self.inventory).dropped_until
    }

    /// Returns whether any checkpoint went.
    pub fn shrink_to(&self, bytes: u64) -> bool {
        let next = || {
            let inventory = &mut *lock(&self.inventory);
            let is_over = inventory.checkpoint_bytes > bytes;
            let oldest = inventory.checkpoints.pop_front_if(|_| is_over)?;
            inventory.checkpoint_bytes -= oldest.bytes;
            inventory.dropped_until = inventory.dropped_until.max(Some(oldest.step));
            if inventory.versions.get(&oldest.inode).is_some_and(|it| it.number == oldest.number) {
                inventory.versions.remove(&oldest.inode);
            }
            Some([copy_name(oldest.number), link_name(oldest.number)])
        };
        std::iter::from_fn(next).flatten().map(|name| self.remove(&name)).count() > 0
    }

    /// What has been kept since this was last asked.
    pub fn take_unsynced(&self) -> Unsynced {
        mem::take(&mut lock(&self.inventory).unsynced)
    }

    fn lease(&self, inode: Inode, budget: &Budget) -> Result<Lease<'_>, Stop> {
        let mut inventory = lock(&self.inventory);
        while !inventory.busy.insert(inode) {
            if budget.0.is_some() {
                return Err(Stop::Slow);
            }
            inventory.waiters += 1;
            inventory = self.released.wait(inventory).expect("no holder of the lock panics");
            inventory.waiters -= 1;
        }
        Ok(Lease { keeper: self, inode, version: inventory.versions.get(&inode).copied() })
    }

    fn folder(&self) -> io::Result<&OwnedFd> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder);
        }
        files::private_folder(&self.path)?;
        let opened = File::open(&self.path)?;
        Ok(self.folder.get_or_init(|| opened.into()))
    }

    fn is_steady(&self, tree: &mut Tree, path: &[u8], state: &State) -> io::Result<bool> {
        if let Some(known) = lock(&self.inventory).is_steady.get(&state.device) {
            return Ok(*known);
        }
        let is_steady = STEADY.contains(&(fs::fstatfs(tree.folder(split(path).0)?)?.f_type as u32));
        lock(&self.inventory).is_steady.insert(state.device, is_steady);
        Ok(is_steady)
    }

    fn link(&self, tree: &mut Tree, path: &[u8], version: &mut Version) -> bool {
        let (name, flags) = (link_name(version.number), AtFlags::empty());
        let link = |kept| tree.at(path, |folder, old| fs::linkat(folder, old, kept, &name, flags));
        let is_linked = self.folder().and_then(link).is_ok();
        if is_linked {
            version.own_links += 1;
            lock(&self.inventory).unsynced.add(self.path.clone());
        }
        is_linked
    }

    fn copy(
        &self,
        file: BorrowedFd,
        state: &State,
        version: &mut Version,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        budget.spend(state.disk)?;
        let (name, began) = (copy_name(version.number), state::now());
        let draft = [&name[..], b".draft"].concat();
        let copied = self.folder().and_then(|kept| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC;
            let copy = File::from(fs::openat(kept, &draft, flags, Mode::RUSR | Mode::WUSR)?);
            contents::copy(&reopen(file, OFlags::RDONLY)?, &copy)?;
            Ok(fs::renameat(kept, &draft, kept, &name)?)
        });
        let was = mem::replace(&mut version.held, Held::Copy(None));
        if let Err(error) = copied {
            self.remove(&draft);
            // Refusing could keep the run from making room.
            if !version.is_original && is_full(&error) {
                let inventory = &mut *lock(&self.inventory);
                inventory.dropped_until = inventory.dropped_until.max(Some(version.step));
                return Ok(());
            }
            version.held = was;
            return Err(error.into());
        }
        version.held = Held::Copy(state::is_past(state.ctime, began).then_some(state.ctime));
        if was == Held::Link {
            self.remove(&link_name(version.number));
            version.own_links -= 1;
        }
        self.count(state, version);
        let unsynced = &mut lock(&self.inventory).unsynced;
        unsynced.add(self.path.join(path_of(&name)));
        unsynced.add(self.path.clone());
        Ok(())
    }

    fn count(&self, state: &State, version: &mut Version) {
        if !mem::replace(&mut version.is_counted, true) {
            let (inventory, Version { number, step, .. }) = (&mut *lock(&self.inventory), *version);
            let bytes = state.disk.max(1);
            inventory.checkpoint_bytes += bytes;
            inventory.checkpoints.push_back(Counted { inode: state.inode, number, step, bytes });
        }
    }

    fn remove(&self, name: &[u8]) {
        self.folder.get().into_iter().for_each(|it| _ = fs::unlinkat(it, name, AtFlags::empty()));
    }
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
