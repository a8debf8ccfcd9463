//! What the kernel programs report to a run's supervisor.

use crate::address::Address;

/// The size of a run's ring of events.
pub const RING_BYTES: usize = 64 << 10;

/// A refusal that the kernel made itself.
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
}
