//! Safe wrappers for the system calls that `nix` lacks. All of this crate's `unsafe` is in here.

#![allow(unsafe_code)]

pub mod bpf;
pub mod files;
pub mod process;
pub mod readiness;
pub mod seccomp;
pub mod signal;
pub mod socket;
pub mod start;
pub mod table;
