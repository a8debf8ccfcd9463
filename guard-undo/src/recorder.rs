//! Logs what is at a path, and keeps its contents, before the run changes it.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, OFlags};
use serde::Serialize;

use crate::contents;
use crate::format::{self, Entry, KEPT, Name, copy_name, link_name};
use crate::meta::{Inode, Kind, Meta, Time};
use crate::seen::{Place, Seen};
use crate::tree::Tree;

/// File systems on which a file keeps its inode: ext4, XFS, Btrfs, tmpfs, F2FS, ZFS and bcachefs.
/// On others, such as overlayfs, a moved file cannot be recognised, so each is copied at once.
const STEADY: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e];

/// How many files, and bytes, [`Recorder::detach`] may copy.
const DETACH_BUDGET: (usize, u64) = (1000, 64 << 20);

/// What a change puts at risk.
#[derive(Clone, Copy, PartialEq)]
pub enum Risk {
    /// The mode and times.
    Attributes,
    /// The name, but the inode stays as it is.
    Name,
    /// The contents.
    Contents,
}

#[derive(Clone, Copy, PartialEq)]
enum Kept {
    Nothing,
    Link,
    Copy,
}

#[derive(Clone, Copy)]
struct Original {
    number: u64,
    mtime: Time,
    /// It had other names, which may be anywhere.
    shared: bool,
    kept: Kept,
}

pub struct Recorder {
    pub workspace: Tree,
    kept: Tree,
    log: Arc<File>,
    log_len: u64,
    kept_bytes: u64,
    seen: Seen,
    files: HashMap<Inode, Original>,
    last_number: u64,
    /// The workspace's device, if it is [`STEADY`].
    steady: Option<u64>,
    /// An original may have got a new name, so what is at a made path need not be the run's.
    strayed: bool,
    /// Some original is kept by a hard link alone.
    has_links: bool,
    /// The first few originals that were moved.
    moved: Vec<Inode>,
}

impl Recorder {
    pub fn new(workspace: Tree, folder: &Path, log: Arc<File>) -> io::Result<Recorder> {
        let steady = STEADY.contains(&(fs::fstatfs(workspace.root())?.f_type as u32));
        Ok(Recorder {
            steady: steady.then_some(Meta::read(workspace.root(), b"")?.device),
            workspace,
            kept: Tree::open(&folder.join(KEPT).canonicalize()?)?,
            log,
            log_len: 0,
            kept_bytes: 0,
            seen: Seen::default(),
            files: HashMap::new(),
            last_number: 0,
            strayed: false,
            has_links: false,
            moved: Vec::new(),
        })
    }

    /// Appends a line with one write. If that is cut short, the next line overwrites the stump.
    pub fn write(&mut self, value: &impl Serialize) -> io::Result<()> {
        let line = format::line(value)?;
        self.log.write_all_at(&line, self.log_len)?;
        self.log_len += line.len() as u64;
        Ok(())
    }

    /// Frees the tables, and returns the workspace and the journal's size.
    pub fn close(self) -> (Tree, u64) {
        (self.workspace, self.log_len + self.kept_bytes)
    }

    /// Before something is made at the path.
    pub fn create(&mut self, path: &[u8]) -> io::Result<()> {
        match self.seen.place(path) {
            Place::Made | Place::Logged { whole: true } => Ok(()),
            _ if self.workspace.meta(path)?.is_some() => Ok(()),
            Place::New => self.log_original(path, None),
            Place::Logged { whole: false } => self.log_whole(path),
        }
    }

    /// Before what is at the path changes. Returns it, unless it is sure to be the run's own.
    pub fn change(&mut self, path: &[u8], risk: Risk) -> io::Result<Option<Meta>> {
        let place = self.seen.place(path);
        if place == Place::Made && !self.strayed {
            return Ok(None);
        }
        let meta = self.workspace.meta(path)?;
        if place == Place::New {
            self.log_original(path, meta.as_ref())?;
        }
        if let Some(meta) = meta.as_ref().filter(|meta| meta.kind == Kind::File) {
            self.keep(path, meta, risk)?;
        }
        Ok(meta)
    }

    /// Before a held file changes, which may be the very inode that stands for a deleted original.
    pub fn reach(&mut self, file: BorrowedFd) -> io::Result<()> {
        if !self.has_links {
            return Ok(());
        }
        let inode = Meta::read(file, b"")?.inode;
        match self.files.get(&inode) {
            Some(&original) if original.kept == Kept::Link => {
                let file = self.kept.file(&link_name(original.number), OFlags::RDONLY)?;
                self.copy(&file, inode, original)
            }
            _ => Ok(()),
        }
    }

    /// Before what is at the path gets a second name, or another one.
    pub fn name_again(&mut self, path: &[u8], risk: Risk) -> io::Result<Option<Meta>> {
        let meta = self.change(path, risk)?;
        if let Some(meta) = meta.as_ref().filter(|meta| self.files.contains_key(&meta.inode)) {
            self.strayed = true;
            if self.moved.len() < DETACH_BUDGET.0 {
                self.moved.push(meta.inode);
            }
        }
        Ok(meta)
    }

    /// Before the path and all beneath it are moved, or replaced by a move.
    pub fn rename(&mut self, top: &[u8], risk: Risk) -> io::Result<()> {
        let mut paths = vec![top.to_vec()];
        let mut opened = Vec::new();
        while let Some(path) = paths.pop() {
            let is_folder = self.name_again(&path, risk)?.is_some_and(|meta| meta.is_folder());
            let partial = self.seen.place(&path) == Place::Logged { whole: false };
            if is_folder && (partial || risk == Risk::Contents) {
                paths.extend(self.workspace.list(&path)?);
            }
            opened.extend(partial.then_some(path));
        }
        opened.iter().try_for_each(|path| self.log_whole(path))
    }

    fn log_whole(&mut self, path: &[u8]) -> io::Result<()> {
        self.write(&Entry::Whole(Name(path.to_vec())))?;
        self.seen.add_logged(path, true);
        Ok(())
    }

    fn log_original(&mut self, path: &[u8], meta: Option<&Meta>) -> io::Result<()> {
        let Some(meta) = meta else {
            self.write(&Entry::Absent(Name(path.to_vec())))?;
            self.seen.add_made(path);
            return Ok(());
        };
        self.last_number += 1;
        let known = self.files.get(&meta.inode).copied();
        let original = known.filter(|known| known.shared || self.is_steady(meta));
        let original = original.unwrap_or(Original {
            number: self.last_number,
            mtime: meta.mtime,
            shared: meta.links > 1,
            kept: Kept::Nothing,
        });
        self.write(&Entry::Was(Name(path.to_vec()), original.number, meta.clone()))?;
        self.seen.add_logged(path, !meta.is_folder());
        if meta.kind == Kind::File {
            self.files.insert(meta.inode, original);
        }
        Ok(())
    }

    fn is_steady(&self, meta: &Meta) -> bool {
        self.steady == Some(meta.device)
    }

    /// Keeps the contents of the file at `path`, if it is an original and they are at risk.
    fn keep(&mut self, path: &[u8], meta: &Meta, risk: Risk) -> io::Result<()> {
        let Some(&original) = self.files.get(&meta.inode) else { return Ok(()) };
        let steady = self.is_steady(meta);
        match (original.kept, risk) {
            (Kept::Copy, _) | (Kept::Link, Risk::Name) => return Ok(()),
            (Kept::Nothing, Risk::Attributes) if steady => return Ok(()),
            _ => {}
        }
        // A link vouches for the contents only while it has the logged mtime. The link to a shared
        // file is there for another reason: to join it to its other names again.
        let link_will_do = risk == Risk::Name && !original.shared && meta.mtime == original.mtime;
        let linked = steady && (link_will_do || original.shared) && self.link(path, original);
        if linked && link_will_do {
            self.kept_bytes += meta.size;
            self.has_links = true;
            self.files.insert(meta.inode, Original { kept: Kept::Link, ..original });
            return Ok(());
        }
        let file = self.workspace.file(path, OFlags::RDONLY)?;
        self.copy(&file, meta.inode, original)
    }

    fn link(&mut self, path: &[u8], original: Original) -> bool {
        let (kept, link) = (self.kept.root(), link_name(original.number));
        let flags = AtFlags::empty();
        self.workspace.at(path, |folder, name| fs::linkat(folder, name, kept, &link, flags)).is_ok()
    }

    fn copy(&mut self, from: &File, inode: Inode, original: Original) -> io::Result<()> {
        const DRAFT: &[u8] = b"draft";
        let to = self.kept.create(DRAFT)?;
        let (kept, name) = (self.kept.root(), copy_name(original.number));
        contents::copy(from, &to)
            .and_then(|()| Ok(fs::renameat(kept, DRAFT, kept, name)?))
            .inspect_err(|_| drop(self.kept.remove(DRAFT, Kind::File)))?;
        self.files.insert(inode, Original { kept: Kept::Copy, ..original });
        if original.kept == Kept::Link {
            return self.kept.remove(&link_name(original.number), Kind::File);
        }
        self.kept_bytes += to.metadata()?.blocks() * 512;
        Ok(())
    }

    /// Copies moved originals that are still in the workspace, as far as is cheap, so that editing
    /// them after the run does not change what is kept.
    pub fn detach(&mut self) -> io::Result<()> {
        let mut budget = DETACH_BUDGET.1;
        for inode in std::mem::take(&mut self.moved) {
            let original = self.files[&inode];
            let link = link_name(original.number);
            let Some(meta) = self.kept.meta(&link)? else { continue };
            if original.kept == Kept::Link && meta.links > 1 && meta.size <= budget {
                budget -= meta.size;
                let file = self.kept.file(&link, OFlags::RDONLY)?;
                self.copy(&file, inode, original)?;
            }
        }
        Ok(())
    }
}
