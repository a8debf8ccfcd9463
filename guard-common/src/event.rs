//! What the kernel programs report to a run's supervisor.

use crate::address::Address;

/// The size of the ring of events of a run whose supervisor judges its reads.
pub const RING_BYTES: usize = 64 << 10;

/// A verdict that the kernel reached itself.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Event {
    /// [`Event::EXEC`] or [`Event::CONNECT`].
    pub kind: u16,
    /// For a connect, the port.
    pub port: u16,
    /// For an exec, the process, as the supervisor numbers it.
    pub pid: u32,
    /// For a connect, the destination.
    pub address: Address,
    /// For an exec, the start of the program's name, padded with zeros.
    pub name: [u8; 16],
}

impl Event {
    /// A program other than the one judged was started, and was killed.
    pub const EXEC: u16 = 1;
    /// A connect or a datagram was refused.
    pub const CONNECT: u16 = 2;
    /// This is a [`Read`] instead.
    pub const READ: u16 = 3;
}

/// A read. The [text](crate::reads::Scratch::text) of its path follows.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Read {
    /// [`Event::READ`].
    pub kind: u16,
    /// Not zero if the text lacks the top of the path.
    pub is_cut: u16,
    /// The process, as the supervisor numbers it.
    pub pid: u32,
    /// The [verdict](crate::reads::bank::verdict).
    pub verdict: u32,
    /// The fold that counts its repeats, or [`Read::NO_FOLD`].
    pub fold: u32,
    /// The set of rules that the verdict comes from.
    pub generation: u64,
    /// The number of the approval with which the process's program started, or 0.
    pub command: u64,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
}

impl Read {
    /// Its repeats are not counted, but reported one by one.
    pub const NO_FOLD: u32 = u32::MAX;
}
