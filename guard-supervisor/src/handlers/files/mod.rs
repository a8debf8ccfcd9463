//! Calls on files.

pub mod attributes;
pub mod builtin;
pub mod entries;
mod judge;
pub mod moves;
pub mod open;
mod protected;
mod redacted;
pub mod resolve;
pub mod terminal;
mod walk;
pub mod watch;
