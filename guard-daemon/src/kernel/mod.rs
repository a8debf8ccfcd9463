//! What the daemon puts in the kernel: programs, maps, pins and cgroups.

pub mod btf;
pub mod cgroup;
pub mod maps;
mod modify_return;
pub mod pins;
pub mod programs;
pub mod proof;
