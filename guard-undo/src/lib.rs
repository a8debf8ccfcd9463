//! Keeps what a run changes in its workspace, and puts it back.
//!
//! A [`Journal`] records states, not operations: what was at a path before the run first touched
//! it. Undo compares that with what is there now. So it does not matter whether an operation
//! succeeded, in which order they came, or where the log ends.
//!
//! Invariants:
//!
//! - A path's line is in the log, and its contents are kept, before the path changes.
//! - An original kept only by a hard link is copied before the run can write to it, by any name.
//! - The workspace is reached only through `tree`, which follows no symbolic link.

#![forbid(unsafe_code)]

mod compare;
mod contents;
mod diff;
mod ending;
mod error;
mod format;
mod journal;
mod meta;
mod originals;
mod path;
mod prune;
mod recorder;
mod report;
mod saved;
mod seen;
mod stash;
mod tree;
mod undo;

pub use diff::Changed;
pub use error::Error;
pub use journal::{About, Change, Journal};
pub use prune::{Retention, prune};
pub use report::Undone;
pub use saved::{Saved, find};
