//! What git has staged, and so holds in its history anyway.

use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::points_at;
use crate::files::read_small;

/// The index of the repository that holds a file. A run may have forged it, which gains it nothing:
/// to name a file's contents there, it must know them.
pub struct Index {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The git folder that has the objects.
    pub common: PathBuf,
    /// As it is stored.
    pub bytes: Vec<u8>,
}

impl Index {
    /// That of the nearest repository above a real path.
    pub fn above(file: &Path) -> Option<Self> {
        let top = file.ancestors().skip(1).find(|it| it.join(".git").exists())?;
        let own = points_at(&top.join(".git"), "gitdir:").unwrap_or(top.join(".git"));
        let bytes = read_small(&own.join("index")).ok()?;
        Some(Self {
            top: top.into(),
            common: points_at(&own.join("commondir"), "").unwrap_or(own),
            bytes,
        })
    }

    /// Whether some staged file has exactly these contents.
    pub fn has_contents(&self, contents: &[u8]) -> bool {
        let names = [20, 32].map(|length| object_name("blob", contents, length));
        names.iter().any(|name| memchr::memmem::find(&self.bytes, name).is_some())
    }
}

/// The name of an object of this kind, in a repository whose names have `length` bytes.
pub fn object_name(kind: &str, contents: &[u8], length: usize) -> Vec<u8> {
    let head = format!("{kind} {}\0", contents.len());
    match length {
        20 => Sha1::new().chain_update(head).chain_update(contents).finalize().to_vec(),
        _ => Sha256::new().chain_update(head).chain_update(contents).finalize().to_vec(),
    }
}
