//! The maps through which a cgroup leads to its run.

#![allow(unsafe_code)]

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

use aya_ebpf::bindings::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_RB_AVAIL_DATA};
use aya_ebpf::btf_maps::{Array, HashOfMaps, LruHashMap, PerCpuArray, RingBuf};
use aya_ebpf::helpers::generated;
use aya_ebpf::macros::btf_map;
use guard_common::event::{Event, RING_BYTES, Read};
use guard_common::reads::{Reads, Scratch, VOLUNTARY_PREEMPTION};
use guard_common::table::{MAX_RUNS, Table};

use crate::kernel;

/// The shape of a map that holds one value, given by sizes alone. Linux 6.1 takes a map that has
/// types for unlike one that has none, and the daemon makes each run's without.
#[repr(C)]
struct Mapped<const BYTES: usize> {
    r#type: *const [i32; BPF_MAP_TYPE_ARRAY as usize],
    key_size: *const [i32; 4],
    value_size: *const [i32; BYTES],
    max_entries: *const [i32; 1],
    map_flags: *const [i32; BPF_F_MMAPABLE as usize],
}

/// A cgroup's value in a map of such maps. The kernel frees it only once this program has ended.
#[inline(always)]
fn value<T, const BYTES: usize>(
    all: &HashOfMaps<u64, Mapped<BYTES>, MAX_RUNS>,
    cgroup: u64,
) -> Option<NonNull<T>> {
    const { assert!(size_of::<T>() == BYTES) };
    // SAFETY: both lookups take a map and a key of its size.
    let value = unsafe {
        let single = ptr::from_ref(all.get(&cgroup)?).cast_mut().cast();
        generated::bpf_map_lookup_elem(single, ptr::from_ref(&0u32).cast())
    };
    NonNull::new(value.cast())
}

/// Each run's table, by the id of its cgroup.
#[btf_map]
static TABLES: HashOfMaps<u64, Mapped<{ size_of::<Table>() }>, MAX_RUNS> = HashOfMaps::new();

/// Each run's ring of events, by the id of its cgroup.
#[btf_map]
static RINGS: HashOfMaps<u64, RingBuf<Event, RING_BYTES>, MAX_RUNS> = HashOfMaps::new();

/// The rules of each run whose reads are judged here.
#[btf_map]
static READS: HashOfMaps<u64, Mapped<{ size_of::<Reads>() }>, MAX_RUNS> = HashOfMaps::new();

/// The matcher's memory, which only the kernel can reach. It is words, as its type is of no use to the kernel.
#[btf_map]
static SCRATCH: PerCpuArray<[u64; size_of::<Scratch>() / 8], 1> = PerCpuArray::new();

/// The number and the facts of the approval with which each program started, by the address of its open file. That is new at
/// every exec, and a forked process shares it.
#[btf_map]
static COMMANDS: LruHashMap<u64, [u64; 2], 16384> = LruHashMap::new();

/// For a modify-return program, the address of the kernel's mode of preemption, if it has modes.
#[btf_map]
static PREEMPTION: Array<u64, 1> = Array::new();

/// Whether a process could get past the program for reads. While one process is preempted in a
/// modify-return program, the kernel skips that for all others on the CPU.
#[inline(always)]
pub fn can_be_skipped() -> bool {
    match PREEMPTION.get(0) {
        Some(0) => false,
        Some(address) => kernel::word(*address).is_none_or(|it| it as u32 > VOLUNTARY_PREEMPTION),
        None => true,
    }
}

/// A live run.
pub struct RunMaps {
    cgroup: u64,
    pub table: &'static Table,
}

impl RunMaps {
    /// The run of the current process, if it is in one.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        Self::of(kernel::current_cgroup())
    }

    #[inline(always)]
    pub fn of(cgroup: u64) -> Option<Self> {
        // SAFETY: any bits are a valid table.
        Some(Self { cgroup, table: unsafe { value(&TABLES, cgroup)?.as_ref() } })
    }

    /// Tells the supervisor of a refusal, or counts it as lost.
    #[inline(always)]
    pub fn report(&self, event: &Event) {
        // SAFETY: the kernel frees a map only once this program has ended.
        let ring = unsafe { RINGS.get(&self.cgroup) };
        if ring.is_none_or(|ring| ring.output(event, 0).is_err()) {
            kernel::add_one(&self.table.lost);
        }
    }
}

/// A run's ring of events.
pub struct Ring(*mut c_void);

impl Ring {
    #[inline(always)]
    pub fn of(cgroup: u64) -> Option<Self> {
        // SAFETY: the kernel frees a map only once this program has ended.
        unsafe { RINGS.get(&cgroup) }.map(|ring| Self(ptr::from_ref(ring).cast_mut().cast()))
    }

    /// How many bytes of events the supervisor has yet to read.
    #[inline(always)]
    pub fn backlog(&self) -> u64 {
        // SAFETY: the map is a ring.
        unsafe { generated::bpf_ringbuf_query(self.0, BPF_RB_AVAIL_DATA.into()) }
    }

    /// Copies `text` into the ring, and then reports it after what `head` gives, if anything.
    /// Returns whether there was room.
    #[inline(always)]
    pub fn report_with(&self, text: &[u64], head: impl FnOnce() -> Option<Read>) -> bool {
        let (head_size, text_size) = (size_of::<Read>() as u32, size_of_val(text) as u32);
        let mut room = MaybeUninit::<[u64; 2]>::uninit();
        let room = room.as_mut_ptr().cast();
        // SAFETY: `room` has the size of a `bpf_dynptr`, the helpers check every access through
        // it, and it is released on each path, as it must be even if there was no room.
        unsafe {
            let has_room =
                generated::bpf_ringbuf_reserve_dynptr(self.0, head_size + text_size, 0, room) == 0;
            generated::bpf_dynptr_write(
                room,
                head_size,
                text.as_ptr().cast_mut().cast(),
                text_size,
                0,
            );
            match if has_room { head() } else { None } {
                Some(mut head) => {
                    generated::bpf_dynptr_write(
                        room,
                        0,
                        ptr::from_mut(&mut head).cast(),
                        head_size,
                        0,
                    );
                    generated::bpf_ringbuf_submit_dynptr(room, 0);
                }
                None => generated::bpf_ringbuf_discard_dynptr(room, 0),
            }
            has_room
        }
    }
}

/// The read rules of a cgroup, if it is a run that has them.
#[inline(always)]
pub fn reads(cgroup: u64) -> Option<&'static Reads> {
    // SAFETY: any bits are valid.
    Some(unsafe { value(&READS, cgroup)?.as_ref() })
}

/// This CPU's scratch.
#[inline(always)]
pub fn scratch() -> Option<&'static mut Scratch> {
    // SAFETY: it is plain integers, and the verifier bounds every access. A process that preempts
    // this one may overwrite them, which the user checks for before it trusts a result.
    unsafe { SCRATCH.get_ptr_mut(0)?.cast::<Scratch>().as_mut() }
}

/// Remembers the approval with which a program's file was started.
#[inline(always)]
pub fn set_command(file: u64, approval: [u64; 2]) {
    let _ = COMMANDS.insert(file, approval, 0);
}

#[inline(always)]
pub fn command_of(file: u64) -> Option<[u64; 2]> {
    // SAFETY: the value is copied at once, and any bits are valid.
    unsafe { COMMANDS.get(file) }.copied()
}
