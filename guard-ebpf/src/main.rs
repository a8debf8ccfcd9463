//! The kernel programs: a second check, behind the supervisor, on what a run starts and reaches.
//!
//! `cargo xtask ebpf` builds this crate for the BPF target. For any other target it is empty.
//! Code that is shaped for the verifier's sake is tagged `VERIFIER`.

#![cfg_attr(target_arch = "bpf", no_std, no_main)]
#![cfg_attr(target_arch = "bpf", feature(core_intrinsics), allow(internal_features))]

#[cfg(target_arch = "bpf")]
mod connect;
#[cfg(target_arch = "bpf")]
mod exec;
#[cfg(target_arch = "bpf")]
mod kernel;
#[cfg(target_arch = "bpf")]
mod path;
#[cfg(target_arch = "bpf")]
mod run;

#[cfg(not(target_arch = "bpf"))]
fn main() {}
