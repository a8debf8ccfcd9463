//! The memory that one run's supervisor shares with the kernel programs.
//!
//! The supervisor is an ordinary user's process, so the programs trust nothing in here beyond
//! that user's own run: every index is bounded and every loop ends.

use core::sync::atomic::AtomicU64;

use crate::address::{Entry, MAX_ENTRIES};

/// The most runs that can be alive at once.
pub const MAX_RUNS: usize = 4096;

/// How many approved commands can be on their way to starting. A power of two.
pub const APPROVALS: usize = 4096;

/// One run's table. All zeros, as it is made, refuses everything.
#[repr(C)]
pub struct Table {
    /// The key of the [digests](crate::digest).
    pub key: [u64; 2],
    /// The device and inode of the supervisor's pid namespace.
    pub pid_namespace: [u64; 2],
    /// How many commands the supervisor has approved.
    pub approved: AtomicU64,
    /// How many programs the kernel has seen start.
    pub started: AtomicU64,
    /// How many events found the ring full.
    pub lost: AtomicU64,
    /// Digests of the latest approved commands, in a ring. The kernel zeroes one as it uses it.
    pub approvals: [AtomicU64; APPROVALS],
    /// The index of the first address rule in force.
    pub first_address: u64,
    /// The address rules.
    pub addresses: [Entry; MAX_ENTRIES],
}
