//! A policy as it applies on this machine: which file holds, what its variables stand for, and
//! where a path or a command really leads.
//!
//! Runs, hooks and the Python package all get their policy here, and so give the same verdicts.
//! A [`Source`] compiles one. A [`Judge`] puts requests to it that are only text so far.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod agents;
pub mod allowances;
pub mod authority;
pub mod builtin;
pub mod command;
pub mod explain;
pub mod files;
pub mod flags;
pub mod git;
mod installations;
mod judge;
mod links;
mod machine;
pub mod rails;
pub mod registries;
mod rules;
pub mod secrets;
mod source;
pub mod ssh;
pub mod user_state;

pub use guard_shell::patched_files;
pub use installations::find_program;
pub use judge::{Judge, NO_PLACEHOLDERS, Ruling};
pub use links::Links;
pub use machine::Machine;
pub use rules::Rules;
pub use source::{PROJECT_FILE, Source, choose, home, own_policy, profile_of};
