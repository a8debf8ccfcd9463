//! git's files, and its own plumbing.

mod ignored;
pub mod index;
pub mod layout;
mod objects;
pub mod plumbing;
pub mod refs;
mod staged;

pub use self::ignored::Ignored;
pub use self::objects::Objects;
pub use self::staged::Staging;
use crate::path::{bytes, path_of, split, without_dots};
use crate::tree::Tree;

/// The git folder that a `.git` file names.
pub fn pointed_at(tree: &mut Tree, dot_git: &[u8]) -> Option<Vec<u8>> {
    let text = tree.read(dot_git, 8192)?;
    let named =
        path_of(split(dot_git).0).join(path_of(text.strip_prefix(b"gitdir:")?.trim_ascii()));
    Some(bytes(&without_dots(&named)).to_vec())
}
