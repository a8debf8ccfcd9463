//! Judging reads in the kernel: the tables, and the matcher that steps through them.
//!
//! A path is matched from the file up to the root, as the kernel stores it, so its length has no
//! limit. Each name is first turned into *symbols*: one if the policy spells it out, and one for
//! each glob that it fits. The symbols then move a set of active nodes through a trie of all the
//! patterns, reversed. Both steps are lookups, so their cost does not depend on the number of rules.

pub mod bank;
mod matcher;
mod name;

use core::sync::atomic::AtomicU64;

pub use self::bank::Bank;
pub use self::matcher::{Loops, Matcher, Scratch};
pub use self::name::{NAME_WORDS, TEXT_WORDS};

/// The size of the ring of events of a run whose reads the kernel judges.
pub const RING_BYTES: usize = 2 << 20;
/// How many repeated reads can be counted at once. A power of two.
pub const FOLDS: usize = 4096;
/// How many verdicts are remembered. A power of two.
pub const MEMO: usize = 8192;
/// The low bits of a fold, which count. The others tell what is counted.
pub const FOLD_COUNT: u64 = (1 << 24) - 1;
/// How many of the files that a run inherits can be reopened.
pub const HANDED: usize = 8;
/// How many [edited](Reads::edited) files are known at once. A power of two.
pub const EDITED: usize = 256;
/// The error, `ENOKEY`, for every read of a run that has no rules yet. Nothing else makes an open
/// fail with it, so it proves that the program is in force.
pub const UNSET_ERROR: i32 = 126;

/// The [generation](Reads::generation) of a run whose supervisor judges its reads after all.
pub const SWITCHED_OFF: u64 = u64::MAX;
/// The highest value of the kernel's `preempt_dynamic_mode` at which it never preempts itself.
pub const VOLUNTARY_PREEMPTION: u32 = 1;

/// The supervisor's `PTRACE_O_` options: to tell of system calls apart, to follow `fork`, `vfork`
/// and `clone`, and to kill at its end. Debuggers also ask to follow `exec`, so these tell the
/// kernel program who traces a thread.
pub const TRACER_OPTIONS: u32 = 0b1111 | 1 << 20;

/// What can be true of a read besides its path. A rule may depend on any of these bits.
pub mod fact {
    /// The file has the inode number of one that the run inherited.
    pub const HANDED: u64 = 1;
    /// It is in the folder, in `/proc`, of a process outside the run.
    pub const OTHER_PROCESS: u64 = 1 << 1;
    /// It is a [raw device](crate::device::Danger::Raw).
    pub const RAW_DEVICE: u64 = 1 << 2;
    /// It is a console, or a terminal other than the process's controlling one.
    pub const OTHER_TERMINAL: u64 = 1 << 3;
    /// The labels that the run has, a bit each.
    pub const LABELS: u64 = 0xffff_ff00;
    /// The conditions on programs that the process meets, a bit each.
    pub const PROGRAMS: u64 = 0xffff_ffff_0000_0000;
}

/// The memory that a supervisor shares with the program that judges its run's reads.
#[repr(C)]
pub struct Reads {
    /// How many sets of rules there have been. The latest is in the bank that its last bit picks,
    /// so a new one is written beside the old and then takes over at once.
    pub generation: AtomicU64,
    /// Goes up before each of the run's renames and after it, so it is odd during one.
    pub renames: AtomicU64,
    /// Not zero once a `kill` rule has matched, after which nothing more is allowed.
    pub killed: AtomicU64,
    /// How many allowed reads found no room in the ring.
    pub lost: AtomicU64,
    /// Not zero if any rule has a label or a condition.
    pub has_conditions: AtomicU64,
    /// The facts of a program that the kernel has forgotten, which are the least favourable.
    pub unknown_program: AtomicU64,
    /// The first approval whose facts are those of the rules in force.
    pub first_command: AtomicU64,
    /// The key of the digests of paths.
    pub key: [u64; 2],
    /// The device and inode of the supervisor's pid namespace.
    pub pid_namespace: [u64; 2],
    /// The inode numbers of inherited files.
    pub handed: [u64; HANDED],
    /// The inode numbers, each at its remainder, of files that the supervisor stores or mends once the
    /// run has closed them. Their reads are left to it, as it may not have done so yet.
    pub edited: [AtomicU64; EDITED],
    /// Reads that have been reported, and how often each has been repeated since.
    pub folds: [AtomicU64; FOLDS],
    /// Recent verdicts: the digest of a folder, a name's symbols, the facts and the generation, then
    /// that digest with the verdict mixed in. The path is walked every time, so no rename can make
    /// one stale.
    pub memo: [[AtomicU64; 2]; MEMO],
    /// The rules.
    pub banks: [Bank; 2],
}
