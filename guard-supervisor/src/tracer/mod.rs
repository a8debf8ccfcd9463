//! Traces the run, so that no signal makes a call fail that could not fail unguarded.
//!
//! A trapped call can be interrupted until a worker has received it, and no seccomp flag prevents
//! that. A tracer sees the signal first, and has the call start again after its handler. This
//! thread also reaps the supervisor's children, since one wait reports both. In a standalone run it
//! checks what starts and pauses the run, as the kernel programs and the cgroup otherwise do.

mod courier;
mod freezer;
mod identity;
mod restart;
mod sequel;

use std::collections::HashMap;
use std::os::unix::thread::JoinHandleExt;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use guard_audit::Kind;
use guard_run::{Note, Run};
use guard_sys::process::wait_for_any;
use guard_sys::ptrace::{self, Resume};
use guard_sys::seccomp::Trap;
use guard_sys::signal::INTERRUPT;
use nix::errno::Errno;
use nix::sys::pthread::{Pthread, pthread_kill};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::FileStat;

pub use self::courier::Loans;
use self::courier::{Errands, Purpose, SYSCALL_STOP};
use self::freezer::Freezer;
use self::identity::{Disguises, Store};
pub use self::restart::DEFERRED;
use self::restart::Restarter;
use crate::sandbox::filter::When;

/// A thread that waits for a trapped call or a child of `vfork` cannot stop until that is over.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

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
    orders: Orders,
    waits: Arc<Mutex<HashMap<i32, Trap>>>,
    disguises: Disguises,
    pub loans: Loans,
}

enum Order {
    Interrupt(i32),
    /// To stop a thread and let go of it. The reply's sender is dropped once that is done.
    Release(i32),
    Freeze,
    Thaw,
}

/// The way to the tracer's thread.
#[derive(Clone)]
struct Orders(Pthread, Sender<(Order, Sender<bool>)>);

impl Orders {
    /// `None` if it could not be carried out.
    fn give(&self, order: Order) -> Option<Receiver<bool>> {
        let (reply, replies) = mpsc::channel();
        self.1.send((order, reply)).ok()?;
        loop {
            // A signal that comes just before the wait begins is missed.
            let _ = pthread_kill(self.0, INTERRUPT);
            match replies.recv_timeout(Duration::from_millis(1)) {
                Err(RecvTimeoutError::Timeout) => {}
                is_done => return (is_done == Ok(true)).then_some(replies),
            }
        }
    }
}

/// Whether a thread is traced by this process, and not by a debugger or by nobody.
pub fn is_traced_here(thread: i32) -> bool {
    let tracer = guard_sys::procfs::Fields::status(thread).number("TracerPid", 10);
    tracer.is_some_and(|it| {
        guard_sys::signal::to_thread(std::process::id() as i32, it as i32, 0).is_ok()
    })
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
        let loans = Loans::default();
        let is_unaided = run.containment().unaided().is_some();
        let session = Session {
            first,
            observer,
            run: run.clone(),
            restarter,
            disguises: disguises.clone(),
            errands: Errands::new(loans.clone()),
            freezer: Freezer::default(),
            leaving: HashMap::new(),
            held: Arc::default(),
        };
        let thread = thread::Builder::new().name("tracer".into()).spawn(move || {
            // Unblocked, the SIGCHLD of each stop is dropped and wakes nobody.
            let _ = SigSet::from_iter([INTERRUPT, Signal::SIGCHLD]).thread_unblock();
            let _ = report.send(ptrace::seize(first, is_unaided));
            session.trace(&inbox);
        })?;
        let orders = Orders(thread.into_pthread_t(), orders);
        match seized.recv()? {
            Err(error) if is_unaided => anyhow::bail!(
                "a standalone run must be traced, and this one cannot be ({error}). Detach any debugger, or allow `ptrace` in this container"
            ),
            Err(error) => guard_text::say!(
                "the run cannot be traced ({error}), so a signal can make its calls fail with EINTR. Is a debugger attached?"
            ),
            Ok(()) => {}
        }
        if let Some((unaided, orders)) = run.containment().unaided().zip(Some(orders.clone())) {
            unaided.set_freezer(Box::new(move |is_frozen| {
                let done = orders.give(if is_frozen { Order::Freeze } else { Order::Thaw });
                done.map(drop).ok_or(std::io::ErrorKind::ResourceBusy.into())
            }));
        }
        Ok(Self { orders, waits, disguises, loans })
    }

    /// Borrows a descriptor as a thread's call returns, for a use or else for the [`Loans`]. False
    /// if it is not traced.
    pub fn borrow(&self, thread: i32, fd: i32, purpose: Option<Purpose>) -> bool {
        self.loans.want(thread, fd, purpose);
        self.interrupt(thread)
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
        self.orders.give(Order::Interrupt(thread)).is_some()
    }

    /// Lets go of a thread as its call returns. False if it is not traced.
    pub fn release_on_return(&self, thread: i32) -> bool {
        self.orders.give(Order::Release(thread)).is_some()
    }

    /// Lets go of a thread, so that a debugger can have it.
    pub fn release(&self, thread: i32) {
        self.orders
            .give(Order::Release(thread))
            .into_iter()
            .for_each(|gone| _ = gone.recv_timeout(RELEASE_TIMEOUT));
    }
}

struct Session {
    first: i32,
    observer: Observer,
    run: Arc<Run>,
    restarter: Restarter,
    disguises: Disguises,
    errands: Errands,
    freezer: Freezer,
    /// The stops that were held while a copy was stored, and can now go on.
    held: Arc<Mutex<Vec<(i32, i32)>>>,
    /// The threads that are to be let go at their next stop.
    leaving: HashMap<i32, Sender<bool>>,
}

impl Session {
    fn trace(mut self, inbox: &Receiver<(Order, Sender<bool>)>) {
        loop {
            inbox.try_iter().for_each(|(order, reply)| self.carry_out(order, reply));
            let ready = std::mem::take(&mut *self.held.lock().unwrap());
            self.follow_all(ready);
            let released = self.errands.released();
            self.follow_all(released);
            match wait_for_any() {
                Ok((thread, status)) => self.follow(thread, status),
                Err(Errno::EINTR) => {}
                Err(_) => return,
            }
        }
    }

    fn carry_out(&mut self, order: Order, reply: Sender<bool>) {
        let is_done = match order {
            Order::Interrupt(thread) | Order::Release(thread) => ptrace::interrupt(thread).is_ok(),
            Order::Freeze => self.freezer.freeze(&self.run.containment().processes()),
            Order::Thaw => true,
        };
        let _ = reply.send(is_done);
        match (order, is_done) {
            (Order::Release(thread), true) => _ = self.leaving.insert(thread, reply),
            (Order::Freeze, false) | (Order::Thaw, _) => {
                let parked = self.freezer.thaw();
                self.follow_all(parked);
            }
            _ => {}
        }
    }

    fn follow_all(&mut self, stops: Vec<(i32, i32)>) {
        stops.into_iter().for_each(|(thread, status)| self.follow(thread, status));
    }

    /// Kills a process that has just started a program, unless that is one that was approved.
    fn check_start(&self, pid: i32) {
        if self.run.containment().unaided().is_some_and(|it| !it.admit(pid)) {
            let process = Arc::new(guard_run::look_up(pid, pid));
            let _ = guard_sys::signal::to_process(pid, libc::SIGKILL);
            let note =
                Note::builtin(Kind::Exec, crate::reasons::CHANGED_COMMAND, &*process.program);
            self.run.record(&process, note);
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
        if self.freezer.parks(thread, status) || self.errands.follow(thread, status) {
            return;
        }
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
                self.freezer.note_stopped(thread);
                (Resume::Listen, 0)
            }
            (libc::PTRACE_EVENT_EXEC, _) => {
                self.check_start(thread);
                (Resume::Run, 0)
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
