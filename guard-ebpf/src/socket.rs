//! A run's sockets, as the cgroup programs see them.
//!
//! VERIFIER: a context's fields are read and written one by one. Volatile accesses are not merged
//! with their neighbours into ones that are refused.

#![allow(unsafe_code)]

use core::ffi::c_void;
use core::ptr::{self, read_volatile, write_volatile};

use aya_ebpf::bindings::BPF_SK_STORAGE_GET_F_CREATE;
use aya_ebpf::btf_maps::SkStorage;
use aya_ebpf::helpers::generated;
use aya_ebpf::macros::btf_map;
use aya_ebpf::programs::{SkBuffContext, SockAddrContext, SockContext};
use guard_common::address::Address;
use guard_common::dial::Dial;

use crate::kernel;

const AF_INET: u32 = 2;

/// What is kept with each socket that a run makes.
#[repr(C)]
pub struct State {
    /// The supervisor connects a run's sockets from outside the run, so the current process says
    /// nothing about them.
    pub cgroup: u64,
    /// What the supervisor said last. The cookie is zero until the socket has been judged.
    pub dial: Dial<u64>,
    /// Whether it was closed while its run had no label, so that what it still holds may go out.
    pub is_clean: u64,
}

#[btf_map]
static SOCKETS: SkStorage<State> = SkStorage::new();

#[inline(always)]
fn stored(socket: *mut c_void, flags: u32) -> Option<&'static mut State> {
    let map = ptr::from_ref(&SOCKETS).cast_mut().cast();
    // SAFETY: the helper returns null or a value of the map's type, zeroed if it is new.
    unsafe {
        generated::bpf_sk_storage_get(map, socket, ptr::null_mut(), flags.into())
            .cast::<State>()
            .as_mut()
    }
}

/// Marks a new socket as the current run's. Returns whether that worked.
#[inline(always)]
pub fn claim(context: &SockContext) -> bool {
    stored(context.sock.cast(), BPF_SK_STORAGE_GET_F_CREATE)
        .map(|state| state.cgroup = kernel::current_cgroup())
        .is_some()
}

/// The state of a socket that is being closed. One that the run has accepted gets it only now.
#[inline(always)]
pub fn last_state(context: &SockContext) -> Option<&'static mut State> {
    stored(context.sock.cast(), BPF_SK_STORAGE_GET_F_CREATE)
}

#[inline(always)]
pub fn state(context: &SockAddrContext) -> Option<&'static mut State> {
    // SAFETY: the kernel passes a valid context.
    stored(unsafe { (*context.sock_addr).__bindgen_anon_1.sk }.cast(), 0)
}

#[inline(always)]
pub fn cookie(context: &SockAddrContext) -> u64 {
    // SAFETY: the helper takes the context.
    unsafe { generated::bpf_get_socket_cookie(context.sock_addr.cast()) }
}

#[inline(always)]
pub fn port(context: &SockAddrContext) -> u16 {
    // SAFETY: the kernel passes a valid context.
    u16::from_be(unsafe { read_volatile(&(*context.sock_addr).user_port) } as u16)
}

#[inline(always)]
pub fn v4(context: &SockAddrContext) -> Address {
    // SAFETY: as above.
    Address::v4(u32::from_be(unsafe { read_volatile(&(*context.sock_addr).user_ip4) }))
}

#[inline(always)]
pub fn v6(context: &SockAddrContext) -> Address {
    // SAFETY: as above.
    from_parts(unsafe { &(*context.sock_addr).user_ip6 })
}

#[inline(always)]
fn from_parts(parts: &[u32; 4]) -> Address {
    // SAFETY: a reference is valid to read.
    let part = |i: usize| u64::from(u32::from_be(unsafe { read_volatile(&parts[i]) }));
    Address::v6(part(0) << 32 | part(1), part(2) << 32 | part(3))
}

#[inline(always)]
pub fn set_v4(context: &SockAddrContext, &[high, _, rest]: &[u64; 3]) {
    // SAFETY: these programs may write these fields of their context.
    unsafe {
        write_volatile(&mut (*context.sock_addr).user_ip4, ((high >> 32) as u32).to_be());
        write_volatile(&mut (*context.sock_addr).user_port, (rest as u16).to_be().into());
    }
}

#[inline(always)]
pub fn set_v6(context: &SockAddrContext, &[high, low, rest]: &[u64; 3]) {
    let (high, low) = if rest >> 16 == 4 { (0, 0xffff << 32 | high >> 32) } else { (high, low) };
    // SAFETY: as above.
    unsafe {
        let parts = &mut (*context.sock_addr).user_ip6;
        write_volatile(&mut parts[0], ((high >> 32) as u32).to_be());
        write_volatile(&mut parts[1], (high as u32).to_be());
        write_volatile(&mut parts[2], ((low >> 32) as u32).to_be());
        write_volatile(&mut parts[3], (low as u32).to_be());
        write_volatile(&mut (*context.sock_addr).user_port, (rest as u16).to_be().into());
    }
}

#[inline(always)]
pub fn is_same(a: &[u64; 3], b: &[u64; 3]) -> bool {
    a[0] == b[0] && a[1] == b[1] && a[2] == b[2]
}

#[inline(always)]
pub fn cgroup_of(context: &SkBuffContext) -> u64 {
    // SAFETY: the helper takes the context.
    unsafe { generated::bpf_skb_cgroup_id(context.skb.skb) }
}

/// A packet of a connected socket.
pub struct Packet {
    pub address: Address,
    pub port: u16,
    pub state: Option<&'static mut State>,
}

impl Packet {
    #[inline(always)]
    pub fn of(context: &SkBuffContext) -> Option<Self> {
        // SAFETY: the kernel passes a valid context, and each pointer is checked for null.
        unsafe {
            let socket =
                generated::bpf_sk_fullsock((*context.skb.skb).__bindgen_anon_2.sk.as_mut()?)
                    .as_mut()?;
            let port =
                Some(u16::from_be(read_volatile(&socket.dst_port))).filter(|port| *port != 0)?;
            let address = match read_volatile(&socket.family) {
                AF_INET => Address::v4(u32::from_be(read_volatile(&socket.dst_ip4))),
                _ => from_parts(&socket.dst_ip6),
            };
            Some(Self { address, port, state: stored(ptr::from_mut(socket).cast(), 0) })
        }
    }
}
