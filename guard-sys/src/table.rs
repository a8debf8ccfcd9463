//! The structures that are shared with the kernel programs, seen from user space.

use std::num::NonZeroUsize;
use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use guard_common::event::{Event, Read};
use guard_common::offsets::{Offsets, ReadOffsets};
use guard_common::reads::{Bank, HANDED, Reads};
use guard_common::table::Table;
use nix::sys::mman::{MapFlags, ProtFlags, mmap};

/// A structure of integers, for which any bits are valid.
///
/// # Safety
///
/// That must be so.
pub unsafe trait Plain {}
// SAFETY: each is integers, atomics and cells of them, and arrays of those.
unsafe impl Plain for Table {}
// SAFETY: as above.
unsafe impl Plain for Reads {}
// SAFETY: as above.
unsafe impl Plain for Event {}
// SAFETY: as above.
unsafe impl Plain for Read {}

/// Maps a new map's one value for the rest of this process's life, and lets `fill` set it up.
pub fn map<T: Plain>(map: OwnedFd, fill: impl FnOnce(&mut T)) -> nix::Result<&'static T> {
    let (size, access) = (
        const { NonZeroUsize::new(size_of::<T>()).unwrap() },
        ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
    );
    // SAFETY: the kernel picks an unused address, and refuses a map that is too small.
    let memory = unsafe { mmap(None, size, access, MapFlags::MAP_SHARED, map, 0) }?;
    // SAFETY: any bits are valid, and it is never unmapped. The kernel programs write only its
    // atomics, and not before the supervisor has let the run's first call through.
    let value = unsafe { memory.cast::<T>().as_mut() };
    fill(value);
    Ok(value)
}

/// The same for a value that no kernel program sees.
pub fn private<T: Plain>(fill: impl FnOnce(&mut T)) -> &'static T {
    // SAFETY: any bits are valid, and so zeros are.
    let value = Box::leak(unsafe { Box::<T>::new_zeroed().assume_init() });
    fill(value);
    value
}

/// A run's [`Reads`], for all the supervisor's threads.
pub struct SharedReads(&'static Reads, Mutex<()>);

// SAFETY: all but the banks is atomic or never changes, and those are used only under the lock.
unsafe impl Sync for SharedReads {}
// SAFETY: as above.
unsafe impl Send for SharedReads {}

impl SharedReads {
    pub fn map(reads: OwnedFd, key: [u64; 2], handed: [u64; HANDED]) -> nix::Result<Self> {
        let own = crate::procfs::own_pid_namespace()?;
        map(reads, |it: &mut Reads| (it.key, it.handed, it.pid_namespace) = (key, handed, own))
            .map(|it| Self(it, Mutex::new(())))
    }

    /// Has `fill` write the bank that is not in force, and then puts that in force.
    pub fn swap(&self, fill: impl FnOnce(&Bank)) {
        let _alone = self.1.lock().unwrap();
        fill(&self.0.banks[(self.0.generation.load(SeqCst) + 1) as usize % 2]);
        self.0.generation.fetch_add(1, SeqCst);
    }

    pub fn switch_off(self) {
        self.0.generation.store(guard_common::reads::SWITCHED_OFF, SeqCst);
    }

    /// Says what the matcher needs to know of conditions, before rules that have them are put in force.
    pub fn set_conditions(&self, has_any: bool, unknown_program: u64, first_command: u64) {
        self.0.unknown_program.store(unknown_program, SeqCst);
        self.0.first_command.store(first_command, SeqCst);
        self.0.has_conditions.fetch_or(has_any.into(), SeqCst);
    }

    /// Has the reads of the file with this inode number left to the supervisor.
    pub fn note_edited(&self, inode: u64) {
        self.0.edited[inode as usize % self.0.edited.len()].store(inode, SeqCst);
    }

    pub fn renames(&self) -> &AtomicU64 {
        &self.0.renames
    }

    pub fn killed(&self) -> &AtomicU64 {
        &self.0.killed
    }

    pub fn lost(&self) -> &AtomicU64 {
        &self.0.lost
    }

    pub fn folds(&self) -> &[AtomicU64] {
        &self.0.folds
    }
}

/// The start of an item from a run's ring, and the rest.
pub fn split<T: Plain>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let rest = bytes.get(size_of::<T>()..)?;
    // SAFETY: there are enough bytes, and any bits are valid.
    Some((unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }, rest))
}

/// Offsets, as a constant for the loader.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Constant<T>(pub T);

// SAFETY: the structure is integers of one size, so it has no padding and no invalid values.
unsafe impl aya::Pod for Constant<Offsets> {}
// SAFETY: as above.
unsafe impl aya::Pod for Constant<ReadOffsets> {}
