//! The contents that git has staged for a file.

use std::path::{Path, PathBuf};

use super::{Objects, index};
use crate::path::bytes;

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
        let private = (self.private_folder)()?;
        let objects = Objects::open(self.git_folder, object.len() == 32, &private, self.workspace);
        objects.ok()?.read(&object).map(|it| it.1)
    }
}
