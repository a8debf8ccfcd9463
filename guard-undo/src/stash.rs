//! Keeps what an undo takes out of the workspace, under the same paths.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{self, OFlags, RenameFlags};

use crate::contents;
use crate::format::{self, REPLACED};
use crate::meta::{Kind, Meta};
use crate::path::{ancestors, join, split};
use crate::tree::Tree;

pub struct Stash {
    folder: PathBuf,
    tree: Option<Tree>,
}

impl Stash {
    /// Picks a folder in the journal, which is made when it is first needed.
    pub fn new(journal: &Path) -> Stash {
        let replaced = journal.join(REPLACED);
        let mut number = 1;
        while replaced.join(number.to_string()).exists() {
            number += 1;
        }
        Stash { folder: replaced.join(number.to_string()), tree: None }
    }

    /// Where things were put, if any were.
    pub fn used(self) -> Option<PathBuf> {
        self.tree.map(|_| self.folder)
    }

    /// The stash, with the folders above this path in place.
    fn prepare(&mut self, path: &[u8]) -> io::Result<&mut Tree> {
        let tree = match self.tree.take() {
            Some(tree) => tree,
            None => {
                format::private_folder(&self.folder)?;
                Tree::open(&self.folder.canonicalize()?)?
            }
        };
        let tree = self.tree.insert(tree);
        let missing: Vec<_> =
            ancestors(path).take_while(|above| tree.folder(above).is_err()).collect();
        missing.into_iter().rev().try_for_each(|above| tree.make_folder(above))?;
        Ok(tree)
    }

    /// Takes something out of the workspace. A folder must be empty.
    pub fn take(&mut self, workspace: &mut Tree, path: &[u8], meta: &Meta) -> io::Result<()> {
        let tree = self.prepare(path)?;
        // With another name, a file could still change in here.
        if !meta.is_folder() && meta.links == 1 {
            let to = tree.folder(split(path).0)?;
            let flags = RenameFlags::NOREPLACE;
            if workspace.at(path, |at, name| fs::renameat_with(at, name, &to, name, flags)).is_ok()
            {
                return Ok(());
            }
        }
        match meta.kind {
            Kind::File => self.copy(workspace, path, meta)?,
            _ => match make(tree, path, meta) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && meta.is_folder() => {}
                made => made?,
            },
        }
        workspace.remove(path, meta.kind)
    }

    /// Keeps a copy of a file. A name on its path that is taken gets a `~`.
    pub fn copy(&mut self, workspace: &mut Tree, path: &[u8], meta: &Meta) -> io::Result<()> {
        let tree = self.prepare(b"")?;
        let mut name = Vec::new();
        let mut parts = path.split(|&byte| byte == b'/').peekable();
        while let Some(part) = parts.next() {
            name = join(&name, part);
            while tree.meta(&name)?.is_some_and(|it| !it.is_folder() || parts.peek().is_none()) {
                name.push(b'~');
            }
        }
        let tree = self.prepare(&name)?;
        contents::copy(&workspace.file(path, OFlags::RDONLY)?, &tree.create(&name)?)?;
        tree.set_mode(&name, meta.mode & 0o777)?;
        tree.set_mtime(&name, meta.mtime)
    }
}

/// Makes something that has no contents: a folder, a symbolic link or a node.
pub fn make(tree: &mut Tree, path: &[u8], meta: &Meta) -> io::Result<()> {
    let node = match meta.kind {
        Kind::Folder => return tree.make_folder(path),
        Kind::Symlink => return tree.at(path, |at, name| fs::symlinkat(&meta.target, at, name)),
        Kind::Fifo => fs::FileType::Fifo,
        Kind::Socket => fs::FileType::Socket,
        Kind::File | Kind::Device => return Err(io::Error::other("a device cannot be made")),
    };
    tree.at(path, |at, name| fs::mknodat(at, name, node, fs::Mode::RUSR, 0))
}
