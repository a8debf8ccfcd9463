//! Address rules, on every connect and datagram of a run's sockets.
//!
//! These programs are attached to each run's cgroup, and see no other socket.

use aya_ebpf::macros::{cgroup_sock, cgroup_sock_addr};
use aya_ebpf::programs::{SockAddrContext, SockContext};
use guard_common::address::{Address, MAX_ENTRIES, Step};
use guard_common::event::Event;
use guard_common::table::Table;

use crate::kernel::{self, Loop, destination};
use crate::run::{self, Run};

#[cgroup_sock(sock_create)]
fn guard_socket(context: SockContext) -> i32 {
    i32::from(run::claim(&context))
}

#[cgroup_sock_addr(connect4)]
fn guard_connect4(context: SockAddrContext) -> i32 {
    judge(&context, v4(&context))
}

#[cgroup_sock_addr(connect6)]
fn guard_connect6(context: SockAddrContext) -> i32 {
    judge(&context, v6(&context))
}

#[cgroup_sock_addr(sendmsg4)]
fn guard_send4(context: SockAddrContext) -> i32 {
    judge(&context, v4(&context))
}

#[cgroup_sock_addr(sendmsg6)]
fn guard_send6(context: SockAddrContext) -> i32 {
    judge(&context, v6(&context))
}

#[inline(always)]
fn v4(context: &SockAddrContext) -> Address {
    Address::v4(u32::from_be(destination(context, |to| &to.user_ip4)))
}

#[inline(always)]
fn v6(context: &SockAddrContext) -> Address {
    let part = |i: usize| u64::from(u32::from_be(destination(context, |to| &to.user_ip6[i])));
    Address::v6(part(0) << 32 | part(1), part(2) << 32 | part(3))
}

/// Returns 1 to allow and 0 to refuse.
#[inline(always)]
fn judge(context: &SockAddrContext, address: Address) -> i32 {
    let Some(run) = Run::of_socket(context) else { return 0 };
    let port = u16::from_be(destination(context, |to| &to.user_port) as u16);
    // VERIFIER: Linux 6.1 checks only a loop's first turn, and removes the branches that this
    // cannot take. So whatever a turn changes and later tests must start as an unknown value.
    let next = run.table.first_address;
    let mut scan = Scan { table: run.table, address, port: port.into(), next, allowed: 0 };
    scan.repeat(MAX_ENTRIES as u32);
    if scan.allowed != 0 {
        return 1;
    }
    run.report(&Event { kind: Event::CONNECT, port, address, ..Event::default() });
    0
}

struct Scan<'a> {
    table: &'a Table,
    address: Address,
    port: u64,
    next: u64,
    allowed: u64,
}

impl Loop for Scan<'_> {
    #[inline(always)]
    fn turn(&mut self, index: u32) -> bool {
        let entry = &self.table.addresses[kernel::opaque(index.into()) as usize % MAX_ENTRIES];
        if u64::from(index) < self.next {
            return true;
        }
        match entry.step(index, &self.address, self.port as u16) {
            Step::Next(next) => self.next = next.into(),
            Step::Refuse => return false,
            Step::Allow => self.allowed = 1,
        }
        self.allowed == 0
    }
}
