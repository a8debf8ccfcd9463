//! All that runs as root: the kernel programs, a cgroup for each run, and the audit store.
//!
//! It opens no path that a client names, and judges nothing: a run does not need it to go on.
//! A standalone run embeds the same service, as its user and with nothing in the kernel.

#![forbid(unsafe_code)]

pub mod config;
mod feed;
mod kernel;
mod questions;
mod run_file;
mod service;
mod spool;

pub use feed::Feed;
pub use kernel::btf::KERNEL_TYPES;
pub use kernel::proof;
pub use run_file::check_room;
pub use service::{BUILD, NO_PROGRAMS, rehearse, serve, serve_one};
