//! What the supervisor tells the kernel about a socket that it is about to connect, or send on.

use crate::address::Address;

/// How many sockets can be on their way to the kernel's check at once. A power of two.
pub const DIALS: usize = 1024;

/// It is words of `T`: atomics in a run's table, and plain in the socket's own copy.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Dial<T> {
    /// The socket's `SO_COOKIE`.
    pub cookie: T,
    /// The [facts](crate::reads::fact) of the process that asked.
    pub facts: T,
    /// An [`endpoint`] that is allowed whatever the address rules say, such as the broker, or zeros.
    pub vouched: [T; 3],
    /// The labels with which even that is refused.
    pub closers: T,
    /// The endpoint that the process is told in place of that one, or zeros.
    pub shown: [T; 3],
}

/// An address and a port in three words, which are never all zero.
#[inline(always)]
pub fn endpoint(address: &Address, port: u16) -> [u64; 3] {
    [address.high, address.low, address.version << 16 | u64::from(port)]
}
