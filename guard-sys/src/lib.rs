//! Safe wrappers for the system calls that `nix` lacks, and for the kernel's own files. All of user
//! space's `unsafe` is in here.

#![allow(unsafe_code)]

pub mod bpf;
pub mod cgroup;
pub mod files;
pub mod helper;
pub mod privileges;
pub mod process;
pub mod procfs;
pub mod ptrace;
pub mod readiness;
pub mod seccomp;
pub mod signal;
pub mod socket;
pub mod start;
pub mod table;
pub mod tag;
