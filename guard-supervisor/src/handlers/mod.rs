//! Every system call that does not simply go ahead. Both the filter and the dispatch come from here.

mod exec;
mod files;
mod ipc;
mod net;
mod processes;

use std::sync::LazyLock;

use guard_sys::process::Ipc;
use libc::sock_filter;
use nix::errno::Errno::{EINVAL, ENOSYS, EPERM};

use self::files::attributes::{
    Subject, {self as attr},
};
use self::files::{entries, moves, open, watch};
pub use self::net::close::forbidden_connections;
use self::net::{accept, bind, receive, send};
use self::processes as procs;
use crate::call::Handler;
use crate::sandbox::filter::When::{
    Always, Both, Has, Not, OneOf, Pointer, {self},
};
use crate::sandbox::filter::{
    Then, {self},
};

#[derive(Clone, Copy)]
enum Treatment {
    Judge(Handler),
    /// With the narrower test for a run whose reads the kernel judges.
    JudgeOpen(Handler, When),
    /// Trapped only in a run whose reads the kernel judges.
    JudgeWithLsm(Handler),
    /// Trapped only in a standalone run.
    JudgeAlone(Handler),
    /// With the wider test for such a run.
    JudgeMoreAlone(Handler, When),
    /// Only in a standalone run with labels, where no kernel program stops a packet.
    ForLabels(&'static Treatment),
    /// Judged only where Landlock does not keep signals inside the run.
    JudgeSignal(Handler),
    /// With the narrower test for where it does.
    JudgePartlySignal(Handler, When),
    /// Answers as a kernel without the call would, so that libraries fall back on one that is judged.
    Absent,
    /// Answers as for a file that does not support the call, to the same end.
    Unsupported,
}
use Treatment::{
    Absent, ForLabels, Judge, JudgeAlone, JudgeMoreAlone, JudgeOpen, JudgePartlySignal,
    JudgeSignal, JudgeWithLsm, Unsupported,
};

/// What decides which calls a run has trapped.
#[derive(Clone, Copy)]
pub struct Traps {
    pub scopes_signals: bool,
    pub kernel_judges_reads: bool,
    pub is_standalone: bool,
    pub has_labels: bool,
}

struct Syscall {
    number: libc::c_long,
    name: &'static str,
    when: When,
    treatment: Treatment,
}

macro_rules! calls {
    ($($($call:ident)|+ $(if $when:expr)? => $treatment:expr,)*) => {
        &[$(calls!(@ [$($call)+] $treatment $(, $when)?),)*]
    };
    (@ [$($call:ident)+] $treatment:expr) => { calls!(@ [$($call)+] $treatment, Always) };
    (@ [$($call:ident)+] $treatment:expr, $when:expr) => {
        &[$(Syscall { number: libc::$call, name: stringify!($call), when: $when, treatment: $treatment },)+]
    };
}

const CWD: i32 = libc::AT_FDCWD;
const NOFOLLOW: i32 = libc::AT_SYMLINK_NOFOLLOW;
const O_PATH: u32 = libc::O_PATH as u32;
/// The flags with which an open does more than read, or is a read that the kernel has passed on.
const CHANGES: u32 = crate::tracer::DEFERRED
    | (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC | libc::O_TMPFILE & !libc::O_DIRECTORY)
        as u32;
const TRIES_A_LOCK: When = OneOf(1, &[libc::F_OFD_SETLK as u32, libc::F_OFD_GETLK as u32]);
const ANY: u32 = u32::MAX;
const FORBIDDEN: Treatment = Judge(procs::forbidden);

/// The filter tries them in this order, so the most frequent come first.
const CALLS: &[&[Syscall]] = calls! {
    // An `O_PATH` descriptor grants nothing: whatever is done through it is judged then.
    SYS_openat if Not(&Has(2, O_PATH)) => JudgeOpen(
        |c| open::open(c, c.int(0), 1, c.int(2), c.word(3)),
        Both(&Has(2, CHANGES), &Not(&Has(2, O_PATH))),
    ),
    SYS_close if OneOf(0, &[2]) => JudgeWithLsm(procs::leave_stderr),
    SYS_open if Not(&Has(1, O_PATH)) => JudgeOpen(
        |c| open::open(c, CWD, 0, c.int(1), c.word(2)),
        Both(&Has(1, CHANGES), &Not(&Has(1, O_PATH))),
    ),
    SYS_creat => Judge(|c| open::open(c, CWD, 0, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, c.word(1))),
    SYS_openat2 => Judge(open::openat2),
    SYS_inotify_add_watch => Judge(watch::inotify_add_watch),

    SYS_sendto if Pointer(4) => Judge(send::sendto),
    SYS_sendmsg => Judge(send::sendmsg),
    SYS_sendmmsg => Judge(send::sendmmsg),
    SYS_recvfrom if Pointer(4) => JudgeAlone(receive::recvfrom),
    SYS_recvmsg => JudgeAlone(receive::recvmsg),
    SYS_recvmmsg => JudgeAlone(receive::recvmmsg),
    SYS_getpeername => JudgeAlone(receive::getpeername),
    SYS_accept => ForLabels(&Judge(|c| accept::accept(c, 0))),
    SYS_accept4 => ForLabels(&Judge(|c| accept::accept(c, c.int(3)))),
    // These queue pages by reference, which the run could fill after a label has been set.
    SYS_sendfile | SYS_splice => ForLabels(&Unsupported),
    SYS_connect => Judge(net::connect),
    SYS_bind => Judge(bind::bind),
    SYS_listen => Judge(bind::listen),
    SYS_socket | SYS_socketpair if net::UNUSUAL_SOCKET => Judge(net::socket),
    SYS_setsockopt if net::MAY_BE_ROUTING => JudgeMoreAlone(net::setsockopt, net::MAY_BE_ROUTING_OR_ZEROCOPY),

    SYS_ioctl if OneOf(1, attr::REQUESTS) => Judge(attr::ioctl),
    SYS_flock if Has(1, libc::LOCK_NB as u32) => Judge(open::try_lock),
    SYS_fcntl if Not(&Both(&Not(&OneOf(1, procs::SET_OWNER)), &Not(&TRIES_A_LOCK))) => JudgePartlySignal(
        |c| if procs::SET_OWNER.contains(&(c.int(1) as u32)) { procs::fcntl(c) } else { open::try_lock(c) },
        TRIES_A_LOCK,
    ),

    SYS_execve => Judge(|c| exec::exec(c, CWD, 0, 0)),
    SYS_execveat => Judge(|c| exec::exec(c, c.int(0), 1, c.int(4))),

    SYS_mkdir => Judge(|c| entries::make_folder(c, CWD, 0)),
    SYS_mkdirat => Judge(|c| entries::make_folder(c, c.int(0), 1)),
    SYS_mknod => Judge(|c| entries::make_node(c, CWD, 0)),
    SYS_mknodat => Judge(|c| entries::make_node(c, c.int(0), 1)),
    SYS_symlink => Judge(|c| entries::make_symlink(c, CWD, 1)),
    SYS_symlinkat => Judge(|c| entries::make_symlink(c, c.int(1), 2)),
    SYS_unlink => Judge(|c| entries::remove(c, CWD, 0, 0)),
    SYS_rmdir => Judge(|c| entries::remove(c, CWD, 0, libc::AT_REMOVEDIR)),
    SYS_unlinkat => Judge(|c| entries::remove(c, c.int(0), 1, c.int(2))),
    SYS_rename => Judge(|c| moves::rename(c, (CWD, 0), (CWD, 1), 0)),
    SYS_renameat => Judge(|c| moves::rename(c, (c.int(0), 1), (c.int(2), 3), 0)),
    SYS_renameat2 => Judge(|c| moves::rename(c, (c.int(0), 1), (c.int(2), 3), c.int(4))),
    SYS_link => Judge(|c| moves::link(c, (CWD, 0), (CWD, 1), 0)),
    SYS_linkat => Judge(|c| moves::link(c, (c.int(0), 1), (c.int(2), 3), c.int(4))),

    SYS_truncate => Judge(attr::truncate),
    SYS_chmod => Judge(|c| attr::set_mode(c, Subject::path(0), 1)),
    SYS_fchmod => Judge(|c| attr::set_mode(c, Subject::Open, 1)),
    SYS_fchmodat => Judge(|c| attr::set_mode(c, Subject::at(c, 0), 2)),
    SYS_fchmodat2 => Judge(|c| attr::set_mode(c, Subject::at(c, c.int(3)), 2)),
    SYS_chown => Judge(|c| attr::set_owner(c, Subject::path(0), 1)),
    SYS_lchown => Judge(|c| attr::set_owner(c, Subject::path(NOFOLLOW), 1)),
    SYS_fchown => Judge(|c| attr::set_owner(c, Subject::Open, 1)),
    SYS_fchownat => Judge(|c| attr::set_owner(c, Subject::at(c, c.int(4)), 2)),
    SYS_utime => Judge(attr::utime),
    SYS_utimes => Judge(|c| attr::set_times(c, Subject::path(0), 1, 1000)),
    SYS_futimesat => Judge(|c| attr::set_times(c, Subject::at_or_open(c, 0), 2, 1000)),
    SYS_utimensat => Judge(|c| attr::set_times(c, Subject::at_or_open(c, c.int(3)), 2, 1)),
    SYS_setxattr => Judge(|c| attr::set_extended(c, Subject::path(0))),
    SYS_lsetxattr => Judge(|c| attr::set_extended(c, Subject::path(NOFOLLOW))),
    SYS_fsetxattr => Judge(|c| attr::set_extended(c, Subject::Open)),
    SYS_removexattr => Judge(|c| attr::remove_extended(c, Subject::path(0))),
    SYS_lremovexattr => Judge(|c| attr::remove_extended(c, Subject::path(NOFOLLOW))),
    SYS_fremovexattr => Judge(|c| attr::remove_extended(c, Subject::Open)),
    SYS_exit_group => JudgeWithLsm(procs::leave_stderr),
    SYS_umask => Judge(procs::umask),

    SYS_clone if procs::UNUSUAL_CLONE => Judge(procs::clone),
    SYS_kill => Judge(procs::kill),
    SYS_tkill | SYS_tgkill | SYS_rt_sigqueueinfo | SYS_rt_tgsigqueueinfo => JudgeSignal(|c| procs::aim(c, 0)),
    SYS_pidfd_send_signal => JudgeSignal(procs::pidfd_send_signal),
    SYS_ptrace if OneOf(0, &[libc::PTRACE_TRACEME, libc::PTRACE_ATTACH, libc::PTRACE_SEIZE]) => Judge(procs::ptrace),
    SYS_perf_event_open if Has(1, ANY) => Judge(procs::perf_event_open),
    SYS_prlimit64 if Both(&Has(0, ANY), &Pointer(2)) => JudgeMoreAlone(
        procs::prlimit,
        Both(&Pointer(2), &Not(&Both(&Not(&Has(0, ANY)), &Not(&OneOf(1, procs::TAG))))),
    ),
    SYS_setrlimit if OneOf(0, procs::TAG) => JudgeAlone(|_| Err(EPERM)),
    SYS_sched_setaffinity | SYS_sched_setscheduler | SYS_sched_setparam | SYS_sched_setattr
        if Has(0, ANY) => Judge(|c| procs::aim(c, 0)),
    SYS_setpriority => Judge(|c| procs::set_priority(c, 0)),
    SYS_ioprio_set => Judge(|c| procs::set_priority(c, 1)),

    SYS_shmget => Judge(|c| ipc::get(c, Ipc::Segment)),
    SYS_semget => Judge(|c| ipc::get(c, Ipc::Semaphores)),
    SYS_msgget => Judge(|c| ipc::get(c, Ipc::Queue)),
    SYS_shmat => Judge(|c| ipc::use_object(c, Ipc::Segment, None)),
    SYS_semop | SYS_semtimedop => Judge(|c| ipc::use_object(c, Ipc::Semaphores, None)),
    SYS_msgsnd | SYS_msgrcv => Judge(|c| ipc::use_object(c, Ipc::Queue, None)),
    SYS_shmctl if Not(&OneOf(1, ipc::SEGMENT_QUERIES)) => Judge(|c| ipc::use_object(c, Ipc::Segment, Some(1))),
    SYS_semctl if Not(&OneOf(2, ipc::SEMAPHORE_QUERIES)) => Judge(|c| ipc::use_object(c, Ipc::Semaphores, Some(2))),
    SYS_msgctl if Not(&OneOf(1, ipc::QUEUE_QUERIES)) => Judge(|c| ipc::use_object(c, Ipc::Queue, Some(1))),

    // A process that is not dumpable would hide its arguments from the supervisor.
    // And one that could move its environment would hide how it was started.
    SYS_prctl if OneOf(0, &[libc::PR_SET_DUMPABLE as u32, libc::PR_SET_MM as u32]) => Judge(procs::prctl),
    SYS_io_uring_setup | SYS_io_uring_enter | SYS_io_uring_register | SYS_clone3 | SYS_uselib => Absent,
    SYS_mq_open | SYS_mq_unlink | SYS_fanotify_init | SYS_fanotify_mark => Absent,
    // The supervisor would open files for a process that believes it has shut itself in.
    SYS_landlock_create_ruleset | SYS_landlock_add_rule | SYS_landlock_restrict_self => Absent,

    SYS_seccomp if Has(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32) => FORBIDDEN,
    SYS_unshare if Has(0, procs::NAMESPACES) => FORBIDDEN,
    SYS_setns | SYS_chroot | SYS_pivot_root | SYS_mount | SYS_umount2 | SYS_mount_setattr | SYS_move_mount
        | SYS_open_tree | SYS_fsopen | SYS_fsconfig | SYS_fsmount | SYS_fspick | SYS_open_by_handle_at => FORBIDDEN,
    SYS_bpf | SYS_init_module | SYS_finit_module | SYS_delete_module | SYS_kexec_load | SYS_kexec_file_load
        | SYS_swapon | SYS_swapoff | SYS_acct | SYS_reboot | SYS_iopl | SYS_ioperm => FORBIDDEN,
    SYS_keyctl | SYS_add_key | SYS_request_key => FORBIDDEN,
};

fn entries() -> impl Iterator<Item = &'static Syscall> {
    CALLS.iter().copied().flatten()
}

static BY_NUMBER: LazyLock<[Option<&Syscall>; 512]> = LazyLock::new(|| {
    let mut table = [None; 512];
    for entry in entries() {
        assert!(
            table[entry.number as usize].replace(entry).is_none(),
            "{} is listed twice",
            entry.name
        );
    }
    table
});

/// A call's name and its handler.
pub fn find(number: libc::c_long) -> Option<(&'static str, Handler)> {
    let entry = (*BY_NUMBER.get(usize::try_from(number).ok()?)?)?;
    Some((entry.name.trim_start_matches("SYS_"), entry.treatment.handler()?))
}

impl Treatment {
    fn handler(self) -> Option<Handler> {
        match self {
            Judge(handler)
            | JudgeAlone(handler)
            | JudgeMoreAlone(handler, _)
            | JudgeOpen(handler, _)
            | JudgePartlySignal(handler, _)
            | JudgeSignal(handler)
            | JudgeWithLsm(handler) => Some(handler),
            ForLabels(treatment) => treatment.handler(),
            Absent | Unsupported => None,
        }
    }
}

impl Traps {
    /// The run's seccomp filter.
    pub fn filter(self) -> Vec<sock_filter> {
        filter::compile(self.treatments())
    }

    /// The calls that this filter traps.
    pub(crate) fn trapped(self) -> Vec<(libc::c_long, When)> {
        self.treatments().filter(|it| matches!(it.2, Then::Trap)).map(|it| (it.0, it.1)).collect()
    }

    fn treatments(self) -> impl Iterator<Item = (libc::c_long, When, Then)> {
        entries().filter_map(move |entry| {
            let when = match entry.treatment {
                ForLabels(_) if !(self.is_standalone && self.has_labels) => return None,
                JudgeSignal(_) if self.scopes_signals => return None,
                JudgeWithLsm(_) if !self.kernel_judges_reads => return None,
                JudgeAlone(_) if !self.is_standalone => return None,
                JudgePartlySignal(_, when) if self.scopes_signals => when,
                JudgeOpen(_, when) if self.kernel_judges_reads => when,
                JudgeMoreAlone(_, when) if self.is_standalone => when,
                _ => entry.when,
            };
            let then = match entry.treatment {
                Absent => Then::Fail(ENOSYS),
                ForLabels(Unsupported) => Then::Fail(EINVAL),
                _ => Then::Trap,
            };
            Some((entry.number, when, then))
        })
    }
}
