//! The contents that git has staged for a file.

use std::path::{Path, PathBuf};

use super::index;
use super::plumbing::{Scratch, Site};
use crate::path::bytes;

const MAX_BYTES: u64 = 32 << 20;

/// A repository that a run can write.
pub struct Staging<'a> {
    /// The contents of its index.
    pub index: &'a [u8],
    /// The folder that has its objects.
    pub git_folder: &'a Path,
    /// No program from there is started.
    pub workspace: &'a Path,
    /// Gives a folder that no run can reach.
    pub private_folder: &'a dyn Fn() -> Option<PathBuf>,
}

impl Staging<'_> {
    /// For a path from the top of the working tree, if it is tracked.
    pub fn contents(&self, path: &Path) -> Option<Vec<u8>> {
        let object = index::object(self.index, bytes(path))?;
        let journal = (self.private_folder)()?;
        let site = Site {
            folder: self.git_folder,
            journal: &journal,
            workspace: self.workspace,
            is_sha256: object.len() == 32,
        };
        let name = String::from_iter(object.iter().map(|byte| format!("{byte:02x}")));
        Scratch::with(&site, Vec::new()).ok()?.read(&["cat-file", "blob", &name], MAX_BYTES).ok()
    }
}
