//! Giving a socket a name, which may be a new file, and listening there.

use guard_audit::Operation;
use guard_sys::seccomp::Answer;
use guard_sys::socket as sys;
use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::socket::Backlog;
use nix::sys::stat::{Mode, fstat};

use super::route::{UnixName, unix_address};
use super::{Socket, read_address};
use crate::call::{Call, Outcome};
use crate::handlers::files::resolve::{entry_at, hold_descriptor, split};
use crate::held::{HOLD, is_same};

pub fn bind(call: &Call) -> Outcome {
    let socket = Socket::of(call)?;
    if socket.family != libc::AF_UNIX {
        // If the descriptor is swapped for a unix socket meanwhile, Landlock refuses the file.
        return Ok(Answer::Continue);
    }
    let address = read_address(call, call.word(1), call.int(2))?;
    if let UnixName::Path(path) = UnixName::of(&address) {
        bind_path(call, &socket, path)?;
    } else {
        sys::bind(socket.fd(), &address)?;
        socket.note_own_name(call);
    }
    Ok(Answer::Value(0))
}

/// A port on which the run listens is lent no secret, though the user has named it as a model's.
pub fn listen(call: &Call) -> Outcome {
    let (socket, broker) = (Socket::of(call)?, &call.supervisor.broker);
    // Whoever connects to a unix socket is told who listened, so that should be the caller.
    if socket.family == libc::AF_UNIX
        && (call.caller.is_alone(call.supervisor) || broker.give_up_lending_locally())
    {
        return Ok(Answer::Continue);
    }
    let backlog = Backlog::new(call.int(1)).unwrap_or(Backlog::MAXALLOWABLE);
    broker
        .while_listening(|| {
            nix::sys::socket::listen(&socket.file, backlog)?;
            Ok(super::brokered::local_address(&socket).ok().map(|it| it.port()))
        })
        .map(|()| Answer::Value(0))
}

fn bind_path(call: &Call, socket: &Socket, path: &[u8]) -> nix::Result<()> {
    let _alone = call.supervisor.tree.write().unwrap();
    let entry = entry_at(call, libc::AT_FDCWD, path)?;
    call.check_new(&entry, libc::S_IFSOCK, Operation::Bind).map_err(|error| match error {
        Errno::EEXIST => Errno::EADDRINUSE,
        error => error,
    })?;
    call.keep(guard_undo::Change::Create(&entry.path))?;
    let mut lent = call.caller.lend_umask(call.supervisor)?;

    // A socket reports the path by which it was bound, so the caller's own is used if it leads
    // here too. With the tree locked, the run cannot make it lead elsewhere.
    let working = hold_descriptor(call, libc::AT_FDCWD)?;
    let how = OpenHow::new().flags(HOLD).resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
    let above = openat2(&working, &*[split(path).0, b"."].concat(), how).and_then(fstat);
    let is_usable = above.is_ok_and(|above| is_same(&above, &entry.folder.stat))
        && lent.enter(&working).is_ok();
    if !is_usable {
        lent.enter(&entry.folder.file)?;
    }
    sys::bind(socket.fd(), &unix_address(if is_usable { path } else { &entry.given }))?;
    call.supervisor.sockets.add_file(openat(
        &entry.folder.file,
        entry.name(),
        HOLD | OFlag::O_NOFOLLOW,
        Mode::empty(),
    )?)
}
