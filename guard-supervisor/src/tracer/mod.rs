//! Traces the run, so that no signal makes a call fail that could not fail unguarded.
//!
//! A trapped call can be interrupted until a worker has received it, and no seccomp flag prevents
//! that. A tracer sees the signal first, and has the call start again after its handler. This
//! thread also reaps the supervisor's children, since one wait reports both.

mod identity;
mod restart;
mod sequel;

use std::collections::HashMap;
use std::os::unix::thread::JoinHandleExt;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use guard_run::Run;
use guard_sys::process::wait_for_any;
use guard_sys::ptrace::{self, Resume};
use guard_sys::seccomp::Trap;
use guard_sys::signal::INTERRUPT;
use nix::errno::Errno;
use nix::sys::pthread::pthread_kill;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::FileStat;

use self::identity::{Disguises, Store};
pub use self::restart::DEFERRED;
use self::restart::Restarter;
use crate::sandbox::filter::When;

/// A thread that waits for a trapped call or a child of `vfork` cannot stop until that is over.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

/// What has become of the run's first process.
#[derive(Clone, Copy)]
pub enum Change {
    Exited(u8),
    Killed(i32),
    Stopped(i32),
    Continued,
}

/// Is told of each such change.
pub type Observer = Box<dyn Fn(Change) + Send>;

pub struct Tracer {
    thread: JoinHandle<()>,
    orders: Sender<Order>,
    waits: Arc<Mutex<HashMap<i32, Trap>>>,
    disguises: Disguises,
}

/// To stop a thread, and perhaps let go of it.
struct Order {
    thread: i32,
    releases: bool,
    /// Is told whether the thread is ours. It is dropped once the thread has been let go.
    reply: Sender<bool>,
}

impl Tracer {
    /// `trapped` has the calls that the run's filter traps.
    pub fn start(
        first: i32,
        trapped: Vec<(libc::c_long, When)>,
        observer: Observer,
        run: Arc<Run>,
    ) -> anyhow::Result<Self> {
        let ((orders, inbox), (report, seized)) = (mpsc::channel(), mpsc::channel());
        let waits = Arc::<Mutex<_>>::default();
        let disguises = Disguises::default();
        let restarter = Restarter::new(trapped, waits.clone(), disguises.clone());
        let own = disguises.clone();
        let thread = thread::Builder::new().name("tracer".into()).spawn(move || {
            // Unblocked, the SIGCHLD of each stop is dropped and wakes nobody.
            let _ = SigSet::from_iter([INTERRUPT, Signal::SIGCHLD]).thread_unblock();
            let _ = report.send(ptrace::seize(first));
            Session {
                first,
                observer,
                run,
                restarter,
                disguises: own,
                leaving: HashMap::new(),
                held: Arc::default(),
            }
            .trace(&inbox);
        })?;
        if let Err(error) = seized.recv()? {
            guard_text::say!(
                "the run cannot be traced ({error}), so a signal can make its calls fail with EINTR. Is a debugger attached?"
            );
        }
        Ok(Self { thread, orders, waits, disguises })
    }

    /// Notes that a call really waited, and that a signal is to interrupt it.
    pub fn let_interrupt(&self, trap: Trap) {
        self.waits.lock().unwrap().insert(trap.thread, trap);
    }

    /// Has a copy that a thread is about to be handed pass for its file.
    pub fn disguise(&self, thread: i32, copy: &FileStat, real: &FileStat, store: Option<Store>) {
        self.disguises.add(thread, copy, real, store);
        if !self.interrupt(thread) {
            self.disguises.forget(thread);
        }
    }

    /// Makes sure that a thread looks for signals as its call returns. False if it is not traced.
    pub fn interrupt(&self, thread: i32) -> bool {
        self.order(thread, false).is_some()
    }

    /// Lets go of a thread as its call returns. False if it is not traced.
    pub fn release_on_return(&self, thread: i32) -> bool {
        self.order(thread, true).is_some()
    }

    /// Lets go of a thread, so that a debugger can have it.
    pub fn release(&self, thread: i32) {
        self.order(thread, true)
            .into_iter()
            .for_each(|gone| _ = gone.recv_timeout(RELEASE_TIMEOUT));
    }

    fn order(&self, thread: i32, releases: bool) -> Option<Receiver<bool>> {
        let (reply, replies) = mpsc::channel();
        self.orders.send(Order { thread, releases, reply }).ok()?;
        loop {
            // A signal that comes just before the wait begins is missed.
            let _ = pthread_kill(self.thread.as_pthread_t(), INTERRUPT);
            match replies.recv_timeout(Duration::from_millis(1)) {
                Err(RecvTimeoutError::Timeout) => {}
                is_ours => return (is_ours == Ok(true)).then_some(replies),
            }
        }
    }
}

struct Session {
    first: i32,
    observer: Observer,
    run: Arc<Run>,
    restarter: Restarter,
    disguises: Disguises,
    /// The stops that were held while a copy was stored, and can now go on.
    held: Arc<Mutex<Vec<(i32, i32)>>>,
    /// The threads that are to be let go at their next stop.
    leaving: HashMap<i32, Sender<bool>>,
}

impl Session {
    fn trace(mut self, inbox: &Receiver<Order>) {
        loop {
            for Order { thread, releases, reply } in inbox.try_iter() {
                let is_ours = ptrace::interrupt(thread).is_ok();
                let _ = reply.send(is_ours);
                self.leaving.extend((is_ours && releases).then_some((thread, reply)));
            }
            let ready = std::mem::take(&mut *self.held.lock().unwrap());
            ready.into_iter().for_each(|(thread, status)| self.follow(thread, status));
            match wait_for_any() {
                Ok((thread, status)) => self.follow(thread, status),
                Err(Errno::EINTR) => {}
                Err(_) => return,
            }
        }
    }

    /// Returns whether the thread stays stopped while another stores its copy. That can wait for a person.
    fn hold(&self, thread: i32, status: i32) -> bool {
        let Some(store) = self.disguises.due(thread) else { return false };
        let (held, tracer) = (self.held.clone(), nix::unistd::gettid().as_raw());
        let work = move || {
            store();
            held.lock().unwrap().push((thread, status));
            // A signal that comes just before the wait begins is missed.
            while held.lock().unwrap().contains(&(thread, status))
                && guard_sys::signal::to_thread(std::process::id() as i32, tracer, INTERRUPT as i32)
                    .is_ok()
            {
                thread::sleep(Duration::from_millis(1));
            }
        };
        thread::Builder::new().name("store".into()).spawn(work).is_ok()
    }

    fn follow(&mut self, thread: i32, status: i32) {
        let tell = |change| (thread == self.first).then(|| (self.observer)(change));
        if libc::WIFCONTINUED(status) {
            tell(Change::Continued);
            return;
        } else if !libc::WIFSTOPPED(status) {
            self.leaving.remove(&thread);
            self.restarter.forget(thread);
            self.run.databases().ended(thread as u32, status == 0);
            tell(match libc::WIFEXITED(status) {
                true => Change::Exited(libc::WEXITSTATUS(status) as u8),
                false => Change::Killed(libc::WTERMSIG(status)),
            });
            return;
        }
        let (event, signal) = (status >> 16, libc::WSTOPSIG(status));
        if signal == SYSCALL_STOP && self.hold(thread, status) {
            return;
        }
        let is_leaving = self.leaving.contains_key(&thread);
        let (how, passed) = match (event, signal) {
            (0, SYSCALL_STOP) => (self.restarter.at_syscall(thread), 0),
            (0, libc::SIGSTOP) if ptrace::is_from_the_kernel(thread) => {
                (self.restarter.at_deferral(thread), 0)
            }
            (0, _) => (self.restarter.at_signal(thread, signal), signal),
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => {
                tell(Change::Continued);
                (self.restarter.way_on(thread), 0)
            }
            (libc::PTRACE_EVENT_STOP, _) => {
                tell(Change::Stopped(signal));
                (Resume::Listen, 0)
            }
            _ => (Resume::Run, 0),
        };
        if is_leaving {
            self.restarter.cancel(thread);
        }
        let resumed = ptrace::resume(thread, if is_leaving { Resume::Detach } else { how }, passed);
        self.leaving.remove(&thread);
        // A child that is not traced reports its stops in the same way.
        if resumed.is_err() && event == 0 && guard_sys::procfs::state(thread) == Some('T') {
            tell(Change::Stopped(signal));
        }
    }
}
