//! Safe wrappers around the kernel's helper functions.

#![allow(unsafe_code)]

use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::AtomicU64;

use aya_ebpf::Global;
use aya_ebpf::bindings::bpf_func_id::BPF_FUNC_loop;
use aya_ebpf::bindings::bpf_pidns_info;
use aya_ebpf::helpers::{self, generated};
use aya_ebpf::programs::LsmContext;
use guard_common::digest::{BLOCK_BYTES, Block};
use guard_common::offsets::{Offsets, ReadOffsets};
use guard_common::reads::NAME_WORDS;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[unsafe(no_mangle)]
static OFFSETS: Global<Offsets> = Global::new(Offsets::UNSET);

#[unsafe(no_mangle)]
static READ_OFFSETS: Global<ReadOffsets> = Global::new(ReadOffsets::UNSET);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program from which this loop can be reached.
    loop {}
}

/// One of this kernel's offsets.
#[inline(always)]
pub fn offset(pick: impl FnOnce(&Offsets) -> &u32) -> u64 {
    constant(&OFFSETS, pick)
}

/// One of those that only reads need.
#[inline(always)]
pub fn read_offset(pick: impl FnOnce(&ReadOffsets) -> &u32) -> u64 {
    constant(&READ_OFFSETS, pick)
}

#[inline(always)]
fn constant<T>(all: &Global<T>, pick: impl FnOnce(&T) -> &u32) -> u64 {
    // SAFETY: `Global` is a transparent wrapper, and the loader fills it before the program runs.
    // The read is volatile so that the compiler does not use the value in the object file.
    u64::from(unsafe { ptr::read_volatile(pick(&*ptr::from_ref(all).cast::<T>())) })
}

/// A kernel structure whose type the verifier knows. Its fields cost a load and not a helper call.
///
/// The verifier sees the offsets as constants, checks each against the type, and makes a load
/// that faults give zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Typed(*const u8);

impl Typed {
    #[inline(always)]
    pub fn current_task() -> Self {
        // SAFETY: the helper takes no arguments.
        Self(unsafe { generated::bpf_get_current_task_btf() }.cast())
    }

    #[inline(always)]
    pub fn first_argument(context: &LsmContext) -> Self {
        Self(context.arg(0))
    }

    /// The integer at an offset.
    #[inline(always)]
    pub fn get<T: Into<u64>>(self, offset: u64) -> T {
        // SAFETY: see the type.
        unsafe { ptr::read_volatile(self.0.add(offset as usize).cast()) }
    }

    /// The structure that the field at an offset points to.
    #[inline(always)]
    pub fn follow(self, offset: u64) -> Self {
        // SAFETY: see the type.
        Self(unsafe { ptr::read_volatile(self.0.add(offset as usize).cast()) })
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0 as u64
    }
}

/// Copies a name from the kernel's memory, with its ending zero, and returns its length.
#[inline(always)]
pub fn string(address: u64, to: &mut [u64; NAME_WORDS]) -> Option<u32> {
    let (size, from) = (size_of_val(to) as u32, address as *const c_void);
    // SAFETY: the size is the buffer's, and the helper checks the address.
    let copied =
        unsafe { generated::bpf_probe_read_kernel_str(to.as_mut_ptr().cast(), size, from) };
    (copied > 0).then(|| copied as u32 - 1)
}

/// Nanoseconds on the monotonic clock.
#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper takes no arguments.
    unsafe { generated::bpf_ktime_get_ns() }
}

/// Keeps the compiler from moving a use of memory across this point.
#[inline(always)]
pub fn barrier() {
    // SAFETY: it is no instruction at all.
    unsafe { core::arch::asm!("", options(nostack)) };
}

/// The `N` words at an address in the kernel.
#[inline(always)]
pub fn words<const N: usize>(address: u64) -> Option<[u64; N]> {
    // SAFETY: the helper checks the address, and any bits are a valid word.
    unsafe { helpers::bpf_probe_read_kernel(address as *const [u64; N]) }.ok()
}

/// The same, into a buffer.
#[inline(always)]
pub fn fill<const N: usize>(to: &mut [u64; N], address: u64) -> Option<()> {
    let (size, from) = (size_of_val(to) as u32, address as *const c_void);
    // SAFETY: the size is the buffer's, and the helper checks the address.
    (unsafe { generated::bpf_probe_read_kernel(to.as_mut_ptr().cast(), size, from) } == 0)
        .then_some(())
}

/// Turns a [`Typed`] into a plain number, which may be hashed, by passing it through a map's value.
#[inline(always)]
pub fn untyped(pointer: Typed, through: &mut u64) -> u64 {
    // SAFETY: a reference is valid to write and read.
    unsafe {
        ptr::write_volatile(through, pointer.address());
        ptr::read_volatile(through)
    }
}

/// The word at an address in the kernel.
#[inline(always)]
pub fn word(address: u64) -> Option<u64> {
    words::<1>(address).map(|[word]| word)
}

/// Up to one block of the kernel's memory, or with `USER` of the current process's.
#[inline(always)]
pub fn block<const USER: bool>(address: u64, length: u64) -> Option<Block> {
    let mut block = Block::default();
    // VERIFIER: a mask on a value that the compiler cannot see through is a bound that survives.
    let length = (opaque(length.min(BLOCK_BYTES as u64) - 1) & (BLOCK_BYTES as u64 - 1)) + 1;
    let (to, from) = (block.as_mut_ptr().cast(), address as *const c_void);
    // SAFETY: `length` is at most the block's size, and the helpers check the address.
    let status = unsafe {
        match USER {
            true => generated::bpf_probe_read_user(to, length as u32, from),
            false => generated::bpf_probe_read_kernel(to, length as u32, from),
        }
    };
    (status == 0).then_some(block)
}

/// Hides a value from the optimiser, which would otherwise drop a bound that the verifier needs.
#[inline(always)]
pub fn opaque(value: u64) -> u64 {
    // SAFETY: a local is valid to read.
    unsafe { ptr::read_volatile(&value) }
}

/// A loop whose body the verifier checks once, however often it runs.
pub trait Loop: Sized {
    /// One turn. Returns whether to go on.
    fn turn(&mut self, index: u32) -> bool;

    /// Takes turns until one says to stop, or `limit` of them are done.
    #[inline(always)]
    fn repeat(&mut self, limit: u32) {
        extern "C" fn callback<L: Loop>(index: u32, state: &mut L) -> u64 {
            u64::from(!state.turn(index))
        }
        let (callback, state) = (callback::<Self> as *mut c_void, ptr::from_mut(self).cast());
        // VERIFIER: when it inlines the helper it compares all 64 bits of the limit, and the usual
        // binding leaves the upper half to chance.
        type Helper = unsafe extern "C" fn(u64, *mut c_void, *mut c_void, u64) -> i64;
        // SAFETY: a helper is called by its number. The callback takes this very type, and does
        // not outlive the call.
        unsafe {
            core::mem::transmute::<usize, Helper>(BPF_FUNC_loop as usize)(
                limit.into(),
                callback,
                state,
                0,
            )
        };
    }
}

impl<F: FnMut(u32) -> bool> Loop for F {
    #[inline(always)]
    fn turn(&mut self, index: u32) -> bool {
        self(index)
    }
}

/// The id of the current process's cgroup.
#[inline(always)]
pub fn current_cgroup() -> u64 {
    // SAFETY: the helper takes no arguments.
    unsafe { generated::bpf_get_current_cgroup_id() }
}

/// The current process's id in a pid namespace, or 0 if it lives in another.
#[inline(always)]
pub fn current_pid([device, inode]: [u64; 2]) -> u32 {
    let mut ids = bpf_pidns_info { pid: 0, tgid: 0 };
    let size = size_of::<bpf_pidns_info>() as u32;
    // SAFETY: the size is that of the structure which the helper fills.
    unsafe { generated::bpf_get_ns_current_pid_tgid(device, inode, &mut ids, size) };
    ids.tgid
}

/// Kills the current process before it returns to user space. Returns the helper's status.
#[inline(always)]
pub fn kill_current() -> i64 {
    // SAFETY: the helper takes a plain number, that of SIGKILL.
    unsafe { generated::bpf_send_signal(9) }
}

/// Has the current thread stop for its tracer before it returns to user space. Returns the helper's status.
#[inline(always)]
pub fn stop_current_thread() -> i64 {
    // SAFETY: the helper takes a plain number, that of SIGSTOP.
    unsafe { generated::bpf_send_signal_thread(19) }
}

/// Sets bits in a shared word.
#[inline(always)]
pub fn set_bits(word: &AtomicU64, bits: u64) {
    use core::intrinsics::{AtomicOrdering, atomic_or};
    // SAFETY: the pointer comes from an atomic.
    unsafe { atomic_or::<u64, u64, { AtomicOrdering::SeqCst }>(word.as_ptr(), bits) };
}

/// Adds one to a shared counter. `core` offers no atomic arithmetic on this target.
#[inline(always)]
pub fn add_one(counter: &AtomicU64) {
    use core::intrinsics::{AtomicOrdering, atomic_xadd};
    // SAFETY: the pointer comes from an atomic.
    unsafe { atomic_xadd::<u64, u64, { AtomicOrdering::SeqCst }>(counter.as_ptr(), 1) };
}

/// Replaces a shared word if it holds `expected`. Returns whether it did.
#[inline(always)]
pub fn replace(word: &AtomicU64, expected: u64, new: u64) -> bool {
    use core::intrinsics::{AtomicOrdering::SeqCst, atomic_cxchg};
    // SAFETY: the pointer comes from an atomic.
    unsafe { atomic_cxchg::<u64, { SeqCst }, { SeqCst }>(word.as_ptr(), expected, new) }.1
}

/// Reads a word that another CPU may be writing.
#[inline(always)]
pub fn peek(word: &AtomicU64) -> u64 {
    // SAFETY: the pointer comes from an atomic, and an aligned load is whole.
    unsafe { ptr::read_volatile(word.as_ptr()) }
}

/// Writes a word that another CPU may be reading.
#[inline(always)]
pub fn poke(word: &AtomicU64, value: u64) {
    // SAFETY: the pointer comes from an atomic, and an aligned store is whole.
    unsafe { ptr::write_volatile(word.as_ptr(), value) }
}
