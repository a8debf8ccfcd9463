//! Compares the workspace with the originals.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::OFlags;

use crate::ending::Ending;
use crate::format::{KEPT, Lines, Name, UNDONE, copy_name, link_name};
use crate::meta::{Kind, Meta, alike};
use crate::originals::{Original, Originals};
use crate::path::split;
use crate::tree::Tree;
use crate::{Error, Saved, contents};

/// A path that is not as it was.
pub struct Difference {
    pub path: Vec<u8>,
    pub was: Option<Original>,
    pub now: Option<Meta>,
    /// Only the mode or mtime needs to be put back.
    pub attributes_only: bool,
    /// Putting it back would lose a change made after the run.
    pub edited: bool,
}

/// The contents that a journal holds.
pub struct Kept(pub Tree);

impl Kept {
    pub fn link(&mut self, original: &Original) -> Option<Meta> {
        self.0.meta(&link_name(original.number)).ok().flatten()
    }

    pub fn has_copy(&mut self, original: &Original) -> bool {
        matches!(self.0.meta(&copy_name(original.number)), Ok(Some(_)))
    }

    pub fn has(&mut self, original: &Original) -> bool {
        self.link(original).is_some() || self.has_copy(original)
    }

    /// Whether it is kept only by a link, and was edited after the run under another name.
    pub fn is_spoiled(&mut self, original: &Original) -> bool {
        let was = (original.meta.size, original.meta.mtime);
        self.link(original).is_some_and(|link| (link.size, link.mtime) != was)
            && !self.has_copy(original)
    }

    pub fn open(&mut self, original: &Original) -> io::Result<File> {
        let name = if self.has_copy(original) { copy_name } else { link_name };
        self.0.file(&name(original.number), OFlags::RDONLY)
    }
}

pub struct Comparison {
    pub workspace: Tree,
    pub kept: Kept,
    pub ending: Ending,
    /// The run did not note its ending.
    pub inferred: bool,
    /// Paths that an earlier undo has put back. They are the user's again.
    pub undone: BTreeSet<Vec<u8>>,
    /// Sorted, so a folder comes before what is in it.
    pub differences: Vec<Difference>,
}

impl Comparison {
    pub fn new(saved: &Saved, originals: &Originals) -> Result<Comparison, Error> {
        let in_workspace = Error::at(&saved.about.workspace);
        let mut workspace = Tree::open(&saved.about.workspace).map_err(&in_workspace)?;
        let mut now = BTreeMap::new();
        let visit = |path: &[u8], meta| {
            now.entry(path.to_vec()).or_insert(meta);
            Ok(())
        };
        originals.survey(&mut workspace, visit).map_err(&in_workspace)?;
        let mut comparison =
            Self::load(&saved.folder, workspace, &now).map_err(Error::at(&saved.folder))?;
        comparison.fill(originals, &now);
        Ok(comparison)
    }

    fn load(folder: &Path, workspace: Tree, now: &BTreeMap<Vec<u8>, Meta>) -> io::Result<Self> {
        let mut undone = BTreeSet::new();
        if let Some(mut lines) = Lines::open(&folder.join(UNDONE))? {
            while let Some(Name(path)) = lines.read()? {
                undone.insert(path);
            }
        }
        let noted = Ending::read(folder)?;
        Ok(Comparison {
            workspace,
            kept: Kept(Tree::open(&folder.join(KEPT).canonicalize()?)?),
            inferred: noted.is_none(),
            ending: noted.map_or_else(|| Ending::infer(folder, now), Ok)?,
            undone,
            differences: Vec::new(),
        })
    }

    fn fill(&mut self, originals: &Originals, now: &BTreeMap<Vec<u8>, Meta>) {
        let paths: BTreeSet<_> = originals.present.keys().chain(now.keys()).collect();
        let mut made_folders = HashSet::new();
        for path in paths {
            if self.undone.contains(path) {
                continue;
            }
            let (was, now) = (originals.present.get(path), now.get(path));
            let was_meta = was.map(|was| &was.meta);
            let (edited, by_run) = match self.ending.left.get(path) {
                Some(None) => (true, true),
                left => {
                    let left = left.and_then(Option::as_ref);
                    (!alike(left, now), !alike(left, was_meta))
                }
            };
            // What only somebody else changed matters if it is in a folder that has to go.
            if edited && !by_run && !made_folders.contains(split(path).0) {
                continue;
            }
            let attributes_only = match (was, now) {
                (Some(was), Some(now)) => self.same_substance(path, was, now),
                _ => false,
            };
            if attributes_only && alike(was_meta, now) {
                continue;
            }
            if now.is_some_and(Meta::is_folder) && !attributes_only {
                made_folders.insert(&path[..]);
            }
            let edited =
                edited && now.is_some() || was.is_some_and(|was| self.kept.is_spoiled(was));
            let (path, was, now) = (path.clone(), was.cloned(), now.cloned());
            self.differences.push(Difference { path, was, now, attributes_only, edited });
        }
    }

    /// Whether what is at the path can stay there, given its old attributes.
    fn same_substance(&mut self, path: &[u8], was: &Original, now: &Meta) -> bool {
        if (was.meta.kind, &was.meta.target) != (now.kind, &now.target) {
            return false;
        }
        // Another inode with several names may have one outside, whose mode must not change.
        let same_inode = was.meta.inode == now.inode;
        match now.kind {
            Kind::Folder => true,
            // Contents are kept before the run can change them, so it has not.
            Kind::File if !self.kept.has(was) => true,
            Kind::File if same_inode && !self.kept.has_copy(was) => true,
            Kind::File if !same_inode && was.meta.links.max(now.links) > 1 => false,
            Kind::File => self.same_contents(path, was).unwrap_or(false),
            _ => same_inode || now.links == 1,
        }
    }

    pub fn same_contents(&mut self, path: &[u8], was: &Original) -> io::Result<bool> {
        contents::equal(&self.kept.open(was)?, &self.workspace.file(path, OFlags::RDONLY)?)
    }
}
