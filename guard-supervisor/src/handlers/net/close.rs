//! Closes the connections that a new label forbids.
//!
//! Where there are kernel programs, they drop such IP packets already, which would leave a program
//! waiting. Every other connection is watched from its start, so that none can hide from this.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use guard_audit::{Kind, Operation};
use guard_policy::{Access, Action, Request, Verdict};
use guard_run::{Note, Run};
use guard_sys::process::PidFd;
use guard_sys::{procfs, socket as sys};
use nix::errno::Errno;
use nix::sys::socket::{Shutdown, UnixAddr, getpeername, shutdown};

use crate::call::Call;
use crate::programs;
use crate::state::Supervisor;
use crate::state::sockets::Peer;

const OUT_OF_REACH: &str =
    "A label forbids a connection that could not be closed, so the run was ended.";
/// How long a run is given to close such a connection itself, or to put it where it is found.
const SEARCHES: usize = 3;

/// Whether nothing else would stop the packets of an IP connection.
pub fn must_watch(call: &Call) -> bool {
    let run = &call.supervisor.run;
    run.containment().unaided().is_some() && !run.policy().all_labels().is_empty()
}

/// Notes a connection that is about to be made, and was allowed with these facts.
pub fn watch(call: &Call, socket: BorrowedFd, peer: Peer, facts: u64) -> nix::Result<()> {
    let Supervisor { run, sockets, .. } = call.supervisor;
    if run.policy().all_labels().is_empty() {
        return Ok(());
    }
    let copy = Arc::new(socket.try_clone_to_owned().map_err(|_| Errno::EMFILE)?);
    sockets.watch(&copy, peer.clone(), call.caller.program(run).clone())?;
    // A label that came before it was noted has not closed it.
    if let Some(note) = refusal(run, &peer, facts) {
        drop(copy);
        return call.obey(note);
    }
    call.connecting.set(Some(copy));
    Ok(())
}

pub fn forbidden_connections(supervisor: &Supervisor) {
    let Supervisor { run, sockets, .. } = supervisor;
    let mut forbidden = HashMap::new();
    for ((socket, peer), watched) in sockets.watched() {
        if let Some(note) = refusal(run, &peer, watched.program.facts(&run.policy())) {
            cut_short(&watched.connecting, &peer);
            forbidden.insert(socket, (note, watched));
        }
    }
    for _ in 0..SEARCHES {
        for pid in run.containment().processes() {
            for (inode, socket) in sockets_of(pid) {
                let note = forbidden.remove(&inode).map(|it| it.0).or_else(|| {
                    refusal(
                        run,
                        &stranger(supervisor, socket.as_fd())?,
                        programs::of(run, pid).facts(&run.policy()),
                    )
                });
                let Some(note) = note else { continue };
                let _ = shutdown(socket.as_raw_fd(), Shutdown::Both);
                let note = Note { operation: Some(Operation::Close), ..note };
                let _ = run.obey(&Arc::new(guard_run::look_up(pid, pid)), note);
            }
        }
        forbidden.retain(|_, it| it.1.is_open());
        if forbidden.is_empty() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    for (note, _) in forbidden.into_values() {
        let note = Note::builtin(Kind::Connect, OUT_OF_REACH, note.target);
        let _ = run.obey(run.own_process(), Note { action: Action::Kill, ..note });
    }
    // The read that brought the label must not return to a process that has been missed.
    while !run.containment().processes().is_empty() {
        run.containment().kill();
    }
}

/// Shuts down a connection that is being made. An IP socket forgets that as it connects, so this
/// goes on until the call is over.
fn cut_short(connecting: &Weak<std::os::fd::OwnedFd>, peer: &Peer) {
    let Some(socket) = connecting.upgrade() else { return };
    loop {
        let is_last = Arc::strong_count(&socket) == 1 || !matches!(peer, Peer::Address(_));
        let _ = shutdown(socket.as_raw_fd(), Shutdown::Both);
        if is_last {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Copies of a process's sockets, with their inodes.
fn sockets_of(pid: i32) -> impl Iterator<Item = (u64, std::os::fd::OwnedFd)> {
    let handle = PidFd::of_process(pid).ok();
    procfs::numbers(&format!("/proc/{pid}/fd")).filter_map(move |fd| {
        // Closing a copy of any other file could flush it.
        procfs::file(pid, fd).ok().filter(|it| it.st_mode & libc::S_IFMT == libc::S_IFSOCK)?;
        let socket = handle.as_ref()?.copy_fd(fd).ok()?;
        let about = nix::sys::stat::fstat(&socket).ok()?;
        (about.st_mode & libc::S_IFMT == libc::S_IFSOCK).then_some((about.st_ino, socket))
    })
}

/// A socket's peer as the kernel tells it, unless that is the run itself or the broker, which closes its own.
fn stranger(supervisor: &Supervisor, socket: BorrowedFd) -> Option<Peer> {
    let kind = sys::option(socket, libc::SO_TYPE).ok()?;
    if let Some(address) = super::route::real_peer(socket) {
        let is_broker = supervisor.broker.listens_at(address, kind == libc::SOCK_STREAM);
        return (!is_broker).then_some(Peer::Address(address));
    }
    let peer = getpeername::<UnixAddr>(socket.as_raw_fd()).ok()?;
    let name = peer.as_abstract().filter(|it| !supervisor.sockets.has_name(kind, it))?;
    Some(Peer::Abstract(name.into()))
}

/// The refusal, if a label that is not among these facts forbids the peer now.
pub fn refusal(run: &Run, peer: &Peer, facts: u64) -> Option<Note> {
    let (request, target) = match peer {
        Peer::Address(address) => (Request::Address(*address), address.to_string().into()),
        Peer::Abstract(name) => (Request::Abstract(name), [b"unix:@", &name[..]].concat()),
        Peer::Path(path) => (
            Request::File { access: Access::Connect, path, is_dir: false },
            [b"unix:", &path[..]].concat(),
        ),
    };
    let policy = run.policy();
    let [before, now] = [facts, run.facts(facts)].map(|facts| policy.decide(&request, facts));
    let verdict = Verdict { action: now.action.max(Action::Deny), ..now };
    (now.rule != before.rule && !now.action.permits())
        .then(|| Note::new(Kind::Connect, verdict, target))
}
