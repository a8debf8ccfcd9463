//! The structures that are shared with the kernel programs, seen from user space.

use std::num::NonZeroUsize;
use std::os::fd::OwnedFd;

use guard_common::event::Event;
use guard_common::offsets::Offsets;
use guard_common::table::Table;
use nix::sys::mman::{MapFlags, ProtFlags, mmap};

/// Maps a new run's table for the rest of this process's life, and lets `fill` set it up.
pub fn map(table: OwnedFd, fill: impl FnOnce(&mut Table)) -> nix::Result<&'static Table> {
    const SIZE: NonZeroUsize = NonZeroUsize::new(size_of::<Table>()).unwrap();
    let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
    // SAFETY: the kernel picks an unused address, and refuses a map that is too small.
    let memory = unsafe { mmap(None, SIZE, access, MapFlags::MAP_SHARED, table, 0) }?;
    // SAFETY: any bits are a valid table, and it is never unmapped. The kernel programs write only
    // its atomics, and not before the supervisor has let the run's first call through.
    let table = unsafe { memory.cast::<Table>().as_mut() };
    fill(table);
    Ok(table)
}

/// An item from a run's ring.
pub fn event(bytes: &[u8]) -> Option<Event> {
    // SAFETY: the length is checked, and any bits are a valid event.
    (bytes.len() == size_of::<Event>())
        .then(|| unsafe { bytes.as_ptr().cast::<Event>().read_unaligned() })
}

/// [`Offsets`] as a constant for the loader.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct OffsetsConstant(pub Offsets);

// SAFETY: the structure is integers of one size, so it has no padding and no invalid values.
unsafe impl aya::Pod for OffsetsConstant {}
