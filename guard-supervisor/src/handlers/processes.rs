//! Calls that aim at other processes, or at the sandbox itself. None of them is up to the policy.
//!
//! Their targets are in registers, so one that passes can go on in the kernel.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering::SeqCst;

use guard_audit::Kind;
use guard_sys::procfs::Fields;
use guard_sys::seccomp::Answer;
use guard_sys::signal;
use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use crate::call::{Call, Outcome};
use crate::sandbox::filter::When::{
    Both, Has, Not, {self},
};

const OUTSIDE: &str = "A run may not act on processes outside it.";

pub const NAMESPACES: u32 = CLONED_NAMESPACES | libc::CLONE_NEWTIME as u32;
const CLONED_NAMESPACES: u32 = (libc::CLONE_NEWNS
    | libc::CLONE_NEWCGROUP
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET) as u32;

/// A new namespace, or a process that shares what only threads usually do.
pub const UNUSUAL_CLONE: When = Not(&Both(
    &Not(&Has(0, CLONED_NAMESPACES)),
    &Not(&Both(
        &Has(0, (libc::CLONE_FILES | libc::CLONE_FS) as u32),
        &Not(&Has(0, libc::CLONE_THREAD as u32)),
    )),
));

/// The limit that holds a standalone run's tag.
pub const TAG: &[u32] = &[guard_sys::tag::CARRIER as u32];

const F_SETOWN_EX: u32 = 15;
pub const SET_OWNER: &[u32] = &[libc::F_SETOWN as u32, F_SETOWN_EX];
const OWNER_IS_PROCESS: i32 = 1;
const OWNER_IS_GROUP: i32 = 2;

pub fn forbidden(call: &Call) -> Outcome {
    let reason = "A run may not use namespaces, mounts, keyrings or other ways round the guard.";
    Err(call.forbid(Kind::Syscall, format!("syscall:{}", call.name), reason))
}

pub fn clone(call: &Call) -> Outcome {
    if call.int(0) as u32 & CLONED_NAMESPACES != 0 {
        return forbidden(call);
    }
    call.supervisor.has_sharers.store(true, SeqCst);
    Ok(Answer::Continue)
}

/// The last chance to tell a process of a read that the kernel refused.
pub fn leave_stderr(call: &Call) -> Outcome {
    call.supervisor.catch_up();
    Ok(Answer::Continue)
}

pub fn prctl(call: &Call) -> Outcome {
    match (call.int(0), call.word(1)) {
        (libc::PR_SET_DUMPABLE, 0) => Ok(Answer::Value(0)),
        (libc::PR_SET_DUMPABLE, _) => Ok(Answer::Continue),
        _ => Err(Errno::EPERM),
    }
}

pub fn umask(call: &Call) -> Outcome {
    call.supervisor.umask_changes.fetch_add(1, SeqCst);
    Ok(Answer::Continue)
}

fn refuse(call: &Call, target: impl std::fmt::Display) -> Errno {
    call.forbid(Kind::Syscall, format!("{}:{target}", call.name), OUTSIDE)
}

fn inside(call: &Call, pid: i32) -> nix::Result<()> {
    // The kernel takes 0 for the caller, and rejects the rest.
    if pid <= 0 || pid == call.caller.thread {
        return Ok(());
    }
    call.supervisor
        .run
        .containment()
        .contains(pid)
        .ok_or(Errno::ESRCH)?
        .then_some(())
        .ok_or_else(|| refuse(call, pid))
}

/// A call with a process or a thread as this argument.
pub fn aim(call: &Call, index: usize) -> Outcome {
    inside(call, call.int(index)).map(|()| Answer::Continue)
}

pub fn prlimit(call: &Call) -> Outcome {
    if TAG.contains(&(call.int(1) as u32)) { Err(Errno::EPERM) } else { aim(call, 0) }
}

/// A thread has one tracer, so ours makes way for the run's own.
pub fn ptrace(call: &Call) -> Outcome {
    let tracer = &call.supervisor.tracer;
    if call.int(0) as u32 == libc::PTRACE_TRACEME {
        let is_ours = tracer.release_on_return(call.caller.thread);
        return Ok(if is_ours { Answer::Repeat } else { Answer::Continue });
    }
    inside(call, call.int(1))?;
    if call.int(1) != call.caller.thread {
        let _aside = call.step_aside();
        tracer.release(call.int(1));
    }
    Ok(Answer::Continue)
}

pub fn perf_event_open(call: &Call) -> Outcome {
    const OF_A_CGROUP: u64 = 4;
    match call.int(1) < 0 || call.word(4) & OF_A_CGROUP != 0 {
        true => Err(refuse(call, "all")),
        false => aim(call, 1),
    }
}

/// `setpriority` and `ioprio_set`, whose first argument is `one_process`, a group or a user.
pub fn set_priority(call: &Call, one_process: i32) -> Outcome {
    if call.int(0) == one_process { aim(call, 1) } else { Err(refuse(call, "group")) }
}

pub fn kill(call: &Call) -> Outcome {
    let (run, target, number) = (&call.supervisor.run, call.int(0), call.int(1));
    if target > 0 {
        // Asking whether a process exists is no attack, and `EPERM` says that it does.
        let is_probe = number == 0 && run.containment().contains(target) == Some(false);
        return if is_probe { Err(Errno::EPERM) } else { aim(call, 0) };
    }
    if call.supervisor.scopes_signals {
        return Ok(Answer::Continue);
    }
    let group_of = |pid| getpgid(Some(Pid::from_raw(pid))).map(Pid::as_raw);
    let group = if target == 0 { group_of(call.caller.thread)? } else { target.wrapping_neg() };
    let is_meant = |pid: &i32| {
        if target == -1 { *pid != call.caller.pid() } else { group_of(*pid) == Ok(group) }
    };
    let sent = run
        .containment()
        .processes()
        .into_iter()
        .filter(is_meant)
        .map(|pid| signal::to_process(pid, number));
    sent.fold(Err(Errno::ESRCH), Result::or).map(|()| Answer::Value(0))
}

pub fn pidfd_send_signal(call: &Call) -> Outcome {
    let handle = call.descriptor(call.int(0))?;
    let about = Fields::read(&format!("/proc/self/fdinfo/{}", handle.as_raw_fd()));
    match about.words("Pid").next().and_then(|pid| pid.parse().ok()) {
        None => return Err(Errno::EBADF),
        Some(..=0) => return Err(Errno::ESRCH),
        Some(pid) => inside(call, pid)?,
    }
    signal::to_pidfd(handle.as_fd(), call.int(1)).map(|()| Answer::Value(0))
}

/// `F_SETOWN` and `F_SETOWN_EX`, which have the kernel signal a process when a file is ready.
pub fn fcntl(call: &Call) -> Outcome {
    if call.int(1) == libc::F_SETOWN {
        return set_owner(call, call.int(2));
    }
    let [both] = call.read_words(call.word(2))?;
    set_owner_of_kind(call, both as i32, (both >> 32) as i32)
}

/// A negative owner is a process group.
pub fn set_owner(call: &Call, owner: i32) -> Outcome {
    set_owner_of_kind(
        call,
        if owner < 0 { OWNER_IS_GROUP } else { OWNER_IS_PROCESS },
        owner.wrapping_abs(),
    )
}

fn set_owner_of_kind(call: &Call, kind: i32, pid: i32) -> Outcome {
    // A group is taken to be the run's if its leader is.
    inside(call, pid)?;
    signal::set_owner(call.descriptor(call.int(0))?.as_fd(), kind, pid).map(|()| Answer::Value(0))
}
