//! Keeps what a run changes, step by step, and puts it back.
//!
//! A [`Journal`] records states, not operations: what was at a path before a step first touched
//! it, and what the step left there. Undo compares those with what is there now. So it does not
//! matter whether an operation succeeded, or where the log ends.
//!
//! Invariants:
//!
//! - A path's checkpoint is in the log, and its contents are kept, before the path changes.
//! - Contents kept only by a hard link are copied before the run can write to them, by any name.
//! - The run's files are reached only through `tree`, which follows no symbolic link.
//! - git never sees a repository's own settings.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod contents;
mod error;
mod files;
mod format;
mod git;
mod path;
mod prune;
mod read;
mod record;
mod saved;
mod state;
mod tree;
mod undo;

pub use error::Error;
pub use files::Unsynced;
pub use format::{About, Refusal};
pub use git::{Objects, Staging};
pub use prune::{Retention, prune, prune_when_due};
pub use read::diff::Changed;
pub use read::history::Span;
pub use read::timeline::{StepSummary, Timeline};
pub use record::{Change, Journal, Operation, Owner, Ready};
pub use saved::store::{by_id, in_workspace, list};
pub use saved::{Request, Saved};
pub use undo::{Observer, Undone};

/// That of the format which is written.
const VERSION: u32 = 2;

/// The number of a step. They count from 1, in the order in which they began.
pub type Step = u32;

/// Stands for a step where an agent changes its own state, such as its transcripts and its login.
/// That keeps only first originals, and is undone only where a path is named.
pub const BOOKKEEPING: Step = 0;
