//! The maps through which a process or a socket leads to its run.

#![allow(unsafe_code)]

use core::ffi::c_void;
use core::ptr;

use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_SK_STORAGE_GET_F_CREATE};
use aya_ebpf::btf_maps::{Array, HashOfMaps, RingBuf, SkStorage};
use aya_ebpf::helpers::generated::bpf_sk_storage_get;
use aya_ebpf::macros::btf_map;
use aya_ebpf::programs::{SockAddrContext, SockContext};
use guard_common::event::{Event, RING_BYTES};
use guard_common::table::{MAX_RUNS, Table};

use crate::kernel;

/// Each run's table, by the id of its cgroup.
#[btf_map]
static TABLES: HashOfMaps<u64, Array<Table, 1, { BPF_F_MMAPABLE as usize }>, MAX_RUNS> =
    HashOfMaps::new();

/// Each run's ring of events, by the id of its cgroup.
#[btf_map]
static RINGS: HashOfMaps<u64, RingBuf<Event, RING_BYTES>, MAX_RUNS> = HashOfMaps::new();

/// The cgroup in which each socket was made. The supervisor connects a run's sockets from
/// outside the run, so the current process says nothing about them.
#[btf_map]
static SOCKETS: SkStorage<u64> = SkStorage::new();

/// A live run.
pub struct Run {
    cgroup: u64,
    pub table: &'static Table,
}

impl Run {
    /// The run of the current process, if it is in one.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        Self::of(kernel::current_cgroup())
    }

    /// The run that made a socket.
    #[inline(always)]
    pub fn of_socket(context: &SockAddrContext) -> Option<Self> {
        // SAFETY: the helper returns null or the socket's value, which nothing changes.
        Self::of(*unsafe { SOCKETS.get_ptr_mut(context).as_ref() }?)
    }

    #[inline(always)]
    fn of(cgroup: u64) -> Option<Self> {
        // SAFETY: the kernel frees a table only once the programs that saw it have ended.
        Some(Self { cgroup, table: unsafe { TABLES.get_value(&cgroup, &0) }? })
    }

    /// Tells the supervisor of a refusal, or counts it as lost.
    #[inline(always)]
    pub fn report(&self, event: &Event) {
        // SAFETY: as for a table.
        let ring = unsafe { RINGS.get(&self.cgroup) };
        if ring.is_none_or(|ring| ring.output(event, 0).is_err()) {
            kernel::add_one(&self.table.lost);
        }
    }
}

/// Marks a new socket as the current run's. Returns whether that worked.
#[inline(always)]
pub fn claim(context: &SockContext) -> bool {
    let mut cgroup = kernel::current_cgroup();
    let map = ptr::from_ref(&SOCKETS).cast_mut().cast::<c_void>();
    let (value, flags) = (ptr::from_mut(&mut cgroup).cast(), BPF_SK_STORAGE_GET_F_CREATE.into());
    // SAFETY: the context is the socket, and the value has the map's type.
    !unsafe { bpf_sk_storage_get(map, context.sock.cast(), value, flags) }.is_null()
}
